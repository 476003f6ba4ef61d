import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from foldlex.methods.graph import Graph, members_of
from foldlex.methods.linkage import average_linkage


def plain_linkage(cells, threshold, clusters):
    while len(clusters) > 1:
        pairs = [(a, b) for a in clusters for b in clusters if a < b]
        a, b = max(pairs, key=lambda pair: cells[np.ix_(*pair)].mean())
        if cells[np.ix_(a, b)].mean() <= threshold:
            break
        clusters = clusters - {a, b} | {tuple(sorted(a + b))}
    return clusters


def as_sets(labels):
    return {tuple(members.tolist()) for members in members_of(labels)}


@given(st.integers(0, 10**6), st.integers(1, 20), st.sampled_from([0.01, 0.2, 0.6]), st.booleans())
def test_it_agrees_with_merging_the_best_pair_each_time(seed, items, threshold, grouped):
    rng = np.random.default_rng(seed)
    cells = np.triu(rng.uniform(-0.3, 1, (items, items)) * (rng.random((items, items)) < 0.5), 1)
    groups = rng.integers(items, size=items) if grouped else np.arange(items)
    graph = Graph.from_pairs(items, *np.nonzero(cells), cells[np.nonzero(cells)])
    expected = plain_linkage(cells + cells.T, threshold, as_sets(groups))
    assert as_sets(average_linkage(graph, threshold, groups)) == expected


def test_ties_end_in_one_cluster():
    assert len(set(average_linkage(Graph.from_matrix(np.full((60, 60), 0.1)), 0.05))) == 1
