"""Local alignment of two runs of points that carry vectors, refined on their superposition."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty, product_into
from foldlex.accel.simd import (
    LANES,
    fma,
    lane_numbers,
    largest,
    load,
    maximum,
    padded,
    running_maximum,
    shift_in,
    splat,
    splat_last,
    store,
)
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.core.types import Float32s, Int32s

MIRROR_MARGIN = 1.2  # A flat hairpin fits its mirror image about as well as itself.
MIRROR_FIT = 0.8  # Mean closeness.
NEVER = -1e4  # The score of a cell in the padding.


class Scoring(NamedTuple):
    """A cell scores cosine − shift at first, then weight · cosine + closeness − refined_shift."""

    shift: float = 0.33
    gap_open: float = 0.35
    gap_extend: float = 0.05
    weight: float = 0.75
    radius: float = 4.0  # Å at which closeness is one half.
    refined_shift: float = 0.4
    refined_gap_open: float = 0.36
    refined_gap_extend: float = 0.025
    refinements: int = 4  # At most: they stop at a gain under `least_gain` of the score ...
    least_gain: float = 0.02
    hopeless: float = 3.5  # ... or at a score under this times the root of the shorter length.
    fit_rounds: int = 6


class Points(NamedTuple):
    vectors: NDArray[np.int8]  # (n, depth); only their directions count.
    places: Float32s  # (n, 3)
    symbols: NDArray[np.uint8]  # (n,)


class Alignments(NamedTuple):
    """One row a pair. Pair ``p`` aligns the rows ``path[offsets[p]:offsets[p + 1]]``."""

    score: Float32s
    substitution: Float32s  # The aligned symbols' entries in the table, each times its closeness.
    known: Int32s  # How many aligned pairs have no unknown symbol ...
    identical: Int32s  # ... and how many of those have the same two.
    reflected: NDArray[np.bool_]  # Whether a mirror image superposes far better on the path.
    offsets: NDArray[np.int64]
    path: Int32s  # (cells, 2)
    closeness: Float32s  # (cells,) 1 / (1 + d² / radius²) once superposed.


def align(
    a: Points, b: Points, runs: NDArray[np.integer], scoring: Scoring, table: Float32s
) -> Alignments:
    """Align runs of `a` with runs of `b`.

    Each row of `runs` is the start and stop of a run of `a`, then of `b`. `table` scores
    each two symbols, the last of which is the unknown one. It is quickest with the shorter run in
    `a`, and with the pairs that share a run of `b` together. A pair takes 12 bytes a cell.
    """
    rows, columns = (runs[:, 1::2] - runs[:, ::2]).astype(np.int64).T
    area = int(((rows + 1) * (columns + LANES)).max(initial=0))
    longest = padded(int(max(rows.max(initial=1), columns.max(initial=1))))
    most = int(np.minimum(rows, columns).sum())
    out = Alignments(
        np.empty(len(runs), np.float32),
        np.zeros(len(runs), np.float32),
        np.zeros(len(runs), np.int32),
        np.zeros(len(runs), np.int32),
        np.zeros(len(runs), np.bool_),
        np.zeros(len(runs) + 1, np.int64),
        np.empty((most, 2), np.int32),
        np.empty(most, np.float32),
    )
    matrices = aligned_empty(area), aligned_empty(area), aligned_empty(area)
    across = aligned_empty(longest * b.vectors.shape[1])
    own = np.ascontiguousarray(runs, np.int32)
    _align_all(_read_only(a), _read_only(b), own, scoring, table, *matrices, across, out)
    return out._replace(
        path=out.path[: out.offsets[-1]], closeness=out.closeness[: out.offsets[-1]]
    )


def _read_only(points: Points) -> Points:
    """Mapped files are read-only, and numba would compile again for each mixture."""
    views: list[np.ndarray] = [np.ascontiguousarray(array).view() for array in points]
    for view in views:
        view.flags.writeable = False
    return Points(*views)


@compiled()
def _unit_vectors(vectors: NDArray[np.int8], start: int, stop: int, out: Float32s) -> None:
    depth = np.uintp(vectors.shape[1])
    for row in range(np.uintp(stop - start)):
        source, square = np.uintp(start) + row, np.int32(0)
        for k in range(depth):
            square = np.int32(square + np.int32(vectors[source, k]) * np.int32(vectors[source, k]))
        scale = np.float32(1) / np.sqrt(np.float32(square + (square == 0)))
        for k in range(depth):
            out[row * depth + k] = np.float32(vectors[source, k]) * scale


@compiled()
def _fill(
    cells: Float32s,
    match: Float32s,
    reach: Float32s,
    rows: int,
    stride: int,
    moved: Float32s,
    fixed: Float32s,
    scoring: Scoring,
    refined: bool,
) -> tuple[float, int, int]:
    """Smith-Waterman in which one gap may skip points of both sides; the best cell.

    `match` is the best score of a path that ends in a cell and `reach` its running maximum over
    both axes. Both have extend · (i + j) added, which takes the extension cost out of the
    maximum, and a spare row on top.
    """
    extend = scoring.refined_gap_extend if refined else scoring.gap_extend
    gap_open = splat(scoring.refined_gap_open if refined else scoring.gap_open)
    weight = splat(scoring.weight if refined else 1)
    offset = splat(2 * extend - (scoring.refined_shift if refined else scoring.shift))
    never, radius2, step = splat(NEVER), splat(scoring.radius**2), splat(extend * LANES)
    for j in range(0, stride, LANES):
        store(match, j, never)
        store(reach, j, never)
    best, best_row = np.float32(NEVER), 0
    for i in range(rows):
        x, y, z = splat(moved[i, 0]), splat(moved[i, 1]), splat(moved[i, 2])
        fresh = (lane_numbers() + splat(i - 2)) * splat(extend)
        before = carry = top = never
        for j in range(0, stride, LANES):
            at = i * stride + j
            score = fma(load(cells, at), weight, offset)
            if refined:
                dx, dy = load(fixed, j) - x, load(fixed, stride + j) - y
                dz = load(fixed, 2 * stride + j) - z
                score = score + radius2 / fma(dx, dx, fma(dy, dy, fma(dz, dz, radius2)))
            reach_above = load(reach, at)
            above = maximum(load(match, at), reach_above - gap_open)
            here = score + maximum(shift_in(before, above), fresh)
            along = running_maximum(here)
            store(match, at + stride, here)
            store(reach, at + stride, maximum(maximum(along, carry), reach_above))
            carry = maximum(carry, splat_last(along))
            top = maximum(top, here - fresh)
            before, fresh = above, fresh + step
        if largest(top) > best:
            best, best_row = largest(top), i
    best_column, ending = 0, NEVER
    for j in range(stride):
        if match[(best_row + 1) * stride + j] - extend * j > ending:
            best_column, ending = j, match[(best_row + 1) * stride + j] - extend * j
    return max(float(best) - 2 * extend, 0.0), best_row, best_column


@compiled()
def _trace(
    match: Float32s,
    reach: Float32s,
    stride: int,
    i: int,
    j: int,
    gap_open: float,
    extend: float,
    path: Int32s,
) -> int:
    """Walk back from cell (i, j), writing the path last cell first; its length."""
    count = 0
    while True:
        path[count, 0], path[count, 1] = i, j
        count += 1
        if i == 0 or j == 0:
            return count
        at = i * stride + j - 1
        i, j = i - 1, j - 1
        if max(match[at], reach[at] - gap_open) <= extend * (i + j):
            return count
        if match[at] < reach[at] - gap_open:
            while reach[at - stride] == reach[at] and i > 0:
                at, i = at - stride, i - 1
            while match[at] != reach[at] and j > 0:
                at, j = at - 1, j - 1


@compiled()
def _align_all(
    a: Points,
    b: Points,
    runs: Int32s,
    scoring: Scoring,
    table: Float32s,
    cells: Float32s,
    match: Float32s,
    reach: Float32s,
    across: Float32s,
    out: Alignments,
) -> None:
    depth, longest = b.vectors.shape[1], len(across) // b.vectors.shape[1]
    down, moved = np.empty(longest * depth, np.float32), np.empty((longest, 3), np.float32)
    fixed, padding = np.empty(3 * longest, np.float32), np.empty(longest, np.float32)
    paired, path = np.empty((PAIRED_ROWS, longest), np.float32), np.empty((longest, 2), np.int32)
    transform = np.empty((3, 4), np.float32)
    for p in range(len(runs)):
        a0, b0 = int(np.intp(runs[p, 0])), int(np.intp(runs[p, 2]))
        rows, columns = runs[p, 1] - a0, runs[p, 3] - b0
        stride = -(-columns // LANES) * LANES
        if p == 0 or b0 != runs[p - 1, 2] or runs[p, 3] != runs[p - 1, 3]:
            _unit_vectors(b.vectors, b0, b0 + columns, down)
            for j in range(stride):
                source = min(j, columns - 1)
                padding[j] = 0 if j < columns else NEVER
                for k in range(depth):
                    across[np.uintp(k * stride + j)] = down[np.uintp(source * depth + k)]
                for k in range(3):
                    fixed[k * stride + j] = b.places[b0 + source, k]
        _unit_vectors(a.vectors, a0, a0 + rows, down)
        product_into(cells, down, across, padding, rows, depth, stride, -np.inf)

        count, before, fitted, closeness = 0, 0.0, 0, 0.0
        for turn in range(scoring.refinements + 1):
            refined = turn > 0
            score, i, j = _fill(cells, match, reach, rows, stride, moved, fixed, scoring, refined)
            gap_open = scoring.refined_gap_open if refined else scoring.gap_open
            extend = scoring.refined_gap_extend if refined else scoring.gap_extend
            count, out.score[p] = _trace(match, reach, stride, i, j, gap_open, extend, path), score
            settled = score - before < scoring.least_gain * score
            hopeless = score < scoring.hopeless * np.sqrt(min(rows, columns))
            if turn == scoring.refinements or (refined and (settled or hopeless)):
                break
            before = score if refined else 0.0
            for n in range(-(-count // LANES) * LANES):
                i, j = path[min(n, count - 1), 0], path[min(n, count - 1), 1]
                for k in range(3):
                    paired[k, n], paired[3 + k, n] = a.places[a0 + i, k], b.places[b0 + j, k]
                likeness = max(cells[i * stride + j], 0.05)
                paired[PRESENT, n], paired[WEIGHT, n] = n < count, (n < count) * likeness * likeness
            fitted = count
            closeness = fit(paired, count, scoring.fit_rounds, scoring.radius, transform)
            for i in range(rows):
                x, y, z = a.places[a0 + i, 0], a.places[a0 + i, 1], a.places[a0 + i, 2]
                for k in range(3):
                    turned = transform[k, 0] * x + transform[k, 1] * y + transform[k, 2] * z
                    moved[i, k] = turned + transform[k, 3]

        if fitted:
            for n in range(-(-fitted // LANES) * LANES):
                paired[0, n], paired[WEIGHT, n] = -paired[0, n], paired[PRESENT, n]
            mirrored = fit(paired, fitted, scoring.fit_rounds // 3, scoring.radius, transform)
            out.reflected[p] = mirrored > max(MIRROR_MARGIN * closeness, MIRROR_FIT * fitted)

        out.offsets[p + 1] = out.offsets[p] + count
        for n in range(count):
            i, j, cell = path[n, 0], path[n, 1], out.offsets[p + 1] - 1 - n
            out.path[cell, 0], out.path[cell, 1] = a0 + i, b0 + j
            spread = np.float32(0)
            for k in range(3):
                gap = moved[i, k] - b.places[b0 + j, k]
                spread += gap * gap
            out.closeness[cell] = 1 / (1 + spread / scoring.radius**2)
            one, other = a.symbols[a0 + i], b.symbols[b0 + j]
            if max(one, other) < len(table) - 1:
                out.substitution[p] += table[one, other] * out.closeness[cell]
                out.known[p] += 1
                out.identical[p] += one == other
