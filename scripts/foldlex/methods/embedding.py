"""Places in two or three dimensions that keep each vector near its nearest neighbours.

Neighbours attract and random pairs repel, as in LargeVis (Tang and others, 2016) and UMAP, so a
round takes linear time. Neighbours also keep a small gap, so that every dot can be clicked.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from foldlex.accel.byte_products import ByteColumns, Bytes, int8_norms
from foldlex.accel.compiling import compiled
from foldlex.core.parallel import thread_map
from foldlex.core.types import Float32s, Rows

NEIGHBOURS, NEAR_COPY = 15, 0.9
ROUNDS, REPELLED = 300, 32
GAP = 0.7  # Between neighbours, in the layout's radius over the root of their number.
EXACT_UP_TO = 8000  # More vectors are compared only within cells.
_CELL, _CELLS_A_VECTOR, _SAMPLE, _ROWS_A_TASK = 500, 6, 2000, 256


def embed(vectors: Bytes, seed: int = 0, threads: int | None = None) -> tuple[Float32s, Float32s]:
    """The (n, 2) and the (n, 3) places of (n, d) `vectors`, which are compared by cosine."""
    count, random = len(vectors), np.random.default_rng(seed)
    if count < 2:
        return np.zeros((count, 2), np.float32), np.zeros((count, 3), np.float32)
    neighbours, cosines = near_neighbours(vectors, random, threads)
    weights = _weights(cosines)
    first = _first_copies(neighbours, cosines)
    crowded = np.bincount(first)[first] > NEIGHBOURS // 2
    if crowded.any() and first.any():  # Near copies have only each other for neighbours.
        leaders, group = np.unique(first, return_inverse=True)
        further, cosines = near_neighbours(vectors[leaders], random, threads)
        neighbours = np.c_[neighbours, leaders[further[group]]]
        weights = np.c_[weights, _weights(cosines)[group] * crowded[:, None]]
    start = 3 * _leading_components(vectors, random) + random.normal(0, 0.1, (count, 3))

    def settle(dimensions: int) -> Float32s:
        places = start * (np.arange(3) < dimensions)
        _settle(
            places, neighbours, weights, min(max(count / 10, 15.0), 200.0), GAP / count**0.5, seed
        )
        return (places - places.mean(axis=0))[:, :dimensions].astype(np.float32)

    flat, solid = thread_map(settle, (2, 3), threads)
    return flat, solid


def _weights(cosines: Float32s) -> Float32s:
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


def near_neighbours(
    vectors: Bytes, random: np.random.Generator, threads: int | None
) -> tuple[Rows, Float32s]:
    """Each vector's nearest others and their cosines: exact for few vectors, else nearly so."""
    count, everyone = min(NEIGHBOURS, len(vectors) - 1), np.arange(len(vectors))
    cells = np.zeros((len(vectors), 1), int)
    if len(vectors) > EXACT_UP_TO:
        cells = _nearest_cells(vectors, random, threads)
    neighbours = np.empty((len(vectors), count), np.int64)
    cosines = np.empty(neighbours.shape, np.float32)
    for cell in np.unique(cells[:, 0]):
        members = everyone[cells[:, 0] == cell]
        pool = random.permutation(everyone[(cells == cell).any(axis=1)])[:EXACT_UP_TO]
        if len(pool) <= count:
            pool = np.union1d(pool, random.choice(everyone, _CELL, replace=False))
        found, cosine = _nearest(vectors, members, vectors[pool], count + 1, threads)
        others = np.argsort(pool[found] == members[:, None], axis=1, kind="stable")[:, :count]
        neighbours[members] = pool[np.take_along_axis(found, others, 1)]
        cosines[members] = np.take_along_axis(cosine, others, 1)
    return neighbours, cosines


def _nearest_cells(vectors: Bytes, random: np.random.Generator, threads: int | None) -> Rows:
    """(n, cells a vector), nearest first. The centres come from K-Means on a sample."""
    cells = len(vectors) // _CELL
    sample = random.permutation(len(vectors))[: 100 * cells]
    centres = vectors[sample[:cells]]
    for _ in range(3):
        nearest = _nearest(vectors, sample, centres, 1, threads)[0][:, 0]
        means = np.stack([vectors[sample[nearest == k]].mean(axis=0) for k in np.unique(nearest)])
        centres = (127 * means / (np.abs(means).max(axis=1, keepdims=True) + 1e-9)).astype(np.int8)
    return _nearest(vectors, np.arange(len(vectors)), centres, _CELLS_A_VECTOR, threads)[0]


def _nearest(
    vectors: Bytes, rows: Rows, targets: Bytes, count: int, threads: int | None
) -> tuple[Rows, Float32s]:
    """The nearest `targets` of ``vectors[rows]``, and their cosines."""
    columns, lengths, count = ByteColumns(targets), int8_norms(targets), min(count, len(targets))

    def search(some: Rows) -> tuple[Rows, Float32s]:
        distances = columns.products(vectors, some) / -lengths
        found = np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count])
        cosines = np.take_along_axis(distances, found, 1) / -int8_norms(vectors[some])[:, None]
        order = np.argsort(-cosines, axis=1, kind="stable")
        return np.take_along_axis(found, order, 1), np.take_along_axis(cosines, order, 1)

    parts = np.array_split(rows, -(-len(rows) // _ROWS_A_TASK))
    found, cosines = zip(*thread_map(search, parts, threads), strict=True)
    return np.concatenate(found), np.concatenate(cosines)


def _leading_components(vectors: Bytes, random: np.random.Generator) -> np.ndarray:
    """(n, 3), by power iteration on a sample. They give the layout its broad arrangement."""
    sample = vectors[random.permutation(len(vectors))[:_SAMPLE]].astype(np.float32)
    sample -= sample.mean(axis=0)
    axes = random.standard_normal((vectors.shape[1], 3), np.float32)
    with threadpool_limits(1):  # The same bits for any number of cores.
        for _ in range(12):
            axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
        parts = np.array_split(vectors, len(vectors) // _SAMPLE + 1)
        places = np.concatenate([part @ axes for part in parts]).astype(np.float64)
    places -= places.mean(axis=0)
    return places / (places[:, 0].std() or 1)


@compiled()
def _settle(
    places: np.ndarray, neighbours: Rows, weights: Float32s, push: float, gap: float, seed: int
) -> None:
    """Move the (n, 3) `places`. `gap` is a share of their radius; a z of zero stays zero."""
    count, state, squares = len(places), np.uint64(seed), 0.0
    for round_ in range(ROUNDS):
        rate = 1 - round_ / ROUNDS
        repulsion = rate * push / REPELLED * min(1.0, 0.05 + 2 * round_ / ROUNDS)
        least, squares = gap * gap * squares / count, 0.0
        for i in range(count):
            x, y, z = places[i, 0], places[i, 1], places[i, 2]
            squares += x * x + y * y + z * z
            for k in range(neighbours.shape[1]):
                j = neighbours[i, k]
                dx, dy, dz = x - places[j, 0], y - places[j, 1], z - places[j, 2]
                square = dx * dx + dy * dy + dz * dz + 1e-12
                if square < least:
                    pull = -0.25 * (np.sqrt(least / square) - 1)
                else:
                    pull = min(rate * weights[i, k] / (1 + square), 0.5)
                x, y, z = x - pull * dx, y - pull * dy, z - pull * dz
                places[j, 0] += pull * dx
                places[j, 1] += pull * dy
                places[j, 2] += pull * dz
            u = v = w = 0.0
            for _ in range(REPELLED):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                j = np.int64((state >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))
                dx, dy, dz = x - places[j, 0], y - places[j, 1], z - places[j, 2]
                square = dx * dx + dy * dy + dz * dz
                force = repulsion * (j != i) / ((0.2 + square) * (1 + square))
                u, v, w = u + force * dx, v + force * dy, w + force * dz
            places[i, 0], places[i, 1], places[i, 2] = x + u, y + v, z + w
