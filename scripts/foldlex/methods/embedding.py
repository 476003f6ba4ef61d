"""A layout in two or three dimensions that keeps each vector near its nearest neighbours.

Neighbours attract and random pairs repel, as in LargeVis (Tang and others, 2016) and UMAP, so a
round takes linear time. Neighbours also keep a small gap, so that every dot can be clicked.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from foldlex.accel.byte_products import Bytes
from foldlex.accel.compiling import compiled
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.methods.neighbours import neighbour_graph

NEIGHBOURS = 15
NEAR_COPY = 0.9  # The cosine above which two vectors count as copies.
ROUNDS = 300
REPELLED = 32  # Random others that push each point in a round.
GAP = 0.7  # Between neighbours, in the layout's radius over the root of their number.
MAX_EXACT = 8000  # Among more vectors, each is compared only with `CANDIDATES` others.
CANDIDATES = 2500
_SVD_SAMPLE = 256


def embed(vectors: Bytes, seed: int = 0, threads: int | None = None) -> tuple[Float32s, Float32s]:
    """The (n, 2) and the (n, 3) coordinates of (n, d) `vectors`, which are compared by cosine."""
    count, rng = len(vectors), np.random.default_rng(seed)
    if count < 2:
        return np.zeros((count, 2), np.float32), np.zeros((count, 3), np.float32)
    neighbours, weights = _attractions(vectors, threads)
    start = 3 * _principal_components(vectors, rng) + rng.normal(0, 0.1, (count, 3))
    push = min(max(count / 10, 15.0), 200.0)

    def lay_out(dimensions: int) -> Float32s:
        points = start.copy()
        points[:, dimensions:] = 0
        _optimise(points, neighbours, weights, push, GAP / count**0.5, seed)
        return (points - points.mean(axis=0))[:, :dimensions].astype(np.float32)

    flat, solid = thread_map(lay_out, (2, 3), threads)
    return flat, solid


def _attractions(vectors: Bytes, threads: int | None) -> tuple[Rows, Float32s]:
    """The (n, k) vectors that attract each one, and how strongly.

    Many near copies have only each other for neighbours, and would drift off as an island. They
    also get the neighbours that their first member has once all copies are left out.
    """
    neighbours, cosines = _neighbours(vectors, threads)
    weights = _weights(cosines)
    first = _first_copies(neighbours, cosines)
    crowded = np.bincount(first)[first] > NEIGHBOURS // 2
    if crowded.any() and first.any():
        leaders, group = np.unique(first, return_inverse=True)
        further, cosines = _neighbours(vectors[leaders], threads)
        neighbours = np.hstack([neighbours, leaders[further[group]]])
        weights = np.hstack([weights, np.where(crowded[:, None], _weights(cosines)[group], 0)])
    return neighbours, weights


def _neighbours(vectors: Bytes, threads: int | None) -> tuple[Rows, Float32s]:
    candidates = len(vectors) if len(vectors) <= MAX_EXACT else CANDIDATES
    count = min(NEIGHBOURS, len(vectors) - 1)
    return neighbour_graph(vectors, count, candidates, "cosine", threads)


def _weights(cosines: Float32s) -> Float32s:
    """Attraction falls with a neighbour's cosine and its rank; on average a row adds up to 3."""
    cosines = np.maximum(cosines, 0.01)
    weights = cosines**2 / cosines[:, :1] / np.arange(1, cosines.shape[1] + 1, dtype=np.float32)
    return weights * (3 / weights.sum(axis=1).mean())


def _first_copies(neighbours: Rows, cosines: Float32s) -> Rows:
    """For each vector, the first of those that a few steps between near copies lead to."""
    first = np.arange(len(neighbours))
    copies = np.where(cosines > NEAR_COPY, neighbours, first[:, None])
    for _ in range(10):
        first = np.minimum(first, first[copies].min(axis=1))
        first = first[first]
    return first


def _principal_components(vectors: Bytes, rng: np.random.Generator) -> Float64s:
    """(n, 3) coordinates on a sample's main axes, which give the layout its broad arrangement."""
    sample = vectors[rng.permutation(len(vectors))[:_SVD_SAMPLE]].astype(np.float32)
    points = np.zeros((len(vectors), 3))
    with threadpool_limits(1):  # The same bits for any number of cores.
        axes = np.linalg.svd((sample - sample.mean(axis=0)).T, full_matrices=False).U[:, :3].copy()
        points[:, : axes.shape[1]] = np.vstack([part @ axes for part in in_runs(vectors, 256)])
    points -= points.mean(axis=0)
    return points / (points[:, 0].std() or 1)


@compiled()
def _optimise(
    points: np.ndarray, neighbours: Rows, weights: Float32s, push: float, gap: float, seed: int
) -> None:
    """Move the (n, 3) `points` by gradient descent. A z of zero stays zero.

    `push` is the strength of repulsion, and `gap` a share of the points' radius.
    """
    count, state, squares = len(points), np.uint64(seed), 0.0
    for round_ in range(ROUNDS):
        rate = 1 - round_ / ROUNDS
        repulsion = rate * push / REPELLED * min(1.0, 0.05 + 2 * round_ / ROUNDS)
        min_square, squares = gap * gap * squares / count, 0.0
        for i in range(count):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            squares += x * x + y * y + z * z
            for k in range(neighbours.shape[1]):
                j = neighbours[i, k]
                dx, dy, dz = x - points[j, 0], y - points[j, 1], z - points[j, 2]
                square = dx * dx + dy * dy + dz * dz + 1e-12
                if square < min_square:
                    pull = -0.25 * (np.sqrt(min_square / square) - 1)
                else:
                    pull = min(rate * weights[i, k] / (1 + square), 0.5)
                x, y, z = x - pull * dx, y - pull * dy, z - pull * dz
                points[j, 0] += pull * dx
                points[j, 1] += pull * dy
                points[j, 2] += pull * dz
            u = v = w = 0.0
            for _ in range(REPELLED):
                # A random point, by Knuth's linear congruential generator.
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                j = np.int64((state >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))
                dx, dy, dz = x - points[j, 0], y - points[j, 1], z - points[j, 2]
                square = dx * dx + dy * dy + dz * dz
                force = repulsion * (j != i) / ((0.2 + square) * (1 + square))
                u, v, w = u + force * dx, v + force * dy, w + force * dz
            points[i, 0], points[i, 1], points[i, 2] = x + u, y + v, z + w
