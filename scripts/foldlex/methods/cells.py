"""Where to look for each vector's neighbours among very many: in the K-Means cells near its own."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from foldlex.core.parallel import thread_map
from foldlex.core.types import Rows

Points = NDArray[np.float32]

POINTS_A_CELL = 128
_ROUNDS = 3
_VOTES_A_POINT = 32
_SCORES_A_BLOCK = 2**22


def cells_and_candidates(
    points: Points, most: int, threads: int | None = None
) -> tuple[list[Rows], Callable[[Rows], Rows]]:
    """The rows of each cell, and a function from some of those to about `most` rows near them."""
    rng = np.random.default_rng(0)
    centres = points[np.sort(rng.choice(len(points), -(-len(points) // POINTS_A_CELL), False))]
    for _ in range(_ROUNDS):
        labels = _nearest(points, centres, threads)
        order = np.argsort(labels, kind="stable")
        cells = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
        centres = np.stack([points[rows].mean(axis=0) for rows in cells])
    sizes, halves = np.array(list(map(len, cells))), _half_squares(centres)
    cell_of = np.empty(len(points), np.int64)
    cell_of[order] = np.repeat(np.arange(len(cells)), sizes)

    def candidates(rows: Rows) -> Rows:
        """Each row votes for the cells nearest to it, and most for the very nearest."""
        ranked = _best(points[rows] @ centres.T - halves, min(_VOTES_A_POINT, len(cells)))
        weights = np.broadcast_to(1 / np.arange(1, ranked.shape[1] + 1) ** 2, ranked.shape)
        votes = np.bincount(ranked.ravel(), weights.ravel(), len(cells))
        votes[cell_of[rows]] = np.inf
        chosen = np.lexsort((halves - centres @ centres[cell_of[rows[0]]], -votes))
        chosen = chosen[: np.searchsorted(np.cumsum(sizes[chosen]), most) + 1]
        return np.sort(np.concatenate([cells[cell] for cell in chosen]))

    return cells, candidates


def _half_squares(centres: Points) -> Points:
    return np.square(centres).sum(axis=1) / 2


def _nearest(points: Points, centres: Points, threads: int | None) -> Rows:
    step, halves = max(16, _SCORES_A_BLOCK // len(centres)), _half_squares(centres)

    def label(top: int) -> Rows:
        return (points[top : top + step] @ centres.T - halves).argmax(axis=1)

    return np.concatenate(list(thread_map(label, range(0, len(points), step), threads)))


def _best(scores: Points, count: int) -> Rows:
    """The columns of each row's `count` highest scores, highest first."""
    best = np.argpartition(-scores, count - 1, axis=1)[:, :count]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
