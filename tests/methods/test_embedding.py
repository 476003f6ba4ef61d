import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from foldlex.methods import embedding
from foldlex.methods.neighbours import direction_bytes


def blobs(count, groups):
    random = np.random.default_rng(0)
    group = random.integers(groups, size=count)
    vectors = random.normal(size=(groups, 64))[group] + 0.6 * random.normal(size=(count, 64))
    return direction_bytes(vectors), group


def test_groups_stay_together_and_dots_stay_apart():
    vectors, group = blobs(400, 25)
    vectors[1], group[1] = vectors[0], group[0]
    for places, again in zip(
        embedding.embed(vectors, 0, 1), embedding.embed(vectors, 0, 2), strict=True
    ):
        assert np.array_equal(places, again)
        distances = np.linalg.norm(places[:, None] - places, axis=2) + 1e9 * np.eye(400)
        assert np.mean(group[distances.argmin(axis=1)] == group) > 0.98
        assert distances[0, 1] > 0.002 * np.ptp(places)


def test_many_copies_do_not_cut_a_vector_off_from_its_group():
    vectors, group = blobs(120, 30)
    places = embedding.embed(np.tile(vectors, (20, 1)), 0, 1)[0].reshape(20, -1, 2).mean(axis=0)
    distances = np.linalg.norm(places[:, None] - places, axis=2) + 1e9 * np.eye(120)
    assert np.mean(group[distances.argmin(axis=1)] == group) > 0.9


@given(arrays(np.int8, st.tuples(st.integers(1, 20), st.just(8)), elements=st.integers(-2, 2)))
def test_any_vectors_get_finite_places(vectors):
    flat, solid = embedding.embed(vectors, threads=1)
    assert flat.shape == (len(vectors), 2) and solid.shape == (len(vectors), 3)
    assert np.isfinite(flat).all() and np.isfinite(solid).all()
