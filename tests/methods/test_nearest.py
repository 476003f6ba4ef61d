import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from foldlex.methods.nearest import NearestMedoid


@given(st.integers(0, 100), st.integers(1, 40), st.integers(1, 30))
def test_agrees_with_all_distances(points, medoids, dimensions):
    rng = np.random.default_rng(points)
    x, m = (rng.uniform(0, 20, (n, dimensions)).astype(np.float32) for n in (points, medoids))
    labels, distances = NearestMedoid(m).of_rows(x)
    expected = cdist(x, m)
    np.testing.assert_allclose(expected[np.arange(points), labels], expected.min(1), atol=1e-2)
    np.testing.assert_allclose(distances, expected.min(1), atol=1e-2)


def test_the_first_of_equal_medoids_wins():
    medoids = np.tile(np.eye(3, dtype=np.float32), (4, 1))
    assert NearestMedoid(medoids).of_rows(medoids)[0].tolist() == [0, 1, 2] * 4


@given(st.integers(0, 1000), st.floats(0.05, 1))
def test_reading_in_place_equals_copying_bit_for_bit_in_any_batch(seed, share):
    rng = np.random.default_rng(seed)
    values, steps = rng.random(300, np.float32), np.array([0, 1, 2, 20, 21, 22])
    nearest = NearestMedoid(rng.random((13, 6), np.float32))
    starts = np.flatnonzero(rng.random(300 - 22) < share)
    everywhere = nearest.of_rows(values[np.arange(300 - 22)[:, None] + steps])
    for found, expected in zip(nearest.in_place(values, starts, steps), everywhere, strict=True):
        assert np.array_equal(found, expected[starts])
