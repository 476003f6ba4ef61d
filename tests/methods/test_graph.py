import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.methods.graph import Graph, set_similarities


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 25), st.integers(1, 5))
def test_chunks_of_distinct_pairs_give_the_same_graph(items, chunks):
    rng = np.random.default_rng(items)
    pairs = rng.permuted(rng.permutation(np.c_[np.triu_indices(items)]), axis=1)[::2]
    columns = *pairs.T, rng.normal(size=len(pairs))
    parts = list(zip(*(np.array_split(column, chunks) for column in columns), strict=True))
    found, expected = (
        Graph.from_distinct_pairs(items, lambda: parts),
        Graph.from_pairs(items, *columns),
    )
    for name, array in vars(expected).items():
        assert np.array_equal(getattr(found, name), array, equal_nan=True)


@given(st.lists(st.lists(st.integers(0, 9), min_size=1), min_size=1, max_size=6))
def test_both_measures_agree_with_python_sets(lists):
    owners, elements = np.array([(n, x) for n, items in enumerate(lists) for x in items]).T
    sets = list(map(set, lists))
    formulas = {
        "jaccard": lambda a, b: len(a & b) / len(a | b),
        "mbc": lambda a, b: (len(a & b) / len(a) + len(a & b) / len(b)) / 2,
    }
    for measure, formula in formulas.items():
        graph = set_similarities(len(sets), owners, elements, measure)
        found = np.diag(graph.diagonal)
        found[graph.items, graph.neighbours] = graph.values[:, 0]
        assert found == pytest.approx(np.array([[formula(a, b) for a in sets] for b in sets]))
