"""One structure file's bytes in, its protein chains out. The content tells the format."""

import codecs
import importlib
import io
import re
import struct
import zlib
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from foldlex.core.ragged import offsets_of
from foldlex.structures import limits
from foldlex.structures.assemblies import (
    as_one_structure,
    assembly_steps,
    build_assembly,
    pdb_header,
)
from foldlex.structures.atoms import Model, protein_residues
from foldlex.structures.chains import NO_INSERTION, ChainInfo, Chains, Origin, Residues
from foldlex.structures.confidence import judge_b_factors
from foldlex.structures.listing import FOLDCOMP_MAGIC, without_suffixes
from foldlex.structures.naming import accession_in
from foldlex.structures.pdb import pdb_models
from foldlex.structures.settings import MIN_PLDDT
from foldlex.structures.skips import Cause, Skip, UnusableFile

if TYPE_CHECKING:
    import gemmi

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZ": "bz2", b"\xfd7": "lzma"}
CIF_START = re.compile(rb"(?:\s|#[^\n]*+)*+data_", re.I)
BINARY_CIF_START = re.compile(rb"[\x81-\x8f][\xa1-\xbf](?:version|encoder|dataBlocks)")
PRINTABLE = bytes(code if 32 < code < 127 else NO_INSERTION for code in range(256))
SCOPE_DOMAIN_OF_SEVERAL_CHAINS = re.compile(r"[dg]\d\w{3}\.\w")
ASSEMBLY_NAME = re.compile(r"^\d\w{3}[-_]assembly-?\d+$", re.I)  # Its records are already applied.
ASSEMBLY_SUFFIX = re.compile(r"\.pdb\d+(\.\w+){0,2}$", re.I)
# However such a file is renamed, it has XXXX in place of the id of an experiment's entry.
ASSEMBLY_HEADER = re.compile(rb"HEADER.{56}XXXX.*\n(?:(?!ATOM|MODEL).*\n)*?EXPDTA.*(DIFFR|MICROS)")
NMR = re.compile(rb"^EXPDTA.*NMR", re.M)

# The counts in a Foldcomp header: residues, anchors, side-chain torsions and the title's length.
FOLDCOMP_COUNTS = struct.Struct("<4xH6xB3xI4xI")
NEEDS_FOLDCOMP = "Foldcomp files need an extra: pip install 'foldlex[foldcomp]'"


def chains_from_bytes(
    data: bytes, origin: Origin, all_models: bool = False, assembly: int | None = None
) -> Chains:
    """The protein chains of a PDB, mmCIF, BinaryCIF or Foldcomp file, which may be compressed.

    With `assembly`, those of the biological assembly of that number. Raises `UnusableFile` if there
    are none.
    """
    try:
        data = decoded(unpack(data))
        models = _models(data)
        if (assembly or len(models) > 1) and not all_models and _is_assembly_file(data, origin):
            return _joined_models(models, origin)
        chains = chains_from_models(models, origin, all_models)
        if not assembly or ASSEMBLY_NAME.search(origin.name):
            return chains
        steps = assembly_steps(_with_assemblies(data), assembly)
        return build_assembly(chains, steps) if steps else chains
    except (RuntimeError, ValueError, IndexError) as error:
        raise UnusableFile(Cause.DAMAGED, " ".join(str(error).split())) from error


def chain_names(data: bytes) -> list[str]:
    """The names of the protein chains in a structure file. Raises `UnusableFile` for none."""
    return [info.chain or "" for info in chains_from_bytes(data, Origin("", "", "")).info]


def unpack(data: bytes) -> bytes:
    """`data` decompressed, if it is compressed, whatever its file was called."""
    if name := COMPRESSIONS.get(data[:2]):
        module = importlib.import_module(name)
        chunks = []
        try:
            with io.BytesIO(data) as packed, module.open(packed) as stream:
                while chunk := stream.read(2**20):
                    chunks.append(chunk)
                    limits.check_size(stream.tell())
                    limits.check_expansion(packed.tell(), stream.tell(), limits.HARMLESS_FILE_BYTES)
        except (OSError, EOFError, zlib.error, getattr(module, "LZMAError", OSError)) as error:
            raise UnusableFile(Cause.DAMAGED, f"cannot be unpacked: {error}") from error
        data = b"".join(chunks)
    limits.check_size(len(data))
    return data


def decoded(data: bytes) -> bytes:
    """An unpacked file as BinaryCIF, or as the plain text of a PDB or mmCIF file."""
    if data.startswith(FOLDCOMP_MAGIC):
        return _from_foldcomp(data)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if not BINARY_CIF_START.match(data):
        if b"\n" not in data:
            data = data.replace(b"\r", b"\n")
        limits.check_lines(data)
    return data


def _models(data: bytes) -> list[Model]:
    if BINARY_CIF_START.match(data):
        from foldlex.structures.mmcif import binary_cif_models  # PDB files do without gemmi.

        return binary_cif_models(data)
    if CIF_START.match(data):
        from foldlex.structures.mmcif import cif_models

        return cif_models(data)
    return pdb_models(data)


def _with_assemblies(data: bytes) -> "gemmi.Structure":
    is_binary = BINARY_CIF_START.match(data) is not None
    if not (is_binary or CIF_START.match(data)):
        return pdb_header(data)
    from foldlex.structures.mmcif import structure_with_assemblies

    return structure_with_assemblies(data, is_binary)


def _is_assembly_file(data: bytes, origin: Origin) -> bool:
    """Whether the models are the parts of one assembly, as the PDB writes them in .pdb1 files."""
    is_so_named = ASSEMBLY_SUFFIX.search(origin.path) or ASSEMBLY_HEADER.match(data)
    return bool(is_so_named) and not NMR.search(data)


@np.errstate(over="ignore", invalid="ignore")  # Residues with absurd coordinates are dropped later.
def _joined_models(models: list[Model], origin: Origin) -> Chains:
    parts, residues = [], 0
    for model in models:
        try:
            parts.append(_model_chains(model, origin, origin.path, []))
        except UnusableFile as error:
            if error.cause != Cause.NO_PROTEIN:  # A part of an assembly may be all DNA.
                raise
            continue
        residues += len(parts[-1].residues.ca)
        limits.check_count(residues, limits.MAX_RESIDUES, "residues in the assembly")
    if not parts:
        raise UnusableFile(Cause.NO_PROTEIN, "no chain of amino acids")
    return as_one_structure(Chains.concatenate(parts))


def _from_foldcomp(data: bytes) -> bytes:
    """A Foldcomp entry as PDB text."""
    try:
        import foldcomp
    except ImportError:
        raise UnusableFile(Cause.UNSUPPORTED, NEEDS_FOLDCOMP) from None
    # The library would make up the atoms of an entry that is cut off, or crash.
    header = data[: FOLDCOMP_COUNTS.size].ljust(FOLDCOMP_COUNTS.size, b"\0")
    residues, anchors, torsions, title = FOLDCOMP_COUNTS.unpack(header)
    size = 97 + 9 * residues + 40 * anchors + torsions + title
    if residues < 2 or anchors < 2 or len(data) < size:
        raise UnusableFile(Cause.DAMAGED, "the Foldcomp entry is cut off or garbled")
    try:
        return foldcomp.decompress(data)[1].encode()
    except foldcomp.error as error:
        raise UnusableFile(Cause.DAMAGED, str(error)) from error


@np.errstate(over="ignore", invalid="ignore")  # Residues with absurd coordinates are dropped later.
def chains_from_models(models: list[Model], origin: Origin, all_models: bool) -> Chains:
    """The protein chains of the models of one file. Raises `UnusableFile` if there are none.

    Unless `all_models`, a model is skipped if an earlier one has the same residues, as in an NMR
    ensemble or a trajectory. A collection of different proteins is read whole if each model has
    a title, which becomes its name.
    """
    if len(models) == 1:
        return _model_chains(models[0], origin, origin.path, [])
    titles = [without_suffixes(model.title) for model in models]
    is_mixed = len({model.composition for model in models}) > 1
    has_titles = is_mixed and all(titles) and len(set(titles)) == len(models)
    names = titles if has_titles else [f"{origin.name}_model{n}" for n in range(1, len(models) + 1)]
    first_of: dict[bytes, int] = {}
    wanted, skips = [], []
    for number, model in enumerate(models):
        first = first_of.setdefault(model.composition, number)
        if first == number or all_models or has_titles:
            wanted.append(number)
        else:
            detail = f"the same protein as model {first + 1}; --models all reads it"
            skips.append(Skip(names[number], origin.path, Cause.OTHER_MODEL.value, detail))
    if len(wanted) == 1:
        return _model_chains(models[0], origin, origin.path, skips)
    parts, errors = [], []
    for number in wanted:
        name = names[number]
        model_origin = Origin(
            name, f"{origin.relative}/{name}", f"{origin.path}/{name}", origin.number
        )
        try:
            parts.append(_model_chains(models[number], model_origin, origin.path, []))
        except UnusableFile as error:
            errors.append(error)
            skips.append(Skip(name, origin.path, error.cause.value, str(error)))
    if not parts:
        raise errors[0] if errors else UnusableFile(Cause.NO_PROTEIN, "no atom records")
    return Chains.concatenate([*parts, Chains([], Residues.empty(), skips)])


def _model_chains(model: Model, origin: Origin, file: str, skips: list[Skip]) -> Chains:
    atoms, letters = protein_residues(model.alpha_carbons())
    is_plddt, evidence, values = judge_b_factors(atoms, model, origin.name)
    residues = Residues(
        offsets=np.array([0, len(letters)]),
        ca=atoms.xyz,
        letters=letters,
        numbers=atoms.numbers,
        insertion_codes=np.frombuffer(
            atoms.insertion_codes.tobytes().translate(PRINTABLE), np.uint8
        ),
        b_factors=values,
        breaks=np.zeros(len(letters), bool),
    )
    names = [atoms.chains[0]]
    if atoms.chains.tobytes() != atoms.chains[:1].tobytes() * len(letters):
        rows_of = defaultdict(list)
        for row, chain in enumerate(atoms.chains.tolist()):
            rows_of[chain].append(row)
        if SCOPE_DOMAIN_OF_SEVERAL_CHAINS.fullmatch(origin.name):
            names = [b",".join(rows_of)]
        else:
            names, rows = list(rows_of), list(rows_of.values())
            residues = residues.gather(np.concatenate(rows), offsets_of(list(map(len, rows))))
            residues.breaks[:] = False  # A chain may be written in pieces that are bonded.
    accession, threshold = accession_in(origin.name), MIN_PLDDT if is_plddt else None
    info = []
    for name in (name.decode(errors="replace") for name in names):
        id_ = f"{origin.name}_{name}" if len(names) > 1 else origin.name
        info.append(
            ChainInfo(id_, origin.name, file, name, accession, threshold, evidence, None, origin)
        )
    return Chains(info, residues, skips)
