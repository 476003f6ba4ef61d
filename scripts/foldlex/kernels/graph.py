"""Symmetric similarities among items, of which only some pairs may be known."""

from dataclasses import dataclass, replace
from functools import cached_property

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
