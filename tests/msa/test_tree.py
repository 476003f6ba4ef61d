"""Neighbour joining, its root, and the distances that it is given."""

from io import StringIO

import numpy as np
from Bio import Phylo
from hypothesis import given
from hypothesis import strategies as st

from foldlex.msa.tree import member_distances, neighbour_joining


@given(st.integers(2, 12), st.integers(0, 1000))
def test_the_distances_of_a_tree_give_that_tree_back(leaves, seed):
    rng, distances = np.random.default_rng(seed), np.zeros((leaves, leaves))
    groups = list(np.eye(leaves, dtype=bool))
    while len(groups) > 1:
        two = [groups.pop(rng.integers(len(groups))) for _ in range(2)]
        for group in two:  # A branch above each, now and then of no length.
            distances += rng.choice([0, *rng.random(3)]) * (group[:, None] != group)
        groups.append(two[0] | two[1])

    found = neighbour_joining(distances)
    order = found.leaves()
    text = found.renumbered(order).newick([f"n{leaf}" for leaf in order])
    tree = Phylo.read(StringIO(text), "newick")
    assert [leaf.name for leaf in tree.get_terminals()] == [f"n{leaf}" for leaf in order]
    along = [[tree.distance(f"n{a}", f"n{b}") for a in range(leaves)] for b in range(leaves)]
    np.testing.assert_allclose(along, distances, atol=1e-4)
    deepest = max(tree.distance(leaf) for leaf in tree.get_terminals())
    np.testing.assert_allclose(deepest, distances.max() / 2, atol=1e-4)


def square(ab, ac, bc):
    return np.array([[1, ab, ac], [ab, 1, bc], [ac, bc, 1]])


def test_fragments_that_do_not_overlap_are_compared_by_way_of_a_third():
    distances = member_distances(square(0.9, 0.8, np.nan), square(0.7, 1, np.nan))
    np.testing.assert_allclose(distances, 1 - square(0.8, 0.9, 0.7))


def test_an_unknown_sequence_counts_in_proportion_to_the_shape():
    distances = member_distances(square(0.9, 0.8, 0.9), square(0.7, np.nan, np.nan))
    np.testing.assert_allclose(distances, 1 - square(0.8, 0.6, 0.8))
