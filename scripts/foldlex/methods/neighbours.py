"""Nearest neighbours of vectors, a block of queries at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.methods.cells import cells_and_candidates

Metric = Literal["cosine", "euclidean"]
Vectors = NDArray[np.floating]

_CELLS_A_BLOCK = 2**22
_ROWS_A_TILE, _COLUMNS_A_TILE = 256, 1024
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
    if count < 1 or not len(queries):
        return
    left, right = _factors(queries, pool, metric, np.float32)

    def search(rows: NDArray[np.int64]) -> Neighbours:
        found = _highest(left[rows], right, count, rows if among_themselves else None)
        return _ranked(queries, pool, rows, found, metric)

    blocks = in_runs(np.arange(len(queries)), _rows_a_tile(count))
    yield from progress(thread_map(search, blocks, threads), "Comparing", len(blocks))


def likely_neighbours(
    points: Vectors, count: int, tried: int, metric: Metric = "cosine", threads: int | None = None
) -> Iterator[Neighbours]:
    """`nearest_neighbours` of each point among about `tried` others that lie near it.

    It may miss a neighbour, but its measures are exact. `count` must be less than `tried`.
    """
    left, right = _factors(points, points, metric, np.float32)
    cells, candidates = cells_and_candidates(left[:, : points.shape[1]], tried, threads)
    step = _rows_a_tile(count)
    tiles = [tile for cell in cells for tile in in_runs(cell, step)]
    found = np.empty((len(points), count), np.int64)

    def search(rows: NDArray[np.int64]) -> None:
        near = candidates(rows)
        found[rows] = near[_highest(left[rows], right[near], count, np.searchsorted(near, rows))]

    list(progress(thread_map(search, tiles, threads), "Comparing", len(tiles)))
    blocks = in_runs(np.arange(len(points)), step)
    return thread_map(
        lambda rows: _ranked(points, points, rows, found[rows], metric), blocks, threads
    )


def matrix_blocks(
    queries: Vectors, targets: Vectors, metric: Metric = "cosine", threads: int | None = None
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float32]]]:
    """The whole matrix of cosines or distances, as some rows' numbers and their values."""
    left, right = _factors(queries, targets, metric, np.float64)

    def compute(rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        values = left[rows] @ right.T
        if metric == "euclidean":
            np.sqrt(np.maximum(-2 * values, 0, out=values), out=values)
            if queries is targets:
                values[np.arange(len(rows)), rows] = 0
        return rows, values.astype(np.float32)

    blocks = in_runs(np.arange(len(queries)), max(32, _CELLS_A_BLOCK // len(targets)))
    yield from progress(thread_map(compute, blocks, threads), "Comparing", len(blocks))


def _ranked(
    queries: Vectors,
    targets: Vectors,
    rows: NDArray[np.int64],
    found: NDArray[np.int64],
    metric: Metric,
) -> Neighbours:
    cosine, euclidean = _measure(queries, targets, rows, found)
    order = np.lexsort((found, -cosine if metric == "cosine" else euclidean))
    ranked = np.arange(len(rows))[:, None], order
    return Neighbours(rows, found[ranked], cosine[ranked], euclidean[ranked])


def _rows_a_tile(count: int) -> int:
    return max(1, min(_ROWS_A_TILE, _CELLS_A_BLOCK // (16 * count)))


def _lengths(vectors: Vectors) -> Vectors:
    """Norms that are safe to divide by: a zero vector has cosine 0 with everything."""
    lengths = np.sqrt(np.einsum("...d,...d", vectors, vectors))
    return np.where(lengths > 0, lengths, 1)


def _factors(
    queries: Vectors, targets: Vectors, metric: Metric, dtype: type[np.floating]
) -> tuple[Vectors, Vectors]:
    """Rows whose dot products are the cosine, or minus half the squared distance."""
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
    return left, right


def _highest(
    left: Vectors, right: Vectors, count: int, barred: NDArray[np.int64] | None
) -> NDArray[np.int64]:
    """For each row of ``left @ right.T``, the columns of its `count` highest scores.

    Of equals the first is taken, and never the row's `barred` column. The product is made a tile
    at a time, and only scores above each row's floor are looked at.
    """
    rows, step = np.arange(len(left)), max(_COLUMNS_A_TILE, 2 * count)
    held: list[tuple[np.ndarray, ...]] = []
    for first in range(0, len(right), step):
        scores = left @ right[first : first + step].T
        width = scores.shape[1]
        if barred is not None:
            inside = (first <= barred) & (barred < first + width)
            scores[inside, barred[inside] - first] = -np.inf
        if first == 0:
            # At least `count` scores reach the count-th highest of some groups' maxima.
            groups = min(width, max(256, 8 * count))
            maxima = scores[:, : width - width % groups].reshape(len(rows), -1, groups).max(axis=1)
            floors = np.partition(maxima, -count, axis=1)[:, -count, None]
        reached = np.flatnonzero(scores > floors if first else scores >= floors)
        held.append((reached // width, first + reached % width, scores.ravel()[reached]))
        if first + step >= len(right) or sum(len(h[0]) for h in held) > 4 * count * len(rows):
            row, column, score = map(np.concatenate, zip(*held, strict=True))
            order = np.lexsort((-score, row.astype(np.int16)))
            best = order[np.searchsorted(row[order], rows)[:, None] + np.arange(count)]
            held = [(row[best].ravel(), column[best].ravel(), score[best].ravel())]
            floors = score[best[:, -1:]]
    return column[best]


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
