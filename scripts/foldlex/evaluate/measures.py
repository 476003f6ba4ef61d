"""The measures, on arrays: sensitivity and top-1 accuracy of hits, and B-cubed of clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldlex.core.types import Float64s, Floats, Mask

Indices = NDArray[np.integer]


@dataclass(frozen=True)
class Evaluation:
    """How well a table of hits finds known relatives.

    Each measure is a mean over queries, or NaN if no query has the relatives that it needs.
    """

    sensitivity: dict[str, float]  # By level, narrowest first.
    sensitivity_queries: int  # Those with relatives of their own at every level.
    top1: float
    top1_level: str
    top1_queries: int  # Those with a mate at `top1_level`.


def measure_hits(
    query: Indices,
    target: Indices,
    score: Floats,
    levels: Mapping[str, Indices],
    queries: Mask | None = None,
) -> Evaluation:
    """Score hits between items numbered from 0; a higher `score` is a better hit.

    `levels` gives each item's group, from the broadest level (outside which a hit is false) to
    the narrowest. A level's sensitivity is the share of a query's relatives there, but not at a
    narrower level, that score above its best false hit. Top-1 is at the level "superfamily", or
    else the narrowest. Self hits are dropped, a repeated pair counts once, and a tie is a miss.
    Only the items marked in `queries` are averaged, with or without hits.

    A group of -1 is unknown. A pair that shares the level above it then counts at neither level.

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
    # How many levels each hit shares with its query; 0 makes it a false hit.
    shared = np.zeros(len(query), np.int8)
    is_decided = np.ones(len(query), bool)  # False if it may share one level more.
    for depth, group in enumerate(groups):
        of_query, of_target = group[query], group[target]
        is_known = (of_query >= 0) & (of_target >= 0)
        is_decided &= is_known | (shared < depth)
        shared += is_known & (of_query == of_target)
    # (levels, items): how many others are in an item's group, and how many of those are known not
    # to be in its group at the next narrower level.
    mates = np.array([_count_mates(group) for group in groups])
    relatives = mates.copy()
    for depth, (group, narrower) in enumerate(pairwise(groups)):
        relatives[depth] = _count_mates(np.where(narrower >= 0, group, -1)) - mates[depth + 1]

    def best_of(hits: Mask) -> Float64s:
        best = np.full(items, -np.inf)
        np.maximum.at(best, query[hits], score[hits])
        return best

    found = is_decided & (score > best_of(is_decided & (shared == 0))[query])
    complete = asked & (relatives > 0).all(axis=0)
    sensitivity = {}
    for depth, name in reversed(list(enumerate(names))):
        hits = found & (shared == depth + 1)
        pairs = np.unique(query[hits].astype(np.int64) * items + target[hits])
        counts = np.bincount(pairs // items, minlength=items)
        sensitivity[name] = _mean(counts[complete] / relatives[depth, complete])

    top = names.index("superfamily") if "superfamily" in names else len(names) - 1
    has_mate = asked & (mates[top] > 0)
    right = best_of(shared > top) > best_of(is_decided & (shared <= top))
    return Evaluation(
        sensitivity, int(complete.sum()), _mean(right[has_mate]), names[top], int(has_mate.sum())
    )


class BCubed(NamedTuple):
    """How well a clustering agrees with known classes, each measure from 0 to 1."""

    precision: float  # The mean share of an item's cluster that is of its class.
    recall: float  # The mean share of an item's class that is in its cluster.
    f1: float  # Their harmonic mean.


def b_cubed(clusters: ArrayLike, classes: ArrayLike) -> BCubed:
    """B-cubed precision, recall and F1, from one cluster and one class for each item.

    The measure is that of Bagga and Baldwin (1998).

    >>> b_cubed([1, 1, 2, 2], ["a", "a", "a", "a"])[:2]
    (1.0, 0.5)
    """
    found, known = (np.unique(labels, return_inverse=True)[1] for labels in (clusters, classes))
    if found.shape != known.shape or not len(found):
        raise ValueError("B-cubed needs one cluster and one class for each item")
    cell = np.unique(found * len(known) + known, return_inverse=True)[1]
    both = np.bincount(cell)[cell]
    precision, recall = (float(np.mean(both / np.bincount(x)[x])) for x in (found, known))
    return BCubed(precision, recall, 2 * precision * recall / (precision + recall))


def _count_mates(group: Indices) -> Indices:
    """For each item, the number of others in its group; 0 if the group is unknown."""
    return np.where(group >= 0, np.bincount(group + 1)[group + 1] - 1, 0)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else float("nan")
