"""Cut windows out of Cα traces."""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES
from foldlex.structures.traces import Traces
from foldlex.structures.windows.distances import distance_blocks
from foldlex.structures.windows.shape import WindowShape

__all__ = ["WindowShape", "cut_windows"]


def cut_windows(
    traces: Traces, centres: NDArray[np.integer], shape: WindowShape
) -> NDArray[np.float32]:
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


@compiled()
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
