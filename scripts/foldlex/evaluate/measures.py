"""Sensitivity up to the first false hit, and top-1 accuracy, on arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.integer]


@dataclass(frozen=True)
class Evaluation:
    """Means over queries; NaN where no query has the relatives that a measure needs."""

    sensitivity: dict[str, float]  # By level, narrowest first.
    sensitivity_queries: int  # Those with relatives of their own at every level.
    top1: float
    top1_level: str
    top1_queries: int  # Those with a mate at `top1_level`.


def measure_hits(
    query: Indices,
    target: Indices,
    score: NDArray[np.floating],
    levels: Mapping[str, Indices],
    queries: NDArray[np.bool_] | None = None,
) -> Evaluation:
    """Score hits between items numbered from 0; a higher `score` is a better hit.

    `levels` gives each item's group, from the broadest level (outside which a hit is false) to
    the narrowest. A level's sensitivity is the share of a query's relatives there, but not at a
    narrower level, that score above its best false hit. Top-1 is at the level "superfamily", or
    else the narrowest. Self hits are dropped, a repeated pair counts once, and a tie is a miss.
    Only the items marked in `queries` are averaged, with or without hits.

    >>> fold = np.array([0, 0, 0, 1])
    >>> hits = np.array([0, 0, 0]), np.array([1, 3, 2]), np.array([0.9, 0.5, 0.5])
    >>> measure_hits(*hits, {"fold": fold}, np.arange(4) == 0).sensitivity
    {'fold': 0.5}
    """
    names, groups = list(levels), list(levels.values())
    items = len(groups[0])
    asked = np.ones(items, bool) if queries is None else queries
    kept = asked[query] & (query != target) & ~np.isnan(score)
    query, target, score = query[kept], target[kept], score[kept].astype(np.float64)
    shared = sum((group[query] == group[target] for group in groups), np.zeros(len(query), np.int8))
    mates = np.array([np.bincount(group)[group] - 1 for group in groups])

    def best_of(hits: NDArray[np.bool_]) -> NDArray[np.float64]:
        best = np.full(items, -np.inf)
        np.maximum.at(best, query[hits], score[hits])
        return best

    found = score > best_of(shared == 0)[query]
    relatives = -np.diff(mates, axis=0, append=0)
    complete = asked & (relatives > 0).all(axis=0)
    sensitivity = {}
    for depth, name in reversed(list(enumerate(names))):
        hits = found & (shared == depth + 1)
        pairs = np.unique(query[hits].astype(np.int64) * items + target[hits])
        counts = np.bincount(pairs // items, minlength=items)
        sensitivity[name] = _mean(counts[complete] / relatives[depth, complete])

    top = names.index("superfamily") if "superfamily" in names else len(names) - 1
    has_mate = asked & (mates[top] > 0)
    right = best_of(shared > top) > best_of(shared <= top)
    return Evaluation(
        sensitivity, int(complete.sum()), _mean(right[has_mate]), names[top], int(has_mate.sum())
    )


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else float("nan")
