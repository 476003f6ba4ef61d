"""The alignment kernel: Smith-Waterman on residue vectors, refined on the superposition.

`align.pairs.align_pairs` is its only caller, and `align.geometric` shares its dynamic programming.
Of the two sides of a pair, the first runs down the matrices' rows, and the second across their
columns, sixteen at a time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.cosines import Operands, cosines_into, rows_to_columns, set_rows
from foldlex.accel.dense import aligned_empty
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
from foldlex.core.types import Float32s, Int32s, Mask, Rows
from foldlex.encoder.parameters import Scoring

# An alignment is of mirror images if the reflected chain superposes this many times better (a flat
# hairpin fits its mirror image about as well as itself), and with this mean closeness.
MIRROR_MARGIN, MIRROR_CLOSENESS = 1.2, 0.8
# A circular permutation leaves its second part in a corner of the matrix. The ends of the first
# part may be misaligned, so a corner overlaps it by so many residues, and at most by this share.
CORNER_OVERLAP, MAX_OVERLAP_SHARE = 20, 0.3
# The least scores of the first part and of both, in units of the root of the shorter length,
MIN_FIRST_SCORE, MIN_JOINT_SCORE = 4.0, 5.2
MIN_SECOND_SHARE = 0.035  # and that of the second, as a share of the first.
NEVER = -1e4  # The score of a cell in the padding.


class Costs(NamedTuple):
    """For one pass, in which two residues score ``weight * cosine + closeness - shift``."""

    weight: float
    shift: float
    gap_open: float
    gap_extend: float
    radius: float  # The distance in Å at which closeness is one half; 0 leaves closeness out.


class Shape(NamedTuple):
    """The part of flat matrices that one pass fills. The last two are multiples of 16."""

    rows: int
    width: int
    stride: int  # From one row to the next.


class Side(NamedTuple):
    """The residues of the queries, or of the targets."""

    vectors: NDArray[np.int8]  # (residues, depth)
    ca: Float32s  # (residues, 3)
    amino_acids: NDArray[np.uint8]  # (residues,)


class Jobs(NamedTuple):
    """The pairs to align. An axis of two has the query's value, then the target's."""

    order: Rows  # (pairs,) in which to do them
    chain_starts: Rows  # (pairs, 2) each chain's first residue in its `Side`
    spans: NDArray[np.int16]  # (pairs, 2, segments, 2) starts and stops within each chain
    first_side: Rows  # (pairs,) 0 if the query runs down the rows, 1 if the target does
    find_cuts: bool


class Results(NamedTuple):
    """What the kernel fills in; `align.pairs.Alignments` describes the fields."""

    score: Float32s
    substitution: Float32s
    known: Int32s
    identical: Int32s
    mirrored: Mask
    cut: Int32s
    counts: Int32s
    ranges: Int32s
    transform: Float32s
    slots: Rows  # (pairs,) where each pair's room starts in `cells` and `closeness`
    cells: Int32s
    closeness: Float32s


class Workspace(NamedTuple):
    """Scratch arrays, large enough for any pair of a batch."""

    cosines: Float32s  # The three matrices, flat.
    match: Float32s
    prefix_max: Float32s
    row_residues: Int32s  # (rows,) within the chain
    column_residues: Int32s  # (columns,)
    row_ca: Float32s  # (rows, 3)
    vectors: Operands
    padding: Float32s  # (stride,) 0 for a real column, else NEVER
    moved: Float32s  # (rows, 3) the first side's coordinates, superposed
    fixed: Float32s  # (3, stride), flat: the second side's
    paired: Float32s  # As `align.superposition.fit` takes them.
    path: Int32s  # (cells, 2) row and column, last cell first
    transform: Float32s  # (3, 4) from the first side onto the second
    mirror_transform: Float32s

    @classmethod
    def for_pairs(cls, rows: Rows, columns: Rows, depth: int) -> "Workspace":
        """For pairs of these sizes. The largest takes 12 bytes for each two of its residues."""
        area = int(((rows + 1) * (columns + LANES)).max(initial=0))
        longest = padded(int(max(rows.max(initial=1), columns.max(initial=1))))
        return cls(
            cosines=aligned_empty(area),
            match=aligned_empty(area),
            prefix_max=aligned_empty(area),
            row_residues=np.empty(longest, np.int32),
            column_residues=np.empty(longest, np.int32),
            row_ca=np.empty((longest, 3), np.float32),
            vectors=Operands.for_sets(longest, depth),
            padding=aligned_empty(longest),
            moved=np.zeros((longest, 3), np.float32),
            fixed=aligned_empty(3 * longest),
            paired=aligned_empty(PAIRED_ROWS, longest),
            path=np.empty((longest, 2), np.int32),
            transform=np.eye(3, 4, dtype=np.float32),
            mirror_transform=np.eye(3, 4, dtype=np.float32),
        )


@compiled(allocates=False)
def align_all(
    queries: Side,
    targets: Side,
    jobs: Jobs,
    scoring: Scoring,
    substitution: Float32s,
    work: Workspace,
    out: Results,
) -> None:
    """Align every pair of `jobs`. It is quickest if those that share their columns are adjacent."""
    depth, loaded, columns = queries.vectors.shape[1], -1, 0
    for pair in jobs.order:
        side = jobs.first_side[pair]
        first, second = (queries, targets) if side == 0 else (targets, queries)
        if loaded < 0 or not _share_columns(jobs, pair, loaded):
            loaded, columns = pair, _list_residues(jobs.spans[pair, 1 - side], work.column_residues)
            _load_columns(second, jobs.chain_starts[pair, 1 - side], columns, work)
        rows = _list_residues(jobs.spans[pair, side], work.row_residues)
        _load_rows(first, jobs.chain_starts[pair, side], rows, work)
        stride = -(-columns // LANES) * LANES
        cosines_into(work.cosines, work.vectors, work.padding, rows, depth, stride)
        score, count, mirrored = _align_one(work.row_ca[:rows], columns, scoring, work)
        out.score[pair], out.counts[pair], out.mirrored[pair] = score, count, mirrored

        _write_path(pair, side, stride, scoring.radius, work, out)
        is_superposed = scoring.refinements > 0
        if jobs.find_cuts and is_superposed and score > MIN_FIRST_SCORE * np.sqrt(rows):
            cut = _second_part(rows, columns, count, score, scoring, work)
            out.cut[pair, 1 - side] = work.column_residues[cut] if cut else 0
        _write_transform(work.transform, side == 0, out.transform[pair])
        in_query, in_target = jobs.chain_starts[pair, 0], jobs.chain_starts[pair, 1]
        letters = queries.amino_acids[in_query:], targets.amino_acids[in_target:]
        _compare_sequences(pair, letters[0], letters[1], substitution, out)


@compiled(allocates=False)
def _align_one(
    ca: Float32s, columns: int, scoring: Scoring, work: Workspace
) -> tuple[float, int, bool]:
    """Align on the cosines, then superpose and align again while that pays.

    Returns the score, the number of cells in `work.path`, and whether these are mirror images.
    """
    rows, stride = len(ca), -(-columns // LANES) * LANES
    score, previous, count, fitted, closeness = 0.0, 0.0, 0, 0, 0.0
    for turn in range(scoring.refinements + 1):
        refined = turn > 0
        costs = _costs(scoring, refined)
        shape = Shape(rows, stride, stride)
        score, i, j = fill(
            work.cosines, work.match, work.prefix_max, shape, work.moved, work.fixed, costs
        )
        count = trace_back(work.match, work.prefix_max, stride, i, j, costs, work.path)
        settled = score - previous < scoring.min_gain * score
        hopeless = score < scoring.hopeless * np.sqrt(min(rows, columns))
        if turn == scoring.refinements or (refined and (settled or hopeless)):
            break
        previous = score if refined else 0.0
        fitted, closeness = count, _superpose(ca, count, stride, scoring, work)
    return score, count, fitted > 0 and _is_mirror_image(fitted, closeness, scoring, work)


@compiled()
def _second_part(
    rows: int, columns: int, count: int, score: float, scoring: Scoring, work: Workspace
) -> int:
    """Look for the other part of a circular permutation, under the superposition just found.

    It pairs what follows `work.path` on one side with what precedes it on the other. Returns the
    column with which the second side would have to start for both parts to be in order, or 0.
    """
    stride, costs, path = -(-columns // LANES) * LANES, _costs(scoring, True), work.path
    top, left, bottom, right = path[count - 1, 0], path[count - 1, 1], path[0, 0], path[0, 1]
    overlap = min(CORNER_OVERLAP, int(MAX_OVERLAP_SHARE * count))
    best, cut = max(MIN_SECOND_SHARE * score, MIN_JOINT_SCORE * np.sqrt(rows) - score), 0
    for is_below in (True, False):
        # Whole vectors widen a corner by up to 15 columns more.
        if is_below:
            row, column = bottom - overlap, 0
            shape = Shape(rows - row, -(-(left + overlap // 2 + 1) // LANES) * LANES, stride)
        else:
            row, column = 0, (right - overlap // 2) // LANES * LANES
            shape = Shape(top + overlap + 1, stride - column, stride)
        cells, moved, fixed = (
            work.cosines[row * stride + column :],
            work.moved[row:],
            work.fixed[column:],
        )
        found, i, j = fill(cells, work.match, work.prefix_max, shape, moved, fixed, costs)
        if found > best:
            length = trace_back(work.match, work.prefix_max, stride, i, j, costs, path)
            best, cut = found, j + 1 if is_below else column + path[length - 1, 1]
    return cut if cut < columns else 0


@compiled(inline="always")
def _costs(scoring: Scoring, refined: bool) -> Costs:
    if not refined:
        return Costs(1.0, scoring.shift, scoring.gap_open, scoring.gap_extend, 0.0)
    gap_open, gap_extend = scoring.refined_gap_open, scoring.refined_gap_extend
    return Costs(scoring.weight, scoring.refined_shift, gap_open, gap_extend, scoring.radius)


@compiled(allocates=False)
def _share_columns(jobs: Jobs, pair: int, other: int) -> bool:
    side = 1 - jobs.first_side[pair]
    same = jobs.first_side[other] == 1 - side
    same &= jobs.chain_starts[pair, side] == jobs.chain_starts[other, side]
    for k in range(jobs.spans.shape[2]):
        for end in range(2):
            same &= jobs.spans[pair, side, k, end] == jobs.spans[other, side, k, end]
    return same


@compiled(allocates=False)
def _list_residues(segments: NDArray[np.int16], out: Int32s) -> int:
    """Write the residues of a span into `out`; their number."""
    count = 0
    for k in range(len(segments)):
        for residue in range(segments[k, 0], segments[k, 1]):
            out[count] = residue
            count += 1
    return count


@compiled(allocates=False)
def _load_rows(side: Side, start: int, rows: int, work: Workspace) -> None:
    """Gather the first side's vectors and coordinates, from the chain at `start`."""
    set_rows(work.vectors, side.vectors, start, work.row_residues[:rows])
    for i in range(rows):
        for k in range(3):
            work.row_ca[i, k] = side.ca[start + work.row_residues[i], k]


@compiled(allocates=False)
def _load_columns(side: Side, start: int, columns: int, work: Workspace) -> None:
    """Transpose the second side's vectors and coordinates; the last residue fills the padding."""
    depth, stride = side.vectors.shape[1], -(-columns // LANES) * LANES
    set_rows(work.vectors, side.vectors, start, work.column_residues[:columns])
    rows_to_columns(work.vectors, columns, depth, stride)
    for j in range(stride):
        source = min(j, columns - 1)
        work.padding[j] = 0 if j < columns else NEVER
        for k in range(3):
            work.fixed[k * stride + j] = side.ca[start + work.column_residues[source], k]


@compiled(allocates=False)
def _superpose(ca: Float32s, count: int, stride: int, scoring: Scoring, work: Workspace) -> float:
    """Fit the path's pairs, weighted by their cosines, and move `ca`; the summed closeness."""
    paired, path, transform = work.paired, work.path, work.transform
    for n in range(-(-count // LANES) * LANES):
        i, j = path[min(n, count - 1), 0], path[min(n, count - 1), 1]
        for k in range(3):
            paired[k, n], paired[3 + k, n] = ca[i, k], work.fixed[k * stride + j]
        cosine = max(work.cosines[i * stride + j], 0.05)
        paired[PRESENT, n] = 1 if n < count else 0
        paired[WEIGHT, n] = cosine * cosine if n < count else 0
    closeness = fit(paired, count, scoring.fit_rounds, scoring.radius, transform)
    for i in range(len(ca)):
        x, y, z = ca[i, 0], ca[i, 1], ca[i, 2]
        for k in range(3):
            turned = transform[k, 0] * x + transform[k, 1] * y + transform[k, 2] * z
            work.moved[i, k] = turned + transform[k, 3]
    return closeness


@compiled(allocates=False)
def _is_mirror_image(count: int, closeness: float, scoring: Scoring, work: Workspace) -> bool:
    """Whether the pairs last fitted superpose far better with one side reflected."""
    paired = work.paired
    for n in range(-(-count // LANES) * LANES):
        paired[0, n], paired[WEIGHT, n] = -paired[0, n], paired[PRESENT, n]
    reflected = fit(paired, count, scoring.fit_rounds // 3, scoring.radius, work.mirror_transform)
    return reflected > max(MIRROR_MARGIN * closeness, MIRROR_CLOSENESS * count)


@compiled(allocates=False)
def _write_path(
    pair: int,
    side: int,
    stride: int,
    radius: float,
    work: Workspace,
    out: Results,
) -> None:
    """Copy `work.path` out in chain order, as residues of the query's and the target's chain."""
    first = out.slots[pair]
    last = first + out.counts[pair] - 1
    for n in range(out.counts[pair]):
        i, j = work.path[n, 0], work.path[n, 1]
        out.cells[last - n, side] = work.row_residues[i]
        out.cells[last - n, 1 - side] = work.column_residues[j]
        square = np.float32(0)
        for k in range(3):
            gap = work.moved[i, k] - work.fixed[k * stride + j]
            square += gap * gap
        out.closeness[last - n] = 1 / (1 + square / radius**2)
    for k in range(2):
        out.ranges[pair, k, 0] = out.cells[first, k]
        out.ranges[pair, k, 1] = out.cells[last, k] + 1


@compiled(allocates=False)
def _write_transform(transform: Float32s, invert: bool, out: Float32s) -> None:
    for row in range(3):
        shift = np.float32(0)
        for column in range(3):
            out[row, column] = transform[column, row] if invert else transform[row, column]
            shift -= transform[column, row] * transform[column, 3]
        out[row, 3] = shift if invert else transform[row, 3]


@compiled(allocates=False)
def _compare_sequences(
    pair: int,
    query: NDArray[np.uint8],
    target: NDArray[np.uint8],
    substitution: Float32s,
    out: Results,
) -> None:
    """Sum over the aligned pairs of known amino acids. The table's last row is the unknown one."""
    for cell in range(out.slots[pair] + out.counts[pair] - 1, out.slots[pair] - 1, -1):
        one, other = query[out.cells[cell, 0]], target[out.cells[cell, 1]]
        if max(one, other) < len(substitution) - 1:
            out.substitution[pair] += substitution[one, other] * out.closeness[cell]
            out.known[pair] += 1
            out.identical[pair] += one == other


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

    One gap may skip residues of both sides. `cells` holds the cosines, `stride` to a row; `moved`
    (rows, 3) and `fixed` (3, stride) are the superposed coordinates, used only with a radius.

    `match` is the best score of a path that ends in a cell, and `prefix_max` its running maximum
    over both axes. Both have extend · (i + j) added, which takes the extension cost out of the
    maximum, and a spare row on top.
    """
    rows, width, stride = shape
    extend, is_superposed = costs.gap_extend, costs.radius > 0
    gap_open, weight = splat(costs.gap_open), splat(costs.weight)
    offset = splat(2 * extend - costs.shift)
    never, radius2, step = splat(NEVER), splat(costs.radius**2), splat(extend * LANES)
    for j in range(0, width, LANES):
        store(match, j, never)
        store(prefix_max, j, never)
    best, best_row = np.float32(NEVER), 0
    for i in range(rows):
        x, y, z = splat(moved[i, 0]), splat(moved[i, 1]), splat(moved[i, 2])
        fresh = (lane_numbers() + splat(i - 2)) * splat(extend)
        before = carry = top = never
        for j in range(0, width, LANES):
            at = i * stride + j
            score = fma(load(cells, at), weight, offset)
            if is_superposed:
                dx, dy = load(fixed, j) - x, load(fixed, stride + j) - y
                dz = load(fixed, 2 * stride + j) - z
                score = score + radius2 / fma(dx, dx, fma(dy, dy, fma(dz, dz, radius2)))
            prefix_max_above = load(prefix_max, at)
            above = maximum(load(match, at), prefix_max_above - gap_open)
            here = score + maximum(shift_in(before, above), fresh)
            along = running_maximum(here)
            store(match, at + stride, here)
            store(prefix_max, at + stride, maximum(maximum(along, carry), prefix_max_above))
            carry = maximum(carry, splat_last(along))
            top = maximum(top, here - fresh)
            before, fresh = above, fresh + step
        if largest(top) > best:
            best, best_row = largest(top), i
    best_column, ending = 0, NEVER
    for j in range(width):
        if match[(best_row + 1) * stride + j] - extend * j > ending:
            best_column, ending = j, match[(best_row + 1) * stride + j] - extend * j
    return max(float(best) - 2 * extend, 0.0), best_row, best_column


@compiled(allocates=False)
def trace_back(
    match: Float32s, prefix_max: Float32s, stride: int, i: int, j: int, costs: Costs, path: Int32s
) -> int:
    """Walk back from cell (i, j), writing the path last cell first; its length."""
    count, gap_open, extend = 0, costs.gap_open, costs.gap_extend
    while True:
        path[count, 0], path[count, 1] = i, j
        count += 1
        if i == 0 or j == 0:
            return count
        at = i * stride + j - 1
        i, j = i - 1, j - 1
        if max(match[at], prefix_max[at] - gap_open) <= extend * (i + j):
            return count
        if match[at] < prefix_max[at] - gap_open:
            while prefix_max[at - stride] == prefix_max[at] and i > 0:
                at, i = at - stride, i - 1
            while match[at] != prefix_max[at] and j > 0:
                at, j = at - 1, j - 1
