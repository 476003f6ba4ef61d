"""The nearest medoid to each of many points: one product with the argmax fused into it.

Each point has a SIMD lane to itself, so its result does not depend on the others.
"""

from typing import Any, TypeAlias

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned
from foldlex.accel.simd import (
    LANES,
    WIDE_REGISTERS,
    fma,
    load,
    maximum,
    splat,
    splat_at,
    store,
    where_greater,
)
from foldlex.core.types import Float32s, Int32s, Rows

# A tile of sums stays in registers: one or two vectors of points, a and b, by five medoids.
_POINTS = 2 * LANES if WIDE_REGISTERS else LANES
_MEDOIDS = 5
_PITCH = _POINTS + LANES  # Room for a vector store that starts at a tile's last point.

Nearest: TypeAlias = tuple[Int32s, Float32s]  # Each point's medoid, and its distance to it.


class NearestMedoid:
    """(K, d) medoids, laid out for finding the nearest by Euclidean distance."""

    def __init__(self, medoids: Float32s) -> None:
        self.count, self.dimensions = medoids.shape
        # |x − m|² = |x|² − 2 (x·m − |m|²/2); centring keeps float32 from cancelling.
        self._centre = medoids.mean(axis=0, dtype=np.float64).astype(np.float32)
        tiles = -(-self.count // _MEDOIDS)
        weights = np.zeros((tiles * _MEDOIDS, self.dimensions), np.float32)
        weights[: self.count] = medoids - self._centre
        self._biases = -0.5 * np.square(weights).sum(axis=1)
        self._biases[self.count :] = -np.inf
        self._weights = weights.reshape(tiles, _MEDOIDS, -1).transpose(0, 2, 1).copy()

    def of_rows(self, points: Float32s) -> Nearest:
        """For each of (n, d) points, its nearest medoid (the first of equals) and the distance."""
        if points.ndim != 2 or points.shape[1] != self.dimensions:
            raise ValueError(f"points of shape {points.shape} do not match the medoids")
        starts = np.arange(0, points.size, self.dimensions)
        return self.in_place(points, starts, np.arange(self.dimensions))

    def in_place(self, values: Float32s, starts: Rows, steps: Rows) -> Nearest:
        """As `of_rows`, where point ``p`` is ``values.flat[starts[p] + steps]``.

        `steps` ascend from 0. Points with consecutive starts are read a vector at a time.
        """
        flat = np.require(values, np.float32, ["C", "W"]).reshape(-1)
        padded = -(-len(starts) // _POINTS) * _POINTS
        labels, squares = np.empty((2, padded), np.float32)
        tile = aligned(np.zeros(self.dimensions * _PITCH))
        _find_nearest(
            flat, starts, steps, self._centre, self._weights, self._biases, tile, labels, squares
        )
        return labels[: len(starts)].astype(np.int32), np.sqrt(squares[: len(starts)])


@compiled(allocates=False)
def _keep_best(best: Any, label: Any, score: Any, medoid: int) -> tuple[Any, Any]:
    return maximum(score, best), where_greater(score, best, splat(medoid), label)


@compiled(allocates=False)
def _find_nearest(
    flat: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    centre: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    tile: np.ndarray,
    labels: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Fill `labels` and `squares` with each point's nearest medoid and squared distance to it."""
    dimensions = len(steps)
    last_vector_start = len(flat) - steps[dimensions - 1] - LANES
    for first in range(0, len(starts), _POINTS):
        # Transpose the points into the tile: one row a dimension, one lane a point.
        point, stop = first, min(first + _POINTS, len(starts))
        while point < stop:
            start, lane, run = starts[point], point - first, 1
            while run < LANES and point + run < stop and starts[point + run] == start + run:
                run += 1
            if run > 1 and start <= last_vector_start:
                for d in range(dimensions):
                    store(tile, d * _PITCH + lane, load(flat, start + steps[d]))
                point += run
            else:
                for d in range(dimensions):
                    tile[np.uintp(d * _PITCH + lane)] = flat[np.uintp(start + steps[d])]
                point += 1

        norm_a = norm_b = label_a = label_b = splat(0.0)
        for d in range(dimensions):
            a = load(tile, d * _PITCH) - splat_at(centre, d)
            b = load(tile, d * _PITCH + LANES) - splat_at(centre, d)
            norm_a, norm_b = fma(a, a, norm_a), fma(b, b, norm_b)
            store(tile, d * _PITCH, a)
            store(tile, d * _PITCH + LANES, b)

        best_a = best_b = splat(-np.inf)
        for k in range(0, len(biases), _MEDOIDS):
            a0 = b0 = splat_at(biases, k)
            a1 = b1 = splat_at(biases, k + 1)
            a2 = b2 = splat_at(biases, k + 2)
            a3 = b3 = splat_at(biases, k + 3)
            a4 = b4 = splat_at(biases, k + 4)
            for d in range(dimensions):
                a, b = load(tile, d * _PITCH), load(tile, d * _PITCH + LANES)
                at = k * dimensions + d * _MEDOIDS
                w = splat_at(weights, at)
                a0, b0 = fma(a, w, a0), fma(b, w, b0)
                w = splat_at(weights, at + 1)
                a1, b1 = fma(a, w, a1), fma(b, w, b1)
                w = splat_at(weights, at + 2)
                a2, b2 = fma(a, w, a2), fma(b, w, b2)
                w = splat_at(weights, at + 3)
                a3, b3 = fma(a, w, a3), fma(b, w, b3)
                w = splat_at(weights, at + 4)
                a4, b4 = fma(a, w, a4), fma(b, w, b4)
            best_a, label_a = _keep_best(best_a, label_a, a0, k)
            best_b, label_b = _keep_best(best_b, label_b, b0, k)
            best_a, label_a = _keep_best(best_a, label_a, a1, k + 1)
            best_b, label_b = _keep_best(best_b, label_b, b1, k + 1)
            best_a, label_a = _keep_best(best_a, label_a, a2, k + 2)
            best_b, label_b = _keep_best(best_b, label_b, b2, k + 2)
            best_a, label_a = _keep_best(best_a, label_a, a3, k + 3)
            best_b, label_b = _keep_best(best_b, label_b, b3, k + 3)
            best_a, label_a = _keep_best(best_a, label_a, a4, k + 4)
            best_b, label_b = _keep_best(best_b, label_b, b4, k + 4)
        store(labels, first, label_a)
        store(squares, first, maximum(fma(best_a, splat(-2.0), norm_a), splat(0.0)))
        if WIDE_REGISTERS:  # Otherwise nothing uses b, and the compiler drops its arithmetic.
            store(labels, first + LANES, label_b)
            store(squares, first + LANES, maximum(fma(best_b, splat(-2.0), norm_b), splat(0.0)))
