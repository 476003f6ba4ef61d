"""One level of a clustering: its members, its representatives, and the scores that describe it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldlex.core.parallel import in_runs
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Float32s, Float64s, Floats, Rows
from foldlex.methods.addis import addi_s, spectral_bound
from foldlex.methods.graph import Graph, best_of_each

NONE = -1  # In an array of items or clusters: there is none.
_BATCH_MEMBERS = 256  # Bounds the memory for the links of a large, dense cluster.


@dataclass(frozen=True)
class Level:
    """A set of clusters, with a row for each member of each.

    Where clusters overlap, an item has several rows. NaN and `NONE` stand for what is not known.
    """

    name: str
    item: Rows  # (rows,)
    cluster: Rows  # (rows,)
    score: Floats  # (rows,) to the cluster's representative
    next_cluster: Rows  # (rows,) the cluster of the best other representative
    next_score: Floats  # (rows,) to that representative
    representatives: Rows  # (clusters,) items
    # Further columns for the tables of members, clusters and levels.
    member_columns: dict[str, Floats] = field(default_factory=dict)
    cluster_columns: dict[str, Floats] = field(default_factory=dict)
    level_columns: dict[str, float] = field(default_factory=dict)

    def with_singletons(self, items: Rows) -> "Level":
        """This level with a further cluster for each of `items`, which have no scores."""

        def padded(scores: Floats) -> Floats:
            return np.pad(scores, (0, len(items)), constant_values=np.nan)

        new_clusters = len(self.representatives) + np.arange(len(items))
        return replace(
            self,
            item=np.concatenate([self.item, items]),
            cluster=np.concatenate([self.cluster, new_clusters]),
            score=padded(self.score),
            next_cluster=np.pad(self.next_cluster, (0, len(items)), constant_values=NONE),
            next_score=padded(self.next_score),
            representatives=np.concatenate([self.representatives, items]),
            member_columns={name: padded(x) for name, x in self.member_columns.items()},
            cluster_columns={name: padded(x) for name, x in self.cluster_columns.items()},
        )


def take_or(values: NDArray[Any], rows: Rows, missing: float = NONE) -> NDArray[Any]:
    """``values[rows]``, with `missing` wherever a row is `NONE`.

    >>> take_or(np.array([7, 8]), np.array([1, NONE, 0]), missing=0).tolist()
    [8, 0, 7]
    """
    taken = np.full(len(rows), missing, values.dtype)
    present = rows != NONE
    taken[present] = values[rows[present]]
    return taken


def level_of_clusters(name: str, scores: Graph, clusters: Sequence[Rows]) -> Level:
    """The level that has these clusters, each given as its items, described by `scores`.

    The clusters may overlap, and an item that is in none becomes a cluster of one. A cluster's
    representative is the member with the highest sum of scores to the other members.
    """
    is_clustered = np.zeros(len(scores), bool)
    for members in clusters:
        is_clustered[members] = True
    singletons = np.flatnonzero(~is_clustered)
    sizes = np.array([len(members) for members in clusters] + [1] * len(singletons), np.int64)
    item = np.concatenate([*clusters, singletons])
    cluster = np.repeat(np.arange(len(sizes)), sizes)

    score_sums, link_counts = _links_within(scores, clusters, len(item))
    links_in_cluster = np.bincount(cluster, link_counts)
    with np.errstate(invalid="ignore"):  # A cluster of one has no pairs, and gets NaN.
        columns = {
            "linked": links_in_cluster / (sizes * (sizes - 1)),
            "mean_score": np.bincount(cluster, score_sums) / links_in_cluster,
        }
    representatives = item[best_of_each(cluster, score_sums, len(sizes))]
    score, next_cluster, next_score = scores_to_representatives(
        scores, item, cluster, representatives
    )
    score = np.where(item == representatives[cluster], scores.diagonal[item], score)
    return Level(
        name,
        item,
        cluster,
        score,
        next_cluster,
        next_score,
        representatives,
        cluster_columns=columns,
    )


def addi_s_level(
    name: str,
    graph: Graph,
    shifts: Sequence[float],
    layers: Sequence[str] = (),
    overlap: bool = False,
    scores: Graph | None = None,
) -> Level:
    """The level that ADDI-S finds in `graph`, with intensities and the scatter that they explain.

    `shifts` has one value for each layer of the graph. With several layers, their names in
    `layers` end the names of the columns. Members are described by `scores`, or else by `graph`.
    """
    found = addi_s(graph, shifts, overlap)
    level = level_of_clusters(name, graph if scores is None else scores, found.clusters)
    singletons = len(level.representatives) - len(found.clusters)
    scatter = found.scatter or np.nan
    explained = np.pad(found.contributions, (0, singletons)) / scatter

    cluster_columns, level_columns = dict(level.cluster_columns), {}
    suffixes = [f"_{layer}" for layer in layers] if len(layers) > 1 else [""]
    for suffix, intensities, shift in zip(suffixes, found.intensities.T, shifts, strict=True):
        padded = np.pad(intensities, (0, singletons), constant_values=np.nan)
        cluster_columns[f"intensity{suffix}"] = padded
        level_columns[f"shift{suffix}"] = shift
    cluster_columns["explained"] = explained
    level_columns |= {
        "scatter": found.scatter,
        "explained": explained.sum(),
        "unexplained": 1 - explained.sum(),
        "best_cluster": explained.max(),
        "spectral_bound": spectral_bound(graph, shifts) / scatter,
    }
    return replace(level, cluster_columns=cluster_columns, level_columns=level_columns)


def scores_to_representatives(
    scores: Graph, items: Rows, clusters: Rows, representatives: Rows
) -> tuple[Float32s, Rows, Float32s]:
    """The `score`, `next_cluster` and `next_score` of `items`, which are in `clusters` or `NONE`.

    `representatives` has an item for each cluster. A score is NaN where there is no such link.
    """
    cluster_represented = np.full(len(scores), NONE)
    cluster_represented[representatives] = np.arange(len(representatives))
    graph = scores.only((cluster_represented != NONE)[scores.neighbours])
    links, row = _links_from(graph, items)
    neighbour, value = graph.neighbours[links], graph.values[links, 0]

    to_other = neighbour != take_or(representatives, clusters)[row]
    score = np.full(len(items), np.nan, np.float32)
    score[row[~to_other]] = value[~to_other]
    best_other = best_of_each(row[to_other], value[to_other], len(items))
    next_cluster = take_or(cluster_represented[neighbour[to_other]], best_other)
    return score, next_cluster, take_or(value[to_other], best_other, np.nan)


def parent_clusters(fine: Level, coarse: Level) -> Rows:
    """For each cluster of `fine`, a cluster of `coarse` that holds all of it, or `NONE`."""
    # Join the two levels' rows on their items. An item may be in several coarse clusters.
    rows_by_item = np.argsort(coarse.item, kind="stable")
    row_counts = np.bincount(coarse.item)
    starts, counts = offsets_of(row_counts)[fine.item], row_counts[fine.item]
    coarse_cluster = coarse.cluster[rows_by_item[concat_ranges(starts, counts)]]
    fine_cluster = np.repeat(fine.cluster, counts)

    coarse_count = len(coarse.representatives)
    pairs, shared = np.unique(fine_cluster * coarse_count + coarse_cluster, return_counts=True)
    child, candidate = np.divmod(pairs, coarse_count)
    holds_all = shared == np.bincount(fine.cluster)[child]
    parents = np.full(len(fine.representatives), NONE)
    parents[child[holds_all]] = candidate[holds_all]
    return parents


def _links_from(graph: Graph, items: Rows) -> tuple[Rows, Rows]:
    """The links that start from `items`, and for each link the position of its item in `items`."""
    degrees = graph.starts[items + 1] - graph.starts[items]
    return concat_ranges(graph.starts[items], degrees), np.repeat(np.arange(len(items)), degrees)


def _links_within(graph: Graph, clusters: Sequence[Rows], rows: int) -> tuple[Float64s, Float64s]:
    """For the members of each cluster in turn, the sum and the number of their links inside it.

    Both are padded with zeros to `rows`.
    """
    sums, counts = np.zeros((2, rows))
    is_member = np.zeros(len(graph), bool)
    offsets = offsets_of([len(members) for members in clusters])
    for members, start in zip(clusters, offsets[:-1], strict=True):
        if len(members) == 1:
            continue
        is_member[members] = True
        for batch in in_runs(np.arange(len(members)), _BATCH_MEMBERS):
            links, row = _links_from(graph, members[batch])
            inside = is_member[graph.neighbours[links]]
            sums[start + batch] = np.bincount(row, inside * graph.values[links, 0], len(batch))
            counts[start + batch] = np.bincount(row, inside, len(batch))
        is_member[members] = False
    return sums, counts
