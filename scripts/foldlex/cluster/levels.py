"""One level of clusters, with what says why each is one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Floats, Rows
from foldlex.methods.graph import Graph, best_of_each

_MEMBERS_AT_A_TIME = 256


@dataclass(frozen=True)
class Level:
    """A row for each item of each cluster. NaN and -1 stand for what is not known."""

    name: str
    item: Rows
    cluster: Rows
    score: Floats  # To the cluster's representative.
    runner_up: Rows  # The cluster of the next best representative.
    next_score: Floats
    representatives: Rows  # (clusters,)
    of_rows: dict[str, Floats] = field(default_factory=dict)  # Further columns.
    of_clusters: dict[str, Floats] = field(default_factory=dict)
    of_level: dict[str, float] = field(default_factory=dict)


def linked_level(name: str, graph: Graph, clusters: Sequence[Rows]) -> Level:
    """A representative is the member with the highest sum of links within its cluster.

    The items that are in none of `clusters`, which may overlap, become clusters of one.
    """
    alone = np.setdiff1d(np.arange(len(graph)), np.concatenate([np.empty(0, int), *clusters]))
    sizes = np.r_[[len(members) for members in clusters], np.ones(len(alone))].astype(int)
    item, cluster = np.concatenate([*clusters, alone]), np.repeat(np.arange(len(sizes)), sizes)
    degrees, inside = np.diff(graph.starts), np.zeros(len(graph), bool)
    sums, counts = np.zeros((2, len(item)))
    for members, first in zip(clusters, offsets_of(sizes), strict=False):
        inside[members] = True
        for at in range(0, len(members) if len(members) > 1 else 0, _MEMBERS_AT_A_TIME):
            some = members[at : at + _MEMBERS_AT_A_TIME]
            links = concat_ranges(graph.starts[some], degrees[some])
            within, rows = (
                inside[graph.neighbours[links]],
                slice(first + at, first + at + len(some)),
            )
            row = np.repeat(np.arange(len(some)), degrees[some])
            sums[rows] = np.bincount(row, within * graph.values[links, 0], len(some))
            counts[rows] = np.bincount(row, within, len(some))
        inside[members] = False
    with np.errstate(invalid="ignore"):
        about = {
            "linked": np.bincount(cluster, counts) / (sizes * (sizes - 1)),
            "mean_score": np.bincount(cluster, sums) / np.bincount(cluster, counts),
        }
    representatives = item[best_of_each(cluster, sums, len(sizes))]
    own = representatives[cluster]
    standing_for = np.full(len(graph), -1)
    standing_for[representatives] = np.arange(len(sizes))
    found = scores_to_representatives(graph, item, own, standing_for)
    score = np.where(item == own, graph.own[item], found[0])
    return Level(name, item, cluster, score, *found[1:], representatives, of_clusters=about)


def scores_to_representatives(
    graph: Graph, item: Rows, own: Rows, standing_for: Rows
) -> tuple[Floats, Rows, Floats]:
    """Each item's score to its `own`; and the cluster and score of the best other one."""
    graph = graph.only((standing_for >= 0)[graph.neighbours])
    degrees = np.diff(graph.starts)[item]
    links, row = (
        concat_ranges(graph.starts[item], degrees),
        np.repeat(np.arange(len(item)), degrees),
    )
    ends, values = graph.neighbours[links], graph.values[links, 0]
    score, other = np.full(len(item), np.nan, np.float32), ends != own[row]
    score[row[~other]] = values[~other]
    best = best_of_each(row[other], values[other], len(item))
    return score, np.r_[standing_for[ends[other]], -1][best], np.r_[values[other], np.nan][best]


def parents(fine: Level, coarse: Level) -> Rows:
    """For each cluster of `fine`, one of `coarse` that holds all of it, or -1."""
    order, count = np.argsort(coarse.item, kind="stable"), len(coarse.representatives)
    homes = np.bincount(coarse.item)
    rows = order[concat_ranges(offsets_of(homes)[fine.item], homes[fine.item])]
    pairs = np.repeat(fine.cluster, homes[fine.item]) * count + coarse.cluster[rows]
    pairs, shared = np.unique(pairs, return_counts=True)
    whole = pairs[shared == np.bincount(fine.cluster)[pairs // count]]
    parent = np.full(len(fine.representatives), -1)
    parent[whole // count] = whole % count
    return parent
