"""Cα traces as the comparisons see them, and the breaks that divide them into segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldlex.core.errors import InputError
from foldlex.core.ragged import concat_ranges, counts_of, offsets_of
from foldlex.core.types import Float32s, Float64s, Int32s, Mask, Offsets, Rows

UNKNOWN = ord("X")
PLACEHOLDER_SHARE = 0.8  # Of glycine or alanine among the known residues.
PLAIN_LETTERS = bytes(c if 65 <= c <= 90 else UNKNOWN for c in bytes(range(256)).upper())

BOND = 3.8  # Å between bonded Cα atoms.
MAX_BOND = 4.7  # One missing residue leaves 5 Å or more.
MAX_BOND_ACROSS_GAP = 4.2  # Numbering alone proves nothing: many schemes skip numbers.
# In a noisy trace, those two limits widen to this many standard deviations of its steps.
SIGMAS, SIGMAS_ACROSS_GAP = 7.0, 1.5
MAX_SPREAD = 1.0  # Å; keeps a chain that is mostly breaks from hiding them.
MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Traces:
    """The confident residues of many chains: chain ``c`` is rows ``offsets[c]:offsets[c + 1]``."""

    offsets: Offsets  # (chains + 1,)
    ca: Float32s  # (residues, 3), in Å
    letters: NDArray[np.uint8]  # (residues,) ASCII one-letter codes
    starts_segment: Mask  # (residues,) first of its chain, or after a break or mask
    positions: Int32s  # (residues,) 0-based index in the chain as it was read

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Rows:
        """The number of residues in each chain."""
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


def positions_in_chain(offsets: Offsets) -> Int32s:
    """The 0-based index of each residue in its chain."""
    starts = offsets[:-1].astype(np.int32)
    return np.arange(offsets[-1], dtype=np.int32) - np.repeat(starts, np.diff(offsets))


def build_traces(
    offsets: Offsets,
    ca: Float32s,
    letters: NDArray[np.uint8],
    breaks: Mask,
    masked: Mask,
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


def step_lengths(ca: Float32s, offsets: Offsets) -> Float32s:
    """Each residue's distance from the one before, in Å; `BOND` for the first of a chain."""
    steps = np.empty(len(ca), np.float32)
    vectors = ca[1:] - ca[:-1]
    np.sqrt(np.einsum("ij,ij->i", vectors, vectors), out=steps[1:])
    steps[offsets[:-1][np.diff(offsets) > 0]] = BOND
    return steps


def find_breaks(ca: Float32s, offsets: Offsets, numbers: Int32s | None = None) -> Mask:
    """Which residues of the chains laid end to end in `ca` are not bonded to the one before.

    A step is judged against the spread of its chain's steps, so that a noisy trace stays
    whole, and more strictly where the residue `numbers` jump.
    """
    steps = step_lengths(ca, offsets)
    suspects = np.flatnonzero(steps > MAX_BOND_ACROSS_GAP)
    chains, owner = np.unique(np.searchsorted(offsets, suspects, "right") - 1, return_inverse=True)
    spread = _spreads(steps, offsets[chains], np.diff(offsets)[chains])[owner]
    limit = np.maximum(MAX_BOND, BOND + SIGMAS * spread)
    if numbers is not None:
        advance = numbers[suspects] - numbers[suspects - 1]
        across_gap = (advance > 1) | (advance < 0)
        limit[across_gap] = BOND + SIGMAS_ACROSS_GAP * spread[across_gap]
    breaks = np.zeros(len(ca), bool)
    breaks[suspects[steps[suspects] > limit]] = True
    return breaks


def _spreads(steps: Float32s, starts: Rows, lengths: Rows) -> Float64s:
    """A robust standard deviation of each chain's steps about `BOND`."""
    deviations = np.minimum(
        MAD_TO_SIGMA * np.abs(steps[concat_ranges(starts, lengths)] - BOND), MAX_SPREAD
    )
    # Lifting each chain above the one before lets one sort find every median.
    lift = 2 * MAX_SPREAD * np.arange(len(starts))
    ordered = np.sort(deviations + np.repeat(lift, lengths))
    return ordered[offsets_of(lengths)[:-1] + (lengths - 1) // 2] - lift
