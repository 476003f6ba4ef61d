"""Symmetric similarities among items, of which only some pairs may be known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldlex.core.ragged import ranks
from foldlex.core.types import Float32s, Float64s, Floats, Int32s, Mask, Offsets, Rows

Indices: TypeAlias = NDArray[np.integer]  # Of any width, since graphs are large.
SetMeasure: TypeAlias = Literal["jaccard", "mbc"]


@dataclass(frozen=True)
class Graph:
    """A sparse symmetric matrix of similarities, with one or more layers of values.

    Item ``i`` is linked to ``neighbours[starts[i]:starts[i + 1]]``, in ascending order.
    Each link is listed from both ends. An absent pair counts as 0.
    """

    starts: Offsets  # (items + 1,)
    neighbours: Int32s  # (links,)
    values: Float32s  # (links, layers)
    diagonal: Float32s  # (items,) in the first layer, or NaN. No method uses it.

    @classmethod
    def from_pairs(cls, items: int, first: Indices, second: Indices, values: ArrayLike) -> "Graph":
        """Link each item of `first` to that of `second`, with (pairs,) or (pairs, layers) `values`.

        A pair that is listed twice gets its higher value.
        """
        layers = np.asarray(values, np.float32)
        layers = layers if layers.ndim == 2 else layers[:, None]
        diagonal, off_diagonal = np.full(items, np.nan, np.float32), first != second
        np.fmax.at(diagonal, first[~off_diagonal], layers[~off_diagonal, 0])
        first, second, layers = first[off_diagonal], second[off_diagonal], layers[off_diagonal]
        # One number for each link, in both directions, that sorts by item and then by neighbour.
        keys = np.r_[first * np.int64(items) + second, second * np.int64(items) + first]
        layers = layers.take(np.argsort(keys), axis=0, mode="wrap")  # Both directions share a row.
        keys.sort()
        if len(keys):
            new = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
            keys, layers = keys[new], np.maximum.reduceat(layers, new)
        starts = np.searchsorted(keys, np.arange(items + 1) * items)
        return cls(starts, (keys % items).astype(np.int32), layers, diagonal)

    @classmethod
    def from_distinct_pairs(
        cls, items: int, chunks: Callable[[], Iterable[tuple[Indices, Indices, Floats]]]
    ) -> "Graph":
        """`from_pairs` in a third of the memory, where no pair is listed twice.

        `chunks` gives the pairs and their values in batches. It is called twice: to count each
        item's links, and then to fill them in.
        """
        diagonal, starts = np.full(items, np.nan, np.float32), np.zeros(items + 1, np.int64)
        for first, second, values in chunks():
            off_diagonal = first != second
            diagonal[first[~off_diagonal]] = values[~off_diagonal]
            np.add.at(starts[1:], np.r_[first[off_diagonal], second[off_diagonal]], 1)
        starts = np.cumsum(starts)
        # A link is 64 bits: the value's below the neighbour's, so that links sort in place by
        # neighbour. `free` is where each item's next link goes.
        links, free = np.empty((starts[-1], 2), "<i4"), starts[:-1].copy()
        packed = links.view("<i8")[:, 0]
        for first, second, values in chunks():
            off_diagonal = first != second
            bits = values[off_diagonal].astype(np.float32).view(np.uint32)
            for source, end in (
                (first[off_diagonal], second[off_diagonal]),
                (second[off_diagonal], first[off_diagonal]),
            ):
                # A stable argsort of `source`, by the much quicker plain sort.
                keys = np.sort((source.astype(np.int64) << 32) + np.arange(len(source)))
                source, order = keys >> 32, keys & 0xFFFFFFFF
                rank = ranks(source)
                packed[free[source] + rank] = ((end.astype(np.int64) << 32) + bits)[order]
                np.add.at(free, source, 1)
        for start, stop in pairwise(starts.tolist()):
            packed[start:stop].sort()
        return cls(starts, links[:, 1].copy(), links[:, :1].copy().view(np.float32), diagonal)

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> "Graph":
        """From (n, n) or (n, n, layers) similarities, in which NaN marks an absent pair."""
        cells = np.atleast_3d(np.asarray(matrix, np.float32))
        if np.ndim(matrix) < 2 or cells.shape[0] != cells.shape[1] or np.isinf(cells).any():
            raise ValueError("similarities must be a square matrix of finite numbers")
        first, second = np.nonzero(~np.isnan(cells).any(axis=2))
        return cls.from_pairs(len(cells), first, second, cells[first, second])

    def __len__(self) -> int:
        return len(self.diagonal)

    @cached_property
    def items(self) -> Int32s:
        """(links,) the item that each link starts from."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def with_values(self, values: Floats) -> "Graph":
        """The same links with other (links,) or (links, layers) values."""
        layers = values if values.ndim == 2 else values[:, None]
        return replace(self, values=np.ascontiguousarray(layers, np.float32))

    def only(self, links: Mask) -> "Graph":
        """The graph of the links that this (links,) mask keeps."""
        kept = np.flatnonzero(links)
        starts = np.searchsorted(kept, self.starts)
        return Graph(starts, self.neighbours[kept], self.values[kept], self.diagonal)

    def mean(self) -> Float64s:
        """The (layers,) mean similarity over all pairs of different items."""
        return self.values.sum(axis=0, dtype=np.float64) / max(len(self) * (len(self) - 1), 1)


def set_similarities(sets: int, owners: Indices, elements: Indices, measure: SetMeasure) -> Graph:
    """Link the sets that share an element; set ``owners[n]`` holds ``elements[n]``.

    Jaccard is |A ∩ B| / |A or B|, and MBC the mean of |A ∩ B| / |A| and |A ∩ B| / |B|.
    """
    from scipy.sparse import csr_array, triu

    if measure not in ("jaccard", "mbc"):
        raise ValueError(f"sets are compared by 'jaccard' or 'mbc', not {measure!r}")
    shape = sets, int(elements.max(initial=0)) + 1
    holds = csr_array((np.ones(len(owners), bool), (owners, elements)), shape).astype(np.float32)
    shared, sizes = triu(holds @ holds.T, format="coo"), holds.sum(axis=1)
    both, a, b = shared.data, sizes[shared.row], sizes[shared.col]
    values = both / (a + b - both) if measure == "jaccard" else (both / a + both / b) / 2
    return Graph.from_pairs(sets, shared.row, shared.col, values)


def best_of_each(groups: Indices, values: Floats, count: int) -> Rows:
    """Where the first highest value of each group is, or -1 for a group without values.

    >>> best_of_each(np.array([2, 0, 2, 2]), np.array([1.0, 5, 3, 3]), 3).tolist()
    [1, -1, 2]
    """
    highest, best = np.full(count, -np.inf, values.dtype), np.full(count, -1)
    np.maximum.at(highest, groups, values)
    tied = np.flatnonzero(values == highest[groups])
    found, first = np.unique(groups[tied], return_index=True)
    best[found] = tied[first]
    return best


def members_of(labels: Indices) -> list[Rows]:
    """The items that have each label, by ascending label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
