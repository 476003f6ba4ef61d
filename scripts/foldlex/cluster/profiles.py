"""Clusters of LFF profiles, the patterns that mark each, and Ward trees."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pyarrow as pa

from foldlex.cluster.levels import NONE, Level
from foldlex.cluster.settings import ProfileClusterSettings, ProfileMethod
from foldlex.cluster.tables import SIDE_TABLES, Clustering, cluster_numbers, tabulate
from foldlex.core.errors import InputError
from foldlex.core.types import Float64s, Floats, Rows
from foldlex.io.columns import number_column
from foldlex.io.newick import newick_text
from foldlex.lff.profiles import ProfileSource, as_profiles
from foldlex.methods.graph import best_of_each
from foldlex.methods.kmeans import centroids, divisive_ward, intelligent_kmeans
from foldlex.methods.neighbours import nearest_neighbours
from foldlex.methods.ward import Merges, ward

MAX_WARD_PROFILES = 20_000  # Its table of costs then takes 3.2 GB.
TOP_PATTERNS = 5  # How many patterns are listed for each cluster.


def cluster_profiles(
    profiles: ProfileSource,
    *,
    method: ProfileMethod = ProfileClusterSettings.method,
    clusters: int | None = ProfileClusterSettings.clusters,
) -> Clustering:
    """Cluster LFF profiles, each scaled to unit length, and list the patterns that mark each.

    Intelligent K-Means finds the number of clusters itself. A hierarchy (``"ward"`` or
    ``"divisive"``) is cut into `clusters`, by default as many as K-Means finds.
    """
    settings = ProfileClusterSettings(method, clusters)
    profiles = as_profiles(profiles)
    if clusters is not None and clusters > len(profiles):
        raise InputError(f"{len(profiles):,} profiles cannot make {clusters:,} clusters")
    if method == "ward" and len(profiles) > MAX_WARD_PROFILES:
        raise InputError(f"ward takes at most {MAX_WARD_PROFILES:,} profiles; use divisive")
    by_id = sorted(range(len(profiles)), key=profiles.ids.__getitem__)
    ids, points = [profiles.ids[row] for row in by_id], unit_rows(profiles.values[by_id])
    if settings.is_hierarchy:
        merges = ward(points) if method == "ward" else divisive_ward(points)
        labels = merges.labels(clusters or int(intelligent_kmeans(points).max()) + 1)
        tree = newick(merges, ids)
    else:
        labels, tree = intelligent_kmeans(points), None

    level, patterns = _describe_clusters(method, points, labels)
    tables = tabulate([level], ids)
    sides = {**tables.sides, "patterns": patterns, "skipped": profiles.skipped}
    provenance = {**profiles.provenance, "settings": asdict(settings)}
    return Clustering(tables.table, sides, provenance, tree)


def unit_rows(vectors: Floats) -> Float64s:
    """Each row, or a lone vector, scaled to unit length. A row of zeros stays as it is."""
    return vectors / np.maximum(
        np.linalg.norm(vectors.astype(float), axis=-1, keepdims=True), 1e-30
    )


def newick(merges: Merges, names: Sequence[str]) -> str:
    """A Ward hierarchy as a Newick tree whose leaves have these names.

    A node is sqrt(2 · its Ward cost) high, as in SciPy, but never lower than its children.

    >>> newick(ward([[0.0], [2.0]]), ["a", "b's_A"])
    "(a:2,'b''s_A':2);"
    """
    heights, lengths = [0.0] * len(names), [0.0] * (2 * len(names) - 1)
    for children, cost in zip(merges.children.tolist(), merges.costs, strict=True):
        heights.append(max(np.sqrt(2 * cost), *(heights[child] for child in children)))
        for child in children:
            lengths[child] = heights[-1] - heights[child]
    return newick_text(merges.children.tolist(), lengths, names)


def _describe_clusters(name: str, points: Float64s, labels: Rows) -> tuple[Level, pa.Table]:
    """The level, whose representatives are nearest the centroids, and its table of patterns."""
    centred, sizes = points - points.mean(axis=0), np.bincount(labels)
    scatter = np.square(centred).sum()
    # Both are (clusters, patterns): a cluster's mean less that of all, and the share of the
    # scatter which that explains.
    excess = centroids(centred, labels)
    shares = sizes[:, None] * np.square(excess) / (scatter or np.inf)
    squared_distances = np.square(centred - excess[labels]).sum(axis=1)
    representatives = best_of_each(labels, -squared_distances, len(sizes))
    level = Level(
        name,
        np.arange(len(points)),
        labels,
        np.einsum("nd,nd->n", points, points[representatives[labels]]),
        *_next_clusters(points, representatives, labels),
        representatives,
        cluster_columns={"explained": shares.sum(axis=1)},
        level_columns={
            "scatter": scatter,
            "explained": shares.sum(),
            "unexplained": 1 - shares.sum(),
        },
    )
    return level, _pattern_table(cluster_numbers(sizes, representatives), excess, shares)


def _next_clusters(points: Float64s, representatives: Rows, labels: Rows) -> tuple[Rows, Floats]:
    """For each point, the other cluster with the nearest representative, and the cosine to it."""
    if len(representatives) == 1:
        return np.full(len(points), NONE), np.full(len(points), np.nan)
    batches = list(nearest_neighbours(points, points[representatives], 2))
    nearest = np.concatenate([batch.targets for batch in batches])
    cosines = np.concatenate([batch.cosine for batch in batches])
    rows, rank = np.arange(len(points)), np.where(nearest[:, 0] == labels, 1, 0)
    return nearest[rows, rank], cosines[rows, rank]


def _pattern_table(numbers: Rows, excess: Float64s, shares: Float64s) -> pa.Table:
    """For each cluster in the order of `numbers`, the patterns that explain the most scatter."""
    by_number = numbers.argsort()
    top = np.argsort(-shares[by_number], axis=1, kind="stable")[:, :TOP_PATTERNS]
    cluster, pattern = np.repeat(by_number, top.shape[1]), top.ravel()
    columns = {
        "cluster": numbers[cluster],
        "pattern": pattern + 1,
        "excess": excess[cluster, pattern],
        "share": shares[cluster, pattern],
    }
    table = pa.table({name: number_column(values) for name, values in columns.items()})
    return SIDE_TABLES["patterns"].conform(table)
