"""Kernels that align two Cα traces by their coordinates alone.

Two residues at a distance d have a *closeness* of 1 / (1 + d² / radius²). A TM-score is the summed
closeness of the aligned residues, over a length. Of the two traces, one moves and one is fixed.
"""

from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import LANES, padded
from foldlex.align.dynamic_programming import FIXED_ROWS, Costs, Shape, fill, place_of, trace_back
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.core.types import Float32s, Float64s, Int32s, Rows

MIN_CLOSENESS = 1e-4  # This is taken off every pair.
FIT_ROUNDS = 2  # Of reweighting, in each superposition.
MIN_GAIN = 0.003  # A climb stops when a step adds less than this share of the closeness.


class TracePairs(NamedTuple):
    """Pairs of traces, each a run of `ca`. An axis of two has the moving one, then the fixed."""

    ca: Float32s  # (residues, 3)
    starts: Rows  # (pairs, 2)
    lengths: Rows  # (pairs, 2)

    def take(self, pairs: Rows) -> "TracePairs":
        """These pairs."""
        return TracePairs(self.ca, self.starts[pairs], self.lengths[pairs])


class Scratch(NamedTuple):
    """Room for aligning one pair of traces at a time."""

    zeros: Float32s  # In place of cosines. The three matrices are flat.
    match: Float32s
    prefix_max: Float32s
    moved: Float32s  # (rows, 3)
    columns: Float32s  # (FIXED_ROWS, stride), flat: the fixed trace
    paired: Float32s  # As `align.superposition.fit` takes them.
    path: Int32s  # (cells, 2) a residue of the moving trace and of the fixed; last cell first

    @classmethod
    def for_pairs(cls, rows: Rows, columns: Rows) -> "Scratch":
        """For moving and fixed traces of these lengths; 8 bytes for each two residues of a pair."""
        area = int(((rows + 1) * (columns + LANES)).max(initial=0))
        longest = padded(int(max(rows.max(initial=1), columns.max(initial=1))))
        return cls(
            zeros=np.zeros(area, np.float32),
            match=aligned_empty(area),
            prefix_max=aligned_empty(area),
            moved=np.empty((longest, 3), np.float32),
            columns=aligned_empty(FIXED_ROWS * longest),
            paired=aligned_empty(PAIRED_ROWS, longest),
            path=np.empty((longest, 2), np.int32),
        )


@compiled()
def align_superposed(
    moving: Float32s, fixed: Float32s, transform: Float32s, radius: float, gap: float, work: Scratch
) -> tuple[float, int]:
    """The alignment in chain order with the most closeness, once `transform` has moved `moving`.

    Each gap costs `gap`. Returns the score, and the number of cells in `work.path`.
    """
    rows, stride = len(moving), -(-len(fixed) // LANES) * LANES
    moved, columns = work.moved, work.columns
    for i in range(rows):
        x, y, z = moving[i, 0], moving[i, 1], moving[i, 2]
        for k in range(3):
            turned = transform[k, 0] * x + transform[k, 1] * y + transform[k, 2] * z
            moved[i, k] = turned + transform[k, 3]
    for j in range(stride):
        place, residue = place_of(j, stride), min(j, len(fixed) - 1)
        for k in range(3):
            columns[k * stride + place] = fixed[residue, k]
    costs = Costs(0.0, MIN_CLOSENESS, gap, 0.0, radius)
    shape = Shape(rows, 0, len(fixed), stride)
    score, i, j = fill(work.zeros, work.match, work.prefix_max, shape, moved, columns, costs)
    count = trace_back(work.match, work.prefix_max, stride, i, j, costs, work.path)
    return score + MIN_CLOSENESS * count, count


@compiled()
def fit_stretches(
    traces: TracePairs, stretches: Rows, radius: Float64s, work: Scratch
) -> tuple[Float32s, Float32s]:
    """Superpose stretches without gaps; their (pairs, n, 3, 4) transforms and summed closeness.

    `stretches` (pairs, n, 3) has a first residue in each trace, and a length.
    """
    pairs, per_pair, ca, paired = stretches.shape[0], stretches.shape[1], traces.ca, work.paired
    transforms = np.empty((pairs, per_pair, 3, 4), np.float32)
    closeness = np.empty((pairs, per_pair), np.float32)
    for pair in range(pairs):
        for stretch in range(per_pair):
            i = traces.starts[pair, 0] + stretches[pair, stretch, 0]
            j = traces.starts[pair, 1] + stretches[pair, stretch, 1]
            count, transform = stretches[pair, stretch, 2], transforms[pair, stretch]
            for n in range(-(-count // LANES) * LANES):
                cell = min(n, count - 1)
                for k in range(3):
                    paired[k, n], paired[3 + k, n] = ca[i + cell, k], ca[j + cell, k]
                paired[PRESENT, n] = paired[WEIGHT, n] = n < count
            rounds = 1 + (count > 2 * LANES)  # A long stretch seldom fits as a whole.
            closeness[pair, stretch] = fit(paired, count, rounds, radius[pair], transform)
    return transforms, closeness


@compiled()
def climb(
    traces: TracePairs,
    transforms: Float32s,
    radius: Float64s,
    gap: float,
    steps: int,
    work: Scratch,
) -> Float32s:
    """Improve (pairs, n, 3, 4) `transforms` in place; the (pairs, n) summed closeness reached.

    Each of up to `steps` steps aligns the superposed traces, and superposes the aligned residues.
    """
    paired, path, moved = work.paired, work.path, work.moved
    closeness = np.zeros(transforms.shape[:2], np.float32)
    for pair in range(len(transforms)):
        moving, fixed = _traces_of(traces, pair)
        sharpness = np.float32(1 / radius[pair] ** 2)
        for start in range(transforms.shape[1]):
            transform = transforms[pair, start]
            for _ in range(steps):
                count = align_superposed(moving, fixed, transform, radius[pair], gap, work)[1]
                for n in range(-(-count // LANES) * LANES):
                    i, j = path[min(n, count - 1), 0], path[min(n, count - 1), 1]
                    spread = np.float32(1)
                    for k in range(3):
                        paired[k, n], paired[3 + k, n] = moving[i, k], fixed[j, k]
                        spread += sharpness * (moved[i, k] - fixed[j, k]) ** 2
                    paired[PRESENT, n] = n < count
                    paired[WEIGHT, n] = paired[PRESENT, n] / (spread * spread)
                before = closeness[pair, start]
                closeness[pair, start] = fit(paired, count, FIT_ROUNDS, radius[pair], transform)
                if closeness[pair, start] < (1 + MIN_GAIN) * before:
                    break
    return closeness


@compiled()
def best_paths(
    traces: TracePairs, transforms: Float32s, radius: Float64s, work: Scratch
) -> tuple[Rows, Int32s]:
    """Each pair's alignment under its (3, 4) transform: their lengths, and their (cells, 2)."""
    counts = np.empty(len(transforms), np.int64)
    room = 0
    for pair in range(len(transforms)):
        room += traces.lengths[pair, 0]
    cells, stop = np.empty((room, 2), np.int32), 0
    for pair in range(len(transforms)):
        moving, fixed = _traces_of(traces, pair)
        counts[pair] = align_superposed(moving, fixed, transforms[pair], radius[pair], 0.0, work)[1]
        stop += counts[pair]
        for n in range(counts[pair]):
            cells[stop - 1 - n, 0], cells[stop - 1 - n, 1] = work.path[n, 0], work.path[n, 1]
    return counts, cells[:stop]


@compiled(inline="always")
def _traces_of(traces: TracePairs, pair: int) -> tuple[Float32s, Float32s]:
    i, j = traces.starts[pair, 0], traces.starts[pair, 1]
    return traces.ca[i : i + traces.lengths[pair, 0]], traces.ca[j : j + traces.lengths[pair, 1]]
