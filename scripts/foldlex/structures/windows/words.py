"""Turn windows into words, and words into counts."""

import numpy as np
from numpy.typing import NDArray

from foldlex.methods.nearest import NearestMedoid


def label_windows(
    windows: NDArray[np.float32], medoids: NDArray[np.float32] | NearestMedoid
) -> NDArray[np.int32]:
    """The nearest of (K, d) medoids to each of (n, d) windows, whatever else is in the batch.

    With many small batches, pass ``NearestMedoid(medoids)`` to prepare the medoids only once.
    """
    nearest = medoids if isinstance(medoids, NearestMedoid) else NearestMedoid(medoids)
    return nearest.of_rows(windows)[0]


def count_words(
    words: NDArray[np.integer], offsets: NDArray[np.integer], vocabulary: int
) -> NDArray[np.int64]:
    """(groups, vocabulary) counts, where group ``g`` is ``words[offsets[g]:offsets[g + 1]]``.

    >>> count_words(np.array([2, 2, 0, 1]), np.array([0, 3, 4]), 3).tolist()
    [[1, 0, 2], [0, 1, 0]]
    """
    counts = np.empty((len(offsets) - 1, vocabulary), np.int64)
    for group, row in enumerate(counts):
        row[:] = np.bincount(words[offsets[group] : offsets[group + 1]], minlength=vocabulary)
    return counts
