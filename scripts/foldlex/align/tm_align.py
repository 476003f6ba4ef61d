"""The superposition with the best TM-score, as TM-align defines it (Zhang and Skolnick, 2005).

The score has many peaks. `align_pairs` gives one start, and superposed fragments give many more.
Each stage climbs a few steps from its starts, and hands the best distinct ones to the next.

As in TM-align, the alignment is in chain order and is made for the shorter chain's d0. Unlike
there, both TM-scores come from the one superposition that is returned.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align import measures
from foldlex.align.geometric import Scratch, TracePairs, best_paths, climb, fit_stretches
from foldlex.align.pairs import align_pairs
from foldlex.core.parallel import in_runs
from foldlex.core.ragged import concat_ranges, counts_of, offsets_of
from foldlex.core.types import Float32s, Float64s, Int32s, Mask, Offsets, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.model import Model


class Stage(NamedTuple):
    """One round of climbing."""

    # The cost of a gap. The TM-score knows none, but it keeps a poor start from fraying.
    gap: float
    steps: int
    kept: int  # How many superpositions go on.


FRAGMENT_LENGTHS = (12, 24)
FRAGMENTS_TRIED, FRAGMENTS_KEPT = 192, 32  # Of each length.
THREADINGS_TRIED, THREADINGS_KEPT = 48, 12
BLOCK = 3  # Residues. The first stage aligns the centres of such blocks, for a ninth of the work.
ON_BLOCKS = Stage(0.3, 2, 10)
ON_RESIDUES = (Stage(0.3, 2, 4), Stage(0.0, 4, 2))
FINAL = Stage(0.0, 6, 1)
MIN_SEARCH_RADIUS = 2.5  # Å. With a smaller one, a rough start finds no way up.
SAME_PLACE = 2.0  # Å. Superpositions that differ by less are on the same peak.
SETTLED_TM = 0.75  # No other start is tried once the shorter chain has this TM-score.
_BATCH_PAIRS = 256

# Two structures *superpose* if they reach these TM-scores, by the one's length and by the other's.
MIN_TM = np.array([0.5, 0.4])


class Coordinates(NamedTuple):
    """One side of some pairs: a Cα trace for each, end to end."""

    ca: Float32s  # (residues, 3)
    lengths: Rows  # (pairs,)

    @classmethod
    def of(cls, ca: Float32s, offsets: Offsets, chains: NDArray[np.integer]) -> "Coordinates":
        """These chains, where chain ``c`` is ``ca[offsets[c]:offsets[c + 1]]``."""
        lengths = offsets[chains + 1] - offsets[chains]
        return cls(ca[concat_ranges(offsets[chains], lengths)], lengths)


@dataclass(frozen=True)
class TmAlignments:
    """The best superposition of each of some pairs, and the residues that it brings together.

    An axis of two has the query's value, then the target's. Pair ``p`` aligns
    ``path[offsets[p]:offsets[p + 1]]``.
    """

    tm: Float32s  # (pairs, 2) normalised by each one's length
    transform: Float32s  # (pairs, 3, 4) a rotation and a shift that move the target onto the query
    counts: Rows  # (pairs,) of aligned pairs of residues; at least 1
    path: Int32s  # (cells, 2) in chain order, counted from 0 within each chain
    points: Float32s  # (2, cells, 3) the aligned Cα atoms, where they were given

    @cached_property
    def offsets(self) -> Offsets:
        """(pairs + 1,) where each pair's cells start."""
        return offsets_of(self.counts)

    @cached_property
    def rmsd(self) -> Float32s:
        """(pairs,) in Å, after a least-squares fit of the aligned residues."""
        return measures.rmsd(self.points[0], self.points[1], self.offsets)

    @cached_property
    def distances(self) -> Float32s:
        """(cells,) in Å, between the aligned residues once they are superposed."""
        return _distances(self.points, self.transform, self.counts)

    def tm_by(self, lengths: Rows) -> Float32s:
        """(pairs, 2) the TM-scores of these alignments, normalised by other (pairs, 2) lengths."""
        return _tm_scores(self.distances, self.counts, lengths)


def tm_align(
    queries: EncodedResidues,
    targets: EncodedResidues,
    pairs: NDArray[np.integer],
    model: Model,
    spans: NDArray[np.integer] | None = None,
    *,
    thorough: bool = True,
) -> TmAlignments:
    """Superpose the confident residues of each of `pairs`, for the best TM-score.

    The arguments are those of `align_pairs`. Unless `thorough`, its superposition is the only
    start, which is several times quicker, and enough for close relatives.
    """
    start = align_pairs(queries, targets, pairs, model.scoring, model.substitution, spans).transform
    return superpose_spans(queries, targets, pairs, spans, start[:, None], thorough)


def superpose_spans(
    queries: EncodedResidues,
    targets: EncodedResidues,
    pairs: NDArray[np.integer],
    spans: NDArray[np.integer] | None,
    starts: Float32s,
    thorough: bool | Mask = True,
) -> TmAlignments:
    """`tm_align` for pairs that are aligned already; `superpose` explains the last arguments."""
    sides, residues = [], []
    for side, chains in enumerate((queries, targets)):
        chain = pairs[:, side]
        if spans is None:
            first, sizes = np.zeros_like(chain[:, None]), chains.lengths[chain, None]
        else:
            first, sizes = spans[:, side, :, 0], np.diff(spans[:, side])[..., 0]
        lengths = sizes.sum(axis=1, dtype=np.int64)
        residues.append(concat_ranges(first.ravel(), sizes.ravel()))
        rows = residues[side] + np.repeat(chains.offsets[chain], lengths)
        sides.append(Coordinates(chains.ca[rows], lengths))
    found = superpose(sides[0], sides[1], starts, thorough)
    for side in range(2):  # From positions in the spans to positions in the chains.
        before = np.repeat(offsets_of(sides[side].lengths)[:-1], found.counts)
        found.path[:, side] = residues[side][before + found.path[:, side]]
    return found


def superpose(
    queries: Coordinates, targets: Coordinates, starts: Float32s, thorough: bool | Mask = True
) -> TmAlignments:
    """Superpose each target on its query, for the best TM-score.

    `starts` (pairs, n, 3, 4) are transforms to begin from. The pairs for which `thorough` is true
    are tried from many others too. A result depends neither on the other pairs, nor on which of
    the two is the query.
    """
    lengths = np.c_[queries.lengths, targets.lengths]
    ca = np.concatenate([queries.ca, targets.ca])
    first = offsets_of(lengths.ravel("F"))[:-1].reshape(2, -1).T

    # The shorter trace moves. Ties go by the coordinates, for symmetry.
    sums = np.add.reduceat(ca.sum(axis=1), first.ravel("F")).reshape(2, -1)
    is_tied = lengths[:, 0] == lengths[:, 1]
    query_moves = np.where(is_tied, sums[0] < sums[1], lengths[:, 0] < lengths[:, 1])
    traces = TracePairs(ca, _swapped(first, ~query_moves), _swapped(lengths, ~query_moves))
    starts = np.where(query_moves[:, None, None, None], inverse(starts), starts)

    work, shorter = Scratch.for_pairs(*traces.lengths.T), traces.lengths[:, 0]
    transform, closeness = _climb_to_the_top(traces, starts, work)
    unsettled = np.flatnonzero(thorough & (closeness < SETTLED_TM * shorter))
    for pairs in filter(len, in_runs(unsettled, _BATCH_PAIRS)):
        batch = traces.take(pairs)
        other, reached = _climb_to_the_top(batch, _fragment_starts(batch, work), work)
        is_better = reached > closeness[pairs]
        transform[pairs[is_better]] = other[is_better]

    counts, path = best_paths(traces, transform, measures.tm_radius(shorter), work)
    path = _swapped(path, np.repeat(~query_moves, counts))
    transform = np.where(query_moves[:, None, None], inverse(transform), transform)
    return _scored(transform, counts, path, ca[(path + np.repeat(first, counts, 0)).T], lengths)


def inverse(transforms: Float32s) -> Float32s:
    """The (..., 3, 4) transforms that undo these."""
    rotations = transforms[..., :3].swapaxes(-1, -2)
    return np.concatenate([rotations, -rotations @ transforms[..., 3:]], axis=-1)


def _climb_to_the_top(
    traces: TracePairs, starts: Float32s, work: Scratch
) -> tuple[Float32s, Float32s]:
    """The best transform that each pair reaches from `starts`, and its summed closeness."""
    for stage in ON_RESIDUES:
        starts, _ = _climb(traces, starts, _search_radius(traces), stage, work)
    best, closeness = _climb(traces, starts, measures.tm_radius(traces.lengths[:, 0]), FINAL, work)
    return np.ascontiguousarray(best[:, 0]), closeness[:, 0]


def _climb(
    traces: TracePairs, starts: Float32s, radius: Float64s, stage: Stage, work: Scratch
) -> tuple[Float32s, Float32s]:
    transforms = starts.copy()
    closeness = climb(traces, transforms, radius, stage.gap, stage.steps, work)
    return _best_distinct(traces, transforms, closeness, stage.kept)


def _search_radius(traces: TracePairs) -> Float64s:
    """TM-align's, which is a little wider than d0."""
    return np.maximum(measures.tm_radius(traces.lengths[:, 0]) + 0.8, MIN_SEARCH_RADIUS)


def _fragment_starts(traces: TracePairs, work: Scratch) -> Float32s:
    """(pairs, n, 3, 4) promising transforms, from stretches that superpose without gaps."""
    radius = _search_radius(traces)
    kinds = [(_fragments(traces.lengths, size), FRAGMENTS_KEPT) for size in FRAGMENT_LENGTHS]
    kinds.append((_threadings(traces.lengths), THREADINGS_KEPT))
    starts = []
    for stretches, kept in kinds:
        transforms, closeness = fit_stretches(traces, stretches, radius, work)
        starts.append(_best(transforms, closeness, kept)[0])
    return _climb(_blocks(traces), np.concatenate(starts, axis=1), radius + 1, ON_BLOCKS, work)[0]


def _fragments(lengths: Rows, size: int) -> Rows:
    """(pairs, n, 3) stretches of about this size, spread evenly over all that there are."""
    # Multiples of these two numbers fill the unit square without a lattice's blind diagonals.
    places = (np.arange(FRAGMENTS_TRIED)[:, None] * [0.7548776662, 0.5698402910] + 0.5) % 1
    sizes = np.minimum(size, (2 * lengths[:, :1] + 2) // 3)
    stretches = np.empty((len(lengths), FRAGMENTS_TRIED, 3), np.int64)
    stretches[..., :2], stretches[..., 2] = places * (lengths - sizes + 1)[:, None], sizes
    return stretches


def _threadings(lengths: Rows) -> Rows:
    """(pairs, n, 3) the shorter trace slid along the longer, with at least half of it paired."""
    shorter, longer = lengths[:, :1], lengths[:, 1:]
    overhang = shorter // 2
    slack = longer - shorter + 2 * overhang
    shifts = np.rint(np.linspace(0, 1, THREADINGS_TRIED) * slack).astype(np.int64) - overhang
    i, j = np.maximum(-shifts, 0), np.maximum(shifts, 0)
    return np.stack([i, j, np.minimum(shorter - i, longer - j)], axis=2)


def _blocks(traces: TracePairs) -> TracePairs:
    """The same traces, with one point at the centre of every `BLOCK` residues."""
    starts, lengths = traces.starts.ravel(), traces.lengths.ravel()
    counts = -(-lengths // BLOCK)
    first = np.repeat(starts, counts) + BLOCK * concat_ranges(np.zeros_like(counts), counts)
    last = np.repeat(starts + lengths - 1, counts)
    centres = np.mean([traces.ca[np.minimum(first + k, last)] for k in range(BLOCK)], axis=0)
    return TracePairs(centres, offsets_of(counts)[:-1].reshape(-1, 2), counts.reshape(-1, 2))


def _best(transforms: Float32s, closeness: Float32s, count: int) -> tuple[Float32s, Float32s]:
    """Each pair's `count` transforms of highest closeness, best first, and that closeness."""
    pair, order = np.arange(len(closeness))[:, None], np.argsort(-closeness, axis=1)[:, :count]
    return transforms[pair, order], closeness[pair, order]


def _best_distinct(
    traces: TracePairs, transforms: Float32s, closeness: Float32s, count: int
) -> tuple[Float32s, Float32s]:
    """As `_best`, passing over a transform that puts the trace where a better one does."""
    if not 1 < count < closeness.shape[1]:
        return _best(transforms, closeness, count)
    transforms, closeness = _best(transforms, closeness, 3 * count)
    probes = traces.ca[traces.starts[:, :1] + traces.lengths[:, :1] * np.arange(1, 8, 2) // 8]
    placed = transforms[..., :3] @ probes.swapaxes(1, 2)[:, None] + transforms[..., 3:]
    placed = (placed - placed[:, :1]).reshape(*closeness.shape, probes[0].size)
    products = placed @ placed.swapaxes(1, 2)
    norms = products.diagonal(axis1=1, axis2=2)
    mean_squares = (norms[:, :, None] + norms[:, None] - 2 * products) / probes.shape[1]
    is_copy = np.tril(mean_squares < SAME_PLACE**2, -1).any(axis=2)
    return _best(transforms, np.where(is_copy, 0, closeness), count)


def _scored(
    transform: Float32s, counts: Rows, path: Int32s, points: Float32s, lengths: Rows
) -> TmAlignments:
    """These alignments with their TM-scores, less the pairs that TM-align would call too far."""
    distances, offsets = _distances(points, transform, counts), offsets_of(counts)
    cutoff = 1.5 * lengths.min(axis=1) ** 0.3 + 3.5
    cutoff = np.maximum(cutoff, np.minimum.reduceat(distances, offsets[:-1]))
    is_near = distances <= np.repeat(cutoff, counts)
    counts = counts_of(is_near, offsets)
    tm = _tm_scores(distances[is_near], counts, lengths)
    return TmAlignments(tm, transform, counts, path[is_near], points.compress(is_near, axis=1))


def _tm_scores(distances: Float32s, counts: Rows, lengths: Rows) -> Float32s:
    d0 = np.repeat(measures.tm_radius(lengths), counts, axis=0)
    closeness = 1 / (1 + (distances[:, None] / d0) ** 2)
    return (np.add.reduceat(closeness, offsets_of(counts)[:-1]) / lengths).astype(np.float32)


def _distances(points: Float32s, transform: Float32s, counts: Rows) -> Float32s:
    of_cell = np.repeat(transform, counts, axis=0)
    moved = np.einsum("nij,nj->ni", of_cell[..., :3], points[1]) + of_cell[..., 3]
    return np.linalg.norm(moved - points[0], axis=1)


def _swapped(values: np.ndarray, rows: Mask) -> np.ndarray:
    """(n, 2) `values`, with the two exchanged in these rows."""
    return np.ascontiguousarray(np.where(rows[:, None], values[:, ::-1], values))
