"""Explain one pair of complexes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.core.wording import counted
from foldlex.encoder.model import ModelSource
from foldlex.index.sources import Searchable
from foldlex.io.outputs import check_outputs
from foldlex.search.complexes.collection import Complexes, as_both_sides
from foldlex.search.complexes.pairs import align_complex_pairs
from foldlex.search.complexes.tables import (
    ComplexHit,
    complex_hit_table,
    mapped_names,
    superposed_molecules,
)
from foldlex.structures.skips import Cause
from foldlex.structures.superposed import write_superposed

# For the verdict. Two dimers that share only a chain have TM-scores a little over 0.5.
ALIKE_TM = 0.6
SAME_INTERFACE, RELATED_INTERFACE = 0.5, 0.2


@dataclass(frozen=True)
class ComplexComparison:
    """Two complexes, superposed as wholes. Print it for a verdict and the chain mapping."""

    hit: dict[str, Any]  # The columns of a hit of complexes.
    _sides: tuple[Complexes, Complexes]
    _found: ComplexHit

    def write_superposed(self, path: PathLike) -> None:
        """Write both as PDB or mmCIF: the first where it is, and the second moved onto it."""
        files = [file for side in self._sides for file in side.structures.table["file"].to_pylist()]
        check_outputs([path], inputs=files)
        # The rest of a file, such as DNA, comes along, unless only some of its chains were chosen.
        causes = {c for side in self._sides for c in side.structures.skipped["cause"].to_pylist()}
        whole_files = Cause.OTHER_CHAIN not in causes
        (molecules,) = superposed_molecules(*self._sides, [self._found], whole_files)
        write_superposed(molecules, Path(path))

    def __repr__(self) -> str:
        hit = self.hit
        return f"<ComplexComparison of {hit['query']} and {hit['target']}: {_verdict(hit)}>"

    def __str__(self) -> str:
        hit = self.hit
        lines = [
            f"A  {hit['query']}: {counted(hit['qchains'], 'chain')}, {hit['qlen']} residues",
            f"B  {hit['target']}: {counted(hit['tchains'], 'chain')}, {hit['tlen']} residues",
            "",
            f"{_verdict(hit)}.",
            f"TM-score          {hit['qtm']:.3f} by A's length, {hit['ttm']:.3f} by B's",
        ]
        if (confident := (hit["qtm_confident"], hit["ttm_confident"])) != (hit["qtm"], hit["ttm"]):
            lines.append("  confident only  {:.3f} by A's length, {:.3f} by B's".format(*confident))
        interface = "none to compare"
        if hit["interface"] is not None:
            interface = (
                f"{hit['interface']:.2f}; the weakest chain's {hit['weakest_interface']:.2f}"
            )
        identity = "unknown" if hit["identity"] is None else f"{hit['identity']:.0%}"
        lines.append(f"interface         {interface}")
        if hit["aligned"]:
            lines.append(f"RMSD              {hit['rmsd']:.2f} Å over {hit['aligned']} residues")
        return "\n".join([*lines, f"identity          {identity}", "", *self._mapping_lines()])

    def _mapping_lines(self) -> list[str]:
        mapped = mapped_names(*self._sides, self._found)
        width = max([4, *(len(name) for pair in mapped for name in pair)]) + 2
        lines = [f"{'in A':{width}}{'in B':{width}}TM-score as superposed, by the length in A"]
        for (one, other), tm in zip(mapped, self.hit["chain_tm"], strict=True):
            lines.append(f"{one:{width}}{other:{width}}{tm:.3f}")
        for side, complexes in enumerate(self._sides):
            has_partner = set(self._found.alignment.mapping[:, side].tolist())
            names = enumerate(complexes.chain_names(0))
            if alone := [name for chain, name in names if chain not in has_partner]:
                lines.append(f"without a partner in {'AB'[side]}: {', '.join(alone)}")
        return lines


def compare_complexes(
    a: Searchable, b: Searchable, model: ModelSource, threads: int | None
) -> ComplexComparison:
    """Superpose two structures with all their chains, however unlike they are."""
    sides = as_both_sides(a, b, model, threads)
    for name, side in zip("AB", sides, strict=True):
        if len(side) > 1:
            raise InputError(f"{name} holds {len(side):,} structures; search them instead")
    (alignment,) = align_complex_pairs(*sides, np.zeros((1, 2), np.int64), 0.0, threads)
    assert alignment  # Every TM-score reaches 0.
    found = ComplexHit(0, 0, alignment)
    return ComplexComparison(complex_hit_table(*sides, [found]).to_pylist()[0], sides, found)


def _verdict(hit: dict[str, Any]) -> str:
    lower, higher = sorted([hit["qtm_confident"], hit["ttm_confident"]])
    if higher < ALIKE_TM:
        shape = "Not alike as wholes"
    elif lower < ALIKE_TM:
        smaller, larger = "AB" if hit["qtm_confident"] == higher else "BA"
        shape = f"{smaller} is like a part of {larger}"
    else:
        shape = "Alike as wholes"
    if hit["interface"] is None:
        return shape
    if hit["weakest_interface"] >= SAME_INTERFACE:
        return f"{shape}; the chains meet in the same way"
    if hit["interface"] >= SAME_INTERFACE:
        return f"{shape}; most chains meet in the same way, but not all"
    if hit["interface"] >= RELATED_INTERFACE:
        return f"{shape}; the chains meet in roughly the same way"
    return f"{shape}; the chains meet in different ways"
