"""Place new structures in existing clusters, which stay as they are."""

import logging
import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.cluster.chains import DistinctChains, fill_missing_scores
from foldlex.cluster.families import THRESHOLDS
from foldlex.cluster.levels import NONE, scores_to_representatives, take_or
from foldlex.cluster.links import LinkRows, Links
from foldlex.cluster.memberships import Membership, MemberSource, read_memberships
from foldlex.cluster.redundancy import Matcher
from foldlex.cluster.settings import LEVELS, REDUNDANCY, ClusterSettings, Limits
from foldlex.cluster.tables import CLUSTERS, Clustering, level_table, take_names
from foldlex.core.errors import InputError
from foldlex.core.types import Floats, PathLike, Rows
from foldlex.encoder.model import ModelSource
from foldlex.index.index import Index
from foldlex.index.sources import Searchable, as_indexes
from foldlex.index.store import find_keys
from foldlex.io.columns import text_column
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import PARQUET_SUFFIXES, check_table_path, stated_provenance, write_table
from foldlex.methods.graph import Graph, best_of_each
from foldlex.structures.listing import files_behind

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

ASSIGNMENTS = replace(CLUSTERS, name="assignments")

# The groups whose mean evidence places a chain at each level. A fold's links are too sparse for a
# mean, so a chain joins the fold of the superfamily that it most probably shares a fold with.
_COMPARED_WITH = {"family": "family", "superfamily": "superfamily", "fold": "superfamily"}


class _Clusters(NamedTuple):
    """One level of the existing clusters, in terms of the old chains' items."""

    numbers: Rows  # (clusters,) as in the table
    sizes: Rows  # (clusters,) in ids
    representative_ids: list[str]  # (clusters,)
    representatives: Rows  # (clusters,) items
    cluster_of: Rows  # (items,)


class _Placement(NamedTuple):
    """Where each new item falls at one level. `NONE` and NaN mean that it fits nothing."""

    cluster: Rows
    score: Floats
    next_cluster: Rows
    next_score: Floats


def assign_structures(
    structures: Searchable,
    clustered: Searchable,
    clusters: MemberSource,
    *,
    min_tm: float | None = ClusterSettings.min_tm,
    coverage: float | None = ClusterSettings.coverage,
    output: PathLike | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> "pd.DataFrame | None":
    """Place new `structures` in the `clusters` that were made from the structures `clustered`.

    The table has a row for each new id at each level, whose cluster is empty where none fits. A
    representative set's `min_tm` and `coverage` are by default those that it records; a text table
    records none. With `output` the table is written to that file, and nothing is returned.
    """
    recorded = _recorded_settings(clusters)
    min_tm = recorded.get("min_tm") if min_tm is None else min_tm
    coverage = recorded.get("coverage") if coverage is None else coverage
    limits = ClusterSettings(min_tm=min_tm, coverage=coverage).limits
    if output:
        check_table_path(Path(output))
        check_outputs([output], inputs=files_behind(structures, clustered, clusters, model))
    memberships = _read_levels(clusters, (REDUNDANCY,) if limits else LEVELS)
    new_index, old_index = as_indexes(structures, clustered, model, threads)
    new = DistinctChains.of(new_index)
    old = _clustered_chains(old_index, next(iter(memberships.values())))
    levels = {name: _as_clusters(membership, old) for name, membership in memberships.items()}
    if limits:
        placements = [_place_by_limits(new, old, levels[REDUNDANCY], limits, threads)]
    else:
        placements = _place_by_links(new, old, levels, threads)

    tables = [
        _placement_table(name, new, level, placement)
        for (name, level), placement in zip(levels.items(), placements, strict=True)
    ]
    table = ASSIGNMENTS.conform(pa.concat_tables(tables))
    if not output:
        return table.to_pandas()
    provenance = {"model": new_index.model.id, "settings": {"min_tm": min_tm, "coverage": coverage}}
    write_table(table, Path(output), ASSIGNMENTS, provenance)
    unplaced = table["cluster"].null_count
    log.info("Wrote %s rows to %s; %s fit no cluster", f"{len(table):,}", output, f"{unplaced:,}")
    return None


def _recorded_settings(clusters: MemberSource) -> dict[str, Any]:
    if isinstance(clusters, Clustering):
        return clusters.provenance.get("settings", {})
    if (
        isinstance(clusters, str | os.PathLike)
        and Path(clusters).suffix.lower() in PARQUET_SUFFIXES
    ):
        return stated_provenance(Path(clusters)).get("settings", {})
    return {}


def _read_levels(clusters: MemberSource, names: tuple[str, ...]) -> dict[str, Membership]:
    """The levels of `clusters`, which must be those of `names`, in that order."""
    memberships = read_memberships(clusters)
    if set(memberships) != set(names):
        raise InputError(
            f"the clusters have the levels {', '.join(memberships)}; {', '.join(LEVELS)} are "
            f"needed, or else {REDUNDANCY} together with the TM-score and coverage that it was "
            "made with"
        )
    return {name: memberships[name] for name in names}


def _clustered_chains(index: Index, membership: Membership) -> DistinctChains:
    """The members of `index` that are in the clusters. It may hold others too."""
    structures = index.structures
    failed_ids, _ = structures.failures()
    if absent := sorted(set(membership.cluster) - {*structures.ids, *failed_ids}):
        raise InputError(f"{len(absent):,} clustered ids have no structure, such as {absent[0]}")
    is_clustered = [id_ in membership.cluster for id_ in structures.ids]
    return DistinctChains.of(index.take(np.flatnonzero(is_clustered)))


def _as_clusters(membership: Membership, old: DistinctChains) -> _Clusters:
    item_of = dict(zip(old.index.structures.ids, old.item_of, strict=True))
    try:
        labels = [_cluster_number(membership.cluster[id_]) for id_ in item_of]
        numbers, cluster, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        named = {_cluster_number(label): id_ for label, id_ in membership.representative.items()}
        representative_ids = [named[number] for number in numbers.tolist()]
        representatives = np.array([item_of[id_] for id_ in representative_ids])
    except (KeyError, ValueError) as error:
        raise InputError(f"the clusters are not as foldlex cluster wrote them: {error}") from error
    return _Clusters(numbers, sizes, representative_ids, representatives, cluster[old.members])


def _cluster_number(label: str) -> int:
    """A table that has been through pandas may have 2.0 for 2."""
    return int(label.removesuffix(".0"))


def _place_by_limits(
    new: DistinctChains, old: DistinctChains, level: _Clusters, limits: Limits, threads: int | None
) -> _Placement:
    """Each chain joins a representative against which it meets `limits`."""
    items = np.arange(len(new))
    matcher = Matcher(new, limits, (old, level.representatives))
    representatives = len(new) + np.arange(len(level.representatives))
    matcher.place(items, representatives, threads)
    matcher.improve(items, representatives, threads)
    return _Placement(
        matcher.cluster[items],
        matcher.tm[items],
        matcher.next_cluster[items],
        matcher.next_tm[items],
    )


def _place_by_links(
    new: DistinctChains, old: DistinctChains, levels: dict[str, _Clusters], threads: int | None
) -> list[_Placement]:
    """Each chain joins the finest group that it has enough evidence for, and the groups above it.

    To keep the levels nested, a new chain is tied to one old chain, its anchor, and shares all
    that one's clusters from there on. An identical old chain is its anchor from the start.
    """
    with closing(Links(new, old, threads)) as links:
        rows = links.read_all()
    items = np.arange(len(new))
    # In this graph the old items are numbered after the new ones.
    scores = Graph.from_pairs(
        len(new) + len(old), rows["query"], len(new) + rows["target"], rows["score"]
    )
    anchor = find_keys(new.keys, old.keys)
    placements = []
    for name, level in levels.items():
        groups, evidence = levels[_COMPARED_WITH[name]], links.evidence(rows, name)
        best_group = _best_groups(rows, evidence, groups, THRESHOLDS[name], len(new))
        anchor = np.where(anchor == NONE, take_or(groups.representatives, best_group), anchor)
        cluster = take_or(level.cluster_of, anchor)

        score, next_cluster, next_score = scores_to_representatives(
            scores, items, cluster, len(new) + level.representatives
        )
        representative = take_or(level.representatives, cluster)
        filled = fill_missing_scores(score, new, items, old, representative, threads)
        placements.append(_Placement(cluster, filled, next_cluster, next_score))
    return placements


def _best_groups(
    links: LinkRows, evidence: Floats, groups: _Clusters, threshold: float, queries: int
) -> Rows:
    """For each query, the group with the highest mean evidence above `threshold`, or `NONE`.

    The mean is over all of a group's items, so one without a link counts as 0.
    """
    group_count = len(groups.numbers)
    keys = links["query"].astype(np.int64) * group_count + groups.cluster_of[links["target"]]
    pairs, pair_of_link = np.unique(keys, return_inverse=True)
    query, group = np.divmod(pairs, group_count)
    means = np.bincount(pair_of_link, evidence) / np.bincount(groups.cluster_of)[group]
    passes = means > threshold
    return take_or(group[passes], best_of_each(query[passes], means[passes], queries))


def _placement_table(
    name: str, new: DistinctChains, level: _Clusters, placement: _Placement
) -> pa.Table:
    """A row for each new id, including those that are too short or disordered to place."""
    ids = new.index.structures.ids + new.unusable_ids
    item = np.pad(new.item_of, (0, len(new.unusable_ids)), constant_values=NONE)
    cluster, next_cluster = take_or(placement.cluster, item), take_or(placement.next_cluster, item)
    representative_ids = text_column(level.representative_ids)
    columns = {
        "id": text_column(ids),
        "cluster": take_or(level.numbers, cluster),
        "size": take_or(level.sizes, cluster),
        "representative": take_names(representative_ids, cluster),
        "score": take_or(placement.score, item, np.nan),
        "next_cluster": take_or(level.numbers, next_cluster),
        "next_representative": take_names(representative_ids, next_cluster),
        "next_score": take_or(placement.next_score, item, np.nan),
    }
    return level_table(name, columns).sort_by("id")
