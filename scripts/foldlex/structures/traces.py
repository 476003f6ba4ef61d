"""Cα traces as the comparisons see them: confident residues only, in bonded segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldlex.core.errors import InputError
from foldlex.core.ragged import concat_ranges, counts_of, offsets_of
from foldlex.core.types import Offsets
from foldlex.structures.breaks import find_breaks

UNKNOWN = ord("X")
PLACEHOLDER_SHARE = 0.8  # Of glycine or alanine among the known residues.
PLAIN_LETTERS = bytes(c if 65 <= c <= 90 else UNKNOWN for c in bytes(range(256)).upper())


@dataclass(frozen=True)
class Traces:
    """Cα traces laid end to end: chain ``c`` is rows ``offsets[c]:offsets[c + 1]``."""

    offsets: NDArray[np.int64]  # (chains + 1,)
    ca: NDArray[np.float32]  # (residues, 3), in Å
    letters: NDArray[np.uint8]  # (residues,) ASCII one-letter codes
    starts_segment: NDArray[np.bool_]  # (residues,) first of its chain, or after a break or mask
    positions: NDArray[np.int32]  # (residues,) 0-based place in the chain as it was read

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def take(self, rows: ArrayLike) -> "Traces":
        """The chains with these indices, in this order."""
        rows = np.asarray(rows, np.int64)
        lengths = self.lengths[rows]
        kept = concat_ranges(self.offsets[:-1][rows], lengths)
        fields: list[NDArray[Any]] = [self.ca, self.letters, self.starts_segment, self.positions]
        return Traces(offsets_of(lengths), *(field.take(kept, axis=0) for field in fields))

    @classmethod
    def from_arrays(
        cls, coordinates: Sequence[ArrayLike], sequences: Sequence[str] | None = None
    ) -> "Traces":
        """Traces from one (L, 3) array of Cα positions a chain, in Å; NaN marks a missing one.

        >>> Traces.from_arrays([[(0, 0, 0), (3.8, 0, 0), (20, 0, 0)]]).starts_segment.tolist()
        [True, False, True]
        """
        arrays = [np.asarray(array, np.float32) for array in coordinates]
        if any(array.ndim != 2 or array.shape[1] != 3 for array in arrays):
            raise InputError("each chain's coordinates must have the shape (residues, 3)")
        lengths = [len(array) for array in arrays]
        if sequences is None:
            sequences = ["X" * length for length in lengths]
        if list(map(len, sequences)) != lengths:
            raise InputError("each chain needs a sequence with one letter a residue")
        ca = np.concatenate([np.empty((0, 3), np.float32), *arrays])
        offsets = offsets_of(lengths)
        letters = plain_letters("".join(sequences).encode("ascii", "replace"))
        missing = ~np.isfinite(ca).all(axis=1)
        breaks = np.zeros(len(ca), bool)
        breaks[~missing] = find_breaks(ca[~missing], offsets_of(counts_of(~missing, offsets)))
        return build_traces(offsets, ca, letters, breaks, missing)


def plain_letters(sequence: bytes) -> NDArray[np.uint8]:
    """Capital letters, with X for anything that is not a letter."""
    return np.frombuffer(bytearray(sequence).translate(PLAIN_LETTERS), np.uint8)


def positions_in_chain(offsets: Offsets) -> NDArray[np.int32]:
    starts = offsets[:-1].astype(np.int32)
    return np.arange(offsets[-1], dtype=np.int32) - np.repeat(starts, np.diff(offsets))


def build_traces(
    offsets: Offsets,
    ca: NDArray[np.float32],
    letters: NDArray[np.uint8],
    breaks: NDArray[np.bool_],
    masked: NDArray[np.bool_],
) -> Traces:
    """Traces without the `masked` residues, and with placeholder sequences made unknown."""
    positions = positions_in_chain(offsets)
    starts = breaks | (positions == 0)
    starts[1:] |= masked[:-1]
    fields: list[NDArray[Any]] = [ca, _without_placeholders(letters, offsets), starts, positions]
    if masked.any():
        offsets = offsets_of(np.diff(offsets) - counts_of(masked, offsets))
        fields = [field.compress(~masked, axis=0) for field in fields]
    return Traces(offsets, *fields)


def _without_placeholders(letters: NDArray[np.uint8], offsets: Offsets) -> NDArray[np.uint8]:
    """Backbone designs and unassigned density are written as glycine or alanine throughout."""
    lengths = np.diff(offsets)
    known = lengths - counts_of(letters == UNKNOWN, offsets)
    for letter in b"GA":
        matches = letters == letter
        filled = counts_of(matches, offsets) > PLACEHOLDER_SHARE * known
        if filled.any():
            letters = np.where(matches & np.repeat(filled, lengths), np.uint8(UNKNOWN), letters)
    return letters
