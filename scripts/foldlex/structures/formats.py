"""The bytes of a PDB, mmCIF or BinaryCIF file in; its first model's atoms named CA out."""

import codecs
import importlib
import io
import re
import zlib
from typing import NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldlex.structures.confidence import Method
from foldlex.structures.pdb_lines import renumbered, split_first_model
from foldlex.structures.skips import Cause, UnusableFile

MAX_FILE_BYTES = 500_000_000  # Unpacked; twice the largest entry of the PDB.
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
        return AlphaCarbons(*(field[rows] for field in self))


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnusableFile(Cause.TOO_LARGE, f"over {MAX_FILE_BYTES // 10**6} MB unpacked")


def unpack(data: bytes) -> bytes:
    """`data` decompressed, if it is compressed, whatever its file was called."""
    if name := COMPRESSIONS.get(data[:2]):
        module = importlib.import_module(name)
        try:
            with module.open(io.BytesIO(data)) as stream:
                data = b"".join(_chunks(stream))
        except (OSError, EOFError, zlib.error, getattr(module, "LZMAError", OSError)) as error:
            raise UnusableFile(Cause.DAMAGED, f"cannot be unpacked: {error}") from error
    check_size(len(data))
    return data


def _chunks(stream: io.BufferedIOBase) -> list[bytes]:
    chunks = []
    while chunk := stream.read(2**20):
        chunks.append(chunk)
        check_size(stream.tell())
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
        if CIF_START.match(data):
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
    structure = gemmi.make_structure_from_block(block)
    if not len(structure):
        raise UnusableFile(Cause.NO_PROTEIN, "no atom records")
    del structure[1:]
    structure = NAMED_CA.copy_structure_selection(structure)
    atoms = _flatten(structure)
    if _has_merged_residues(atoms):
        atoms = _flatten(structure, by_serial=True)
    metrics = [*block.find_values("_ma_qa_metric.type"), *block.find_values("_ma_qa_metric.name")]
    if any("plddt" in metric.lower() for metric in metrics):
        return atoms, Method.PREDICTION
    if any(
        "MODEL" not in method.upper()
        for method in block.find_values("_exptl.method")
        if method not in "?."
    ):
        return atoms, Method.EXPERIMENT
    return atoms, Method.UNSTATED


def _flatten(structure: gemmi.Structure, by_serial: bool = False) -> AlphaCarbons:
    flat = gemmi.FlatStructure(structure)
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
    if not repeated.any():
        return False
    repeated &= atoms.insertion_codes[1:] == atoms.insertion_codes[:-1]
    return bool((repeated & (atoms.altlocs[1:] == atoms.altlocs[:-1])).any())
