"""K-Means that chooses its own K, and hierarchies made by splitting (Mirkin, 2005)."""

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldlex.core.types import Float64s, Mask, Rows
from foldlex.methods.ward import Merges

MAX_ROUNDS = 300


def intelligent_kmeans(points: ArrayLike, min_size: int = 2) -> Rows:
    """A label for each of (n, d) `points`, by K-Means that starts from anomalous clusters.

    Those are peeled off one by one, each grown from the point farthest from the mean of all. Only
    those of `min_size` points or more give a starting centre.

    >>> intelligent_kmeans([[0.0], [1.0], [20.0], [22.0]]).tolist()
    [1, 1, 0, 0]
    """
    centred = rest = _centred(points)
    starts = []
    while len(rest):
        centre, inside = rest[np.einsum("nd,nd->n", rest, rest).argmax()], np.zeros(len(rest), bool)
        for _ in range(MAX_ROUNDS):
            before, inside = inside, 2 * rest @ centre >= centre @ centre  # Nearer than the origin.
            if (before == inside).all():
                break
            centre = rest[inside].mean(axis=0)
        if inside.sum() >= min_size:
            starts.append(centre)
        rest = rest[~inside]
    return kmeans(centred, np.array(starts)) if starts else np.zeros(len(centred), np.intp)


def _nearest_centre(points: Float64s, centres: Float64s) -> Rows:
    return (2 * points @ centres.T - np.square(centres).sum(axis=1)).argmax(axis=1)


def kmeans(
    points: NDArray[Any],
    centres: NDArray[Any],
    max_rounds: int = MAX_ROUNDS,
    assign: Callable[[NDArray[Any], NDArray[Any]], Rows] = _nearest_centre,
) -> Rows:
    """A label for each of (n, d) `points`, by Lloyd's algorithm from these (K, d) `centres`.

    `assign` gives each point's nearest centre. A cluster that empties is dropped.
    """
    labels = np.full(len(points), -1)
    for round_ in range(max_rounds):
        if round_ > 0:
            centres = centroids(points, labels)
        nearest = assign(points, centres)
        if (nearest == labels).all():
            break
        labels = (np.cumsum(np.bincount(nearest) > 0) - 1)[nearest]
    return labels


def centroids(points: NDArray[Any], labels: Rows) -> Float64s:
    """The (K, d) means of the points with each label from 0 to K − 1."""
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return np.array([points[rows].sum(axis=0, dtype=np.float64) / len(rows) for rows in members])


def divisive_ward(points: ArrayLike) -> Merges:
    """A hierarchy of (n, d) `points`, made by always making the split with the largest ΔE.

    The merges are the splits, last first. Unlike agglomerative costs, theirs need not ascend.
    """
    centred = _centred(points)
    count = len(centred)
    children, costs = np.zeros((count - 1, 2), np.intp), np.zeros(count - 1)
    queue: list[tuple[float, int, int, Rows, Mask]] = []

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


def _split(points: Float64s) -> tuple[float, Mask]:
    """ΔE and one side of the best cut across the main axis, after 2-means has mended it."""
    count, points = len(points), points - points.mean(axis=0)
    if not np.ptp(points, axis=0).any():
        return 0.0, np.arange(count) >= count // 2
    axis = points[np.square(points).sum(axis=1).argmax()]
    for _ in range(10):  # Power iteration; a rough axis will do.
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
