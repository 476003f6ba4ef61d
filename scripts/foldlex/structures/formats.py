"""The bytes of a PDB, mmCIF or BinaryCIF file in; its first model's atoms named CA out."""

import codecs
import importlib
import io
import re
import zlib
from typing import Any, NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldlex.structures.cif_lines import without_other_atoms
from foldlex.structures.confidence import Method
from foldlex.structures.limits import (
    HARMLESS_FILE_BYTES,
    check_cif_values,
    check_expansion,
    check_lines,
    check_size,
)
from foldlex.structures.pdb_lines import renumbered, split_first_model
from foldlex.structures.skips import Cause, UnusableFile

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZ": "bz2", b"\xfd7": "lzma"}

CIF_START = re.compile(rb"(?:\s|#[^\n]*+)*+data_", re.I)
BINARY_CIF_START = re.compile(rb"[\x81-\x8f][\xa1-\xbf](?:version|encoder|dataBlocks)")

PDB_EXPERIMENT = re.compile(
    rb"\n(?:EXPDTA.*(?:DIFFRACTION|NMR|MICROSCOPY|CRYSTALLOGRAPHY|SCATTERING)"
    rb"|REMARK  99 ASTRAL|REMARK   2 RESOLUTION\. +\d)"
)
PREDICTORS = re.compile(
    rb"\n(?:HEADER|TITLE|REMARK|EXPDTA).*(?:ALPHAFOLD|COLABFOLD|ESMFOLD|OPENFOLD|PLDDT)", re.I
)
# gemmi finds no atoms without these columns, which scripts often leave out.
OFTEN_OMITTED = [f"_atom_site.{name}" for name in ("id", "type_symbol", "label_alt_id")]
NAMED_CA = gemmi.Selection("/*/*/*/CA")


class AlphaCarbons(NamedTuple):
    """Atoms named CA, which may also be calcium or part of a ligand."""

    chains: NDArray[np.bytes_]
    residue_names: NDArray[np.bytes_]
    numbers: NDArray[np.int32]
    insertion_codes: NDArray[np.uint8]
    altlocs: NDArray[np.int8]
    hetero: NDArray[np.bool_]
    entity_types: NDArray[np.uint8]
    xyz: NDArray[np.float32]
    b_factors: NDArray[np.float32]

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "AlphaCarbons":
        return AlphaCarbons._make(field[rows] for field in self)


def unpack(data: bytes) -> bytes:
    """`data` decompressed, if it is compressed, whatever its file was called."""
    if name := COMPRESSIONS.get(data[:2]):
        module = importlib.import_module(name)
        try:
            with io.BytesIO(data) as packed, module.open(packed) as stream:
                data = b"".join(_chunks(stream, packed))
        except (OSError, EOFError, zlib.error, getattr(module, "LZMAError", OSError)) as error:
            raise UnusableFile(Cause.DAMAGED, f"cannot be unpacked: {error}") from error
    check_size(len(data))
    return data


def _chunks(stream: io.BufferedIOBase, packed: io.BytesIO) -> list[bytes]:
    chunks = []
    while chunk := stream.read(2**20):
        chunks.append(chunk)
        check_size(stream.tell())
        check_expansion(packed.tell(), stream.tell(), HARMLESS_FILE_BYTES)
    return chunks


def parse_alpha_carbons(data: bytes) -> tuple[AlphaCarbons, Method]:
    """Parse a structure file; its content tells the format."""
    data = unpack(data)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        if BINARY_CIF_START.match(data):
            from foldlex.structures.binary_cif import read_binary_cif

            return _from_cif(read_binary_cif(data))
        if b"\n" not in data:
            data = data.replace(b"\r", b"\n")
        check_lines(data)
        if CIF_START.match(data):
            data = without_other_atoms(data)
            check_cif_values(data)
            return _from_cif(gemmi.cif.read_string(data)[0])
        return _from_pdb(data)
    except (RuntimeError, ValueError, IndexError) as error:
        raise UnusableFile(Cause.DAMAGED, " ".join(str(error).split())) from error


def _from_pdb(data: bytes) -> tuple[AlphaCarbons, Method]:
    header, rows = split_first_model(data)
    atoms = _flatten(gemmi.read_pdb_string(rows.tobytes()))
    if _has_merged_residues(atoms):
        atoms = _flatten(gemmi.read_pdb_string(renumbered(rows).tobytes()), by_serial=True)
    if PDB_EXPERIMENT.search(header):
        return atoms, Method.EXPERIMENT
    return atoms, Method.PREDICTION if PREDICTORS.search(header) else Method.UNSTATED


def _from_cif(block: gemmi.cif.Block) -> tuple[AlphaCarbons, Method]:
    # The other categories would only cost time, or fail for faults that do not matter here.
    needed = gemmi.cif.Block("needed")
    for tag in ("_atom_site.cartn_x", "_entity.type"):  # This lookup wants lower case.
        if item := block.find_loop_item(tag):
            needed.add_item(item)
    if needed.find_loop("_atom_site.Cartn_x"):
        for tag in OFTEN_OMITTED:
            if not needed.find_loop(tag):
                needed.find_loop("_atom_site.Cartn_x").get_loop().add_columns([tag], ".")
    structure = gemmi.make_structure_from_block(needed)
    if not len(structure):
        if block.find_loop("_atom_site.Cartn_x"):
            raise UnusableFile(Cause.DAMAGED, "the atom table lacks columns that mmCIF requires")
        raise UnusableFile(Cause.NO_PROTEIN, "no atom records")
    del structure[1:]
    structure = NAMED_CA.copy_structure_selection(structure)
    method = _cif_method(block)
    atoms = _flatten(structure)
    if method is Method.PREDICTION and np.ptp(atoms.b_factors) == 0:
        _copy_local_plddt(block, structure[0])
        atoms = _flatten(structure)
    return _flatten(structure, by_serial=True) if _has_merged_residues(atoms) else atoms, method


def _cif_method(block: gemmi.cif.Block) -> Method:
    if _plddt_metrics(block):
        return Method.PREDICTION
    methods = [gemmi.cif.as_string(value).upper() for value in block.find_values("_exptl.method")]
    experimental = any(method and "MODEL" not in method for method in methods)
    return Method.EXPERIMENT if experimental else Method.UNSTATED


def _plddt_metrics(block: gemmi.cif.Block) -> set[str]:
    metrics = block.find("_ma_qa_metric.", ["id", "?name", "?type"])
    return {row[0] for row in metrics if "plddt" in f"{row.get(1)} {row.get(2)}".lower()}


def _copy_local_plddt(block: gemmi.cif.Block, model: gemmi.Model) -> None:
    """Some predictors leave the B-factors constant and give pLDDT only in ModelCIF's own table."""
    columns = ["label_asym_id", "label_seq_id", "metric_id", "metric_value"]
    metrics = _plddt_metrics(block)
    scores: dict[tuple[str, str], float] = {}
    for chain, number, metric, value in block.find("_ma_qa_metric_local.", columns):
        if metric in metrics:
            scores.setdefault((chain, number), gemmi.cif.as_number(value, 0))
    for site in model.all():
        site.atom.b_iso = scores.get(
            (site.residue.subchain, str(site.residue.label_seq)), site.atom.b_iso
        )


def _flatten(structure: gemmi.Structure, by_serial: bool = False) -> AlphaCarbons:
    flat: Any = gemmi.FlatStructure(structure)
    if not len(flat):
        raise UnusableFile(Cause.NO_PROTEIN, "no Cα atoms")
    flat.strings_as_numbers = False
    atoms = AlphaCarbons(
        flat.chain_ids,
        flat.residue_names,
        flat.resnums,
        flat.icodes.view(np.uint8),
        flat.altlocs,
        flat.het_flags == ord("H"),
        flat.entity_type,
        flat.pos.astype(np.float32),
        flat.b_iso,
    )
    return atoms.take(np.argsort(flat.serials, kind="stable")) if by_serial else atoms


def _has_merged_residues(atoms: AlphaCarbons) -> bool:
    """gemmi joins residues that share a chain and number, as a simulation's molecules do."""
    repeated = atoms.numbers[1:] == atoms.numbers[:-1]
    if not np.count_nonzero(repeated):
        return False
    repeated &= atoms.insertion_codes[1:] == atoms.insertion_codes[:-1]
    return bool((repeated & (atoms.altlocs[1:] == atoms.altlocs[:-1])).any())
