"""Representative sets: greedy clustering by TM-score and coverage, without aligning every pair.

Longest first, each chain joins a representative that it matches, or becomes one. It is aligned
only with the few representatives whose profiles are most like its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldlex.accel.byte_products import ByteColumns, int8_norms
from foldlex.accel.nibbles import Packed, pack, products, unpack
from foldlex.align.pairs import align_pairs
from foldlex.align.tm_align import superpose_spans
from foldlex.cluster.chains import DistinctChains
from foldlex.cluster.levels import NONE, Level
from foldlex.cluster.settings import REDUNDANCY, Limits
from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.ragged import counts_of
from foldlex.core.types import Float32s, Float64s, Mask, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.index.index import Index

MAX_TRIES = 16  # The most representatives that a chain is aligned with.
COVERED_WITHIN = 8.0  # Å. Aligned residues count as covered if they superpose this closely.
# Optimising seldom adds more to the TM-score of a search's alignment than this many residues would,
# or than this much for long chains.
MAX_GAINED_RESIDUES, MAX_GAINED_TM = 30, 0.08
# But a small bundle of helices may reach this TM-score with quite another pairing of its helices.
BUNDLE_LENGTH, BUNDLE_TM = 200, 0.7
_RULED_OUT = -1  # In place of the cosine of a pair that is not to be aligned.
_ROUND_CHAINS = 256  # These are all compared at once with the representatives of earlier rounds.
_TASK_CHAINS = 64  # A thread's share of a round.
_COPY_CHAINS = 2048


class Fit(NamedTuple):
    """How well some pairs of chains superpose. Both measures are relative to the longer chain."""

    tm: Float64s
    coverage: Float64s

    def meets(self, limits: Limits) -> Mask:
        """Which pairs reach both limits."""
        return (self.tm >= limits.min_tm) & (self.coverage >= limits.coverage)

    def take(self, pairs: Mask) -> "Fit":
        """The fit of these pairs."""
        return Fit(self.tm[pairs], self.coverage[pairs])


class Matcher:
    """Puts chains in the clusters of representatives that they match, and keeps the result.

    Its items are those of `chains`, and then the given ones of `others`, if the representatives are
    to be among those. A cluster is a position in the array of representatives that the methods are
    given.
    """

    def __init__(
        self,
        chains: DistinctChains,
        limits: Limits,
        others: tuple[DistinctChains, Rows] | None = None,
    ) -> None:
        parts = [(chains, np.arange(len(chains))), *([others] if others else [])]
        self.model, self.limits = chains.index.model, limits
        self._indexes = parts[0][0].index, parts[-1][0].index
        self._encoding_of = np.concatenate([part.encoding_of[items] for part, items in parts])
        self.lengths = np.concatenate([part.lengths[items] for part, items in parts])
        self.profiles, self.norms = _whole_profiles(parts)
        count = len(self.lengths)
        self.cluster, self.next_cluster = np.full((2, count), NONE)
        self.tm, self.coverage, self.next_tm = np.full((3, count), np.nan)

    def cosines(self, items: Rows, others: Rows) -> Float32s:
        """(items, others) the cosines of the chains' profiles.

        A pair is ruled out if a search would not align it, or if its lengths differ too much.
        """
        sums = products(ByteColumns(unpack(self.profiles, items)), self.profiles, others).T
        cosines = sums / np.outer(self.norms[items], self.norms[others])
        # Neither measure can pass the ratio of the shorter length to the longer.
        ratio = self.lengths[items, None] / self.lengths[others]
        possible = np.minimum(ratio, 1 / ratio) >= max(self.limits)
        return np.where(possible & (cosines > self.model.ranking.min_cosine), cosines, _RULED_OUT)

    def fit(self, items: Rows, others: Rows, always_tm: bool = False) -> Fit:
        """Superpose each item on its one of `others`.

        That costs far more than to align them. So unless `always_tm`, both measures are left at 0
        where the alignment shows that the TM-score's limit is out of reach.
        """
        (a, query), (b, target) = (
            self._residues(index, side)
            for index, side in zip(self._indexes, (items, others), strict=True)
        )
        pairs = np.column_stack([query, target])
        alignments = align_pairs(a, b, pairs, self.model.scoring, self.model.substitution)
        longer = np.maximum(self.lengths[items], self.lengths[others])
        reach = alignments.rough_tm(longer) + np.maximum(
            MAX_GAINED_RESIDUES / longer, MAX_GAINED_TM
        )
        reach = np.where(longer <= BUNDLE_LENGTH, np.maximum(reach, BUNDLE_TM), reach)
        rows = np.flatnonzero(always_tm | (reach >= self.limits.min_tm))

        starts = alignments.transform[rows, None]
        found = superpose_spans(a, b, pairs[rows], None, starts)
        tm, coverage = np.zeros((2, len(pairs)))
        tm[rows] = found.tm_by(longer[rows, None])[:, 0]
        coverage[rows] = counts_of(found.distances <= COVERED_WITHIN, found.offsets) / longer[rows]
        return Fit(tm, coverage)

    def _residues(self, index: Index, items: Rows) -> tuple[EncodedResidues, Rows]:
        """The residues of the distinct ones of `items`, and each item's row among them."""
        encodings, rows = np.unique(self._encoding_of[items], return_inverse=True)
        return index.residues(encodings), rows

    def record(self, items: Rows, clusters: Rows, fit: Fit) -> None:
        """Put `items` in `clusters`, whose representatives they fit like this."""
        self.cluster[items] = clusters
        self.tm[items], self.coverage[items] = fit

    def try_clusters(self, items: Rows, clusters: Rows, representatives: Rows) -> Mask:
        """Put each item in its one of `clusters` if it meets the limits, and say which did."""
        fit = self.fit(items, representatives[clusters])
        met = fit.meets(self.limits)
        self.record(items[met], clusters[met], fit.take(met))
        return met

    def place(self, items: Rows, representatives: Rows, threads: int | None) -> Float32s:
        """Put each item with the first representative that it matches, trying the likest first.

        Returns the cosines of the representatives that each one tried, (items, MAX_TRIES).
        """

        def place_batch(batch: Rows) -> Float32s:
            tried = np.full((len(batch), MAX_TRIES), _RULED_OUT, np.float32)
            if not len(representatives):
                return tried
            cosines = self.cosines(batch, representatives)
            waiting = np.arange(len(batch))
            for attempt in range(MAX_TRIES):
                likest = cosines[waiting].argmax(axis=1)
                has_candidate = cosines[waiting, likest] > _RULED_OUT
                waiting, likest = waiting[has_candidate], likest[has_candidate]
                if not len(waiting):
                    break
                tried[waiting, attempt] = cosines[waiting, likest]
                cosines[waiting, likest] = _RULED_OUT
                waiting = waiting[~self.try_clusters(batch[waiting], likest, representatives)]
            return tried

        return np.concatenate(list(thread_map(place_batch, in_runs(items, _TASK_CHAINS), threads)))

    def improve(self, items: Rows, representatives: Rows, threads: int | None) -> None:
        """Align each item with its likest other representative, and move it if that fits better.

        The worse of the two becomes its `next_cluster`.
        """

        def improve_batch(batch: Rows) -> None:
            cosines = self.cosines(batch, representatives)
            cosines[np.arange(len(representatives)) == self.cluster[batch, None]] = _RULED_OUT
            has_other = cosines.max(axis=1) > _RULED_OUT
            batch, other = batch[has_other], cosines.argmax(axis=1)[has_other]
            fit = self.fit(batch, representatives[other], always_tm=True)
            better = fit.meets(self.limits) & (fit.tm > self.tm[batch])
            self.next_cluster[batch] = np.where(better, self.cluster[batch], other)
            self.next_tm[batch] = np.where(better, self.tm[batch], fit.tm)
            self.record(batch[better], other[better], fit.take(better))

        list(thread_map(improve_batch, in_runs(items, _TASK_CHAINS), threads))


def representative_level(chains: DistinctChains, limits: Limits, threads: int | None) -> Level:
    """The one level in which every chain meets `limits` against its representative."""
    items = np.arange(len(chains))
    matcher = Matcher(chains, limits)
    representatives = np.empty(0, np.int64)
    rounds = in_runs(np.argsort(-chains.lengths, kind="stable"), _ROUND_CHAINS)
    for batch in progress(rounds, "Choosing representatives"):
        tried = matcher.place(batch, representatives, threads)
        unplaced = matcher.cluster[batch] == NONE
        representatives = _add_representatives(
            matcher, batch[unplaced], tried[unplaced], representatives
        )
    matcher.improve(items, representatives, threads)
    return Level(
        REDUNDANCY,
        items,
        matcher.cluster,
        matcher.tm,
        matcher.next_cluster,
        matcher.next_tm,
        representatives,
        member_columns={"coverage": matcher.coverage},
    )


def _add_representatives(
    matcher: Matcher, items: Rows, tried: Float32s, representatives: Rows
) -> Rows:
    """`representatives`, with those added that `items` need, which match none of them so far.

    In turn, each item that is still unplaced founds a cluster, which the later ones may join.
    """
    cosines = matcher.cosines(items, items)
    for row, item in enumerate(items):
        if matcher.cluster[item] != NONE:
            continue
        cluster = len(representatives)
        representatives = np.append(representatives, item)
        matcher.cluster[item], matcher.tm[item], matcher.coverage[item] = cluster, 1, 1
        # A later item tries it only if it is among the MAX_TRIES likest that the item has seen.
        is_likely = (matcher.cluster[items] == NONE) & (cosines[row] > tried.min(axis=1))
        if is_likely.any():
            rows = np.flatnonzero(is_likely)
            tried[rows, tried[rows].argmin(axis=1)] = cosines[row, rows]
            matcher.try_clusters(items[rows], np.full(len(rows), cluster), representatives)
    return representatives


def _whole_profiles(parts: Sequence[tuple[DistinctChains, Rows]]) -> tuple[Packed, Float32s]:
    """The profiles of these items' whole chains, and their norms."""
    count, size = sum(len(items) for _, items in parts), parts[0][0].index.encodings.profile_size
    packed, norms = np.empty((count, size // 2), np.uint8), np.empty(count, np.float32)
    stop = 0
    for chains, items in parts:
        for batch in in_runs(items, _COPY_CHAINS):
            profiles = chains.index.encodings.whole_profiles(chains.encoding_of[batch])
            start, stop = stop, stop + len(batch)
            packed[start:stop], norms[start:stop] = pack(profiles), int8_norms(profiles)
    return packed, norms
