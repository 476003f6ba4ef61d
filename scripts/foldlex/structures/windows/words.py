"""Words: the nearest medoid of each window, and how often each occurs in a chain."""

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.types import Float32s, Int32s, Mask, Rows
from foldlex.methods.nearest import NearestMedoid
from foldlex.structures.windows.corners import corner_count, fits_window
from foldlex.structures.windows.distances import distance_matrix
from foldlex.structures.windows.shape import WindowShape

_BAND_ROWS = 128  # Rows of corners at a time, so that memory grows with length, not its square.


def label_windows(windows: Float32s, medoids: Float32s | NearestMedoid) -> Int32s:
    """The nearest of (K, d) medoids to each of (n, d) windows, whatever else is in the batch.

    With many small batches, pass ``NearestMedoid(medoids)`` to prepare the medoids only once.
    """
    nearest = medoids if isinstance(medoids, NearestMedoid) else NearestMedoid(medoids)
    return nearest.of_rows(windows)[0]


class GridCounter:
    """Counts all the grid windows of a chain by their nearest of (K, m·m) medoids.

    Windows are read in place from bands of the distance matrix. Those that lie wholly at the cap,
    which in a long chain are most, share one word and are only counted.
    """

    def __init__(self, medoids: Float32s, shape: WindowShape) -> None:
        self._nearest = NearestMedoid(medoids)
        self._shape = shape
        far_window = np.full((1, shape.size**2), shape.cap, np.float32)
        self._far_word = label_windows(far_window, self._nearest)[0]

    def count(self, ca: Float32s, starts_segment: Mask) -> Rows:
        """The (K,) counts of one chain, given its (n, 3) trace."""
        size, cap = self._shape.size, np.float32(self._shape.cap)
        fits = fits_window(starts_segment, size)
        counts = np.zeros(self._nearest.count, np.int64)
        for top in range(0, len(ca) - size + 1, _BAND_ROWS):
            band = distance_matrix(ca[top:], self._shape.cap, rows=_BAND_ROWS + size - 1)
            starts = np.empty(band.size, np.int64)
            starts = starts[: _list_near_windows(band, fits[top:], size, cap, starts)]
            steps = (np.arange(size)[:, None] * band.shape[1] + np.arange(size)).ravel()
            words, _ = self._nearest.in_place(band, starts, steps)
            counts += np.bincount(words, minlength=len(counts))
        counts[self._far_word] += corner_count(fits) - counts.sum()
        return counts


@compiled()
def _list_near_windows(
    band: np.ndarray, fits: np.ndarray, size: int, cap: np.float32, starts: np.ndarray
) -> int:
    """List in `starts` the flat index of each window with a distance under `cap`; count them."""
    rows, columns = band.shape
    last_near_row = np.empty(columns, np.int32)
    last_near_row[:] = -1
    found = 0
    for row in range(rows):
        for column in range(columns):
            last_near_row[column] = row if band[row, column] < cap else last_near_row[column]
        i = row - size + 1
        if i < 0 or not fits[i]:
            continue
        last_near_column = i  # The diagonal is always near.
        for j in range(i, i + size - 1):
            last_near_column = j if last_near_row[j] >= i else last_near_column
        for j in range(i, columns - size + 1):
            right = j + size - 1
            last_near_column = right if last_near_row[right] >= i else last_near_column
            starts[found] = i * columns + j
            found += fits[j] & (last_near_column >= j)
    return found
