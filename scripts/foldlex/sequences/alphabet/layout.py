"""Positive and negative sequences as arrays: their composition, and the residues near an end."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN, encode
from foldlex.core.types import Float32s, Float64s, Mask, Rows

LETTERS = len(AMINO_ACIDS)
ANCHORS = ("start", "end", "none")
MAX_WINDOW = 50  # Positions from the anchor.
ANCHOR_EVIDENCE = 4.0  # Standard deviations by which position must matter.


class Layout(NamedTuple):
    """Both sets' sequences, lined up at one end, the `anchor`; ``none`` leaves no window."""

    anchor: str
    window: NDArray[np.uint8]  # (n, width) codes, counted from the anchor; UNKNOWN past the end
    composition: Float32s  # (n, 20) shares, over the whole sequence
    lengths: Rows
    positive: Mask

    def take(self, rows: Mask) -> Self:
        """The layout of some of the sequences."""
        arrays = self.window[rows], self.composition[rows], self.lengths[rows], self.positive[rows]
        return type(self)(self.anchor, *arrays)

    def balanced_weights(self) -> Float32s:
        """Weights that average 1 and give each set half of the total."""
        share = self.positive.mean()
        return np.where(self.positive, 0.5 / share, 0.5 / (1 - share)).astype(np.float32)

    def window_counts(self) -> Rows:
        """(2, width, 20) letters at each position, negatives first."""
        width = self.window.shape[1]
        # One count serves both sets: the positives' codes follow the negatives' 21.
        offset = self.positive * np.uint8(LETTERS + 1)
        counts = [np.bincount(codes + offset, minlength=2 * LETTERS + 2) for codes in self.window.T]
        by_set = np.array(counts, np.int64).reshape(width, 2, LETTERS + 1).swapaxes(0, 1)
        return by_set[..., :LETTERS]

    def total_counts(self) -> Float64s:
        """(2, 20) letters in each set. Every sequence weighs the same, however long it is."""
        members = np.array([~self.positive, self.positive], np.float32)
        typical_length = (members @ self.lengths.astype(np.float32)) / members.sum(axis=1)
        return (members @ self.composition) * typical_length[:, None].astype(np.float64)

    def shares(self) -> Float32s:
        """(n, width + 1, 20): each position one-hot, then the composition.

        A position without a known residue holds the composition, so length gives nothing away.
        """
        slots = np.pad(self.window, ((0, 0), (0, 1)), constant_values=UNKNOWN)
        shares = np.eye(LETTERS + 1, LETTERS, dtype=np.float32)[slots]
        rows, columns = np.nonzero(slots == UNKNOWN)
        shares[rows, columns] = self.composition[rows]
        return shares


def lay_out(sequences: Sequence[str], positive: Mask, anchor: str = "auto") -> list[Layout]:
    """The layout for `anchor`, or one for each anchor if it is ``auto``."""
    lengths = np.fromiter(map(len, sequences), np.intp, len(sequences))
    codes = encode("".join(sequences))
    cells = np.repeat(np.arange(len(lengths)) * (LETTERS + 1), lengths) + codes
    counts = np.bincount(cells, minlength=len(lengths) * (LETTERS + 1)).astype(np.float32)
    counts = counts.reshape(-1, LETTERS + 1)[:, :-1]
    composition = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    return [
        Layout(each, _window(codes, lengths, each), composition, lengths, positive)
        for each in (ANCHORS if anchor == "auto" else [anchor])
    ]


def _window(codes: NDArray[np.uint8], lengths: Rows, anchor: str) -> NDArray[np.uint8]:
    """The residues nearest the anchor, at the positions that three in four sequences have."""
    width = 0 if anchor == "none" else min(MAX_WINDOW, np.sort(lengths)[len(lengths) // 4])
    ends = np.cumsum(lengths)
    first, step = (ends - 1, -1) if anchor == "end" else (ends - lengths, 1)
    window = np.empty((len(lengths), width), np.uint8, order="F")
    for position in range(width):
        residues = codes.take(first + step * position, mode="clip")
        window[:, position] = np.where(position < lengths, residues, UNKNOWN)
    return window


def likeliest_layout(layouts: Sequence[Layout]) -> Layout:
    """The layout in which position tells most about the sets; unanchored if it tells little."""
    return layouts[0] if len(layouts) == 1 else max(layouts, key=_anchor_evidence)


def _anchor_evidence(layout: Layout) -> float:
    """Pearson's χ² for "a letter favours a set equally at every position", as a z-score."""
    if layout.anchor == "none":
        return ANCHOR_EVIDENCE
    counts = layout.window_counts()
    expected = (counts.sum(axis=2, keepdims=True) + 1) * frequencies(layout.total_counts())[:, None]
    share, seen = expected[1] / expected.sum(axis=0), counts.sum(axis=0)
    variance = seen * share * (1 - share)
    usable = variance > 0.25  # Rarer cells make χ² jump by chance.
    chi_square = ((counts[1] - seen * share)[usable] ** 2 / variance[usable]).sum()
    evidence = float((chi_square - usable.sum()) / np.sqrt(2 * usable.sum() + 1))
    # Where lengths are alike both ends are equally good, and people count from the start.
    return evidence if layout.anchor == "start" else 0.8 * evidence


def frequencies(counts: NDArray[np.number]) -> Float64s:
    """(2, …, 20) counts as frequencies, drawn toward their mean so rare letters are neutral."""
    totals = counts.sum(axis=-1, keepdims=True)
    background = ((counts + 1) / (totals + LETTERS)).mean(axis=0)
    return (counts + LETTERS * background) / (totals + LETTERS)
