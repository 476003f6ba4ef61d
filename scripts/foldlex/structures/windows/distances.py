"""Blocks of a distance matrix, computed from coordinates."""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, splat_at, store

_VALUES_IN_CACHE = 4096


def coordinate_planes(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """(n, 3) points as rows of x, y and z, padded so that a vector load never leaves a row."""
    planes = np.zeros((3, len(points) + LANES), np.float32)
    planes[:, : len(points)] = points.T
    return planes


def distance_blocks(
    planes: NDArray[np.float32], corners: NDArray[np.int64], rows: int, columns: int, cap: float
) -> NDArray[np.float32]:
    """(n, rows, columns) capped distances; block ``k`` starts at the two points ``corners[k]``."""
    size = len(corners) * rows * columns
    blocks = np.empty(size + LANES, np.float32)  # The last vector store runs over the end.
    step = max(1, _VALUES_IN_CACHE // max(1, rows * columns))
    _fill_blocks(planes, corners, rows, columns, np.float32(cap), step, blocks)
    return blocks[:size].reshape(len(corners), rows, columns)


def distance_matrix(
    ca: NDArray[np.float32], cap: float = np.inf, rows: int | None = None
) -> NDArray[np.float32]:
    """The distances between (n, 3) points, or only the first `rows` rows of that matrix.

    >>> distance_matrix(np.array([[0, 0, 0], [3, 4, 0]])).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    rows = len(ca) if rows is None else min(rows, len(ca))
    return distance_blocks(coordinate_planes(ca), np.zeros((1, 2), np.int64), rows, len(ca), cap)[0]


@compiled(error_model="numpy")
def _fill_blocks(
    planes: np.ndarray,
    corners: np.ndarray,
    rows: int,
    columns: int,
    cap: np.float32,
    step: int,
    out: np.ndarray,
) -> None:
    y, z = planes.shape[1], 2 * planes.shape[1]
    at = 0
    for first in range(0, len(corners), step):
        start = at
        for block in range(first, min(first + step, len(corners))):
            i, j = corners[block, 0], corners[block, 1]
            for a in range(i, i + rows):
                column = 0
                while column < columns:
                    dx = splat_at(planes, a) - load(planes, j + column)
                    dy = splat_at(planes, y + a) - load(planes, y + j + column)
                    dz = splat_at(planes, z + a) - load(planes, z + j + column)
                    # Lanes past the row's end are overwritten by the next row.
                    store(out, at + column, fma(dz, dz, fma(dy, dy, dx * dx)))
                    column += LANES
                at += columns
        squares = out[start:at]
        for k in range(len(squares)):
            distance = np.sqrt(squares[k])
            squares[k] = distance if distance < cap else cap
