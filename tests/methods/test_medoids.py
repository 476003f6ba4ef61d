import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from foldlex.methods.medoids import _all_distances, _swap_until_stable, clara, pam


def swap_cost(distances, medoids, leaving, joining):
    """Kaufman and Rousseeuw's four cases."""
    cost = 0.0
    for d in distances:
        other = min((d[s] for s in medoids if s != leaving), default=np.inf)
        if d[leaving] < other:
            cost += other - d[leaving] if other < d[joining] else d[joining] - d[leaving]
        elif d[joining] < other:
            cost += d[joining] - other
    return cost


@given(st.integers(6, 25), st.integers(1, 6), st.integers(0, 100))
def test_no_swap_improves_on_pam(size, count, seed):
    points = np.random.default_rng(seed).normal(size=(size, 4)).astype(np.float32)
    found = pam(points, count, seed=seed)
    distances = cdist(points, points)
    assert len(set(found.rows)) == count
    assert found.quality == pytest.approx(distances[found.rows].min(axis=0).mean(), abs=1e-3)
    for joining in set(range(size)) - set(found.rows):
        assert all(swap_cost(distances, found.rows, m, joining) > -1e-3 for m in found.rows)


@pytest.mark.parametrize("count", [1, 2, 9, 40])
def test_the_swaps_are_those_of_the_kmedoids_package(count):
    kmedoids = pytest.importorskip("kmedoids")
    points = np.random.default_rng(count).normal(size=(400, 6)).astype(np.float32)
    points[300:] = points[100:200]
    expected = kmedoids.fasterpam(_all_distances(points), np.arange(count), 1000, n_cpu=1)
    assert np.array_equal(_swap_until_stable(points, count), expected.medoids)


def test_clara_finds_each_cluster_and_keeps_its_best_sample():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(8), 300)
    points = (20 * np.eye(8)[cluster] + rng.normal(size=(2400, 8))).astype(np.float32)
    found = clara(points, 8, samples=4, threads=1)
    assert cluster[found.rows].tolist() == list(range(8))
    assert found.quality == min(found.sample_qualities) < max(found.sample_qualities)
    assert found.quality == pytest.approx(cdist(points, points[found.rows]).min(1).mean(), 1e-4)
    assert np.array_equal(found.rows, clara(points, 8, samples=4, threads=3).rows)


def test_more_medoids_than_points_are_refused():
    with pytest.raises(ValueError, match="4 medoids cannot be chosen from 3"):
        clara(np.eye(3, dtype=np.float32), 4)
