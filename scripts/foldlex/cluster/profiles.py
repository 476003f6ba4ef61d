"""Clusters of LFF profiles, the patterns that mark each, and Ward trees."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.cluster.levels import Level
from foldlex.cluster.settings import PROFILE_METHODS, ProfileMethod
from foldlex.cluster.tables import SIDE_TABLES, Clustering, cluster_numbers, tabulate
from foldlex.core.errors import InputError
from foldlex.core.types import Float64s
from foldlex.io.columns import number_column
from foldlex.lff.profiles import ProfileSource, as_profiles
from foldlex.methods.graph import best_of_each
from foldlex.methods.kmeans import centroids, divisive_ward, intelligent_kmeans
from foldlex.methods.neighbours import nearest_neighbours
from foldlex.methods.ward import Merges, ward

MOST_FOR_WARD = 20_000  # Its table of costs then takes 3.2 GB.
TOP_PATTERNS = 5


def cluster_profiles(
    profiles: ProfileSource, *, method: ProfileMethod = "k-means", clusters: int | None = None
) -> Clustering:
    """Cluster the profiles, each scaled to unit length.

    Intelligent K-Means finds the number of clusters itself. A hierarchy is cut into `clusters`,
    by default as many as K-Means finds.
    """
    if method not in PROFILE_METHODS:
        raise InputError(f"the method is one of {', '.join(PROFILE_METHODS)}, not {method!r}")
    profiles = as_profiles(profiles)
    if clusters is not None and (method == "k-means" or not 1 <= clusters <= len(profiles)):
        raise InputError(f"only a hierarchy takes a number of clusters, from 1 to {len(profiles)}")
    if method == "ward" and len(profiles) > MOST_FOR_WARD:
        raise InputError(f"ward takes at most {MOST_FOR_WARD:,} profiles; use divisive")
    order = sorted(range(len(profiles)), key=profiles.ids.__getitem__)
    ids, points = [profiles.ids[row] for row in order], unit_rows(profiles.values[order])
    merges = None if method == "k-means" else (ward if method == "ward" else divisive_ward)(points)
    if merges is None:
        labels = intelligent_kmeans(points)
    else:
        labels = merges.labels(clusters or int(intelligent_kmeans(points).max()) + 1)

    centred, sizes = points - points.mean(axis=0), np.bincount(labels)
    centres, scatter = centroids(centred, labels), np.square(centred).sum()
    shares = sizes[:, None] * np.square(centres) / (scatter or np.inf)
    chosen = best_of_each(labels, -np.square(centred - centres[labels]).sum(axis=1), len(sizes))
    level = Level(
        method,
        np.arange(len(ids)),
        labels,
        np.einsum("nd,nd->n", points, points[chosen[labels]]),
        *_next_best(points, chosen, labels),
        chosen,
        of_clusters={"explained": shares.sum(axis=1)},
        of_level={"scatter": scatter, "explained": shares.sum(), "unexplained": 1 - shares.sum()},
    )
    found = tabulate([level], ids)
    patterns = _patterns(cluster_numbers(sizes, chosen), centres, shares)
    return Clustering(
        found.table,
        {**found.sides, "patterns": patterns, "skipped": profiles.skipped},
        {**profiles.provenance, "settings": {"method": method, "clusters": clusters}},
        None if merges is None else newick(merges, ids),
    )


def unit_rows(vectors: NDArray[np.floating]) -> Float64s:
    return vectors / np.maximum(np.linalg.norm(vectors.astype(float), axis=1, keepdims=True), 1e-30)


def newick(merges: Merges, names: Sequence[str]) -> str:
    """A node is sqrt(2 ΔE) high, as in SciPy, but never lower than its children.

    >>> newick(ward([[0.0], [2.0]]), ["a", "b's_A"])
    "(a:2,'b''s_A':2);"
    """
    texts = {
        n: name if re.fullmatch(r"[A-Za-z0-9.-]+", name) else "'" + name.replace("'", "''") + "'"
        for n, name in enumerate(names)
    }
    heights = [0.0] * len(names)
    for children, cost in zip(merges.children.tolist(), merges.costs, strict=True):
        height = max(np.sqrt(2 * cost), *(heights[child] for child in children))
        branches = [f"{texts.pop(child)}:{height - heights[child]:.6g}" for child in children]
        texts[len(heights)] = f"({','.join(branches)})"
        heights.append(height)
    return texts.popitem()[1] + ";"


def _next_best(
    points: Float64s, chosen: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, Float64s]:
    if len(chosen) == 1:
        return np.full(len(points), -1), np.full(len(points), np.nan)
    found = list(nearest_neighbours(points, points[chosen], 2))
    nearest = np.concatenate([some.targets for some in found])
    other = np.arange(len(points)), (nearest[:, 0] == labels).astype(int)
    return nearest[other], np.concatenate([some.cosine for some in found])[other]


def _patterns(numbers: np.ndarray, centres: Float64s, shares: Float64s) -> pa.Table:
    order = numbers.argsort()[:, None]
    top = np.argsort(-shares[order[:, 0]], axis=1, kind="stable")[:, :TOP_PATTERNS]
    columns = np.broadcast_arrays(numbers[order], top + 1, centres[order, top], shares[order, top])
    kind = SIDE_TABLES["patterns"]
    return kind.conform(pa.table([number_column(c.flatten()) for c in columns], kind.schema.names))
