"""The members' tree: neighbour joining on distances from the alignment, rooted at its midpoint."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.types import Float64s, Floats
from foldlex.io.newick import newick_text

Branches: TypeAlias = dict[int, dict[int, float]]  # Each node's neighbours, and how far they are.


class Tree(NamedTuple):
    """A rooted binary tree. Its first nodes are the leaves, and each other follows its children."""

    children: list[list[int]]  # Of each node that is no leaf.
    lengths: list[float]  # Of the branch above each node.

    def leaves(self) -> list[int]:
        """In the order in which they are written and drawn."""
        count, found, waiting = len(self.children) + 1, [], [len(self.lengths) - 1]
        while waiting:
            if (node := waiting.pop()) < count:
                found.append(node)
            else:
                waiting += reversed(self.children[node - count])
        return found

    def renumbered(self, order: Sequence[int]) -> "Tree":
        """The same tree, with leaf ``order[n]`` as leaf ``n``."""
        old = [*order, *range(len(order), len(self.lengths))]
        new = np.argsort(old)
        return Tree(new[self.children].tolist(), [self.lengths[node] for node in old])

    def newick(self, names: Sequence[str]) -> str:
        """As text, with these names for the leaves."""
        return newick_text(self.children, self.lengths, names)


def member_distances(lddt: Floats, identity: Floats) -> Float64s:
    """(members, members) the mean of 1 - lDDT and 1 - identity, from 0 to 1.

    Shape alone would sort close relatives by their conformation, or by the quality of the model.
    Where a sequence is unknown, its part is in proportion to the shape's, as in the other pairs.
    Two members that share too few columns are as far apart as they are by way of a third.
    """
    shape, sequence = 1 - lddt, 1 - identity
    both = ~np.isnan(shape + sequence)
    ratio = sequence[both].sum() / shape[both].sum() if shape[both].any() else 1
    direct = (shape + np.where(both, sequence, np.minimum(ratio * shape, 1))) / 2
    np.fill_diagonal(direct, 0)
    unknown = np.isnan(direct)
    direct[unknown] = 1
    distances = direct.copy()
    for member in np.flatnonzero(unknown.any(axis=1)):
        distances[member, unknown[member]] = (direct[unknown[member]] + direct[member]).min(axis=1)
    return distances


def neighbour_joining(distances: Float64s) -> Tree:
    """The tree of Saitou and Nei (1987), for two or more leaves. Negative branches become 0."""
    table, nodes = distances.copy(), list(range(len(distances)))
    sums, branches = table.sum(axis=1), defaultdict[int, dict[int, float]](dict)
    for parent in range(len(table), 2 * len(table) - 2):
        size = len(nodes)
        a, b = _neighbours(table, sums, size)
        between = table[a, b]
        to_a = np.clip((between + (sums[a] - sums[b]) / (size - 2)) / 2, 0, max(between, 0))
        _link(branches, parent, nodes[a], to_a)
        _link(branches, parent, nodes[b], between - to_a)

        # The parent takes the place of a, and the last node that of b.
        to_parent = (table[a, :size] + table[b, :size] - between) / 2
        sums[:size] -= to_parent + between
        table[a, :size] = table[:size, a] = to_parent
        nodes[a], sums[a] = parent, to_parent.sum()
        table[b, :size] = table[:size, b] = table[size - 1, :size].copy()
        table[b, b], sums[b], nodes[b] = 0, sums[size - 1], nodes[-1]
        nodes.pop()
    _link(branches, nodes[0], nodes[1], table[0, 1])
    return _rooted_at_midpoint(branches, len(distances))


@compiled()
def _neighbours(table: Float64s, sums: Float64s, size: int) -> tuple[int, int]:
    """The two of the first `size` nodes that are to be joined next, in ascending order."""
    lowest, pair = np.inf, (0, 1)
    for b in range(size):
        for a in range(b):
            criterion = (size - 2) * table[b, a] - sums[a] - sums[b]
            if criterion < lowest:
                lowest, pair = criterion, (a, b)
    return pair


def _link(branches: Branches, one: int, other: int, length: float) -> None:
    branches[one][other] = branches[other][one] = round(max(float(length), 0), 6)


def _walk(branches: Branches, start: int) -> tuple[dict[int, int], dict[int, float]]:
    """Each node's predecessor on the way from `start`, and its distance; predecessors first."""
    before, far, nodes = {start: start}, {start: 0.0}, [start]
    for node in nodes:  # The list grows as nodes are reached.
        for neighbour, length in branches[node].items():
            if neighbour not in before:
                before[neighbour], far[neighbour] = node, far[node] + length
                nodes.append(neighbour)
    return before, far


def _rooted_at_midpoint(branches: Branches, leaves: int) -> Tree:
    """The root lies halfway between the two leaves that are farthest apart."""
    one = max(range(leaves), key=_walk(branches, 0)[1].__getitem__)
    before, far = _walk(branches, one)
    lower = max((leaf for leaf in range(leaves) if leaf != one), key=far.__getitem__)
    half = far[lower] / 2
    while far[before[lower]] > half:
        lower = before[lower]
    upper, root = before[lower], len(branches)
    del branches[lower][upper], branches[upper][lower]
    _link(branches, root, lower, far[lower] - half)
    _link(branches, root, upper, half - far[upper])

    parents = _walk(branches, root)[0]
    number = {leaf: leaf for leaf in range(leaves)}
    children, lengths, sizes = [], [0.0] * len(branches), [1] * leaves
    for node in reversed(parents):
        if node >= leaves:
            below = [number[each] for each in branches[node] if each != parents[node]]
            number[node] = len(sizes)
            children.append(sorted(below, key=lambda child: (sizes[child], child)))
            sizes.append(sum(sizes[child] for child in below))
        if node != root:
            lengths[number[node]] = branches[node][parents[node]]
    return Tree(children, lengths)
