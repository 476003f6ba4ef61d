"""Where grid windows may lie: at corners i ≤ j from which they cross no break."""

import numpy as np

from foldlex.core.types import Mask, Rows


def fits_window(starts_segment: Mask, size: int) -> Mask:
    """Whether each residue is the first of `size` in one segment.

    >>> fits_window(np.array([1, 0, 0, 1, 0], bool), 2).tolist()
    [True, True, False, True, False]
    """
    segment = np.cumsum(starts_segment)
    fits = np.zeros(len(segment), bool)
    last = segment[size - 1 :]
    fits[: len(last)] = last == segment[: len(last)]
    return fits


def corner_count(fits: Mask) -> int:
    """How many grid windows a chain has, given its `fits_window`."""
    count = int(np.count_nonzero(fits))
    return count * (count + 1) // 2


def draw_corners(fits: Mask, count: int, rng: np.random.Generator) -> Rows:
    """(n, 2) different corners of one chain, all equally likely; every corner if it has few."""
    total = corner_count(fits)
    drawn = np.sort(rng.choice(total, min(count, total), replace=False))
    # Corners are numbered (0, 0), (0, 1), (1, 1), (0, 2), ...
    j = ((np.sqrt(8 * drawn + 1) - 1) // 2).astype(np.int64)
    return np.flatnonzero(fits)[np.stack([drawn - j * (j + 1) // 2, j], axis=1)]
