"""Symmetric similarities among items, of which only some pairs may be known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Rows = NDArray[np.integer]


@dataclass(frozen=True)
class Graph:
    """Item ``i`` is linked to ``neighbours[starts[i]:starts[i + 1]]``, in ascending order.

    Each link is listed from both ends, with a value in each layer. An absent pair counts as 0.
    """

    starts: NDArray[np.int64]  # (items + 1,)
    neighbours: NDArray[np.int32]  # (links,)
    values: NDArray[np.float32]  # (links, layers)
    own: NDArray[np.float32]  # (items,) the first layer's diagonal or NaN; no method uses it.

    @classmethod
    def from_pairs(cls, items: int, first: Rows, second: Rows, values: ArrayLike) -> "Graph":
        """`values` is (pairs,) or (pairs, layers). A pair listed twice has its higher value."""
        layers = np.asarray(values, np.float32)
        layers = layers if layers.ndim == 2 else layers[:, None]
        own, other = np.full(items, np.nan, np.float32), first != second
        np.fmax.at(own, first[~other], layers[~other, 0])
        first, second, layers = first[other], second[other], layers[other]
        keys = np.r_[first * np.int64(items) + second, second * np.int64(items) + first]
        layers = layers.take(np.argsort(keys), axis=0, mode="wrap")
        keys.sort()
        if len(keys):
            new = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
            keys, layers = keys[new], np.maximum.reduceat(layers, new)
        starts = np.searchsorted(keys, np.arange(items + 1) * items)
        return cls(starts, (keys % items).astype(np.int32), layers, own)

    @classmethod
    def from_distinct_pairs(
        cls, items: int, chunks: Callable[[], Iterable[tuple[Rows, Rows, NDArray[np.floating]]]]
    ) -> "Graph":
        """`from_pairs` in a third of the memory, where no pair is listed twice.

        `chunks` gives some pairs and their values at a time, and is called twice.
        """
        own, starts = np.full(items, np.nan, np.float32), np.zeros(items + 1, np.int64)
        for first, second, values in chunks():
            other = first != second
            own[first[~other]] = values[~other]
            np.add.at(starts[1:], np.r_[first[other], second[other]], 1)
        starts = np.cumsum(starts)
        # A link is a value and a neighbour, which read together as one number sort by neighbour.
        links, free = np.empty((starts[-1], 2), "<i4"), starts[:-1].copy()
        numbers = links.view("<i8")[:, 0]
        for first, second, values in chunks():
            other = first != second
            bits = values[other].astype(np.float32).view(np.uint32)
            for source, end in ((first[other], second[other]), (second[other], first[other])):
                keys = np.sort((source.astype(np.int64) << 32) + np.arange(len(source)))
                source, order = keys >> 32, keys & 0xFFFFFFFF
                rank = np.arange(len(source)) - np.searchsorted(source, source)
                numbers[free[source] + rank] = ((end.astype(np.int64) << 32) + bits)[order]
                np.add.at(free, source, 1)
        for start, stop in pairwise(starts.tolist()):
            numbers[start:stop].sort()
        return cls(starts, links[:, 1].copy(), links[:, :1].copy().view(np.float32), own)

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> "Graph":
        """From (n, n) or (n, n, layers) similarities, in which NaN marks an absent pair."""
        cells = np.atleast_3d(np.asarray(matrix, np.float32))
        if np.ndim(matrix) < 2 or cells.shape[0] != cells.shape[1] or np.isinf(cells).any():
            raise ValueError("similarities must be a square matrix of finite numbers")
        first, second = np.nonzero(~np.isnan(cells).any(axis=2))
        return cls.from_pairs(len(cells), first, second, cells[first, second])

    def __len__(self) -> int:
        return len(self.own)

    @cached_property
    def items(self) -> NDArray[np.int32]:
        """(links,) the item that each link starts from."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def with_values(self, values: NDArray[np.floating]) -> "Graph":
        layers = values if values.ndim == 2 else values[:, None]
        return replace(self, values=np.ascontiguousarray(layers, np.float32))

    def only(self, links: NDArray[np.bool_]) -> "Graph":
        kept = np.flatnonzero(links)
        starts = np.searchsorted(kept, self.starts)
        return Graph(starts, self.neighbours[kept], self.values[kept], self.own)

    def mean(self) -> NDArray[np.float64]:
        """(layers,) over all pairs of different items."""
        return self.values.sum(axis=0, dtype=np.float64) / max(len(self) * (len(self) - 1), 1)


def best_of_each(groups: Rows, values: NDArray[np.floating], count: int) -> NDArray[np.int64]:
    """Where the first highest value of each group is, or -1 for a group without values.

    >>> best_of_each(np.array([2, 0, 2, 2]), np.array([1.0, 5, 3, 3]), 3).tolist()
    [1, -1, 2]
    """
    highest, best = np.full(count, -np.inf, values.dtype), np.full(count, -1)
    np.maximum.at(highest, groups, values)
    places = np.flatnonzero(values == highest[groups])
    found, first = np.unique(groups[places], return_index=True)
    best[found] = places[first]
    return best


def members_of(labels: Rows) -> list[NDArray[np.int64]]:
    """The items that have each label, by ascending label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
