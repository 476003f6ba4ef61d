"""Ragged arrays: runs of different lengths, laid end to end in one flat array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Mask, Offsets, Rows


def offsets_of(lengths: Sequence[int] | NDArray[Any]) -> Offsets:
    """Where each of several runs laid end to end starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def counts_of(flags: Mask, offsets: Offsets) -> Rows:
    """How many of `flags` are set in each run."""
    return np.diff(np.searchsorted(np.flatnonzero(flags), offsets))


def concat_ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Rows:
    """The ranges ``start:start + length``, end to end.

    >>> concat_ranges(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def ranks(groups: NDArray[Any]) -> Rows:
    """Each row's number, from 0, among the rows of its group. `groups` is sorted.

    >>> ranks(np.array([2, 2, 2, 5, 7, 7])).tolist()
    [0, 1, 2, 0, 0, 1]
    """
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def rows_in_groups(sizes: NDArray[Any], total: int) -> list[Rows]:
    """The rows' numbers, split into runs whose sizes add up to about `total`."""
    group = (np.cumsum(sizes) - sizes) // total
    runs = np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(group)) + 1)
    return runs if len(sizes) else []
