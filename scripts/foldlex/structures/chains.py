"""Decide which atoms named CA are residues of which protein chain."""

import re
from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldlex.structures.confidence import Method, as_plddt
from foldlex.structures.formats import AlphaCarbons, parse_alpha_carbons
from foldlex.structures.skips import Cause, UnusableFile

# Protonation states as AMBER, CHARMM and GROMACS name them.
FORCE_FIELD_NAMES = {
    name: letter
    for letter, names in {
        "H": "HSD HSE HSP HID HIE HIP HSH",
        "C": "CYX CYM CYF",
        "D": "ASH",
        "E": "GLH",
        "K": "LYN LSN",
        "R": "ARN",
    }.items()
    for name in names.split()
}
# Calcium, and caps that are bonded to a chain and may have an atom named CA.
NOT_RESIDUES = {"CA", "CAL", "CA2", "ACE", "NME", "NMA", "NAC", "NH2", "ETA", "FOR"}
NEVER, UNLISTED = 0, ord("?")
BONDED = (2.5, 4.3)  # Å between Cα atoms, cis peptides included.
SHORTEST_HETERO_PEPTIDE = 4  # Shorter runs of HETATM amino acids are ligands.
POLYMER, UNKNOWN_ENTITY = gemmi.EntityType.Polymer.value, gemmi.EntityType.Unknown.value
PREDICTORS_NAME = re.compile(r"^AF-|^ranked_\d|relaxed_(rank|model)_\d|alphafold|esmfold", re.I)
SCOPE_DOMAIN_OF_SEVERAL_CHAINS = re.compile(r"[dg]\d\w{3}\.\w")


class Chain(NamedTuple):
    name: str
    ca: NDArray[np.float32]
    letters: NDArray[np.uint8]
    numbers: NDArray[np.int32]
    insertion_codes: NDArray[np.uint8]
    plddt: NDArray[np.float32] | None


@np.errstate(over="ignore", invalid="ignore")  # Residues with absurd coordinates are dropped later.
def protein_chains(data: bytes, name: str = "") -> list[Chain]:
    """The protein chains in the first model of a structure file, given as bytes.

    The structure's `name` can tell a prediction, or a SCOPe domain that spans chains.
    """
    atoms, method = parse_alpha_carbons(data)
    if method is Method.UNSTATED and PREDICTORS_NAME.search(name):
        method = Method.PREDICTION
    atoms = _first_conformers(atoms)
    letters = np.frombuffer(bytes(map(_letter, atoms.residue_names.tolist())), np.uint8)
    is_residue = _in_polypeptide(atoms, letters)
    if np.count_nonzero(is_residue) < len(letters):
        atoms, letters = atoms.take(is_residue), letters[is_residue]
        if not len(letters):
            raise UnusableFile(Cause.NO_PROTEIN, "no chain of amino acids")
    letters = np.frombuffer(letters.tobytes().replace(b"?", b"X"), np.uint8)
    plddt = as_plddt(atoms.b_factors, atoms.xyz, atoms.numbers, method)
    fields = (atoms.xyz, letters, atoms.numbers, atoms.insertion_codes, plddt)
    if atoms.chains.tobytes() == atoms.chains[:1].tobytes() * len(letters):
        return [_chain(atoms.chains[0], fields, slice(None))]
    rows = defaultdict(list)
    for row, chain in enumerate(atoms.chains.tolist()):
        rows[chain].append(row)
    if SCOPE_DOMAIN_OF_SEVERAL_CHAINS.fullmatch(name):
        return [_chain(b",".join(rows), fields, slice(None))]
    return [_chain(chain, fields, np.array(own)) for chain, own in rows.items()]


def _chain(name: bytes, fields: tuple[Any, ...], rows: NDArray[np.intp] | slice) -> Chain:
    # Copies, since a view would keep gemmi's whole structure alive.
    taken: list[Any] = [None if field is None else field[rows].copy() for field in fields]
    return Chain(name.decode(errors="replace"), *taken)


@cache
def _letter(residue_name: bytes) -> int:
    """The one-letter code of an amino acid, or of the one that it is modified from."""
    name = residue_name.decode(errors="replace").upper()
    if name in NOT_RESIDUES:
        return NEVER
    if name in FORCE_FIELD_NAMES:
        return ord(FORCE_FIELD_NAMES[name])
    residue = gemmi.find_tabulated_residue(name)
    if residue is None or not residue.is_amino_acid():
        return UNLISTED
    return ord(residue.one_letter_code.upper().strip() or "X")


def _first_conformers(atoms: AlphaCarbons) -> AlphaCarbons:
    """One atom a position, also where the alternatives are different amino acids."""
    repeats = atoms.numbers[1:] == atoms.numbers[:-1]
    if not np.count_nonzero(repeats) and not np.count_nonzero(atoms.altlocs):
        return atoms
    repeats &= atoms.insertion_codes[1:] == atoms.insertion_codes[:-1]
    repeats &= atoms.chains[1:] == atoms.chains[:-1]
    repeats &= np.linalg.norm(np.diff(atoms.xyz, axis=0), axis=1) < BONDED[0]
    keep = np.append(True, ~repeats)
    first_altloc: dict[tuple, int] = {}
    for row in np.flatnonzero(atoms.altlocs):
        position = (atoms.chains[row], atoms.numbers[row], atoms.insertion_codes[row])
        keep[row] &= first_altloc.setdefault(position, atoms.altlocs[row]) == atoms.altlocs[row]
    return atoms.take(keep)


def _in_polypeptide(atoms: AlphaCarbons, letters: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Amino acids of a polymer, and whatever continues their backbone; not ligands or ions."""
    amino_acid = letters > UNLISTED
    plain = amino_acid & ~atoms.hetero
    certain = amino_acid & (atoms.entity_types == POLYMER)
    certain |= plain & (atoms.entity_types == UNKNOWN_ENTITY)
    if np.count_nonzero(certain) == len(certain):
        return certain
    certain |= amino_acid & _numbered_between(atoms, certain)
    possible = letters != NEVER
    steps = np.linalg.norm(np.diff(atoms.xyz, axis=0), axis=1)
    bonded = (steps > BONDED[0]) & (steps < BONDED[1]) & (atoms.chains[1:] == atoms.chains[:-1])
    run = np.append(0, np.cumsum(~(bonded & possible[1:] & possible[:-1])))
    is_peptide = (
        (np.bincount(run, certain) > 0)
        | (np.bincount(run, plain) > 1)
        | (np.bincount(run, amino_acid) >= SHORTEST_HETERO_PEPTIDE)
    )
    return possible & is_peptide[run]


def _numbered_between(atoms: AlphaCarbons, certain: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which atoms lie between two `certain` residues of their chain, by place and by number."""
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
