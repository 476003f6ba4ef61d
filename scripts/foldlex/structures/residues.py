"""Everything that is kept about each residue, for many chains laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Offsets
from foldlex.structures.breaks import find_breaks, step_lengths

NO_INSERTION = ord(" ")
COLLAPSED = 1.0  # Å between neighbouring Cα atoms: coordinates in nm, or all the same.
FARTHEST = 1e6  # Å from the origin; a larger number is no coordinate, and its square may overflow.


def is_located(ca: NDArray[np.float32]) -> NDArray[np.bool_]:
    return np.abs(ca).max(axis=1) < FARTHEST


@dataclass(frozen=True)
class Residues:
    """Chain ``c`` is rows ``offsets[c]:offsets[c + 1]`` of every other field."""

    offsets: Offsets
    ca: NDArray[np.float32]  # (residues, 3), in Å
    letters: NDArray[np.uint8]
    numbers: NDArray[np.int32]
    insertion_codes: NDArray[np.uint8]
    plddt: NDArray[np.float32]  # NaN unless the chain is a prediction.
    breaks: NDArray[np.bool_]  # Not bonded to the residue before.

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def _fields(self) -> list[NDArray[Any]]:
        return [getattr(self, field.name) for field in fields(self)[1:]]

    @classmethod
    def concatenate(cls, parts: Sequence["Residues"]) -> "Residues":
        if len(parts) == 1:
            return parts[0]
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        return cls(offsets, *map(np.concatenate, zip(*(p._fields for p in parts), strict=True)))

    @classmethod
    def pick(cls, parts: Sequence["Residues"], chains: Sequence[int]) -> "Residues":
        """These chains, numbered through all `parts`; consecutive ones are copied as one slice."""
        rows = np.asarray(chains, np.int64)
        lengths = np.concatenate([part.lengths for part in parts])[rows]
        starts = np.concatenate([part.offsets[:-1] for part in parts])[rows]
        owners = np.repeat(np.arange(len(parts)), [len(part.lengths) for part in parts])[rows]
        firsts = np.flatnonzero(
            (np.diff(rows, prepend=-2) != 1) | (np.diff(owners, prepend=-1) != 0)
        )
        offsets = offsets_of(lengths)
        ends = starts[firsts] + np.diff(offsets[firsts], append=offsets[-1])
        runs = [(0, 0, 0), *np.column_stack([owners[firsts], starts[firsts], ends]).tolist()]
        picked = (
            np.concatenate([field[owner][start:end] for owner, start, end in runs])
            for field in zip(*(part._fields for part in parts), strict=True)
        )
        return cls(offsets, *picked)

    def take(self, chains: Sequence[int]) -> "Residues":
        if np.array_equal(chains, np.arange(len(self.offsets) - 1)):
            return self
        return Residues.pick([self], chains)

    def between(self, first: int, stop: int) -> "Residues":
        """A view of consecutive chains."""
        offsets = self.offsets[first : stop + 1]
        own = slice(offsets[0], offsets[-1])
        return Residues(offsets - offsets[0], *(field[own] for field in self._fields))

    def gather(self, rows: NDArray[np.int64], offsets: Offsets) -> "Residues":
        """New chains made of these `rows`, with a break wherever they are not consecutive."""
        gathered = Residues(offsets, *(field.take(rows, axis=0) for field in self._fields))
        gathered.breaks[1:] |= np.diff(rows) != 1
        gathered.breaks[offsets[:-1][np.diff(offsets) > 0]] = False
        return gathered

    def without_missing(self) -> "Residues":
        """Without the residues whose coordinates are not numbers that a structure could have."""
        if self.ca.min(initial=0) > -FARTHEST and self.ca.max(initial=0) < FARTHEST:
            return self
        present = is_located(self.ca)
        return self.gather(np.flatnonzero(present), offsets_of(counts_of(present, self.offsets)))

    def faults(self) -> dict[int, str]:
        """What is wrong with each chain that has no residue, or whose atoms lie in a heap."""
        lengths = self.lengths
        collapsed = counts_of(step_lengths(self.ca, self.offsets) < COLLAPSED, self.offsets)
        return {
            row: "neighbouring Cα atoms are under 1 Å apart; coordinates must be in Å"
            if lengths[row]
            else "no residue has coordinates"
            for row in np.flatnonzero((lengths == 0) | (2 * collapsed > lengths)).tolist()
        }

    def with_breaks_found(self, chains: NDArray[np.bool_] | None = None) -> "Residues":
        """With the breaks that geometry shows added, in all chains or in those flagged."""
        if chains is not None and not chains.any():
            return self
        found = find_breaks(self.ca, self.offsets, self.numbers)
        if chains is not None:
            found &= np.repeat(chains, self.lengths)
        return replace(self, breaks=self.breaks | found)
