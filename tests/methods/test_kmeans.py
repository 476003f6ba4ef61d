import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex.evaluate.measures import b_cubed
from foldlex.methods.kmeans import centroids, divisive_ward, intelligent_kmeans


def scatter_within(points, labels):
    return sum(points[labels == k].var(axis=0).sum() * (labels == k).sum() for k in set(labels))


def test_planted_clusters_are_found():
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=200)
    points = 10 * np.eye(8)[truth] + rng.normal(scale=0.5, size=(200, 8))
    assert b_cubed(intelligent_kmeans(points), truth).f1 == 1
    assert b_cubed(divisive_ward(points).labels(5), truth).f1 == 1


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_every_point_ends_nearest_to_its_own_centroid(seed, count):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    labels = intelligent_kmeans(points)
    distances = np.linalg.norm(points[:, None] - centroids(points, labels), axis=2)
    assert (distances.argmin(axis=1) == labels).all()


@given(st.integers(0, 10**6), st.integers(1, 20))
def test_the_undone_splits_cost_the_scatter_within_clusters(seed, count):
    points = np.random.default_rng(seed).integers(3, size=(count, 2)) / 3  # With repeats.
    merges = divisive_ward(points)
    for clusters in range(1, count + 1):
        within = scatter_within(points, merges.labels(clusters))
        assert merges.costs[: count - clusters].sum() == pytest.approx(within)
