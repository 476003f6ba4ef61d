"""Everything that is kept about each residue, for many chains laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldlex.files.columns import Offsets, counts_of, offsets_of, spans
from foldlex.structures.breaks import find_breaks

NO_INSERTION = ord(" ")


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

    def take(self, chains: Sequence[int]) -> "Residues":
        rows = np.asarray(chains, np.int64)
        if np.array_equal(rows, np.arange(len(self.offsets) - 1)):
            return self
        lengths = self.lengths[rows]
        return self.gather(spans(self.offsets[rows], lengths), offsets_of(lengths))

    def gather(self, rows: NDArray[np.int64], offsets: Offsets) -> "Residues":
        """New chains made of these `rows`, with a break wherever they are not consecutive."""
        gathered = Residues(offsets, *(field.take(rows, axis=0) for field in self._fields))
        gathered.breaks[1:] |= np.diff(rows) != 1
        gathered.breaks[offsets[:-1][np.diff(offsets) > 0]] = False
        return gathered

    def without_missing(self) -> "Residues":
        """Without the residues whose coordinates are not finite."""
        if np.isfinite(self.ca).all():
            return self
        present = np.isfinite(self.ca.sum(axis=1))
        return self.gather(np.flatnonzero(present), offsets_of(counts_of(present, self.offsets)))

    def with_breaks_found(self, chains: NDArray[np.bool_] | None = None) -> "Residues":
        """With the breaks that geometry shows added, in all chains or in those flagged."""
        if chains is not None and not chains.any():
            return self
        found = find_breaks(self.ca, self.offsets, self.numbers)
        if chains is not None:
            found &= np.repeat(chains, self.lengths)
        return replace(self, breaks=self.breaks | found)
