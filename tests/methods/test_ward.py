from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster.hierarchy import fcluster, linkage

from foldlex.methods.ward import ward


def rise(a, b):
    return len(a) * len(b) / (len(a) + len(b)) * np.sum((a.mean(0) - b.mean(0)) ** 2)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(arrays(float, st.tuples(st.integers(1, 10), st.integers(1, 3)), elements=st.integers(0, 3)))
def test_every_merge_is_a_cheapest_one_by_the_formula_even_with_ties(points):
    merges = ward(points)
    alive = {i: points[i : i + 1] for i in range(len(points))}
    for step, ((a, b), cost) in enumerate(zip(*merges, strict=True)):
        assert cost == pytest.approx(rise(alive[a], alive[b]), abs=1e-9)
        assert cost <= min(rise(*pair) for pair in combinations(alive.values(), 2)) + 1e-9
        alive[len(points) + step] = np.vstack([alive.pop(a), alive.pop(b)])
    assert merges.costs.sum() == pytest.approx(np.sum((points - points.mean(0)) ** 2), abs=1e-9)


def test_agrees_with_scipy_far_from_the_origin():
    points = np.random.default_rng(0).normal(1e6, 1, (300, 4))
    merges, reference = ward(points), linkage(points, "ward")
    assert merges.children.tolist() == reference[:, :2].tolist()
    np.testing.assert_allclose(np.sqrt(2 * merges.costs), reference[:, 2], rtol=1e-8)
    labels = merges.labels(7)
    assert len(set(zip(labels, fcluster(reference, 7, "maxclust"), strict=True))) == 7
    assert list(dict.fromkeys(labels)) == list(range(7))


def test_sizes_stand_for_repeated_points():
    points, sizes = np.random.default_rng(1).normal(size=(6, 2)), [1, 4, 2, 1, 3, 1]
    repeated = ward(np.repeat(points, sizes, axis=0))
    np.testing.assert_allclose(ward(points, sizes).costs, repeated.costs[-5:])


def test_a_threshold_keeps_the_merges_up_to_it():
    merges = ward([[0.0], [2.0], [10.0]])
    assert [merges.clusters_within(t) for t in (1.9, 2.1, 53, 55)] == [3, 2, 2, 1]


@pytest.mark.parametrize("arguments", [([[np.nan]],), ([1.0, 2.0],), ([[1.0], [2.0]], [1, 0])])
def test_unusable_points_are_refused(arguments):
    with pytest.raises(ValueError, match="Ward's method needs"):
        ward(*arguments)
