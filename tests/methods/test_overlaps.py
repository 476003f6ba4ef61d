import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex.methods.overlaps import set_similarities


@given(st.lists(st.lists(st.integers(0, 9), min_size=1), min_size=1, max_size=6))
def test_both_measures_agree_with_python_sets(lists):
    owners, elements = np.array([(n, x) for n, some in enumerate(lists) for x in some]).T
    sets = list(map(set, lists))
    formulas = {
        "jaccard": lambda a, b: len(a & b) / len(a | b),
        "mbc": lambda a, b: (len(a & b) / len(a) + len(a & b) / len(b)) / 2,
    }
    for measure, formula in formulas.items():
        graph = set_similarities(len(sets), owners, elements, measure)
        found = np.diag(graph.own)
        found[graph.items, graph.neighbours] = graph.values[:, 0]
        assert found == pytest.approx(np.array([[formula(a, b) for a in sets] for b in sets]))
