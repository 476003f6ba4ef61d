"""The alignment kernel: Smith-Waterman on residue vectors, refined on the superposition.

`align.pairs.align_pairs` is its only caller. Of the two sides of a pair, the first runs down the
matrices' rows, and the second across their columns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.cosines import Operands, cosines_into, rows_to_columns, set_rows
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import LANES, padded
from foldlex.align.dynamic_programming import FIXED_ROWS, Costs, Shape, fill, place_of, trace_back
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
    moved: Float32s  # (rows, 3) the first side's coordinates, superposed
    fixed: Float32s  # (FIXED_ROWS, stride), flat: the second side's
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
            moved=np.zeros((longest, 3), np.float32),
            fixed=aligned_empty(FIXED_ROWS * longest),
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
        cosines_into(work.cosines, work.vectors, rows, depth, stride)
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
        shape = Shape(rows, 0, columns, stride)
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


@compiled(allocates=False)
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
        # A corner is widened to a multiple of 16 columns.
        if is_below:
            row, stop = bottom - overlap, -(-(left + overlap // 2 + 1) // LANES) * LANES
            shape = Shape(rows - row, 0, min(stop, columns), stride)
        else:
            row, start = 0, (right - overlap // 2) // LANES * LANES
            shape = Shape(top + overlap + 1, start, columns, stride)
        cells, moved = work.cosines[row * stride :], work.moved[row:]
        found, i, j = fill(cells, work.match, work.prefix_max, shape, moved, work.fixed, costs)
        if found > best:
            length = trace_back(work.match, work.prefix_max, stride, i, j, costs, path)
            best, cut = found, j + 1 if is_below else path[length - 1, 1]
    return cut if cut < columns else 0


@compiled(allocates=False)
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
    """Lay out the second side's vectors and coordinates; the last residue fills the padding."""
    depth, stride = side.vectors.shape[1], -(-columns // LANES) * LANES
    striped = work.row_residues[:stride]  # The rows are listed afterwards.
    for j in range(stride):
        place, residue = place_of(j, stride), work.column_residues[min(j, columns - 1)]
        striped[place] = residue
        for k in range(3):
            work.fixed[k * stride + place] = side.ca[start + residue, k]
    set_rows(work.vectors, side.vectors, start, striped)
    rows_to_columns(work.vectors, depth, stride)


@compiled(allocates=False)
def _superpose(ca: Float32s, count: int, stride: int, scoring: Scoring, work: Workspace) -> float:
    """Fit the path's pairs, weighted by their cosines, and move `ca`; the summed closeness."""
    paired, path, transform = work.paired, work.path, work.transform
    for n in range(-(-count // LANES) * LANES):
        cell, pair = np.uintp(min(n, count - 1)), np.uintp(n)
        i, place = path[cell, 0], place_of(path[cell, 1], stride)
        for k in range(3):
            paired[k, pair] = ca[np.uintp(i), k]
            paired[3 + k, pair] = work.fixed[np.uintp(k * stride + place)]
        cosine = max(work.cosines[np.uintp(i * stride + place)], np.float32(0.05))
        paired[PRESENT, pair] = n < count
        paired[WEIGHT, pair] = cosine * cosine * paired[PRESENT, pair]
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
        i, j, cell = np.uintp(work.path[n, 0]), work.path[n, 1], np.uintp(last - n)
        out.cells[cell, side] = work.row_residues[i]
        out.cells[cell, 1 - side] = work.column_residues[np.uintp(j)]
        square, place = np.float32(0), place_of(j, stride)
        for k in range(3):
            gap = work.moved[i, k] - work.fixed[np.uintp(k * stride + place)]
            square += gap * gap
        out.closeness[cell] = 1 / (1 + square / (radius * radius))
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
    total, known, identical = np.float32(0), 0, 0
    for n in range(out.counts[pair]):
        cell = np.uintp(out.slots[pair] + n)
        one, other = query[np.uintp(out.cells[cell, 0])], target[np.uintp(out.cells[cell, 1])]
        if one < len(substitution) - 1 and other < len(substitution) - 1:
            total += substitution[one, other] * out.closeness[cell]
            known, identical = known + 1, identical + (one == other)
    out.substitution[pair], out.known[pair], out.identical[pair] = total, known, identical
