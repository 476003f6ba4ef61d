"""Atoms as every parser gives them, and which of those named CA are residues of a protein."""

import re
from collections.abc import Callable
from enum import Enum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Float32s, Int32s, Mask, Rows
from foldlex.structures.skips import Cause, UnusableFile

# Each letter's usual name, then its protonation states as AMBER, CHARMM and GROMACS name them.
AMINO_ACID_NAMES = {
    "A": "ALA", "C": "CYS CYX CYM CYF", "D": "ASP ASH", "E": "GLU GLH", "F": "PHE", "G": "GLY",
    "H": "HIS HSD HSE HSP HID HIE HIP HSH", "I": "ILE", "K": "LYS LYN LSN", "L": "LEU",
    "M": "MET", "N": "ASN", "P": "PRO", "Q": "GLN", "R": "ARG ARN", "S": "SER", "T": "THR",
    "V": "VAL", "W": "TRP", "Y": "TYR", "X": "UNK XAA XXX",
}  # fmt: skip
LETTERS = {
    name.encode(): ord(letter)
    for letter, names in AMINO_ACID_NAMES.items()
    for name in names.split()
}
# Calcium, and caps that are bonded to a chain and may have an atom named CA.
NOT_RESIDUES = {b"CA", b"CAL", b"CA2", b"ACE", b"NME", b"NMA", b"NAC", b"NH2", b"ETA", b"FOR"}
NOT_A_RESIDUE, UNLISTED = 0, ord("?")  # In place of a letter; both sort before any letter.
MIN_BOND, MAX_BOND = 2.5, 4.3  # Å between Cα atoms, cis peptides included.
MIN_HETERO_PEPTIDE = 4  # Shorter runs of HETATM or unlisted residues are ligands.

# What a file says about the molecule that an atom belongs to. The values are gemmi's.
UNSTATED_ENTITY, POLYMER, NOT_POLYMER = 0, 1, 2

EXPERIMENTS = "DIFFRACTION|NMR|MICROSCOPY|CRYSTALLOGRAPHY|SCATTERING"
PREDICTORS = "(?:ALPHA|COLAB|ESM|OPEN|OMEGA|ROSETTA)FOLD|PLDDT"

# A sample of a model's atoms is so many runs of so many atoms: about 24 residues.
SAMPLE_RUNS, SAMPLE_RUN_LENGTH = 6, 32


class Method(Enum):
    """What a file's header says about the origin of its coordinates."""

    EXPERIMENT = "experiment"
    PREDICTION = "prediction"
    UNSTATED = "unstated"


class Atoms(NamedTuple):
    """Some atoms of one model, in the order of their file. Each array has a row for each."""

    names: NDArray[np.bytes_]
    chains: NDArray[np.bytes_]
    residue_names: NDArray[np.bytes_]
    numbers: Int32s
    insertion_codes: NDArray[np.uint8]  # ASCII; a space for none.
    altlocs: NDArray[np.uint8]  # ASCII; 0 for none.
    hetero: Mask
    entities: NDArray[np.uint8]  # Such as `POLYMER`.
    xyz: Float32s  # (atoms, 3), in Å; NaN if missing.
    b_factors: Float32s  # NaN if missing.

    def take(self, rows: Rows | Mask | slice) -> "Atoms":
        """The atoms with these indices, or those flagged."""
        return Atoms._make(field[rows] for field in self)


class Record(NamedTuple):
    """One atom, with the fields of `Atoms`, for parsers that go atom by atom."""

    name: bytes
    chain: bytes
    residue_name: bytes
    number: int
    insertion_code: bytes  # Empty for none.
    altloc: bytes  # Empty for none.
    hetero: bool
    xyz: tuple[float, float, float]
    b_factor: float


class Model(NamedTuple):
    """One model of a file. Its atoms are parsed only when they are asked for."""

    composition: bytes  # Equal for models that have the same residues.
    title: str  # Of this model alone; empty if it has none.
    method: Method
    alpha_carbons: Callable[[], Atoms]  # All atoms named CA, so calcium and ligands too.
    sample: Callable[[], Atoms]  # The atoms that `sample_rows` picks, whatever their names.


def stated_method(method: str, title: str) -> Method:
    """What a header's experimental method and title say."""
    if re.search(EXPERIMENTS, method.upper()):
        return Method.EXPERIMENT
    return Method.PREDICTION if re.search(PREDICTORS, title.upper()) else Method.UNSTATED


def atoms_from_records(records: list[Record]) -> Atoms:
    """`records` as arrays."""
    return Atoms(
        names=np.array([each.name for each in records], bytes),
        chains=np.array([each.chain for each in records], bytes),
        residue_names=np.array([each.residue_name for each in records], bytes),
        numbers=np.array([each.number for each in records], np.int32),
        insertion_codes=np.array([(each.insertion_code or b" ")[0] for each in records], np.uint8),
        altlocs=np.array([(each.altloc or b"\0")[0] for each in records], np.uint8),
        hetero=np.array([each.hetero for each in records], bool),
        entities=np.full(len(records), UNSTATED_ENTITY, np.uint8),
        xyz=np.array([each.xyz for each in records], np.float32).reshape(-1, 3),
        b_factors=np.array([each.b_factor for each in records], np.float32),
    )


def sample_rows(count: int) -> Rows:
    """Evenly spaced runs among `count` atoms. The last run is at the end, where waters are."""
    if count <= SAMPLE_RUNS * SAMPLE_RUN_LENGTH:
        return np.arange(count)
    starts = np.arange(SAMPLE_RUNS) * (count - SAMPLE_RUN_LENGTH) // (SAMPLE_RUNS - 1)
    return (starts[:, None] + np.arange(SAMPLE_RUN_LENGTH)).ravel()


def protein_residues(atoms: Atoms) -> tuple[Atoms, NDArray[np.uint8]]:
    """Of atoms named CA, one for each residue of a protein; and the residues' ASCII letters."""
    atoms = _first_conformers(atoms)
    letters = np.frombuffer(bytes(map(residue_letter, atoms.residue_names.tolist())), np.uint8)
    is_residue = _in_polypeptide(atoms, letters)
    if not (count := np.count_nonzero(is_residue)):
        cause = "no chain of amino acids" if len(letters) else "no Cα atoms"
        raise UnusableFile(Cause.NO_PROTEIN, cause)
    if count < len(letters):
        atoms, letters = atoms.take(is_residue), letters[is_residue]
    return atoms, np.frombuffer(letters.tobytes().replace(b"?", b"X"), np.uint8)


@cache
def residue_letter(residue_name: bytes) -> int:
    """The ASCII one-letter code of an amino acid, or of the one that it is modified from.

    For any other residue it is `UNLISTED` or, if that can be no part of a chain, `NOT_A_RESIDUE`.
    """
    name = residue_name.strip().upper()
    if name in NOT_RESIDUES:
        return NOT_A_RESIDUE
    if name in LETTERS:
        return LETTERS[name]
    import gemmi  # Most PDB files are read without it.

    residue = gemmi.find_tabulated_residue(name.decode(errors="replace"))
    if residue is None or not residue.is_amino_acid():
        return UNLISTED
    return ord(residue.one_letter_code.upper().strip() or "X")


def _first_conformers(atoms: Atoms) -> Atoms:
    """One atom for each position, also where the alternatives are different amino acids."""
    repeats = atoms.numbers[1:] == atoms.numbers[:-1]
    if not np.count_nonzero(repeats) and not np.count_nonzero(atoms.altlocs):
        return atoms
    repeats &= atoms.insertion_codes[1:] == atoms.insertion_codes[:-1]
    repeats &= atoms.chains[1:] == atoms.chains[:-1]
    repeats &= np.linalg.norm(np.diff(atoms.xyz, axis=0), axis=1) < MIN_BOND
    keep = np.append(True, ~repeats)
    first_altloc: dict[tuple, int] = {}
    for row in np.flatnonzero(atoms.altlocs):
        position = (atoms.chains[row], atoms.numbers[row], atoms.insertion_codes[row])
        keep[row] &= first_altloc.setdefault(position, atoms.altlocs[row]) == atoms.altlocs[row]
    return atoms.take(keep)


def _in_polypeptide(atoms: Atoms, letters: NDArray[np.uint8]) -> Mask:
    """Amino acids of a polymer, and whatever continues their backbone; not ligands or ions."""
    amino_acid = letters > UNLISTED
    plain = amino_acid & ~atoms.hetero
    certain = amino_acid & (atoms.entities == POLYMER)
    certain |= plain & (atoms.entities == UNSTATED_ENTITY)
    if np.count_nonzero(certain) == len(certain):
        return certain
    certain |= amino_acid & _numbered_between(atoms, certain)
    possible = letters != NOT_A_RESIDUE
    steps = np.linalg.norm(np.diff(atoms.xyz, axis=0), axis=1)
    bonded = (steps > MIN_BOND) & (steps < MAX_BOND) & (atoms.chains[1:] == atoms.chains[:-1])
    run = np.append(0, np.cumsum(~(bonded & possible[1:] & possible[:-1])))
    is_peptide = (
        (np.bincount(run, certain) > 0)
        | (np.bincount(run, plain) > 1)
        | (np.bincount(run, amino_acid | ~atoms.hetero) >= MIN_HETERO_PEPTIDE)
    )
    return possible & is_peptide[run]


def _numbered_between(atoms: Atoms, certain: Mask) -> Mask:
    """Which atoms lie between two `certain` residues of their chain, by order and by number."""
    anchors = np.flatnonzero(certain)
    if not len(anchors):
        return certain
    slots = np.searchsorted(anchors, np.arange(len(certain)))
    before, after = anchors.take(slots - 1, mode="clip"), anchors.take(slots, mode="clip")
    same_chain = (atoms.chains[before] == atoms.chains) & (atoms.chains[after] == atoms.chains)
    return (
        same_chain
        & (atoms.numbers[before] < atoms.numbers)
        & (atoms.numbers < atoms.numbers[after])
    )
