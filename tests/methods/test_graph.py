import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.methods.graph import Graph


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
