"""Every match between the members of two libraries."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matching import Matches
from foldlex.core.parallel import thread_map
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Rows
from foldlex.encoder.calibration import MOST_CAPPING, capped_by_observation
from foldlex.index.library import Library
from foldlex.search.candidates import least_likeness
from foldlex.search.gathering import Gathered
from foldlex.search.scores import PairScores
from foldlex.search.settings import Mode

Wanted = Callable[[NDArray[np.float32], Rows], NDArray[np.bool_]]  # By score and query length.
MemberMatches = tuple[Rows, Rows, Rows, Matches]
_GATHERED_AT_A_TIME, _ROWS_AT_A_TIME = 1_500_000, 250_000
_FEW_TARGETS = 2000


class Pairs(NamedTuple):
    """Matches of members: by query, best first. ``matches["chain"]`` numbers their encodings."""

    query: Rows
    target: Rows
    evalue: NDArray[np.floating]
    identical: NDArray[np.bool_]  # The same chain ...
    is_self: NDArray[np.bool_]  # ... under the same id too.
    matches: Matches
    asked: Rows  # The queries that these are the matches of; some may have none.

    def take(self, rows: NDArray[np.bool_] | Rows | slice) -> "Pairs":
        rows = np.arange(len(self.query))[rows]
        return Pairs._make([*(column.take(rows) for column in self[:-1]), self.asked])

    def among_few(self, queries: Library, targets: Library) -> tuple["Pairs", Library]:
        """The same with a library of only the targets that are hit, if those are a minority."""
        hit = np.zeros(len(targets), bool)
        hit[self.target] = True
        members = np.flatnonzero(hit)
        if targets is queries or len(targets) < max(2 * len(members), _FEW_TARGETS):
            return self, targets
        return self._replace(target=np.searchsorted(members, self.target)), targets.take(members)


def find_pairs(
    queries: Library,
    targets: Library,
    mode: Mode,
    evalue: float,
    threads: int | None,
    least: float | None = None,
) -> Iterator[Pairs]:
    """Matches up to this E-value, and those of identical chains, some queries at a time.

    `least` is the likeness above which pairs are compared, if not what suits the E-value.
    """
    calibration, size = queries.model.calibration[mode], targets.size
    loosest = evalue * MOST_CAPPING if evalue > 1 else evalue
    least = least_likeness(queries.model.ranking, size, evalue) if least is None else least

    def wanted(score: NDArray[np.float32], length: Rows) -> NDArray[np.bool_]:
        return calibration.evalue(score, length, size) <= loosest

    def by_members() -> Iterator[MemberMatches]:
        for members in rows_in_groups(gathered.counts[queries.encoding_of], _GATHERED_AT_A_TIME):
            matches = _by_query(gathered, queries, targets, members, wanted)
            yield from member_matches(queries, targets, matches, members)

    def ranked(some: MemberMatches) -> Pairs:
        asked, query, target, found = some
        identical = _identical(queries, targets, found)
        is_self = _is_self(queries, targets, query, target, identical)
        order = _best_first(query, target, is_self, found["score"])
        pairs = Pairs(query, target, np.empty(len(order)), identical, is_self, found, asked).take(
            order
        )
        query, found = pairs.query, pairs.matches
        score = found["score"].copy()
        counted = (found["copy"] == 0) & ~pairs.is_self
        false = _running_sums((1 - calibration.probability(score, "fold")) * counted, query)
        fitted = calibration.evalue(score, queries.lengths[found["chain"][:, 0]], size)
        evalues = capped_by_observation(fitted, false[_last_of_ties(query, score)])
        return pairs._replace(evalue=evalues).take((evalues <= evalue) | pairs.identical)

    with closing(Gathered(PairScores(queries, targets, mode, least), threads)) as gathered:
        # One worker keeps up with the caller, and more would only fill memory.
        yield from (
            map(ranked, by_members()) if threads == 1 else thread_map(ranked, by_members(), 1)
        )


def all_matches(
    queries: Library, targets: Library, mode: Mode, wanted: Wanted, threads: int | None
) -> Matches:
    """Between encodings, sorted by the query's, and all in memory."""
    scores = PairScores(queries, targets, mode, queries.model.ranking.least_cosine)
    with closing(Gathered(scores, threads)) as gathered:
        return _by_query(gathered, queries, targets, np.arange(len(queries)), wanted)


def member_matches(
    queries: Library, targets: Library, matches: Matches, members: Rows | None = None
) -> Iterator[MemberMatches]:
    """Each match once for every query, or each of `members`, and target that have its encodings.

    Some queries at a time: those queries, then each match's query and target, and the matches.
    """
    members = np.arange(len(queries)) if members is None else members
    of_query, of_target = matches["chain"].T.copy()
    match_counts = np.bincount(of_query, minlength=len(queries.encodings))
    first_match, (by_encoding, first_member) = offsets_of(match_counts), targets.by_encoding
    copies = first_member[of_target + 1] - first_member[of_target]
    row_counts = np.diff(offsets_of(copies)[first_match])
    for group in rows_in_groups(row_counts[queries.encoding_of[members]], _ROWS_AT_A_TIME):
        own = queries.encoding_of[members[group]]
        rows = concat_ranges(first_match[own], match_counts[own])
        query = np.repeat(np.repeat(members[group], match_counts[own]), copies[rows])
        target = by_encoding[concat_ranges(first_member[of_target[rows]], copies[rows])]
        yield members[group], query, target, matches.take(np.repeat(rows, copies[rows]))


def _by_query(
    gathered: Gathered, queries: Library, targets: Library, members: Rows, wanted: Wanted
) -> Matches:
    matches = gathered.of(queries.encoding_of[members])
    query = matches["chain"][:, 0].astype(np.int64)
    kept = wanted(matches["score"], queries.lengths[query]) | _identical(queries, targets, matches)
    # Sorting numbers that carry their row is much quicker than a stable argsort.
    return matches.take(np.sort((query << 32)[kept] + np.flatnonzero(kept)) & 0xFFFFFFFF)


def _identical(queries: Library, targets: Library, matches: Matches) -> NDArray[np.bool_]:
    query, target = matches["chain"].T
    if queries is targets:
        return query == target
    return queries.encodings.keys[query] == targets.encodings.keys[target]


def _is_self(
    queries: Library, targets: Library, query: Rows, target: Rows, identical: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    if queries is targets:
        return query == target
    is_self, names = identical.copy(), []
    for library, members in ((queries, query), (targets, target)):
        distinct, places = np.unique(members[identical], return_inverse=True)
        names.append(np.array(library.members.take(distinct).ids, object)[places])
    is_self[identical] = names[0] == names[1]
    return is_self


def _best_first(
    query: Rows, target: Rows, is_self: NDArray[np.bool_], score: NDArray[np.float32]
) -> Rows:
    """By query, its self hit first, then by falling score, then by target."""
    bits = (score + np.float32(0)).view(np.int32).astype(np.int64)
    falling = (1 << 31) - 1 - np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
    keys = (query << 33) + (~is_self).astype(np.int64) * (1 << 32) + falling
    order = np.argsort(keys)
    same = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    rows = order[tied]
    order[tied] = rows[np.lexsort((rows, target[rows], keys[rows]))]
    return order


def _running_sums(values: NDArray[np.floating], query: Rows) -> NDArray[np.floating]:
    """Within each query. In whole numbers, so that the queries before it leave no rounding."""
    sums = offsets_of(np.rint(values * 2**32).astype(np.int64))
    starts = np.flatnonzero(np.diff(query, prepend=-1))
    return (sums[1:] - np.repeat(sums[starts], np.diff(starts, append=len(query)))) / 2**32


def _last_of_ties(query: Rows, score: NDArray[np.float32]) -> Rows:
    ends = np.flatnonzero((np.diff(query, append=-1) != 0) | (np.diff(score, append=-1) != 0))
    return np.repeat(ends, np.diff(ends, prepend=-1))
