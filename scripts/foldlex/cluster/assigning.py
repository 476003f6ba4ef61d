"""Place new structures in existing clusters, which stay as they are."""

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.cluster.chains import Chains
from foldlex.cluster.families import filled_scores
from foldlex.cluster.hierarchy import THRESHOLDS, evidence
from foldlex.cluster.levels import scores_to_representatives
from foldlex.cluster.links import Links
from foldlex.cluster.memberships import Membership, MemberSource, read_memberships
from foldlex.cluster.redundancy import CHAINS_A_TASK, Matcher
from foldlex.cluster.settings import LEVELS, REDUNDANCY, ClusterSettings
from foldlex.cluster.tables import CLUSTERS, level_table
from foldlex.core.errors import InputError
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.types import Rows
from foldlex.encoder.model import ModelSource
from foldlex.index.sources import Searchable, as_indexes
from foldlex.index.store import find_keys
from foldlex.io.columns import number_column, text_column
from foldlex.methods.graph import Graph, best_of_each

if TYPE_CHECKING:
    import pandas as pd

Placed = tuple[Rows, np.ndarray, Rows, np.ndarray]  # Cluster, score, runner-up, its score.

ASSIGNMENTS = replace(CLUSTERS, name="assignments")


class _Clusters(NamedTuple):
    numbers: Rows  # (clusters,) as in the table
    sizes: Rows
    names: list[str]  # Of the representatives, which are the items ...
    representatives: Rows
    of_item: Rows  # (items,)


def assign_structures(
    structures: Searchable,
    clustered: Searchable,
    clusters: MemberSource,
    *,
    min_tm: float | None = None,
    coverage: float | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> "pd.DataFrame":
    """Each of `structures` at each level of `clusters`, which were made from `clustered`.

    The cluster is empty where none fits. A representative set needs `min_tm` or `coverage`.
    """
    settings = ClusterSettings(min_tm=min_tm, coverage=coverage)
    return assignment_table(structures, clustered, clusters, settings, model, threads).to_pandas()


def assignment_table(
    structures: Searchable,
    clustered: Searchable,
    clusters: MemberSource,
    settings: ClusterSettings,
    model: ModelSource,
    threads: int | None,
) -> pa.Table:
    given = read_memberships(clusters)
    names = (REDUNDANCY,) if settings.limits else LEVELS
    if set(given) != set(names):
        raise InputError(
            f"the clusters have the levels {', '.join(given)}; {', '.join(LEVELS)} are needed, or "
            f"else {REDUNDANCY} together with the TM-score and coverage that it was made with"
        )
    queries, index = as_indexes(structures, clustered, model, threads)
    listed = given[names[0]].cluster
    if absent := sorted(set(listed) - {*index.structures.ids, *index.structures.failures()[0]}):
        raise InputError(f"{len(absent):,} clustered ids have no structure, such as {absent[0]}")
    rows = np.flatnonzero([id_ in listed for id_ in index.structures.ids])
    new, old = Chains.of(queries), Chains.of(index.take(rows))
    levels = [_clusters(given[name], old) for name in names]
    if settings.limits:
        placed = [_by_representatives(new, old, levels[0], settings.limits, threads)]
    else:
        placed = _by_links(new, old, levels, threads)

    ids = queries.structures.ids + new.unusable
    item, tables = np.r_[new.item_of, np.full(len(new.unusable), -1)], []
    for name, level, (cluster, score, runner_up, next_score) in zip(
        names, levels, placed, strict=True
    ):
        own, other = (np.r_[some, -1][item] for some in (cluster, runner_up))
        heads, numbers = text_column(level.names), np.r_[level.numbers, -1]
        columns = {
            "id": text_column(ids),
            "cluster": numbers[own],
            "size": np.r_[level.sizes, -1][own],
            "representative": heads.take(number_column(own, own >= 0)),
            "score": np.r_[score, np.nan][item],
            "next_cluster": numbers[other],
            "next_representative": heads.take(number_column(other, other >= 0)),
            "next_score": np.r_[next_score, np.nan][item],
        }
        tables.append(level_table(name, columns).sort_by("id"))
    return ASSIGNMENTS.conform(pa.concat_tables(tables))


def _clusters(given: Membership, old: Chains) -> _Clusters:
    item = dict(zip(old.index.structures.ids, old.item_of, strict=True))
    try:
        labels = [int(given.cluster[id_]) for id_ in item]
        numbers, cluster, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        names = [given.representative[str(number)] for number in numbers]
        representatives = np.array([item[name] for name in names])
    except (KeyError, ValueError) as error:
        raise InputError(f"the clusters are not as foldlex cluster wrote them: {error}") from error
    return _Clusters(numbers, sizes, names, representatives, cluster[old.members])


def _by_representatives(
    new: Chains, old: Chains, level: _Clusters, limits: tuple[float, float], threads: int | None
) -> Placed:
    matcher = Matcher([(new, np.arange(len(new))), (old, level.representatives)], limits)
    items, chosen = np.split(np.arange(len(matcher.lengths)), [len(new)])
    parts = thread_map(
        lambda some: matcher.place(some, chosen), in_runs(items, CHAINS_A_TASK), threads
    )
    place, measures, _ = map(np.concatenate, zip(*parts, strict=True))
    following = matcher.improve(items, chosen, place, measures, threads)
    return place, measures[:, 0], *following


def _by_links(
    new: Chains, old: Chains, levels: list[_Clusters], threads: int | None
) -> list[Placed]:
    """A chain joins the group with the best mean evidence, and with it the groups above."""
    with closing(Links(new, old, threads)) as found_links:
        links, items = found_links.joined(), np.arange(len(new))
    query, target = links["query"].astype(np.int64), links["target"]
    calibration = new.index.model.calibration["align"]
    graph = Graph.from_pairs(len(new) + len(old), query, len(new) + target, links["score"])
    # Each chain is put beside an old one, and so in its clusters: first, beside its own copy.
    beside = find_keys(new.index.keys[new.members], old.index.keys[old.members])
    placed: list[Placed] = []
    for name, level in zip(LEVELS, levels, strict=True):
        # A fold is too sparse for a mean, so the chain is compared with its superfamilies.
        groups = levels[min(len(placed), 1)]
        values, least = evidence(links, calibration, name), THRESHOLDS[name]
        count = len(groups.numbers)
        pairs, pair = np.unique(query * count + groups.of_item[target], return_inverse=True)
        means = np.bincount(pair, values) / np.bincount(groups.of_item)[pairs % count]
        pairs, means = pairs[means > least], means[means > least]
        best = np.r_[groups.representatives[pairs % count], -1][
            best_of_each(pairs // count, means, len(new))
        ]
        beside = np.where(beside >= 0, beside, best)

        cluster = np.r_[level.of_item, -1][beside]
        own, standing_for = np.r_[level.representatives, -1][cluster], np.full(len(graph), -1)
        standing_for[len(new) + level.representatives] = np.arange(len(level.numbers))
        found = scores_to_representatives(graph, items, len(new) + own, standing_for)
        placed.append((cluster, filled_scores(found[0], items, own, new, old, threads), *found[1:]))
    return placed
