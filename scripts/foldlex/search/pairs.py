"""Every match between the members of two libraries."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.files.columns import spans
from foldlex.parallel import progress, thread_map
from foldlex.search.calibration import MOST_CAPPING, capped_by_observation, domain_count
from foldlex.search.encoding import chains_in_groups
from foldlex.search.library import Library
from foldlex.search.matching import MATCH, Matches, match_blocks, swapped
from foldlex.search.settings import Mode

Rows = NDArray[np.int64]
Wanted = Callable[[NDArray[np.float32], Rows], NDArray[np.bool_]]  # By score and query length.
_ROWS_AT_A_TIME = 250_000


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
        return Pairs._make([*(column[rows] for column in self[:-1]), self.asked])


def find_pairs(
    queries: Library, targets: Library, mode: Mode, evalue: float, threads: int | None
) -> Iterator[Pairs]:
    """Matches up to this E-value, and those of identical chains, some queries at a time."""
    size = domain_count(targets.lengths[targets.encoding_of])
    calibration = queries.model.calibration[mode]
    loosest = evalue * MOST_CAPPING if evalue > 1 else evalue

    def wanted(score: NDArray[np.float32], length: Rows) -> NDArray[np.bool_]:
        return calibration.evalue(score, length, size) <= loosest

    matches = all_matches(queries, targets, mode, wanted, threads)
    numbers = {id_: member for member, id_ in enumerate(targets.structures.ids)}
    namesake = np.array([numbers.get(id_, -1) for id_ in queries.structures.ids])
    namesake[targets.keys[namesake] != queries.keys] = -1
    for asked, query, target, found in member_matches(queries, targets, matches):
        is_self = namesake[query] == target
        order = np.lexsort((target, -found["score"], ~is_self, query))
        query, target, is_self, found = (
            query[order],
            target[order],
            is_self[order],
            found.take(order),
        )
        score, best = found["score"], found["copy"] == 0
        false = np.cumsum((1 - calibration.probability(score, "fold")) * (best & ~is_self))
        false -= np.r_[0, false][np.searchsorted(query, query)]
        fitted = calibration.evalue(score, queries.lengths[found["chain"][:, 0]], size)
        evalues = capped_by_observation(fitted, false[_last_of_ties(query, score)])
        identical = queries.keys[query] == targets.keys[target]
        pairs = Pairs(query, target, evalues, identical, is_self, found, asked)
        yield pairs.take((evalues <= evalue) | identical)


def _last_of_ties(query: Rows, score: NDArray[np.float32]) -> Rows:
    run = np.cumsum((np.diff(query, prepend=-1) != 0) | (np.diff(score, prepend=-1) != 0))
    return np.searchsorted(run, run, side="right") - 1


def all_matches(
    queries: Library, targets: Library, mode: Mode, wanted: Wanted, threads: int | None
) -> Matches:
    """Between encodings, sorted by the query's. If `queries` is `targets`, half is mirrored."""
    mirrored = queries is targets

    def compare(tile: tuple[int, int]) -> Matches:
        a, b = queries.blocks[tile[0]], targets.blocks[tile[1]]
        found = match_blocks(a, b, queries.model, mode, once=mirrored and a is b)
        same = a.keys[found["chain"][:, 0]] == b.keys[found["chain"][:, 1]]
        found["chain"] += queries.block_starts[tile[0]], targets.block_starts[tile[1]]
        if mirrored:
            others = found["chain"][:, 0] != found["chain"][:, 1]
            found, same = np.r_[found, swapped(found[others])], np.r_[same, same[others]]
        return found[same | wanted(found["score"], queries.lengths[found["chain"][:, 0]])]

    tiles = [
        (a, b)
        for a in range(len(queries.blocks))
        for b in range(a if mirrored else 0, len(targets.blocks))
    ]
    compared = progress(thread_map(compare, tiles, threads), "Comparing", len(tiles))
    matches = np.concatenate([np.empty(0, MATCH), *compared])
    return matches.take(np.argsort(matches["chain"][:, 0], kind="stable"))


def member_matches(
    queries: Library, targets: Library, matches: Matches
) -> Iterator[tuple[Rows, Rows, Rows, Matches]]:
    """Each match once for every query and target that have its encodings.

    Some queries at a time: those queries, then each match's query and target, and the matches.
    """
    of_query, of_target = matches["chain"].T
    first_match, match_counts = _runs(of_query, len(queries.lengths))
    by_encoding = np.argsort(targets.encoding_of, kind="stable")
    first_member, member_counts = _runs(targets.encoding_of[by_encoding], len(targets.lengths))
    copies = member_counts[of_target]
    row_counts = np.bincount(of_query, copies, len(queries.lengths)).astype(np.int64)
    for members in chains_in_groups(row_counts[queries.encoding_of], _ROWS_AT_A_TIME):
        own = queries.encoding_of[members]
        rows = spans(first_match[own], match_counts[own])
        query = np.repeat(np.repeat(members, match_counts[own]), copies[rows])
        target = by_encoding[spans(first_member[of_target[rows]], copies[rows])]
        yield members, query, target, matches.take(np.repeat(rows, copies[rows]))


def _runs(ascending: NDArray[np.integer], count: int) -> tuple[Rows, Rows]:
    """Where each of the numbers below `count` first stands, and how often."""
    edges = np.searchsorted(ascending, np.arange(count + 1))
    return edges[:-1], np.diff(edges)
