"""K-Means that chooses its own K, and hierarchies made by splitting (Mirkin, 2005)."""

import heapq

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldlex.core.types import Float64s
from foldlex.methods.ward import Merges

Rows = NDArray[np.intp]
MOST_ROUNDS = 300


def intelligent_kmeans(points: ArrayLike, smallest: int = 2) -> Rows:
    """A label for each of (n, d) `points`; anomalous clusters of `smallest` or more start K-Means.

    >>> intelligent_kmeans([[0.0], [1.0], [20.0], [22.0]]).tolist()
    [1, 1, 0, 0]
    """
    centred = rest = _centred(points)
    starts = []
    while len(rest):
        centre, inside = rest[np.einsum("nd,nd->n", rest, rest).argmax()], np.zeros(len(rest), bool)
        for _ in range(MOST_ROUNDS):
            before, inside = inside, 2 * rest @ centre >= centre @ centre  # Nearer than the origin.
            if (before == inside).all():
                break
            centre = rest[inside].mean(axis=0)
        if inside.sum() >= smallest:
            starts.append(centre)
        rest = rest[~inside]
    return kmeans(centred, np.array(starts)) if starts else np.zeros(len(centred), np.intp)


def kmeans(points: Float64s, centres: Float64s) -> Rows:
    """Lloyd's rounds from these centres. A cluster that empties is dropped."""
    labels = np.full(len(points), -1)
    for _ in range(MOST_ROUNDS):
        nearest = (2 * points @ centres.T - np.square(centres).sum(axis=1)).argmax(axis=1)
        if (nearest == labels).all():
            break
        labels = (np.cumsum(np.bincount(nearest) > 0) - 1)[nearest]
        centres = centroids(points, labels)
    return labels


def centroids(points: Float64s, labels: Rows) -> Float64s:
    sizes = np.bincount(labels)
    sums = np.add.reduceat(points[np.argsort(labels, kind="stable")], np.cumsum(sizes) - sizes)
    return sums / sizes[:, None]


def divisive_ward(points: ArrayLike) -> Merges:
    """Keep making the split with the largest ΔE; the merges are the splits, last first.

    A cluster is cut at the best place along its main axis, and 2-means mends the cut. Unlike
    agglomerative costs, these need not ascend.
    """
    centred = _centred(points)
    count = len(centred)
    children, costs = np.zeros((count - 1, 2), np.intp), np.zeros(count - 1)
    queue: list[tuple[float, int, int, Rows, NDArray[np.bool_]]] = []

    def propose(members: Rows, parent: int, side: int) -> None:
        if len(members) > 1:
            cost, second = _split(centred[members])
            heapq.heappush(queue, (-cost, parent, side, members, second))
        elif parent >= 0:
            children[parent, side] = members[0]

    propose(np.arange(count), -1, 0)
    for step in reversed(range(count - 1)):
        loss, parent, side, members, second = heapq.heappop(queue)
        costs[step] = -loss
        if parent >= 0:
            children[parent, side] = count + step
        propose(members[~second], step, 0)
        propose(members[second], step, 1)
    return Merges(np.sort(children), costs)


def _split(points: Float64s) -> tuple[float, NDArray[np.bool_]]:
    count, points = len(points), points - points.mean(axis=0)
    if not np.ptp(points, axis=0).any():
        return 0.0, np.arange(count) >= count // 2
    axis = points[np.square(points).sum(axis=1).argmax()]
    for _ in range(10):
        axis = points @ (axis / np.linalg.norm(axis)) @ points
    order, sizes = np.argsort(points @ axis, kind="stable"), np.arange(1, count)
    costs = np.square(np.cumsum(points[order], axis=0)[:-1]).sum(axis=1) / (sizes * (count - sizes))
    second = np.isin(np.arange(count), order[costs.argmax() + 1 :])
    mended = kmeans(points, centroids(points, second.astype(np.intp))) == 1
    second = mended if mended.any() else second
    size = second.sum()
    return np.square(points[second].sum(axis=0)).sum() * count / (size * (count - size)), second


def _centred(points: ArrayLike) -> Float64s:
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or not len(points) or not np.isfinite(points).all():
        raise ValueError("clustering needs an (n, d) array of finite numbers")
    return points - points.mean(axis=0)
