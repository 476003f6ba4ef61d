"""Chains of a structures table with all their atoms and ligands, taken from their source files.

A table holds only Cα atoms. They are looked for in the file by their coordinates, which finds the
right model and molecule whatever they are called, and proves that the file is the one that was
read. A chain that is not found keeps its Cα trace.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import gemmi
import numpy as np

from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Float64s, Floats, Rows
from foldlex.core.wording import counted
from foldlex.io.columns import take_rows
from foldlex.structures.atoms import residue_letter
from foldlex.structures.collection import Structures
from foldlex.structures.listing import TABLE_SUFFIX
from foldlex.structures.source_files import open_source_files

log = logging.getLogger(__name__)

SAME_PLACE = 0.005  # Å along each axis; allows for single precision.
LIGAND_REACH = 7.0  # Å from a Cα atom, which a side chain and its contact span.

TableRow = dict[str, Any]


@dataclass(frozen=True)
class Molecule:
    """Some chains with their atoms, and the place to which they are to be moved."""

    title: str
    chains: list[gemmi.Chain]  # Those that were asked for, then ligands' and others; never changed.
    transform: Float64s  # (3, 4) a rotation and a shift
    names: Sequence[str] = ()  # New names for the first chains.

    def moved(self, transform: Floats, names: Sequence[str] = ()) -> "Molecule":
        """The same atoms, to be written moved by `transform`, and with the first chains renamed."""
        return replace(self, transform=np.asarray(transform, np.float64), names=names)


def read_molecules(
    structures: Structures, groups: Sequence[Sequence[int]], whole_files: bool = False
) -> list[Molecule]:
    """For each group of rows of `structures`, those chains with their ligands and waters.

    With `whole_files`, a chain that was not cut into domains brings all the rest of its file.
    """
    wanted = np.unique([row for group in groups for row in group]).astype(np.int64)
    rows = dict(zip(wanted.tolist(), take_rows(structures.table, wanted).to_pylist(), strict=True))
    unfound = defaultdict(set)  # The rows of each file.
    for number, row in rows.items():
        if row["file"]:
            unfound[row["file"]].add(number)

    found: dict[int, _Found] = {}
    for file, structure in open_source_files(list(unfound)):
        structure.add_entity_types()
        operators = _operators(structure)
        for model in structure:
            source = _Source(model, operators)
            for number in sorted(unfound[file]):
                if place := source.find(rows[number]):
                    found[number] = source.gather(rows[number], *place, whole_files)
                    unfound[file].remove(number)
    _report_traces([rows[number] for numbers in unfound.values() for number in numbers])
    for number in rows.keys() - found.keys():
        found[number] = _Found(_trace(rows[number]), (), {})

    molecules = []
    for group in groups:
        parts = [found[number] for number in group]
        others = {key: chain for part in parts for key, chain in part.others.items()}
        for part in parts:
            others.pop(part.key, None)
        title = rows[group[0]]["id" if len(group) == 1 else "structure"]
        chains = [*(part.chain for part in parts), *others.values()]
        molecules.append(Molecule(title, chains, np.eye(3, 4)))
    return molecules


class _Found(NamedTuple):
    """One row's atoms. A key stands for a chain of a file in one of its placements."""

    chain: gemmi.Chain
    key: tuple
    others: dict[tuple, gemmi.Chain]  # What comes with it from other chains of the file.


class _Source:
    """One model of a file. Its residues are numbered from 0 through all its chains."""

    def __init__(self, model: gemmi.Model, operators: list[gemmi.Transform]) -> None:
        self._model, self._operators = model, operators

    @cached_property
    def _chains(self) -> list[tuple[str, list[gemmi.Residue]]]:
        """Each molecule's name and residues. Files list a chain's ligands apart from it."""
        chains: list[tuple[str, list[gemmi.Residue]]] = []
        for part in self._model:
            earlier = [residues for name, residues in chains if name == part.name]
            if earlier and _polymer_numbers(earlier[-1]).isdisjoint(_polymer_numbers(part)):
                earlier[-1].extend(part)
            else:
                chains.append((part.name, list(part)))
        return chains

    @cached_property
    def _residues(self) -> list[tuple[int, gemmi.Residue]]:
        """Each residue, after the number of its chain."""
        return [(n, each) for n, (_, residues) in enumerate(self._chains) for each in residues]

    @cached_property
    def _alpha_carbons(self) -> tuple[Float64s, Rows]:
        """The position and the residue of every atom named CA, sorted by x."""
        atoms = [
            (*conformers[n].pos.tolist(), number)
            for number, (_, residue) in enumerate(self._residues)
            if residue.find_atom("CA", "*") and (conformers := residue["CA"])
            for n in range(len(conformers))  # Several times quicker than gemmi's iterator.
        ]
        table = np.array(sorted(atoms)).reshape(-1, 4)
        return table[:, :3], table[:, 3].astype(np.int64)

    def find(self, row: TableRow) -> tuple[list[int], int] | None:
        """The residues of a table's row, and which operator placed them; None if any is missing."""
        xyz, residue_of = self._alpha_carbons
        stored = np.reshape(row["ca"], (-1, 3))
        for operator, transform in enumerate(self._operators):
            ca = (stored - transform.vec.tolist()) @ np.array(transform.mat.tolist())
            first, stop = (
                np.searchsorted(xyz[:, 0], ca[:, 0] + e) for e in (-SAME_PLACE, SAME_PLACE)
            )
            asked, atoms = (
                np.repeat(np.arange(len(ca)), stop - first),
                concat_ranges(first, stop - first),
            )
            same = np.abs(xyz[atoms] - ca[asked]).max(axis=1) < SAME_PLACE
            residues = {
                position: residue
                for position, residue in zip(asked[same], residue_of[atoms[same]], strict=True)
                if row["sequence"][position] in ("X", _letter(self._residues[residue][1]))
            }
            if len(residues) == len(ca):
                return list(residues.values()), operator
        return None

    def gather(self, row: TableRow, members: list[int], operator: int, whole: bool) -> _Found:
        """The residues that `find` gave, and those that go with them."""
        transform, chosen = self._operators[operator], set(members)
        ca = np.reshape(row["ca"], (-1, 3))
        own = {self._residues[member][0] for member in members}
        is_domain = row["cut_from"] not in (None, row["id"])
        of_ligands = [not any(map(_is_polymer, residues)) for _, residues in self._chains]

        def is_wanted(chain: int, residue: gemmi.Residue) -> bool:
            if not is_domain and (whole or chain in own):
                return True
            if chain in own:
                return not _is_polymer(residue) and _is_near(residue, transform, ca)
            return of_ligands[chain] and not residue.is_water() and _is_near(residue, transform, ca)

        chains: dict[tuple, gemmi.Chain] = {}
        for number, (chain, residue) in enumerate(self._residues):
            if number in chosen or is_wanted(chain, residue):
                key = (row["file"], self._model.num, operator, chain)
                if key not in chains:
                    chains[key] = gemmi.Chain(self._chains[chain][0])
                chains[key].add_residue(residue)
        for each in chains.values():
            each.whole().transform_pos_and_adp(transform)
        key = (row["file"], self._model.num, operator, min(own))
        if len(own) == 1:
            chains[key].name = row["chain"] or ""
        return _Found(chains.pop(key), key, chains)


def _operators(structure: gemmi.Structure) -> list[gemmi.Transform]:
    """What may have placed a chain: nothing, or an operator of one of the file's assemblies."""
    generators = [each for assembly in structure.assemblies for each in assembly.generators]
    return [gemmi.Transform(), *(op.transform for each in generators for op in each.operators)]


def _letter(residue: gemmi.Residue) -> str:
    return chr(residue_letter(residue.name.encode()))


def _is_polymer(residue: gemmi.Residue) -> bool:
    return residue.entity_type == gemmi.EntityType.Polymer


def _polymer_numbers(residues: "gemmi.Chain | list[gemmi.Residue]") -> set[str]:
    return {str(residue.seqid) for residue in residues if _is_polymer(residue)}


def _is_near(residue: gemmi.Residue, transform: gemmi.Transform, ca: Float64s) -> bool:
    xyz = np.array([transform.apply(atom.pos).tolist() for atom in residue])
    return bool(np.linalg.norm(xyz[:, None] - ca, axis=2).min() < LIGAND_REACH)


def _trace(row: TableRow) -> gemmi.Chain:
    """The Cα atoms of a table's row, with their pLDDT or B-factors."""
    chain, length = gemmi.Chain(row["chain"] or ""), len(row["sequence"])
    b_factors = row["plddt"] or row["b_factors"] or [0] * length
    codes = row["insertion_codes"] or " " * length
    for n, letter in enumerate(row["sequence"]):
        residue = chain.add_residue(gemmi.Residue())
        residue.name = gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA) or "UNK"
        residue.seqid = gemmi.SeqId(row["residue_numbers"][n], codes[n])
        residue.het_flag, residue.entity_type = "A", gemmi.EntityType.Polymer
        atom = residue.add_atom(gemmi.Atom())
        atom.name, atom.element = "CA", gemmi.Element("C")
        atom.pos, atom.b_iso = gemmi.Position(*row["ca"][3 * n : 3 * n + 3]), b_factors[n]
    return chain


def _report_traces(rows: list[TableRow]) -> None:
    if rows:
        chains, example = counted(len(rows), "chain"), rows[0]
        is_table = TABLE_SUFFIX.search(example["file"])
        why = "holds no others" if is_table else "is gone or has changed"
        log.warning(
            "Writing only the Cα atoms of %s, such as %s: %s %s",
            *(chains, example["id"], example["file"], why),
        )
