"""Nearest neighbours of vectors: among all targets, or among those in nearby K-Means cells.

Scores are made a tile at a time, so memory does not grow with the number of pairs. Tiles are cut
alike for any number of threads, which therefore changes no result.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.types import Float32s, Floats, Rows
from foldlex.methods.graph import members_of
from foldlex.methods.kmeans import centroids, kmeans

Metric: TypeAlias = Literal["cosine", "euclidean"]
Vectors: TypeAlias = NDArray[np.floating] | NDArray[np.int8]  # (n, d); bytes from -15 to 15

_BLOCK_VALUES = 2**22
_TILE_ROWS, _TILE_COLUMNS = 256, 1024
_PAIRS_IN_CACHE = 512
_MIN_CELL_SIZE = 64  # The mean number of points in a K-Means cell.
_KMEANS_ROUNDS = 3
_VOTES_PER_POINT = 32


@dataclass(frozen=True)
class Neighbours:
    """The k nearest targets of some queries, nearest first, and both measures of each pair."""

    queries: Rows  # (queries,)
    targets: Rows  # (queries, k)
    cosine: Float32s  # (queries, k)
    euclidean: Float32s  # (queries, k)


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
    scores = _scores(queries, pool, metric)

    def search(rows: Rows) -> Neighbours:
        found, _ = _highest(scores.tiles(rows, count), count, rows if among_themselves else None)
        return _ranked(queries, pool, rows, found, metric)

    blocks = _row_blocks(np.arange(len(queries)), count)
    yield from progress(thread_map(search, blocks, threads), "Comparing", len(blocks))


def likely_neighbours(
    points: Vectors,
    count: int,
    candidates: int,
    metric: Metric = "cosine",
    threads: int | None = None,
) -> Iterator[Neighbours]:
    """`nearest_neighbours` of each point, among about `candidates` others that lie near it.

    It may miss a neighbour, but its measures are exact.
    """
    found, _ = neighbour_graph(points, count, candidates, metric, threads)
    blocks = _row_blocks(np.arange(len(points)), count)
    return thread_map(
        lambda rows: _ranked(points, points, rows, found[rows], metric), blocks, threads
    )


def neighbour_graph(
    points: Vectors,
    count: int,
    candidates: int,
    metric: Metric = "cosine",
    threads: int | None = None,
) -> tuple[Rows, Float32s]:
    """The (n, count) nearest others of each point, nearest first, and their scores.

    A score is the cosine, or minus half the squared distance. Each point is compared with about
    `candidates` others, so the time is linear in n, and with no more points the result is exact.
    `count` must be less than both.
    """
    cells = _Cells(points, candidates, metric, threads) if len(points) > candidates else None
    scores, everyone = _scores(points, points, metric), np.arange(len(points))
    found = np.empty((len(points), count), np.int64)
    best = np.empty((len(points), count), np.float32)

    def search(rows: Rows) -> None:
        near = cells.candidates_of(rows) if cells else everyone
        tiles = scores.tiles(rows, count, near)
        columns, best[rows] = _highest(tiles, count, np.searchsorted(near, rows))
        found[rows] = near[columns]

    groups = cells.members if cells else [everyone]
    blocks = [rows for group in groups for rows in _row_blocks(group, count)]
    list(progress(thread_map(search, blocks, threads), "Comparing", len(blocks)))
    return found, best


def matrix_blocks(
    queries: Floats, targets: Floats, metric: Metric = "cosine", threads: int | None = None
) -> Iterator[tuple[Rows, Float32s]]:
    """The whole matrix of cosines or distances, in blocks: the rows' numbers and their values."""
    left, right = _factors(queries, targets, metric, np.float64)

    def compute(rows: Rows) -> tuple[Rows, Float32s]:
        values = left[rows] @ right.T
        if metric == "euclidean":
            np.sqrt(np.maximum(-2 * values, 0, out=values), out=values)
            if queries is targets:
                values[np.arange(len(rows)), rows] = 0
        return rows, values.astype(np.float32)

    blocks = in_runs(np.arange(len(queries)), max(32, _BLOCK_VALUES // len(targets)))
    yield from progress(thread_map(compute, blocks, threads), "Comparing", len(blocks))


def cell_centres(sample: Vectors, count: int, metric: Metric, threads: int | None) -> Floats:
    """Up to `count` centres, by a few rounds of K-Means from the first points of `sample`."""

    def nearest(points: Vectors, centres: Vectors) -> Rows:
        return _nearest_centres(points, centres, 1, metric, threads)[:, 0]

    return centroids(sample, kmeans(sample, sample[:count], _KMEANS_ROUNDS, nearest))


def direction_bytes(vectors: Vectors) -> NDArray[np.int8]:
    """Small bytes that point as `vectors` do."""
    from foldlex.accel.byte_products import MAX_LEVEL

    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    return np.rint(vectors * (MAX_LEVEL / peaks)).astype(np.int8)


def _nearest_centres(
    points: Vectors, centres: Vectors, count: int, metric: Metric, threads: int | None
) -> Rows:
    scores, blocks = _scores(points, centres, metric), _row_blocks(np.arange(len(points)), count)
    found = thread_map(lambda rows: _highest(scores.tiles(rows, count), count)[0], blocks, threads)
    return np.concatenate(list(found))


class _Cells:
    """K-Means cells of the points, which say where to look for their neighbours."""

    def __init__(
        self, points: Vectors, candidates: int, metric: Metric, threads: int | None
    ) -> None:
        # Finer cells miss fewer neighbours. The cells and the sample that they are learnt from
        # are limited by `candidates`, so that finding the cells costs less than searching them.
        cell_size = max(_MIN_CELL_SIZE, candidates // 125)
        cells = max(1, min(len(points) // cell_size, candidates // 4))
        sample = points[np.random.default_rng(0).permutation(len(points))[: 16 * candidates]]
        centres = cell_centres(sample, cells, metric, threads)
        self._candidates, self._centres = candidates, len(centres)
        votes = min(_VOTES_PER_POINT, len(centres))
        self._nearest = _nearest_centres(points, centres, votes, metric, threads)
        self.members = members_of(self._nearest[:, 0])  # Of each cell that has any.
        self._occupied, self._sizes = np.unique(self._nearest[:, 0], return_counts=True)

    def candidates_of(self, rows: Rows) -> Rows:
        """In ascending order, `rows` of one cell and the points of the cells that they vote for.

        Each row votes for its nearest cells, and most for the very nearest.
        """
        nearest = self._nearest[rows]
        weights = np.tile(1 / np.arange(1, nearest.shape[1] + 1) ** 3, len(rows))
        votes = np.bincount(nearest.ravel(), weights, self._centres)[self._occupied]
        ranked = np.argsort(-votes, kind="stable")
        enough = np.searchsorted(np.cumsum(self._sizes[ranked]), self._candidates) + 1
        chosen = np.concatenate([self.members[cell] for cell in ranked[:enough]])
        chosen = chosen[: self._candidates]  # Many copies of one point make a cell of any size.
        return np.sort(np.concatenate([chosen, rows[~np.isin(rows, chosen)]]))


class _FloatScores:
    """Scores of queries against targets, by BLAS."""

    def __init__(self, queries: Vectors, targets: Vectors, metric: Metric) -> None:
        self._left, self._right = _factors(queries, targets, metric, np.float32)

    def tiles(self, rows: Rows, count: int, targets: Rows | None = None) -> Iterator[Float32s]:
        """The scores of these queries against these targets or all, some columns at a time."""
        left, right = self._left[rows], self._right if targets is None else self._right[targets]
        return (left @ part.T for part in in_runs(right, _tile_width(count)))


class _ByteCosines:
    """Cosines of int8 queries, which are read in place and multiplied as integers."""

    def __init__(self, queries: NDArray[np.int8], targets: Vectors) -> None:
        from foldlex.accel.byte_products import int8_norms

        if targets.dtype != np.int8:  # K-Means centres, of which only the direction matters.
            targets = direction_bytes(targets)
        self._queries, self._targets = queries, targets.astype(np.int8, copy=False)
        self._target_norms = int8_norms(self._targets)

    def tiles(self, rows: Rows, count: int, targets: Rows | None = None) -> Iterator[Float32s]:
        """As `_FloatScores.tiles`."""
        from foldlex.accel.byte_products import ByteColumns, int8_norms

        queries = self._queries[rows]
        columns, norms = ByteColumns(queries), int8_norms(queries)
        targets = np.arange(len(self._targets)) if targets is None else targets
        for part in in_runs(targets, _tile_width(count)):
            products = columns.products(self._targets, part)
            yield np.divide(products.T, np.outer(norms, self._target_norms[part]), order="C")


def _scores(queries: Vectors, targets: Vectors, metric: Metric) -> _FloatScores | _ByteCosines:
    if queries.dtype == np.int8 and metric == "cosine":
        return _ByteCosines(queries.view(np.int8), targets)
    return _FloatScores(queries, targets, metric)


def _factors(
    queries: Vectors, targets: Vectors, metric: Metric, dtype: type[np.floating]
) -> tuple[Floats, Floats]:
    """Rows whose dot products are the cosine, or minus half the squared distance."""
    left = queries.astype(dtype)
    if metric == "cosine":
        left /= _norms(left)[:, None]
        right = left if targets is queries else _factors(targets, targets, metric, dtype)[0]
    elif metric == "euclidean":
        right = targets.astype(dtype)
        centre = right.mean(axis=0)  # Small norms lose less to cancellation.
        left -= centre
        right -= centre
        left = np.c_[left, -0.5 * np.square(left).sum(axis=1), np.ones(len(left), dtype)]
        right = np.c_[right, np.ones(len(right), dtype), -0.5 * np.square(right).sum(axis=1)]
    else:
        raise ValueError(f"the metric is 'cosine' or 'euclidean', not {metric!r}")
    return left, right


def _norms(vectors: Floats) -> Floats:
    """Norms that are safe to divide by: a zero vector has cosine 0 with everything."""
    norms = np.sqrt(np.einsum("...d,...d", vectors, vectors))
    return np.where(norms > 0, norms, 1)


def _row_blocks(rows: Rows, count: int) -> list[Rows]:
    """The queries of each tile: fewer if each is to keep very many neighbours."""
    return in_runs(rows, max(1, min(_TILE_ROWS, _BLOCK_VALUES // (16 * count))))


def _tile_width(count: int) -> int:
    return max(_TILE_COLUMNS, 2 * count)


def _highest(
    tiles: Iterable[Float32s], count: int, barred: Rows | None = None
) -> tuple[Rows, Float32s]:
    """The columns of each row's `count` highest scores, and those scores, highest first.

    `tiles` are the matrix from left to right. Of equal scores the first is taken, and never the
    row's `barred` column. Only scores above a floor, which rises as the tiles go by, are sorted.
    """
    held: list[tuple[np.ndarray, ...]] = []  # The row, column and score of each contender.
    first = 0
    for scores in tiles:
        height, width = scores.shape
        if barred is not None:
            inside = (first <= barred) & (barred < first + width)
            scores[inside, barred[inside] - first] = -np.inf
        if first == 0:
            floors = _floors(scores, count)
            above = np.flatnonzero(scores >= floors)
        else:
            above = np.flatnonzero(scores > floors)
        held.append((above // width, first + above % width, scores.ravel()[above]))
        if sum(len(rows) for rows, _, _ in held) > 4 * count * height:
            columns, best = _best_of(held, height, count)
            held = [(np.repeat(np.arange(height), count), columns.ravel(), best.ravel())]
            floors = best[:, -1:]
        first += width
    return _best_of(held, height, count)


def _floors(scores: Float32s, count: int) -> Float32s:
    """(rows, 1) values that at least `count` scores of each row reach, and not many more.

    The count-th highest of some groups' maxima is one, and is far quicker than a partition.
    """
    height, width = scores.shape
    groups = min(width, max(256, 8 * count))
    maxima = scores[:, : width - width % groups].reshape(height, -1, groups).max(axis=1)
    return np.partition(maxima, -count, axis=1)[:, -count, None]


def _best_of(held: list[tuple[np.ndarray, ...]], height: int, count: int) -> tuple[Rows, Float32s]:
    rows, columns, scores = map(np.concatenate, zip(*held, strict=True))
    order = np.lexsort((-scores, rows.astype(np.int16)))  # Short keys get a radix sort.
    best = order[np.searchsorted(rows[order], np.arange(height))[:, None] + np.arange(count)]
    return columns[best], scores[best]


def _ranked(
    queries: Vectors, targets: Vectors, rows: Rows, found: Rows, metric: Metric
) -> Neighbours:
    """Measure the chosen pairs in float64, so that (a, b) and (b, a) agree, and sort them."""
    cosine, euclidean = np.empty((2, *found.shape), np.float32)
    step = max(1, _PAIRS_IN_CACHE // found.shape[1])
    for part in (slice(first, first + step) for first in range(0, len(rows), step)):
        a = queries[rows[part], None].astype(np.float64)
        b = targets[found[part]].astype(np.float64)
        cosine[part] = np.einsum("...d,...d", a, b) / (_norms(a) * _norms(b))
        b -= a
        euclidean[part] = np.sqrt(np.einsum("...d,...d", b, b))
    order = np.lexsort((found, -cosine if metric == "cosine" else euclidean))
    ranked = np.arange(len(rows))[:, None], order
    return Neighbours(rows, found[ranked], cosine[ranked], euclidean[ranked])
