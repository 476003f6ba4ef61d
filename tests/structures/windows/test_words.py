import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from foldlex.structures.windows.corners import draw_corners, fits_window
from foldlex.structures.windows.shape import WindowShape
from foldlex.structures.windows.words import GridCounter


def random_walk(length, rng):
    steps = rng.normal(size=(length, 3))
    return np.cumsum(3.8 * steps / np.linalg.norm(steps, axis=1)[:, None], axis=0, dtype=np.float32)


def plain_windows(ca, starts_segment, size, cap):
    firsts = [i for i in range(len(ca) - size + 1) if not starts_segment[i + 1 : i + size].any()]
    if not firsts:
        return np.empty((0, size * size))
    i, j = np.array(firsts)[np.array(np.triu_indices(len(firsts)))]
    blocks = sliding_window_view(np.minimum(cdist(ca, ca), cap), (size, size))
    return blocks[i, j].reshape(len(i), -1)


def assert_agrees_with_plain_counting(ca, starts, medoids, shape):
    distances = cdist(plain_windows(ca, starts, shape.size, shape.cap), medoids)
    could_be = distances < distances.min(axis=1, keepdims=True) + 1e-3
    must_be = could_be[could_be.sum(axis=1) == 1]
    counts = GridCounter(medoids, shape).count(ca, starts)
    assert counts.sum() == len(distances)
    assert (must_be.sum(axis=0) <= counts).all() and (counts <= could_be.sum(axis=0)).all()


@given(st.integers(1, 300), st.integers(2, 18), st.integers(1, 12), st.sampled_from([8, 20, 999]))
def test_counts_agree_with_cutting_every_window(length, size, patterns, cap):
    rng = np.random.default_rng(length)
    ca, starts = random_walk(length, rng), rng.random(length) < 0.02
    medoids = rng.uniform(0, min(cap, 30), (patterns, 1)) + rng.normal(size=(patterns, size**2))
    shape = WindowShape.grid(size, cap)
    assert_agrees_with_plain_counting(ca, starts, medoids.astype(np.float32), shape)


def test_counts_agree_on_real_structures(example_structures, example_profiles):
    medoids = example_profiles.codebook.medoids
    for row in (0, 5, 70):
        chain = example_structures.traces().take([row])
        assert_agrees_with_plain_counting(
            chain.ca, chain.starts_segment, medoids.values, medoids.shape
        )


def test_a_long_chain_needs_far_less_than_its_matrix():
    ca = random_walk(5000, np.random.default_rng(0))
    counter = GridCounter(np.full((1, 100), 20, np.float32), WindowShape.grid(10))
    counter.count(ca[:20], np.zeros(20, bool))
    tracemalloc.start()
    counts = counter.count(ca, np.zeros(5000, bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts.tolist() == [4991 * 4992 // 2]
    assert peak < 25e6


def test_drawing_more_corners_than_there_are_gives_each_once():
    fits = fits_window(np.array([1, 0, 0, 1, 0, 1], bool), 2)
    corners = draw_corners(fits, 100, np.random.default_rng(0))
    assert sorted(map(tuple, corners)) == [(0, 0), (0, 1), (0, 3), (1, 1), (1, 3), (3, 3)]
