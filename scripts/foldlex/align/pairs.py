"""Align given pairs of chains. Every alignment that foldlex makes goes through `align_pairs`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldlex.align.measures import tm_radius
from foldlex.align.smith_waterman import Jobs, Results, Side, Workspace, align_all
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Float32s, Float64s, Int32s, Mask, Offsets, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.parameters import Scoring
from foldlex.encoder.spans import span_lengths


@dataclass(frozen=True)
class Alignments:
    """A local alignment for each of some pairs of chains.

    An axis of two has the query's value, then the target's. Residues are counted from 0 among
    their chain's confident ones. Pair ``p`` aligns ``path[offsets[p]:offsets[p + 1]]``.
    """

    score: Float32s  # (pairs,) of the dynamic programming
    counts: Int32s  # (pairs,) of aligned pairs of residues
    ranges: Int32s  # (pairs, 2, 2) start and stop of the aligned stretch
    transform: Float32s  # (pairs, 3, 4) a rotation and a shift that move the target onto the query
    substitution: Float32s  # (pairs,) the amino acids' substitution scores, times their closeness
    known: Int32s  # (pairs,) how many aligned pairs are of two known amino acids,
    identical: Int32s  # and how many of those are of the same one
    mirrored: Mask  # (pairs,) whether a mirror image superposes far better on this path
    # (pairs, 2) 0, unless the pair may be a circular permutation. Then one side has the residue
    # with which it would have to start for a further part to align; see `align.permutations`.
    cut: Int32s
    radius: float  # The distance in Å at which closeness is one half.
    _results: Results  # Its paths have gaps between them, and a search needs few of them.

    @cached_property
    def offsets(self) -> Offsets:
        """(pairs + 1,) where each pair's cells start in `path` and `closeness`."""
        return offsets_of(self.counts)

    @cached_property
    def path(self) -> Int32s:
        """(cells, 2) the aligned residues, in chain order."""
        return self._results.cells[concat_ranges(self._results.slots, self.counts)]

    @cached_property
    def closeness(self) -> Float32s:
        """(cells,) 1 / (1 + d² / radius²), for the distance d between the superposed residues."""
        return self._results.closeness[concat_ranges(self._results.slots, self.counts)]

    def rough_tm(self, lengths: Rows) -> Float64s:
        """(pairs,) the TM-scores by these lengths, as they stand; `align.tm_align` finds better."""
        squares = (1 / self.closeness - 1) * self.radius**2
        d0 = np.repeat(tm_radius(lengths), self.counts)
        return np.add.reduceat(1 / (1 + squares / d0**2), self.offsets[:-1]) / lengths


def align_pairs(
    queries: EncodedResidues,
    targets: EncodedResidues,
    pairs: NDArray[np.integer],
    scoring: Scoring,
    substitution: Float32s,
    spans: NDArray[np.integer] | None = None,
    *,
    find_cuts: bool = False,
) -> Alignments:
    """Align each of `pairs` (n, 2): a chain of `queries` with a chain of `targets`.

    `spans` (n, 2, segments, 2) limits each side to some segments; by default the chains are whole.
    `substitution` scores each two amino acids, and its last row is the unknown one. A pair's
    alignment does not depend on the other pairs, nor on which of its chains is the query.
    `find_cuts` looks for circular permutations too.
    """
    query, target = pairs.T
    if spans is None:
        spans = np.zeros((len(pairs), 2, 1, 2), np.int16)
        spans[:, 0, 0, 1], spans[:, 1, 0, 1] = queries.lengths[query], targets.lengths[target]
    lengths = span_lengths(spans)

    # The shorter side runs down the rows, which is quicker. Ties go by content, for symmetry.
    tied = lengths[:, 0] == lengths[:, 1]
    query_first = lengths[:, 0] < lengths[:, 1]
    query_first[tied] = queries.keys[query[tied]] <= targets.keys[target[tied]]
    first_side = np.where(query_first, 0, 1)
    rows, columns = lengths.min(axis=1), lengths.max(axis=1)

    chain_starts = np.c_[queries.offsets[query], targets.offsets[target]]
    starts = chain_starts + spans[..., 0, 0]
    order = np.lexsort((columns, np.where(query_first, starts[:, 1], starts[:, 0]), first_side))
    jobs = Jobs(order, chain_starts, np.array(spans, np.int16, order="C"), first_side, find_cuts)
    work = Workspace.for_pairs(rows, columns, queries.vectors.shape[1])
    out = _empty_results(offsets_of(rows))
    align_all(_side(queries), _side(targets), jobs, scoring, substitution, work, out)
    return Alignments(
        out.score,
        out.counts,
        out.ranges,
        out.transform,
        out.substitution,
        out.known,
        out.identical,
        out.mirrored,
        out.cut,
        scoring.radius,
        out,
    )


def _empty_results(slots: Offsets) -> Results:
    count = len(slots) - 1
    return Results(
        score=np.empty(count, np.float32),
        substitution=np.zeros(count, np.float32),
        known=np.zeros(count, np.int32),
        identical=np.zeros(count, np.int32),
        mirrored=np.empty(count, bool),
        cut=np.zeros((count, 2), np.int32),
        counts=np.empty(count, np.int32),
        ranges=np.empty((count, 2, 2), np.int32),
        transform=np.empty((count, 3, 4), np.float32),
        slots=slots[:-1],
        cells=np.empty((slots[-1], 2), np.int32),
        closeness=np.empty(slots[-1], np.float32),
    )


def _side(chains: EncodedResidues) -> Side:
    """Read-only views: mapped files are read-only, and numba would compile for each mixture."""
    arrays = chains.vectors, chains.ca, chains.amino_acids
    views: list[np.ndarray] = [np.ascontiguousarray(array).view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return Side(*views)
