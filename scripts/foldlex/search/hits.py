"""Hits: the significant matches between the members of two indexes, ranked for each query."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matches import Matches
from foldlex.core.parallel import map_ahead
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Float32s, Floats, Mask, Rows
from foldlex.encoder.calibration import QUERY_LENGTH, Calibration, domain_counts, evidence_of
from foldlex.index.index import Index
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.neighbours import neighbour_evidence
from foldlex.search.permutations import permute
from foldlex.search.scores import MatchesByQuery, PairScores
from foldlex.search.settings import SearchSettings, default_evalue

_BATCH_MATCHES = 1_500_000  # Gathered from the tiles in one pass.
_BATCH_HITS = 65_000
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
    calibration: Calibration  # That of the search.
    asked: Rows  # The members that these are all the hits of; some may have none.
    query: Rows  # (hits,) a member of `queries`
    target: Rows  # (hits,) a member of `targets`
    matches: Matches  # (hits,) in which "chain" numbers the encodings
    evalue: Floats  # (hits,)
    is_identical: Mask  # (hits,) whether the two are the same chain,
    is_self: Mask  # and under the same id too

    @classmethod
    def of(
        cls,
        queries: Index,
        targets: Index,
        found: MemberMatches,
        calibration: Calibration | None = None,
    ) -> "Hits":
        """Every one of these matches as a hit, in order. By default they are lone alignments."""
        calibration = calibration or queries.model.calibration["align"]
        asked, query, target, matches = found
        identical = _are_identical(queries, targets, matches)
        is_self = query == target if queries is targets else identical.copy()
        if queries is not targets:
            ids = _ids(queries, query[identical]), _ids(targets, target[identical])
            is_self[identical] = ids[0] == ids[1]
        evalue = _evalues(queries, targets, calibration, matches)
        return cls(
            queries, targets, calibration, asked, query, target, matches, evalue, identical, is_self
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
    settings: SearchSettings,
    threads: int | None,
    threshold: float | None = None,
    *,
    permutations: bool = False,
) -> Iterator[Hits]:
    """The hits up to the E-value asked, and those of identical chains, for some queries at a time.

    They are sorted by query, with its hit to itself first and the rest by falling evidence. The
    prefilter's `threshold` is by default what suits the E-value. Without `permutations`, every hit
    is in chain order.
    """
    model, mode, evalue = queries.model, settings.mode, settings.evalue
    neighbours = settings.neighbours and mode == "align" and "neighbours" in model.calibration
    calibration = model.calibration[mode]
    if neighbours:
        calibration = calibration.towards(model.calibration["neighbours"], targets.size)
    if threshold is None:
        threshold = prefilter_threshold(model.ranking, targets.size, evalue, settings.exhaustive)
    highest = default_evalue(targets.size) if evalue is None else evalue

    def significant(scores: PairScores) -> Iterator[MemberMatches]:
        for members, matches in matches_by_query(scores):
            if neighbours:
                add_neighbours(queries, targets, matches, threads)
            if permutations and mode == "align":
                permute(queries, targets, matches, threads)
            kept = _evalues(queries, targets, calibration, matches) <= highest
            kept |= _are_identical(queries, targets, matches)
            yield from _for_each_member(queries, targets, members, matches.compress(kept))

    def ranked(found: MemberMatches) -> Hits:
        hits = Hits.of(queries, targets, found, calibration)
        return hits.take(_ranking_order(hits))

    batches = significant(PairScores(queries, targets, mode, threshold, threads, settings.max_hits))
    return map_ahead(ranked, batches, threads)


def matches_by_query(scores: PairScores) -> Iterator[tuple[Rows, Matches]]:
    """Some members of the queries at a time, and their encodings' matches, sorted by query."""
    queries = scores.queries
    with closing(MatchesByQuery(scores)) as by_query:
        for members in rows_in_groups(by_query.counts[queries.encoding_of], _BATCH_MATCHES):
            yield members, by_query.of(queries.encoding_of[members])


def add_neighbours(queries: Index, targets: Index, matches: Matches, threads: int | None) -> None:
    """Fill in "neighbours", for `matches` that are all those of some queries, sorted by query."""
    model = queries.model
    # Only what the default search finds is a witness, so that a wider one moves no E-value.
    may_witness = matches["prefilter"] > prefilter_threshold(model.ranking, targets.size)
    matches["neighbours"] = neighbour_evidence(
        matches, may_witness, targets.encodings, model.neighbourhood, threads
    )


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


def pair_traits(queries: Index, targets: Index, matches: Matches) -> Float32s:
    """(matches, TRAITS) the mean traits of each match's two spans."""
    of_query, of_target = (
        index.encodings.span_traits(matches["chain"][:, side], matches["span_number"][:, side])
        for side, index in enumerate((queries, targets))
    )
    return (of_query + of_target) / 2


def _evalues(queries: Index, targets: Index, calibration: Calibration, matches: Matches) -> Floats:
    encodings, query = queries.encodings, matches["chain"][:, 0]
    starts = np.flatnonzero(np.diff(query, prepend=-1))  # Of the runs of one query.
    shifts = calibration.shift(encodings.chain_traits[query[starts]])
    shifts = np.repeat(shifts, np.diff(starts, append=len(query)))
    rates = calibration.false_rate(evidence_of(matches) - shifts)
    return rates * domain_counts(encodings.lengths[query], QUERY_LENGTH) * targets.size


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
    """The order by query, then its self hit first, then by falling evidence, then by target."""
    # One integer key sorts several times faster than np.lexsort. None is negative, and such
    # floats are in the order of their bits.
    falling = np.iinfo(np.int32).max - np.abs(evidence_of(hits.matches)).view(np.int32)
    keys = (hits.query << 33) + ((~hits.is_self).astype(np.int64) << 32) + falling
    order = np.argsort(keys)
    same_as_next = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.r_[same_as_next, False] | np.r_[False, same_as_next])
    rows = order[tied]
    order[tied] = rows[np.lexsort((rows, hits.target[rows], keys[rows]))]
    return order
