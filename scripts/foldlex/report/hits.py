"""One pass over a table of hits, which may be far larger than memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldlex.io.batches import column_batches
from foldlex.io.columns import numbers_of
from foldlex.report.columns import Ids, Rows

SHOWN = ("score", "evalue", "p_superfamily", "p_fold", "identity")


@dataclass(frozen=True)
class HitSummary:
    """Of the hits between different structures."""

    counts: Rows  # (queries,)
    best: dict[str, np.ndarray]  # `query`, `target` and `SHOWN`: by query, best first.
    scatter: float  # The sum of the squared scores.
    within: dict[str, np.ndarray]  # For each level, each cluster's sum of scores.


def summarise_hits(
    path: Path,
    queries: Ids,
    targets: Ids,
    most: int,
    shown: NDArray[np.bool_],
    clusters: Mapping[str, Rows],
) -> HitSummary:
    """Keep the `most` best hits of each `shown` query; in an all against all, to shown targets."""
    counts, taken = np.zeros((2, len(queries)), np.int64)
    within = {level: np.zeros(codes.max() + 2) for level, codes in clusters.items()}
    scatter = 0.0
    best = [{name: np.empty(0, int) for name in ("query", "target", *SHOWN)}]
    for table in column_batches(path, ["query", "target", *SHOWN]):
        query, target = queries.rows_of(table["query"]), targets.rows_of(table["target"])
        rows = np.flatnonzero(
            (query >= 0) & (target >= 0) & ((query != target) | (queries is not targets))
        )
        query, target, score = query[rows], target[rows], numbers_of(table["score"])[rows]
        counts += np.bincount(query, minlength=len(queries))
        scatter += np.square(score).sum(dtype=float)
        for level, codes in clusters.items():
            own = codes[query]
            within[level] += np.bincount(
                own + 1, score * (own == codes[target]), len(within[level])
            )

        kept = np.flatnonzero(shown[query] & (shown[target] if queries is targets else True))
        kept = kept[np.argsort(query[kept], kind="stable")]
        rank = np.arange(len(kept)) - np.searchsorted(query[kept], query[kept])
        kept = kept[taken[query[kept]] + rank < most]
        taken += np.bincount(query[kept], minlength=len(queries))
        numbers = {name: numbers_of(table[name])[rows[kept]] for name in SHOWN}
        best.append({"query": query[kept], "target": target[kept], **numbers})
    joined = {name: np.concatenate([some[name] for some in best]) for name in best[0]}
    order = np.argsort(joined["query"], kind="stable")
    joined = {name: values[order] for name, values in joined.items()}
    return HitSummary(counts, joined, scatter, {level: sums[1:] for level, sums in within.items()})
