"""Count the words of all the grid windows of a chain, without cutting any of them out."""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.methods.nearest import NearestMedoid
from foldlex.structures.windows.corners import corner_count, fits_window
from foldlex.structures.windows.distances import distance_matrix
from foldlex.structures.windows.shape import WindowShape
from foldlex.structures.windows.words import count_words, label_windows

_BAND = 128  # Rows of corners at a time, so that memory grows with length and not its square.


class GridCounter:
    """Counts a chain's windows by their nearest of (K, m·m) medoids."""

    def __init__(self, medoids: NDArray[np.float32], shape: WindowShape) -> None:
        self._nearest = NearestMedoid(medoids)
        self._shape = shape
        far_window = np.full((1, shape.size**2), shape.cap, np.float32)
        self._far_word = label_windows(far_window, self._nearest)[0]

    def count(
        self, ca: NDArray[np.float32], starts_segment: NDArray[np.bool_]
    ) -> NDArray[np.int64]:
        """The (K,) counts of one chain, given its (n, 3) trace."""
        size, cap = self._shape.size, np.float32(self._shape.cap)
        fits = fits_window(starts_segment, size)
        counts = np.zeros(self._nearest.count, np.int64)
        for top in range(0, len(ca) - size + 1, _BAND):
            band = distance_matrix(ca[top:], self._shape.cap, rows=_BAND + size - 1)
            starts = np.empty(band.size, np.int64)
            starts = starts[: _list_near_windows(band, fits[top:], size, cap, starts)]
            steps = (np.arange(size)[:, None] * band.shape[1] + np.arange(size)).ravel()
            words, _ = self._nearest.in_place(band, starts, steps)
            counts += count_words(words, np.array([0, len(words)]), len(counts))[0]
        counts[self._far_word] += corner_count(fits) - counts.sum()
        return counts


@compiled()
def _list_near_windows(
    band: np.ndarray, fits: np.ndarray, size: int, cap: np.float32, starts: np.ndarray
) -> int:
    """Put the flat index of each window with a distance under `cap` in `starts`; say how many."""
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
