import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from foldlex.align.measures import tm_radius
from foldlex.align.tm_align import Coordinates, superpose, tm_align

seeds = st.integers(0, 2**32 - 1)


def random_trace(rng, count):
    return np.cumsum(rng.normal(0, 2.2, (count, 3)), axis=0).astype(np.float32)


def superposed(*pairs):
    """From no useful start."""
    sides = [
        Coordinates(np.concatenate(side), np.array([len(ca) for ca in side]))
        for side in zip(*pairs, strict=True)
    ]
    return superpose(*sides, np.tile(np.eye(3, 4, dtype=np.float32), (len(pairs), 1, 1, 1)))


def best_sum_in_chain_order(cells):
    best = np.zeros(cells.shape[1] + 1)
    for row in cells:
        best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + row))
    return best[-1]


@settings(max_examples=20)
@given(seeds, st.integers(1, 60), st.integers(1, 60))
def test_the_scores_follow_from_the_transform_and_the_path(seed, rows, columns):
    rng = np.random.default_rng(seed)
    a, b = random_trace(rng, rows), random_trace(rng, columns)
    found = superposed((a, b))
    rotation, shift = found.transform[0, :, :3], found.transform[0, :, 3]
    assert np.linalg.det(rotation) == pytest.approx(1, abs=1e-4)
    assert (np.diff(found.path, axis=0) > 0).all()
    distances, lengths = cdist(a, b @ rotation.T + shift), np.array([rows, columns])
    for tm, length, d0 in zip(found.tm[0], lengths, tm_radius(lengths), strict=True):
        closeness = 1 / (1 + (distances / d0) ** 2)
        assert tm == pytest.approx(closeness[*found.path.T].sum() / length, abs=1e-3)
        assert tm <= best_sum_in_chain_order(closeness) / length + 1e-3


@settings(max_examples=20)
@given(seeds)
def test_a_moved_piece_is_found_in_a_longer_trace(seed):
    rng = np.random.default_rng(seed)
    whole, kept = random_trace(rng, 150), np.r_[60:95, 105:140]
    piece = (Rotation.random(rng=rng).apply(whole[kept]) + 40).astype(np.float32)
    found = superposed((piece, whole))
    assert found.path[:, 1].tolist() == kept.tolist()
    np.testing.assert_allclose(found.tm[0], [1, 70 / 150], atol=1e-3)
    assert found.rmsd[0] < 0.01


@settings(max_examples=20)
@given(seeds, st.integers(30, 33))
def test_a_pair_depends_neither_on_its_order_nor_on_other_pairs(seed, length):
    rng = np.random.default_rng(seed)
    a, b, c = (random_trace(rng, count) for count in (32, length, 70))
    alone, together = superposed((a, b)), superposed((c, a), (b, a))
    np.testing.assert_allclose(together.tm[1, ::-1], alone.tm[0], atol=1e-4)


def test_spans_limit_the_residues_and_normalise_the_scores(library):
    chain = library.residues(library.encoding_of[[library.structures.ids.index("2hhb_A")]])
    spans = np.array([[[[10, 40], [70, 100]], [[0, 141], [141, 141]]]])
    found = tm_align(chain, chain, np.array([[0, 0]]), library.model, spans)
    assert found.path.T.tolist() == [np.r_[10:40, 70:100].tolist()] * 2
    np.testing.assert_allclose(found.tm[0], [1, 60 / 141], atol=1e-3)
