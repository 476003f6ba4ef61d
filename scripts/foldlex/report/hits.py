"""The few hits that the page lists, from tables that may be far larger than memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from foldlex.core.ragged import ranks
from foldlex.core.types import Float64s, Mask, Rows
from foldlex.io.columns import number_column, numbers_of
from foldlex.io.tables import large_batches
from foldlex.report.columns import Ids

HITS_LISTED = 10  # For each structure.

_NUMBERS, _RANGES = ("score", "evalue", "p_fold", "identity"), ("qrange", "trange")
HIT_COLUMNS = ["query", "target", *_NUMBERS, *_RANGES]

# An array for each of `HIT_COLUMNS`, with rows for the ids. They are by query, the best first.
HitList: TypeAlias = dict[str, np.ndarray]


@dataclass(frozen=True)
class HitSummary:
    """What the page keeps of a table of hits. A structure's hit to itself is left out."""

    counts: Rows  # (queries,)
    best: HitList
    scatter: float  # The sum of the squared scores.
    within: dict[str, Float64s]  # For each level, each cluster's sum of scores between members.


def summarise_hits(
    path: Path, queries: Ids, targets: Ids, shown: Mask, clusters: Mapping[str, Rows]
) -> HitSummary:
    """Make one pass over a table of hits.

    The best hits of each `shown` query are kept; in an all against all, those to shown targets.
    """
    counts, kept_counts = np.zeros((2, len(queries)), np.int64)
    within = {level: np.zeros(codes.max() + 1) for level, codes in clusters.items()}
    scatter, lists = 0.0, []
    for table in large_batches(path, HIT_COLUMNS, max(len(queries), len(targets))):
        rows, query, target = pairs_in(table, queries, targets)
        score = numbers_of(table["score"])[rows]
        counts += np.bincount(query, minlength=len(queries))
        scatter += np.square(score).sum(dtype=float)
        for level, codes in clusters.items():
            cluster = codes[query]
            inside = (cluster == codes[target]) & (cluster >= 0)
            within[level] += np.bincount(cluster[inside], score[inside], len(within[level]))

        kept = np.flatnonzero(shown[query] & shown[target] if queries is targets else shown[query])
        kept = kept[first_hits(query[kept], kept_counts, HITS_LISTED)]
        lists.append(hit_list(table, rows[kept], query[kept], target[kept]))
    best = joined(lists)
    return HitSummary(
        counts, taken(best, np.argsort(best["query"], kind="stable")), scatter, within
    )


def pairs_in(table: pa.Table, queries: Ids, targets: Ids) -> tuple[Rows, Rows, Rows]:
    """The rows of `table` that pair a known query with another, known target; and those two."""
    query, target = queries.rows_of(table["query"]), targets.rows_of(table["target"])
    usable = (query >= 0) & (target >= 0)
    rows = np.flatnonzero(usable & (query != target) if queries is targets else usable)
    return rows, query[rows], target[rows]


def first_hits(query: Rows, kept_counts: Rows, limit: int) -> Rows:
    """Which of a batch's hits to keep, so that a query has its first `limit` of all batches.

    `kept_counts` has the number kept so far for each query, and is brought up to date.
    """
    order = np.argsort(query, kind="stable")
    kept = order[kept_counts[query[order]] + ranks(query[order]) < limit]
    kept_counts += np.bincount(query[kept], minlength=len(kept_counts))
    return kept


def hit_list(table: pa.Table, rows: Rows, query: Rows, target: Rows) -> HitList:
    """These `rows` of a table of hits, with `query` and `target` in place of its ids."""
    hits = {"query": query, "target": target}
    hits |= {name: numbers_of(table[name])[rows] for name in _NUMBERS}
    for name in _RANGES:
        hits[name] = np.array(table[name].take(number_column(rows)).to_pylist(), object)
    return hits


def joined(lists: Sequence[HitList]) -> HitList:
    """The hits of all `lists`, of which there may be none."""
    empty = np.empty(0, np.int64)
    return {name: np.concatenate([empty, *(hits[name] for hits in lists)]) for name in HIT_COLUMNS}


def taken(hits: HitList, rows: Rows | Mask) -> HitList:
    """Some of the hits."""
    return {name: values[rows] for name, values in hits.items()}
