from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from foldlex.methods import neighbours
from foldlex.methods.neighbours import (
    direction_bytes,
    likely_neighbours,
    matrix_blocks,
    nearest_neighbours,
    neighbour_graph,
)

metrics = st.sampled_from(["cosine", "euclidean"])


def joined(blocks, name):
    return np.concatenate([getattr(block, name) for block in blocks])


@given(st.integers(2, 700), st.integers(1, 40), metrics, st.booleans())
def test_agrees_with_sorting_the_whole_matrix(size, count, metric, among_themselves):
    rng = np.random.default_rng(size)
    targets = rng.random((size, 7), np.float32)
    queries = targets if among_themselves else rng.random((90, 7), np.float32)
    with patch.object(neighbours, "_TILE_COLUMNS", 300 if size % 2 else 10):
        pool = None if among_themselves else targets
        blocks = list(nearest_neighbours(queries, pool, count, metric))
    distances = cdist(queries, targets, metric)
    if among_themselves:
        np.fill_diagonal(distances, np.inf)
    expected = np.sort(distances)[:, : min(count, size - among_themselves)]
    found = joined(blocks, "targets")
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), expected, atol=1e-5)
    reported = {"cosine": 1 - joined(blocks, "cosine"), "euclidean": joined(blocks, "euclidean")}
    for name, values in reported.items():
        true = np.take_along_axis(cdist(queries, targets, name), found, 1)
        np.testing.assert_allclose(values, true, atol=1e-6)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_the_whole_matrix_comes_in_blocks(metric, monkeypatch):
    monkeypatch.setattr(neighbours, "_BLOCK_VALUES", 1)
    vectors = np.random.default_rng(0).random((70, 5), np.float32)
    blocks = [values for _, values in matrix_blocks(vectors, vectors, metric)]
    expected = cdist(vectors, vectors, metric)
    assert len(blocks) == 3
    np.testing.assert_allclose(
        np.vstack(blocks), 1 - expected if metric == "cosine" else expected, atol=1e-6
    )


def test_copies_come_in_order_and_a_zero_vector_has_cosine_zero():
    (found,) = nearest_neighbours(np.array([[1.0, 2], [0, 0], [1, 2], [1, 2]]), None, 3)
    assert found.targets[2].tolist() == [0, 3, 1]
    assert found.cosine[2].tolist() == [1, 1, 0]
    assert found.euclidean[2, 0] == 0


def test_one_vector_has_no_neighbours():
    assert list(nearest_neighbours(np.ones((1, 3)), None, 5)) == []


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_likely_neighbours_are_nearly_the_nearest_for_any_threads(metric):
    rng = np.random.default_rng(0)
    points = (5 + rng.normal(size=(3000, 4)) @ rng.normal(size=(4, 20))).astype(np.float32)
    points[:600] = points[0]  # A cell too large for one tile, and many that start alike.

    def targets(blocks):
        return np.concatenate([block.targets for block in blocks])

    exact = targets(nearest_neighbours(points, None, 5, metric))
    likely = targets(likely_neighbours(points, 5, 1200, metric, threads=1))
    assert (exact[:, :, None] == likely[:, None]).any(axis=2).mean() > 0.9  # By chance, 0.4.
    assert (likely != np.arange(3000)[:, None]).all()
    assert np.array_equal(likely, targets(likely_neighbours(points, 5, 1200, metric, threads=2)))


@pytest.mark.parametrize(("candidates", "min_recall"), [(3000, 0.999), (900, 0.95)])
def test_the_graph_of_int8_vectors_has_their_cosines_for_any_threads(candidates, min_recall):
    rng = np.random.default_rng(0)
    blobs = rng.normal(size=(30, 64))[rng.integers(30, size=3000)]
    vectors = direction_bytes(blobs + 0.6 * rng.normal(size=blobs.shape))
    found, cosines = neighbour_graph(vectors, 15, candidates, threads=1)
    true = 1 - cdist(vectors, vectors, "cosine") - 9 * np.eye(3000)
    wanted = np.argpartition(-true, 15)[:, :15]
    assert (found[:, :, None] == wanted[:, None]).any(axis=2).mean() > min_recall
    np.testing.assert_allclose(cosines, np.take_along_axis(true, found, 1), atol=1e-6)
    assert (np.diff(cosines) <= 0).all()
    assert np.array_equal(found, neighbour_graph(vectors, 15, candidates, threads=3)[0])


def test_copies_of_one_vector_are_not_all_compared_with_each_other():
    cells = neighbours._Cells(np.ones((5000, 4), np.float32), 300, "cosine", 1)
    assert len(cells.candidates_of(np.arange(4900, 5000))) == 400
