"""Where grid windows may lie: at corners i ≤ j from which they cross no break."""

import numpy as np
from numpy.typing import NDArray


def fits_window(starts_segment: NDArray[np.bool_], size: int) -> NDArray[np.bool_]:
    """Whether each residue is the first of `size` in one segment.

    >>> fits_window(np.array([1, 0, 0, 1, 0], bool), 2).tolist()
    [True, True, False, True, False]
    """
    segment = np.cumsum(starts_segment)
    fits = np.zeros(len(segment), bool)
    last = segment[size - 1 :]
    fits[: len(last)] = last == segment[: len(last)]
    return fits


def corner_count(fits: NDArray[np.bool_]) -> int:
    """How many grid windows a chain has."""
    count = int(np.count_nonzero(fits))
    return count * (count + 1) // 2


def draw_corners(
    fits: NDArray[np.bool_], count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """(n, 2) different corners of one chain, all equally likely; every corner if it has few."""
    total = corner_count(fits)
    drawn = np.sort(rng.choice(total, min(count, total), replace=False))
    # Corners are numbered (0, 0), (0, 1), (1, 1), (0, 2), ...
    j = ((np.sqrt(8 * drawn + 1) - 1) // 2).astype(np.int64)
    return np.flatnonzero(fits)[np.stack([drawn - j * (j + 1) // 2, j], axis=1)]
