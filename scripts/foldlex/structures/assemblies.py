"""Biological assemblies: built from a file's own records, or joined from a .pdb1 file's models.

The first copy of a chain keeps its name, and further ones are named as the PDB's assembly files
name them: ``A``, ``A-2``, ``A-3``.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldlex.core.types import Float64s
from foldlex.structures import limits
from foldlex.structures.chains import MAX_COORDINATE, ChainInfo, Chains, Residues
from foldlex.structures.skips import Cause, UnusableFile

if TYPE_CHECKING:
    import gemmi

OPERATOR_ROW = re.compile(rb"350\W+BIOMT[123]")


class Copies(NamedTuple):
    """One step in building an assembly: each of some chains, moved by each of some operators."""

    chains: set[str]
    operators: Float64s  # (n, 3, 4) a rotation and a shift


def assembly_steps(structure: "gemmi.Structure", number: int) -> list[Copies] | None:
    """How to build the assembly of this number. Raises `UnusableFile` if there is no such one.

    None stands for the chains as they are, which are the first assembly of a file without records.
    """
    assemblies = {each.name: each for each in structure.assemblies if each.generators}
    if not assemblies and number == 1:
        return None
    if str(number) not in assemblies:
        others = f"only {', '.join(assemblies)}" if assemblies else "no assemblies"
        raise UnusableFile(Cause.NO_ASSEMBLY, f"no assembly {number}; the file describes {others}")
    # mmCIF names the parts of chains. A chain's ligands may be in another assembly than it is.
    chain_of = {
        part.subchain_id(): chain.name
        for chain in (structure[0] if len(structure) else ())
        for part in chain.subchains()
        if len(part) > 1 and any(residue.find_atom("CA", "*") for residue in part)
    }
    steps = []
    for step in assemblies[str(number)].generators:
        chains = {*step.chains, *(chain_of[name] for name in step.subchains if name in chain_of)}
        moves = [each.transform for each in step.operators]
        operators = [np.c_[move.mat.tolist(), move.vec.tolist()] for move in moves]
        if not all(map(_is_rigid_move, operators)):
            raise UnusableFile(
                Cause.DAMAGED, f"assembly {number} has an operator that is no rotation"
            )
        steps.append(Copies(chains, np.reshape(operators, (-1, 3, 4))))
    return steps


def pdb_header(data: bytes) -> "gemmi.Structure":
    """A structure with the assemblies of a PDB file, and no atoms."""
    import gemmi  # Most PDB files are read without it.

    lines = [line for line in data.splitlines() if line.startswith(b"REMARK 350")]
    structure = gemmi.read_pdb_string(b"\n".join([*lines, b"END\n"]))
    # gemmi passes over the lines that it does not understand, which would lose copies.
    steps = [step for assembly in structure.assemblies for step in assembly.generators]
    if 3 * sum(len(step.operators) for step in steps) != len(OPERATOR_ROW.findall(data)):
        raise UnusableFile(Cause.DAMAGED, "the assemblies in REMARK 350 cannot be read")
    return structure


def build_assembly(chains: Chains, steps: Sequence[Copies]) -> Chains:
    """The assembly of each structure in `chains`, which are the models of one file."""
    parts = [Chains([], Residues.empty(), chains.skips)]
    for _, rows in groupby(range(len(chains)), lambda row: chains.info[row].structure):
        parts.append(_assembly(replace(chains, skips=[]).take(list(rows)), steps))
    return Chains.concatenate(parts)


def as_one_structure(chains: Chains) -> Chains:
    """The chains of the models of an assembly file, under names that tell them apart."""
    return replace(chains, info=_named_apart(chains.info))


def _is_rigid_move(operator: Float64s) -> bool:
    rotation, is_finite = operator[:, :3], (np.abs(operator) < MAX_COORDINATE).all()
    return bool(is_finite) and np.allclose(rotation @ rotation.T, np.eye(3), atol=0.05)


def _assembly(chains: Chains, steps: Sequence[Copies]) -> Chains:
    copied = [
        [row for row, each in enumerate(chains.info) if each.chain in s.chains] for s in steps
    ]
    lengths = chains.residues.lengths
    size = sum(
        len(s.operators) * lengths[rows].sum() for s, rows in zip(steps, copied, strict=True)
    )
    limits.check_count(size, limits.MAX_RESIDUES, "residues in the assembly")
    if not size:
        raise UnusableFile(Cause.NO_ASSEMBLY, "the assembly has none of the file's protein chains")
    info, parts = [], []
    for step, rows in zip(steps, copied, strict=True):
        original = chains.take(rows)
        for operator in step.operators:
            moved = original.residues.ca @ operator[:, :3].T + operator[:, 3]
            parts.append(replace(original.residues, ca=moved.astype(np.float32)))
            info += original.info
    used = {row for rows in copied for row in rows}
    others = [each for row, each in enumerate(chains.info) if row not in used]
    skips = [each.skip(Cause.OTHER_CHAIN, "it is not in the assembly") for each in others]
    return Chains(_named_apart(info), Residues.concatenate(parts), skips)


def _named_apart(info: list[ChainInfo]) -> list[ChainInfo]:
    if len(info) == 1:
        return info
    names, copies, taken = [], Counter[str](), {each.chain for each in info}
    for chain in (each.chain or "" for each in info):
        name = chain
        copies[chain] += 1
        while copies[chain] > 1 and (name := f"{chain}-{copies[chain]}") in taken:
            copies[chain] += 1
        taken.add(name)
        names.append(name)
    return [
        each._replace(id=f"{each.structure}_{name}", chain=name)
        for each, name in zip(info, names, strict=True)
    ]
