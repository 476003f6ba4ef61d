from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex.methods.addis import MAX_EXACT_ITEMS, addi_s, spectral_bound
from foldlex.methods.graph import Graph

SEEDS = st.integers(0, 10**6)


def noise(seed, items, layers=1, absent=0.0):
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(items, items, layers)).astype(np.float32)
    cells[rng.random((items, items)) < absent] = np.nan
    return cells + cells.swapaxes(0, 1)


def shifted(cells, shift):
    return (np.nan_to_num(cells).astype(float) - shift) * (1 - np.eye(len(cells)))[..., None]


def criterion(cells, members):
    totals = cells[np.ix_(members, members)].sum(axis=(0, 1))
    return np.square(np.maximum(totals, 0) / len(members)).sum()


@pytest.mark.parametrize("layers", [1, 3])
def test_the_first_cluster_is_nearly_always_the_best_of_all_subsets(layers):
    subsets = [list(some) for size in range(2, 9) for some in combinations(range(8), size)]
    ratios = []
    for seed in range(30):
        cells = shifted(noise(seed, 8, layers), 0)
        best = max(criterion(cells, some) for some in subsets)
        ratios.append(criterion(cells, addi_s(cells).clusters[0]) / best)
    assert np.mean(np.isclose(ratios, 1)) >= 0.9 and min(ratios) > 0.8


@given(SEEDS, st.sampled_from([2, 9, 40]), st.sampled_from([-0.25, 0, 0.5]))
def test_each_cluster_is_strict_among_the_items_left(seed, items, shift):
    check_strict(noise(seed, items, absent=0.3), shift)


def test_large_sets_are_strict_too():
    check_strict(noise(0, MAX_EXACT_ITEMS + 100, absent=0.7), 0)


def check_strict(given, shift):
    cells, left = shifted(given, shift)[..., 0], np.ones(len(given), bool)
    found = addi_s(given, shift)
    for members, (intensity,) in zip(found.clusters, found.intensities, strict=True):
        assert left[members].all()
        left[members] = False
        attraction = cells[:, members].mean(axis=1)
        assert intensity == pytest.approx(attraction[members].mean())
        assert (attraction[left] <= intensity / 2 + 1e-6).all()
        assert (attraction[members] >= intensity / 2 - 1e-6).all()
    assert (cells[np.ix_(left, left)] <= 0).all()


@given(SEEDS, st.integers(2, 25), st.integers(1, 3), st.booleans())
def test_the_scatter_is_what_clusters_explain_plus_the_residual(seed, items, layers, overlap):
    given, shift = noise(seed, items, layers, absent=0.2), [0.25, 0, 0.5][:layers]
    found, residual = addi_s(given, shift, overlap), shifted(given, shift)
    assert found.scatter == pytest.approx(np.square(residual).sum())
    for members, intensity in zip(found.clusters, found.intensities, strict=True):
        for item in range(items) if overlap else ():
            flipped = np.setxor1d(members, [item])
            assert criterion(residual, flipped) <= criterion(residual, members) + 1e-6
        residual[np.ix_(members, members)] -= intensity
    assert found.contributions.sum() + np.square(residual).sum() == pytest.approx(found.scatter)


@given(SEEDS, st.integers(1, 20))
def test_no_cluster_explains_more_than_the_largest_eigenvalue(seed, items):
    given = noise(seed, items, absent=0.2)
    bound = spectral_bound(Graph.from_matrix(given), 0.25)
    assert bound == pytest.approx(np.linalg.eigvalsh(shifted(given, 0.25)[..., 0])[-1] ** 2)
    assert (addi_s(given, 0.25).contributions <= bound + 1e-9).all()


@pytest.mark.parametrize("size", [10, 120])
def test_planted_clusters_are_found(size):
    truth = np.random.default_rng(0).permutation(6 * size) % 6
    found = addi_s((truth[:, None] == truth) + 0.1 * noise(1, 6 * size)[..., 0], 0.5)
    assert {tuple(c) for c in found.clusters} == {
        tuple(np.flatnonzero(truth == k)) for k in range(6)
    }


def test_planted_overlaps_are_found():
    cells = np.zeros((16, 16))
    cells[:9, :9] += 2
    cells[7:, 7:] += 1
    found = addi_s(cells, overlap=True)
    assert [c.tolist() for c in found.clusters] == [list(range(9)), list(range(7, 16))]


def test_a_similarity_equal_to_the_shift_joins_nothing():
    assert not addi_s(np.full((3, 3), 0.8), 0.8).clusters
