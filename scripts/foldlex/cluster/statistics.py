"""Numbers that describe clusters: how tight each is, how alike they are, what marks each."""

from collections.abc import Sequence

import numpy as np

from foldlex.cluster.profiles import unit_rows
from foldlex.core.parallel import in_runs
from foldlex.core.ragged import offsets_of, rows_in_groups
from foldlex.core.types import Float64s, Floats, Rows
from foldlex.methods.kmeans import centroids

_BATCH_ROWS = 16_384


def intensities_and_shares(
    within: Float64s, sizes: Rows, scatter: float
) -> tuple[Float64s, Float64s]:
    """Each cluster's intensity, and the share of the scatter that it explains (Mirkin, 2005).

    `within` is each cluster's sum of scores between its members, and `scatter` is the sum of all
    squared scores.
    """
    intensities = within / sizes**2
    return intensities, np.square(intensities * sizes) / (scatter or 1)


def mean_cosines(clusters: Sequence[np.ndarray]) -> Float64s:
    """(clusters, clusters) mean cosine over pairs of different members.

    Each cluster is given as its members' vectors, (members, size). A cluster of one has the
    cosine 1 with itself.
    """
    sums = np.stack([unit_rows(vectors.astype(np.float32)).sum(axis=0) for vectors in clusters])
    sizes = np.array([len(vectors) for vectors in clusters])
    self_pairs = np.diag(np.where(sizes > 1, sizes, 0))
    return (sums @ sums.T - self_pairs) / (np.outer(sizes, sizes) - self_pairs)


def characteristic_patterns(profiles: Floats, cluster: Rows, clusters: int, count: int) -> Rows:
    """(clusters, count) patterns in which a cluster's mean unit profile most exceeds the set's.

    `cluster` is each profile's cluster, or -1. Where fewer patterns are in excess, -1 fills up.
    """
    mean = sum(unit_rows(rows).sum(axis=0, dtype=float) for rows in in_runs(profiles, _BATCH_ROWS))
    mean /= len(profiles)
    members = np.flatnonzero(cluster >= 0)
    members = members[np.argsort(cluster[members], kind="stable")]
    present, sizes = np.unique(cluster[members], return_counts=True)
    offsets = offsets_of(sizes)
    patterns = np.full((clusters, count), -1)
    for batch in rows_in_groups(sizes, _BATCH_ROWS) if len(members) else ():
        points = unit_rows(profiles[members[offsets[batch[0]] : offsets[batch[-1] + 1]]])
        excess = centroids(points, np.repeat(np.arange(len(batch)), sizes[batch])) - mean
        top = np.argsort(-excess, axis=1, kind="stable")[:, :count]
        top[np.take_along_axis(excess, top, axis=1) <= 1e-9] = -1
        patterns[present[batch], : top.shape[1]] = top
    return patterns
