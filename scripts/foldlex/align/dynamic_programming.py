"""Smith-Waterman's matrices and the walk back through them, sixteen columns at a time.

The columns are *striped*, as Farrar laid them out: each lane has one sixteenth of a row, and a
vector holds one column of each lane. So neighbours in the chain lie in successive vectors, and the
lanes meet only once a row. `place_of` gives a column's position in its row.
"""

from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import (
    LANES,
    fma,
    lane_numbers,
    largest,
    load,
    maximum,
    positive_maximum,
    running_maximum,
    shift_in,
    splat,
    splat_at,
    store,
    where_greater,
)
from foldlex.core.types import Float32s, Int32s

NEVER = -1e4  # The score of a cell that is left out.
FIXED_ROWS = 6  # The second side's x, y and z, and three rows for `fill` to write in.


class Costs(NamedTuple):
    """For one pass, in which two residues score ``weight * cosine + closeness - shift``."""

    weight: float
    shift: float
    gap_open: float
    gap_extend: float
    radius: float  # The distance in Å at which closeness is one half; 0 leaves closeness out.


class Shape(NamedTuple):
    """The part of flat matrices that one pass fills."""

    rows: int
    start: int  # The first column,
    stop: int  # and the one after the last.
    stride: int  # From one row to the next: a multiple of 16.


@compiled(allocates=False)
def place_of(column: int, stride: int) -> int:
    """Where a column lies in its row."""
    vectors = np.uintp(stride // LANES)
    return int(np.uintp(column) % vectors * np.uintp(LANES) + np.uintp(column) // vectors)


@compiled(allocates=False)
def fill(
    cells: Float32s,
    match: Float32s,
    prefix_max: Float32s,
    shape: Shape,
    moved: Float32s,
    fixed: Float32s,
    costs: Costs,
) -> tuple[float, int, int]:
    """Fill the Smith-Waterman matrices; return the best score and its row and column.

    One gap may skip residues of both sides. `cells` holds the cosines. `moved` (rows, 3) and
    `fixed` (FIXED_ROWS, stride) are the superposed coordinates, which count only with a radius.

    `match` is the best score of a path that ends in a cell, and `prefix_max` its running maximum
    over both axes. Both have a spare row on top, and extend · (i + j + 2) added, which takes the
    extension cost out of the maximum. A value under 0 is on no path, and need not be right.
    """
    rows, start, stop, stride = shape
    is_superposed, radius2 = costs.radius > 0, splat(costs.radius * costs.radius)
    gap_open, extend, weight = splat(costs.gap_open), splat(costs.gap_extend), splat(costs.weight)
    never, one, first_columns = splat(NEVER), splat(1), lane_numbers() * splat(stride // LANES)
    offsets, lane_maxima, scores = 3 * stride, 4 * stride, 5 * stride  # The spare rows of `fixed`.
    columns, offset = first_columns, splat(2 * costs.gap_extend - costs.shift)
    for j in range(0, stride, LANES):
        store(match, j, never)
        store(fixed, lane_maxima + j, never)
        before_stop = where_greater(splat(stop), columns, offset, never)
        store(fixed, offsets + j, where_greater(splat(start), columns, never, before_stop))
        columns = columns + one

    best, best_row = np.float32(NEVER), 0
    here = in_lane = of_earlier_lanes = never
    for i in range(rows):
        # The scores have a loop of their own, since one loop for all runs out of registers.
        x, y, z = splat_at(moved, 3 * i), splat_at(moved, 3 * i + 1), splat_at(moved, 3 * i + 2)
        for j in range(0, stride, LANES):
            score = fma(load(cells, i * stride + j), weight, load(fixed, offsets + j))
            if is_superposed:
                dx, dy = load(fixed, j) - x, load(fixed, stride + j) - y
                dz = load(fixed, 2 * stride + j) - z
                score = score + radius2 / fma(dx, dx, fma(dy, dy, fma(dz, dz, radius2)))
            store(fixed, scores + j, score)

        fresh = (first_columns + splat(i)) * extend
        # A lane's first column follows the last column of the lane before.
        diagonal = shift_in(never, positive_maximum(here, in_lane - gap_open))
        diagonal = positive_maximum(diagonal, of_earlier_lanes - gap_open)
        along = top = never
        for j in range(0, stride, LANES):
            at = i * stride + j
            # The row above knew only its own lanes' maxima, so `prefix_max` lags by a row.
            above = positive_maximum(load(fixed, lane_maxima + j), of_earlier_lanes)
            store(prefix_max, at, above)
            here = load(fixed, scores + j) + positive_maximum(diagonal, fresh)
            diagonal = positive_maximum(load(match, at), above - gap_open)
            along = positive_maximum(along, here)
            in_lane = positive_maximum(along, above)
            store(match, at + stride, here)
            store(fixed, lane_maxima + j, in_lane)
            top = maximum(top, here - fresh)
            fresh = fresh + extend
        of_earlier_lanes = running_maximum(shift_in(never, along))
        row_best = largest(top)
        if row_best > best:
            best, best_row = row_best, i

    columns, top, top_columns = first_columns, splat(-np.inf), first_columns
    for j in range(0, stride, LANES):
        ending = load(match, (best_row + 1) * stride + j) - extend * columns
        top, top_columns = maximum(ending, top), where_greater(ending, top, columns, top_columns)
        columns = columns + one
    # Of equal endings, the one in the first column.
    negated = where_greater(splat(largest(top)), top, splat(-np.inf), splat(0) - top_columns)
    score_of_best = float(best) - 2 * costs.gap_extend
    return score_of_best if score_of_best > 0 else 0.0, best_row, int(-largest(negated))


@compiled(allocates=False)
def trace_back(
    match: Float32s, prefix_max: Float32s, stride: int, i: int, j: int, costs: Costs, path: Int32s
) -> int:
    """Walk back from cell (i, j), writing the path last cell first; its length."""
    count, gap_open, extend = 0, costs.gap_open, costs.gap_extend
    place = place_of(j, stride)
    while True:
        path[np.uintp(count), 0], path[np.uintp(count), 1] = i, j
        count += 1
        if i == 0 or j == 0:
            return count
        i, j, place = i - 1, j - 1, _place_before(place, stride)
        at = np.uintp((i + 1) * stride + place)
        direct, peak, fresh = match[at], prefix_max[at], extend * (i + j + 2)
        if direct <= fresh and peak - gap_open <= fresh:
            return count
        if direct < peak - gap_open:
            while i > 0 and prefix_max[np.uintp(i * stride + place)] == peak:
                i -= 1
            while j > 0 and match[np.uintp((i + 1) * stride + place)] != peak:
                j, place = j - 1, _place_before(place, stride)


@compiled(allocates=False)
def _place_before(place: int, stride: int) -> int:
    return place - LANES if place >= LANES else place + stride - LANES - 1
