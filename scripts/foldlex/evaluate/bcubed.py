"""B-cubed agreement between a clustering and known classes (Bagga and Baldwin, 1998)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class BCubed(NamedTuple):
    precision: float  # The mean share of an item's cluster that is of its class.
    recall: float  # The mean share of an item's class that is in its cluster.
    f1: float  # Their harmonic mean.


def b_cubed(clusters: ArrayLike, classes: ArrayLike) -> BCubed:
    """From one cluster and one class for each item.

    >>> b_cubed([1, 1, 2, 2], ["a", "a", "a", "a"])[:2]
    (1.0, 0.5)
    """
    found, known = (np.unique(labels, return_inverse=True)[1] for labels in (clusters, classes))
    if found.shape != known.shape or not len(found):
        raise ValueError("B-cubed needs one cluster and one class for each item")
    cell = np.unique(found * len(known) + known, return_inverse=True)[1]
    both = np.bincount(cell)[cell]
    precision, recall = (float(np.mean(both / np.bincount(x)[x])) for x in (found, known))
    return BCubed(precision, recall, 2 * precision * recall / (precision + recall))
