"""Average linkage on sparse similarities."""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.core.types import Float64s, Int32s, Rows
from foldlex.methods.graph import Graph


def average_linkage(graph: Graph, threshold: float, groups: Rows | None = None) -> Rows:
    """Keep merging the two clusters of highest mean similarity, while above `threshold` ≥ 0.

    Starts from `groups` (a label below n for each item) or from single items, and returns such
    labels. Absent pairs count as 0, and only linked clusters merge.
    """
    items = len(graph)
    parent = np.arange(items)
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        parent = first[group]
    # Each item's links are a ring that passes through a head of its own, after all the links.
    links = len(graph.neighbours)
    if links + items >= 2**32:
        raise OverflowError("too many links to cluster")
    following = np.arange(1, links + items + 1, dtype=np.uint32)
    heads, linked = links + np.arange(items), np.diff(graph.starts) > 0
    following[heads] = np.where(linked, graph.starts[:-1], heads)
    following[graph.starts[1:][linked] - 1] = heads[linked]
    ends, sums = graph.neighbours, graph.values[:, 0].astype(np.float64)
    sizes = np.bincount(parent, minlength=items)
    scratch = np.full((3, items + 1), -1)
    _merge(following, ends, sums, parent, sizes, float(threshold), scratch, np.zeros(items + 1))
    while (parent != parent[parent]).any():
        parent = parent[parent]
    return parent


@compiled()
def _merge(
    following: NDArray[np.uint32],
    ends: Int32s,
    sums: Float64s,
    parent: Rows,
    sizes: Rows,
    threshold: float,
    scratch: Rows,
    chain_means: Float64s,
) -> None:
    """Merge by nearest-neighbour chains, and leave the clusters as a union-find forest in `parent`.

    A cluster's links form a ring in `following`, and swapping the successors of two heads joins
    their rings. A link leads to the item in `ends`, and `sums` holds its total similarity.
    """
    chain, link_to, linked_to = scratch[0], scratch[1], scratch[2]
    heads = len(ends)
    for item in range(len(parent)):
        a, b = heads + item, heads + parent[item]  # Join the rings of the starting groups.
        following[a], following[b] = following[b], following[a]
    for start in range(len(parent)):
        chain[0], depth = start, 1 if parent[start] == start else 0
        while depth:
            last, count = chain[depth - 1], 0
            # Walk the ring: drop links within the cluster, and add up those to one other cluster.
            before = heads + last
            while following[before] != heads + last:
                link = np.int64(following[before])
                other = np.int64(ends[link]) if link < heads else last
                while parent[other] != other:
                    parent[other] = parent[parent[other]]
                    other = parent[other]
                if other != last and link_to[other] < 0:
                    link_to[other], linked_to[count], before = link, other, link
                    count += 1
                    continue
                if other != last:
                    sums[link_to[other]] += sums[link]
                following[before] = following[link]
            nearest, highest = -1, threshold
            for n in range(count):
                other = linked_to[n]
                mean = sums[link_to[other]] / (sizes[last] * sizes[other])
                link_to[other] = -1
                if mean > highest:
                    nearest, highest = other, mean
            # Two clusters that are each other's nearest merge; otherwise the chain grows.
            if nearest < 0:
                depth -= 1
            elif depth > 1 and highest <= chain_means[depth - 1] * (1 + 1e-9):  # Ties make no loop.
                nearest = chain[depth - 2]
                a, b = heads + last, heads + nearest
                following[a], following[b] = following[b], following[a]
                parent[last] = nearest
                sizes[nearest] += sizes[last]
                depth = max(depth - 2, 1)
            else:
                chain[depth], chain_means[depth] = nearest, highest
                depth += 1
