"""Chains while they are being read: NumPy arrays, which become the table of `Structures`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Float32s, Int32s, Mask, Offsets, Rows
from foldlex.io.mapped import Overflow
from foldlex.structures.skips import Cause, Skip
from foldlex.structures.traces import find_breaks, step_lengths

NO_INSERTION = ord(" ")
COLLAPSED = 1.0  # Å between neighbouring Cα atoms: coordinates in nm, or all the same.
MAX_COORDINATE = 1e6  # Å; a larger number is no coordinate, and its square may overflow.


class Origin(NamedTuple):
    """Where a structure comes from: a file, a member of an archive, a model or a table's row."""

    name: str  # Without folders or the format's suffixes.
    relative: str  # Its path below the input that the user named.
    path: str  # The same, with that input in front.
    number: int = 0  # In its archive or table, where a name can occur twice.
    in_table: bool = False


class ChainInfo(NamedTuple):
    """All that is known of a chain besides its residues; the fields are columns of the table."""

    id: str
    structure: str
    file: str | None
    chain: str | None
    accession: str | None
    min_plddt: float | None  # None unless the B-factor column is pLDDT.
    plddt_evidence: str | None
    cut_from: str | None  # The id of the whole chain, once chains have been cut into domains.
    origin: Origin

    def skip(self, cause: Cause, detail: str) -> Skip:
        """The record of leaving this chain out."""
        return Skip(self.id, self.file, cause.value, detail)


def is_located(xyz: Float32s) -> Mask:
    """Which of these (atoms, 3) positions are numbers that a structure could have."""
    return np.abs(xyz).max(axis=1) < MAX_COORDINATE


@dataclass(frozen=True)
class Residues:
    """The residues of many chains: chain ``c`` is rows ``offsets[c]:offsets[c + 1]``.

    Those of a large set are mapped from a temporary file.
    """

    offsets: Offsets
    ca: Float32s  # (residues, 3), in Å.
    letters: NDArray[np.uint8]
    numbers: Int32s
    insertion_codes: NDArray[np.uint8]
    b_factors: Float32s  # From 0 to 100 where they are pLDDT; NaN where there are none.
    breaks: Mask  # Not bonded to the residue before.

    @classmethod
    def empty(cls) -> "Residues":
        """The residues of no chains."""
        return cls(
            offsets=np.zeros(1, np.int64),
            ca=np.empty((0, 3), np.float32),
            letters=np.empty(0, np.uint8),
            numbers=np.empty(0, np.int32),
            insertion_codes=np.empty(0, np.uint8),
            b_factors=np.empty(0, np.float32),
            breaks=np.empty(0, bool),
        )

    @property
    def lengths(self) -> Rows:
        """The number of residues in each chain."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def _arrays(self) -> list[NDArray[Any]]:
        return [getattr(self, name) for name in _PER_RESIDUE]

    @classmethod
    def concatenate(cls, parts: Sequence["Residues"]) -> "Residues":
        """The chains of all `parts`, in order."""
        if len(parts) <= 1:
            return parts[0] if parts else cls.empty()
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        arrays = zip(*(part._arrays for part in parts), strict=True)
        return cls(offsets, *map(Overflow().concatenate, arrays))

    @classmethod
    def pick(cls, parts: Sequence["Residues"], chains: Sequence[int]) -> "Residues":
        """These chains, numbered through all `parts`, without joining the parts first."""
        if not len(chains):
            return cls.empty()
        rows = np.asarray(chains, np.int64)
        lengths = np.concatenate([part.lengths for part in parts])[rows]
        starts = np.concatenate([part.offsets[:-1] for part in parts])[rows]
        owners = np.repeat(np.arange(len(parts)), [len(part.lengths) for part in parts])[rows]
        offsets = offsets_of(lengths)
        # A run of consecutive chains of one part is copied as one slice.
        continues = (np.diff(rows) == 1) & (np.diff(owners) == 0)
        firsts = np.flatnonzero(np.append(True, ~continues))
        ends = starts[firsts] + np.diff(offsets[firsts], append=offsets[-1])
        runs = np.column_stack([owners[firsts], starts[firsts], ends]).tolist()
        overflow = Overflow()
        picked = (
            overflow.concatenate([arrays[owner][start:end] for owner, start, end in runs])
            for arrays in zip(*(part._arrays for part in parts), strict=True)
        )
        return cls(offsets, *picked)

    def kept_in(self, overflow: Overflow) -> "Residues":
        """The same, in memory only if `overflow` has room."""
        return Residues(self.offsets, *map(overflow.keep, self._arrays))

    def between(self, first: int, stop: int) -> "Residues":
        """A view of consecutive chains."""
        offsets = self.offsets[first : stop + 1]
        span = slice(offsets[0], offsets[-1])
        return Residues(offsets - offsets[0], *(array[span] for array in self._arrays))

    def gather(self, rows: Rows, offsets: Offsets) -> "Residues":
        """New chains made of these residues, with a break wherever they are not consecutive."""
        gathered = Residues(offsets, *(array.take(rows, axis=0) for array in self._arrays))
        gathered.breaks[1:] |= np.diff(rows) != 1
        gathered.breaks[offsets[:-1][np.diff(offsets) > 0]] = False
        return gathered

    def without_missing(self) -> "Residues":
        """Without the residues that have no coordinates."""
        if self.ca.min(initial=0) > -MAX_COORDINATE and self.ca.max(initial=0) < MAX_COORDINATE:
            return self
        present = is_located(self.ca)
        return self.gather(np.flatnonzero(present), offsets_of(counts_of(present, self.offsets)))

    def with_breaks_found(self, chains: Mask | None = None) -> "Residues":
        """With the breaks that geometry shows added, in all chains or in those flagged."""
        if chains is not None and not chains.any():
            return self
        found = find_breaks(self.ca, self.offsets, self.numbers)
        if chains is not None:
            found &= np.repeat(chains, self.lengths)
        return replace(self, breaks=self.breaks | found)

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


_PER_RESIDUE = [field.name for field in fields(Residues) if field.name != "offsets"]


@dataclass(frozen=True)
class Chains:
    """Protein chains with their residues, and what was left out on the way."""

    info: list[ChainInfo]
    residues: Residues
    skips: list[Skip]

    def __len__(self) -> int:
        return len(self.info)

    @classmethod
    def concatenate(cls, parts: Sequence["Chains"]) -> "Chains":
        """The chains and the skips of all `parts`, in order."""
        return cls(
            [info for part in parts for info in part.info],
            Residues.concatenate([part.residues for part in parts]),
            [skip for part in parts for skip in part.skips],
        )

    def kept_in(self, overflow: Overflow) -> "Chains":
        """The same, with the residues in memory only if `overflow` has room."""
        return replace(self, residues=self.residues.kept_in(overflow))

    def take(self, rows: Sequence[int], skips: Sequence[Skip] = ()) -> "Chains":
        """The chains with these indices, and with further `skips`."""
        unchanged = np.array_equal(rows, np.arange(len(self)))
        residues = self.residues if unchanged else Residues.pick([self.residues], rows)
        return Chains([self.info[row] for row in rows], residues, [*self.skips, *skips])

    def drop(self, unwanted: Sequence[int], cause: Cause, detail: Callable[[int], str]) -> "Chains":
        """Skip the chains with these indices; `detail` explains each, given its index."""
        if not unwanted:
            return self
        skips = [self.info[row].skip(cause, detail(row)) for row in unwanted]
        return self.take(np.delete(np.arange(len(self)), unwanted).tolist(), skips)
