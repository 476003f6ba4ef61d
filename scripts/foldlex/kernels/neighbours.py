"""Exact nearest neighbours of vectors, a block of queries at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldlex.parallel import progress, thread_map

Metric = Literal["cosine", "euclidean"]
Vectors = NDArray[np.floating]

_SCORES_A_BLOCK = 2**22
_FEWEST_ROWS = 32  # With fewer, the product waits on memory.
_PAIRS_IN_CACHE = 512


@dataclass(frozen=True)
class Neighbours:
    """For some queries in order, their (queries, k) nearest targets, nearest first."""

    queries: NDArray[np.int64]
    targets: NDArray[np.int64]
    cosine: NDArray[np.float32]
    euclidean: NDArray[np.float32]


def nearest_neighbours(
    queries: Vectors,
    targets: Vectors | None,
    count: int,
    metric: Metric = "cosine",
    threads: int | None = None,
) -> Iterator[Neighbours]:
    """The `count` nearest targets of each query; without `targets`, the nearest other queries.

    >>> next(nearest_neighbours(np.array([[1, 0], [0, 1], [3, 1.0]]), None, 1)).targets.tolist()
    [[2], [2], [0]]
    """
    among_themselves = targets is None
    pool = queries if targets is None else targets
    count = min(count, len(pool) - among_themselves)
    if count < 1:
        return
    left, right = _factors(queries, pool, metric, np.float32)

    def search(rows: NDArray[np.int64]) -> Neighbours:
        scores = left[rows] @ right
        if among_themselves:
            scores[np.arange(len(rows)), rows] = -np.inf
        found = _highest(scores, count)
        cosine, euclidean = _measure(queries, pool, rows, found)
        order = np.lexsort((found, -cosine if metric == "cosine" else euclidean))
        return Neighbours(
            rows, *(np.take_along_axis(a, order, 1) for a in (found, cosine, euclidean))
        )

    blocks = _row_blocks(len(queries), max(len(pool), 16 * count))
    yield from progress(thread_map(search, blocks, threads), "Comparing", len(blocks))


def matrix_blocks(
    queries: Vectors, targets: Vectors, metric: Metric = "cosine", threads: int | None = None
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float32]]]:
    """The whole matrix of cosines or distances, as some rows' numbers and their values."""
    left, right = _factors(queries, targets, metric, np.float64)

    def compute(rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        values = left[rows] @ right
        if metric == "euclidean":
            np.sqrt(np.maximum(-2 * values, 0, out=values), out=values)
            if queries is targets:
                values[np.arange(len(rows)), rows] = 0
        return rows, values.astype(np.float32)

    blocks = _row_blocks(len(queries), len(targets))
    yield from progress(thread_map(compute, blocks, threads), "Comparing", len(blocks))


def _row_blocks(rows: int, width: int) -> list[NDArray[np.int64]]:
    step = max(_FEWEST_ROWS, _SCORES_A_BLOCK // width)
    return [np.arange(first, min(first + step, rows)) for first in range(0, rows, step)]


def _lengths(vectors: Vectors) -> Vectors:
    """Norms that are safe to divide by: a zero vector has cosine 0 with everything."""
    lengths = np.sqrt(np.einsum("...d,...d", vectors, vectors))
    return np.where(lengths > 0, lengths, 1)


def _factors(
    queries: Vectors, targets: Vectors, metric: Metric, dtype: type
) -> tuple[Vectors, Vectors]:
    """Two matrices whose product is the cosine, or minus half the squared distance."""
    left, right = queries.astype(dtype), targets.astype(dtype)
    if metric == "cosine":
        left /= _lengths(left)[:, None]
        right /= _lengths(right)[:, None]
    elif metric == "euclidean":
        centre = right.mean(axis=0)  # Small norms lose less to cancellation.
        left -= centre
        right -= centre
        left = np.c_[left, -0.5 * np.square(left).sum(axis=1), np.ones(len(left), dtype)]
        right = np.c_[right, np.ones(len(right), dtype), -0.5 * np.square(right).sum(axis=1)]
    else:
        raise ValueError(f"the metric is 'cosine' or 'euclidean', not {metric!r}")
    return left, right.T


def _highest(scores: Vectors, count: int) -> NDArray[np.int64]:
    """The columns of each row's `count` highest scores; of equals, the first."""
    rows, width = scores.shape
    # The count-th highest of some groups' maxima is a floor that few scores reach.
    groups = min(width, max(256, 8 * count))
    maxima = scores[:, : width - width % groups].reshape(rows, -1, groups).max(axis=1)
    floors = np.partition(maxima, -count, axis=1)[:, -count, None]
    reached = np.flatnonzero(scores >= floors)
    row = reached // width
    reached = reached[np.lexsort((-scores.ravel()[reached], row))]
    return reached[np.searchsorted(row, np.arange(rows))[:, None] + np.arange(count)] % width


def _measure(
    queries: Vectors, targets: Vectors, rows: NDArray[np.int64], found: NDArray[np.int64]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Both measures for chosen pairs in float64, so that (a, b) and (b, a) agree."""
    cosine, euclidean = np.empty((2, *found.shape), np.float32)
    step = max(1, _PAIRS_IN_CACHE // found.shape[1])
    for part in (slice(first, first + step) for first in range(0, len(rows), step)):
        a = queries[rows[part], None].astype(np.float64)
        b = targets[found[part]].astype(np.float64)
        cosine[part] = np.einsum("...d,...d", a, b) / (_lengths(a) * _lengths(b))
        b -= a
        euclidean[part] = np.sqrt(np.einsum("...d,...d", b, b))
    return cosine, euclidean
