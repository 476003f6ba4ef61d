"""Sums over all alignments of two chains: the forward-backward algorithm.

A cell is a pair of residues, and a path is a set of cells that ascends in both chains. A path's
odds are the product of those of its cells and its gaps. It may start and end anywhere.
"""

from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Float32s, Float64s, Rows


class Band(NamedTuple):
    """The cells that a path may visit: columns ``first[i]:stop[i]`` of each row ``i``.

    Rows are the first chain's residues, and columns the second's. Neither bound ever falls.
    """

    first: Rows
    stop: Rows

    def cells(self) -> tuple[Rows, Rows]:
        """The row and the column of each cell, row by row."""
        widths = self.stop - self.first
        return np.repeat(np.arange(len(widths)), widths), concat_ranges(self.first, widths)

    def reversed(self) -> "Band":
        """The same cells, counted from the ends of both chains."""
        return Band(self.stop[-1] - self.stop[::-1], self.stop[-1] - self.first[::-1])


class Gaps(NamedTuple):
    """The log-odds of a path's steps that align nothing."""

    extend: float  # For each residue of a gap after its first.
    switch: float  # A gap in one chain goes on as a gap in the other.
    jump: float  # Instead of a gap, any number of residues of both chains are skipped.
    flush: float  # The path starts or ends at the end of a chain.


class Probabilities(NamedTuple):
    """What the paths through a band have in common, when each counts by its odds."""

    aligned: Float64s  # (cells,) the share of paths that pass through each cell
    gaps: Float64s  # (cells,) the expected number of gaps, 0 to 2, that touch it
    log_total: float  # Of all paths' odds.


def weigh_paths(odds: Float32s, band: Band, gaps: Gaps) -> Probabilities:
    """`odds` (cells, 2) are those of aligning a cell, and of a gap that starts or ends at it."""
    log_total, before, row_scales = _sum_paths(odds, band, gaps)
    _, after, reversed_scales = _sum_paths(odds[::-1].copy(), band.reversed(), gaps)
    after = after[::-1]
    scales = np.exp(row_scales + reversed_scales[::-1] - log_total)
    weight = odds[:, 0] * np.repeat(scales, band.stop - band.first)
    gapped = before[:, 1] * after[:, 0] + before[:, 0] * after[:, 1]
    return Probabilities(before[:, 0] * after[:, 0] * weight, gapped * weight, log_total)


def _sum_paths(odds: Float32s, band: Band, gaps: Gaps) -> tuple[float, Float64s, Float64s]:
    """The forward algorithm.

    Returns the log of all paths' summed odds; (cells, 2) the sums for the paths that lead up to
    each cell, and for those that do so by a gap; and for each row, the log of the number by which
    its sums were divided to keep them in range.
    """
    leading, row_scales = np.empty(odds.shape), np.empty(len(band.first))
    states = np.zeros((4, band.stop[-1] + 1))
    return _forward(odds, band, np.exp(gaps), states, leading, row_scales), leading, row_scales


@compiled()
def _forward(
    odds: Float32s,
    band: Band,
    gaps: Float64s,
    states: Float64s,
    leading: Float64s,
    scales: Float64s,
) -> float:
    """Each of `states` holds the row above, with column ``j`` at ``j + 1``.

    They are sums over the paths that have come as far as a cell: those that align it; those that
    reach it by a gap; those about to skip the next row; and all that end in it or before it, about
    to jump.
    """
    aligned, gapped, descending, ended = states[0], states[1], states[2], states[3]
    extension, switch, jump, flush = gaps[0], gaps[1], gaps[2], gaps[3]
    last_row, last_column = len(scales) - 1, band.stop[-1] - 1
    fresh, scale, total, cell, filled = 1.0, 0.0, 0.0, 0, 0
    for i in range(len(scales)):
        first, stop = band.first[i], band.stop[i]
        for j in range(filled, stop):
            ended[j + 1] = ended[filled]
        filled = stop
        shrink = 1 / (ended[stop] + fresh)
        fresh, total, scale = fresh * shrink, total * shrink, scale - np.log(shrink)
        scales[i] = scale
        directly, by_gap = aligned[first] * shrink, (gapped[first] + jump * ended[first]) * shrink
        aligned[first], gapped[first], ended[first] = 0, 0, ended[first] * shrink
        below = min(i + 1, last_row)
        gap_first, gap_stop = band.first[below] - 1, band.stop[below] - 1
        across = in_row = 0.0  # The paths that skip columns, and those that end in this row.
        for j in range(first, stop):
            leading[cell, 1] = by_gap * odds[cell, 1]
            starting = fresh * (flush if i == 0 or j == 0 else 1.0)
            leading[cell, 0] = directly + leading[cell, 1] + starting
            here = leading[cell, 0] * odds[cell, 0]
            leaving = here * odds[cell, 1]
            down = descending[j + 1] * shrink
            directly = aligned[j + 1] * shrink
            by_gap = (gapped[j + 1] + jump * ended[j + 1]) * shrink
            in_row += leaving
            # A gap keeps between two cells of the band, so the reversed band has the same gaps.
            if not gap_first <= j < gap_stop:
                leaving = down = across = 0.0
            aligned[j + 1], gapped[j + 1] = here, down + across
            descending[j + 1] = leaving + across * switch + down * extension
            ended[j + 1] = ended[j + 1] * shrink + in_row
            across = leaving + down * switch + across * extension
            total += here * (flush if i == last_row or j == last_column else 1.0)
            cell += 1
    return np.log(total) + scale
