"""Distance matrices, and blocks and windows of them, computed from Cα coordinates."""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, splat_at, store
from foldlex.core.types import Float32s, Rows
from foldlex.structures.traces import Traces
from foldlex.structures.windows.shape import WindowShape

_VALUES_IN_CACHE = 4096


def coordinate_planes(points: Float32s) -> Float32s:
    """(n, 3) points as rows of x, y and z, padded so that a vector load never leaves a row."""
    planes = np.zeros((3, len(points) + LANES), np.float32)
    planes[:, : len(points)] = points.T
    return planes


def distance_blocks(
    planes: Float32s, corners: Rows, rows: int, columns: int, cap: float
) -> Float32s:
    """(n, rows, columns) capped distances; block ``k`` starts at the two points ``corners[k]``."""
    size = len(corners) * rows * columns
    blocks = np.empty(size + LANES, np.float32)  # The last vector store runs over the end.
    step = max(1, _VALUES_IN_CACHE // max(1, rows * columns))
    _fill_blocks(planes, corners, rows, columns, np.float32(cap), step, blocks)
    return blocks[:size].reshape(len(corners), rows, columns)


def distance_matrix(ca: Float32s, cap: float = np.inf, rows: int | None = None) -> Float32s:
    """The (n, n) distances between (n, 3) points, up to `cap`; or only the first `rows` rows.

    >>> distance_matrix(np.array([[0, 0, 0], [3, 4, 0]])).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    rows = len(ca) if rows is None else min(rows, len(ca))
    return distance_blocks(coordinate_planes(ca), np.zeros((1, 2), np.int64), rows, len(ca), cap)[0]


def cut_windows(traces: Traces, centres: NDArray[np.integer], shape: WindowShape) -> Float32s:
    """The (n, m·m) windows at (n, 2) pairs of rows of `traces`, each row by row.

    An offset that would leave its segment stops at the segment's end. The work also grows with
    the span of rows that `centres` touches, so pass the centres of a few chains at a time.
    """
    size = shape.size
    if len(centres) == 0:
        return np.empty((0, size * size), np.float32)
    first, last = int(centres.min()), int(centres.max())
    if first < 0 or last >= len(traces.ca):
        raise IndexError("a window's centre is not a row of the traces")
    planes = np.zeros((3, (last + 1 - first) * size + LANES), np.float32)
    _gather_surroundings(
        traces.ca, traces.starts_segment, first, last, np.array(shape.offsets), planes
    )
    corners = np.multiply(centres - first, size, dtype=np.int64, order="C")
    return distance_blocks(planes, corners, size, size, shape.cap).reshape(-1, size * size)


@compiled(allocates=False)
def _gather_surroundings(
    ca: np.ndarray,
    starts_segment: np.ndarray,
    first: int,
    last: int,
    offsets: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Lay the points at each residue's offsets side by side, which makes any window a block."""
    start, end = first, first - 1
    while start > 0 and not starts_segment[start]:
        start -= 1
    at = 0
    for residue in range(first, last + 1):
        if starts_segment[residue]:
            start = residue
        while end < residue or (end + 1 < len(ca) and not starts_segment[end + 1]):
            end += 1
        for offset in offsets:
            source = min(max(residue + offset, start), end)
            for axis in range(3):
                planes[axis, at] = ca[source, axis]
            at += 1


@compiled(allocates=False)
def _fill_blocks(
    planes: np.ndarray,
    corners: np.ndarray,
    rows: int,
    columns: int,
    cap: np.float32,
    step: int,
    out: np.ndarray,
) -> None:
    """Fill `out` with the blocks end to end, taking square roots after each `step` of them."""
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
