"""Hits: the significant matches between the members of two indexes, ranked for each query."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matches import Matches
from foldlex.core.parallel import thread_map
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Float32s, Floats, Mask, Rows
from foldlex.encoder.calibration import MAX_CAPPING, cap_evalues
from foldlex.encoder.parameters import Mode
from foldlex.index.index import Index
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.scores import MatchesByQuery, PairScores

_BATCH_MATCHES = 1_500_000  # Gathered from the tiles in one pass.
_BATCH_HITS = 250_000
_FEW_TARGETS = 2000  # An index of this size is read whole, however few of its members are hit.


class MemberMatches(NamedTuple):
    """Matches between members, sorted by query."""

    asked: Rows  # The queries that these are all the matches of.
    query: Rows
    target: Rows
    matches: Matches


@dataclass(frozen=True)
class Hits:
    """Matches between members of two indexes; a row for each pair, and one for each repeat."""

    queries: Index
    targets: Index
    mode: Mode
    asked: Rows  # The members that these are all the hits of; some may have none.
    query: Rows  # (hits,) a member of `queries`
    target: Rows  # (hits,) a member of `targets`
    matches: Matches  # (hits,) in which "chain" numbers the encodings
    evalue: Floats  # (hits,)
    is_identical: Mask  # (hits,) whether the two are the same chain,
    is_self: Mask  # and under the same id too

    @classmethod
    def of(cls, queries: Index, targets: Index, mode: Mode, found: MemberMatches) -> "Hits":
        """Every one of these matches as a hit, in the order given."""
        asked, query, target, matches = found
        identical = _are_identical(queries, targets, matches)
        is_self = query == target if queries is targets else identical.copy()
        if queries is not targets:
            ids = _ids(queries, query[identical]), _ids(targets, target[identical])
            is_self[identical] = ids[0] == ids[1]
        calibration = queries.model.calibration[mode]
        evalue = calibration.evalue(matches["score"], queries.lengths[query], targets.size)
        return cls(
            queries, targets, mode, asked, query, target, matches, evalue, identical, is_self
        )

    def __len__(self) -> int:
        return len(self.query)

    @property
    def is_best(self) -> Mask:
        """(hits,) whether a row is its pair's best match, and not a repeat."""
        return self.matches["copy"] == 0

    def take(self, rows: Mask | Rows | slice) -> "Hits":
        """These rows."""
        rows = np.arange(len(self))[rows]
        columns = ("query", "target", "matches", "evalue", "is_identical", "is_self")
        return replace(self, **{name: getattr(self, name).take(rows) for name in columns})

    def with_only_hit_targets(self) -> "Hits":
        """The same, with an index of just the targets that are hit, if that saves reading many."""
        hit = np.flatnonzero(np.bincount(self.target))
        if self.targets is self.queries or len(self.targets) < max(2 * len(hit), _FEW_TARGETS):
            return self
        return replace(
            self, targets=self.targets.take(hit), target=np.searchsorted(hit, self.target)
        )


def find_hits(
    queries: Index,
    targets: Index,
    mode: Mode,
    evalue: float,
    threads: int | None,
    threshold: float | None = None,
) -> Iterator[Hits]:
    """The hits up to this E-value, and those of identical chains, for some queries at a time.

    They are sorted by query, with its hit to itself first and the rest by falling score. The
    prefilter's `threshold` is by default what suits the E-value.
    """
    calibration = queries.model.calibration[mode]
    if threshold is None:
        threshold = prefilter_threshold(queries.model.ranking, targets.size, evalue)
    highest_before_capping = evalue * MAX_CAPPING if evalue > 1 else evalue

    def significant(matches: Matches) -> Mask:
        lengths = queries.encodings.lengths[matches["chain"][:, 0]]
        fitted = calibration.evalue(matches["score"], lengths, targets.size)
        return (fitted <= highest_before_capping) | _are_identical(queries, targets, matches)

    def ranked(found: MemberMatches) -> Hits:
        hits = Hits.of(queries, targets, mode, found)
        hits = hits.take(_ranking_order(hits))
        hits = replace(hits, evalue=cap_evalues(hits.evalue, _expected_false_hits(hits)))
        return hits.take((hits.evalue <= evalue) | hits.is_identical)

    batches = member_matches(PairScores(queries, targets, mode, threshold), threads, significant)
    # One worker keeps up with the caller, and more would only fill memory.
    return map(ranked, batches) if threads == 1 else thread_map(ranked, batches, 1)


def member_matches(
    scores: PairScores, threads: int | None, keep: Callable[[Matches], Mask]
) -> Iterator[MemberMatches]:
    """The matches that `keep` flags, once for every two members that have their encodings."""
    queries = scores.queries
    with closing(MatchesByQuery(scores, threads)) as by_query:
        for members in rows_in_groups(by_query.counts[queries.encoding_of], _BATCH_MATCHES):
            matches = by_query.of(queries.encoding_of[members])
            rows = np.flatnonzero(keep(matches))
            # Sorting numbers that carry their row is much quicker than a stable argsort.
            query = matches["chain"][:, 0][rows].astype(np.int64)
            rows = np.sort((query << 32) + rows) & 0xFFFFFFFF
            yield from _for_each_member(queries, scores.targets, members, matches.take(rows))


def _for_each_member(
    queries: Index, targets: Index, members: Rows, matches: Matches
) -> Iterator[MemberMatches]:
    """Repeat `matches`, which are sorted by the query's encoding, for identical members."""
    of_query, of_target = matches["chain"].T.copy()
    match_counts = np.bincount(of_query, minlength=len(queries.encodings))
    first_match = offsets_of(match_counts)
    target_members, first_member = targets.members_by_encoding
    copies = first_member[of_target + 1] - first_member[of_target]
    hit_counts = np.diff(offsets_of(copies)[first_match])
    for batch in rows_in_groups(hit_counts[queries.encoding_of[members]], _BATCH_HITS):
        encodings = queries.encoding_of[members[batch]]
        rows = concat_ranges(first_match[encodings], match_counts[encodings])
        query = np.repeat(np.repeat(members[batch], match_counts[encodings]), copies[rows])
        target = target_members[concat_ranges(first_member[of_target[rows]], copies[rows])]
        repeated = matches.take(np.repeat(rows, copies[rows]))
        yield MemberMatches(members[batch], query, target, repeated)


def _are_identical(queries: Index, targets: Index, matches: Matches) -> Mask:
    query, target = matches["chain"].T
    if queries is targets:
        return query == target
    return queries.encodings.keys[query] == targets.encodings.keys[target]


def _ids(index: Index, members: Rows) -> NDArray[np.object_]:
    """The ids of these members, without reading those of a large index's others."""
    distinct, positions = np.unique(members, return_inverse=True)
    return np.array(index.members.take(distinct).ids, object)[positions]


def _ranking_order(hits: Hits) -> Rows:
    """The order by query, then its self hit first, then by falling score, then by target."""
    # One integer key sorts several times faster than np.lexsort. No score is negative, and such
    # floats are in the order of their bits.
    falling_score = np.iinfo(np.int32).max - np.abs(hits.matches["score"]).view(np.int32)
    keys = (hits.query << 33) + ((~hits.is_self).astype(np.int64) << 32) + falling_score
    order = np.argsort(keys)
    same_as_next = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.r_[same_as_next, False] | np.r_[False, same_as_next])
    rows = order[tied]
    order[tied] = rows[np.lexsort((rows, hits.target[rows], keys[rows]))]
    return order


def _expected_false_hits(hits: Hits) -> Floats:
    """For each ranked hit, how many of its query's hits of that score or more should be false."""
    score = hits.matches["score"].copy()
    p_false = 1 - hits.queries.model.calibration[hits.mode].probability(score, "fold")
    p_false *= hits.is_best & ~hits.is_self
    # Summed as whole numbers, so that the queries before a query leave it no rounding error.
    sums = offsets_of(np.rint(p_false * 2**32).astype(np.int64))
    starts = np.flatnonzero(np.diff(hits.query, prepend=-1))
    before_query = np.repeat(sums[starts], np.diff(starts, append=len(hits)))
    return ((sums[1:] - before_query) / 2**32)[_last_of_ties(hits.query, score)]


def _last_of_ties(query: Rows, score: Float32s) -> Rows:
    ends = np.flatnonzero((np.diff(query, append=-1) != 0) | (np.diff(score, append=-1) != 0))
    return np.repeat(ends, np.diff(ends, prepend=-1))
