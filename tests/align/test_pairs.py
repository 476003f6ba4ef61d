from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from foldlex.accel.dense import aligned, dense
from foldlex.align.pairs import align_pairs
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.parameters import Scoring

TABLE = np.array([[2, -1, 0], [-1, 3, 0], [0, 0, 0]], np.float32)
seeds = st.integers(0, 2**32 - 1)


def as_chain(vectors, ca, amino_acids):
    key = np.array([vectors.tobytes()[:32]])
    return EncodedResidues(key, np.array([len(ca)]), vectors, ca.astype(np.float32), amino_acids)


def random_chain(rng, count, depth=16):
    vectors = rng.integers(-40, 41, (count, depth), dtype=np.int8)
    ca = np.cumsum(rng.normal(0, 2.2, (count, 3)), axis=0)
    return as_chain(vectors, ca, rng.integers(0, 3, count, dtype=np.uint8))


def align_whole(a, b, scoring):
    return align_pairs(a, b, np.array([[0, 0]]), scoring, TABLE)


def gap_cost(skipped, scoring):
    return (skipped > 0) * scoring.gap_open + skipped * scoring.gap_extend


def cell_scores(a, b, scoring):
    one, other = (p.vectors / np.linalg.norm(p.vectors, axis=1, keepdims=True) for p in (a, b))
    return one @ other.T - scoring.shift


def best_score_by_every_predecessor(cells, scoring):
    ending = np.zeros_like(cells)
    for i, j in np.ndindex(cells.shape):
        skipped = np.add.outer(np.arange(i)[::-1], np.arange(j)[::-1])
        ending[i, j] = cells[i, j] + (ending[:i, :j] - gap_cost(skipped, scoring)).max(initial=0)
    return max(ending.max(), 0)


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.floats(0, 0.3))
def test_first_pass_is_the_best_local_alignment(seed, rows, columns, gap_open, gap_extend):
    rng = np.random.default_rng(seed)
    a, b = random_chain(rng, rows), random_chain(rng, columns)
    scoring = Scoring(gap_open=gap_open, gap_extend=gap_extend, refinements=0)
    found, cells = align_whole(a, b, scoring), cell_scores(a, b, scoring)
    assert found.score[0] == pytest.approx(
        best_score_by_every_predecessor(cells, scoring), abs=1e-3
    )
    steps = np.diff(found.path, axis=0)
    assert (steps > 0).all()
    along_path = cells[*found.path.T].sum() - gap_cost(steps.sum(axis=1) - 2, scoring).sum()
    assert max(along_path, 0) == pytest.approx(found.score[0], abs=1e-3)


@given(seeds)
def test_a_moved_copy_with_a_deletion_is_recovered(seed):
    rng = np.random.default_rng(seed)
    b, kept = random_chain(rng, 70, depth=32), np.r_[3:30, 41:70]
    moved = Rotation.random(rng=rng).apply(b.ca[kept]) + 40
    a = as_chain(b.vectors[kept], moved.astype(np.float32), b.amino_acids[kept])
    found = align_whole(a, b, Scoring())
    assert found.path.tolist() == np.c_[: len(kept), kept].tolist()
    assert found.closeness.min() > 0.999
    assert found.known[0] == found.identical[0] == (a.amino_acids < 2).sum()
    assert found.substitution[0] == pytest.approx(
        TABLE[a.amino_acids, a.amino_acids].sum(), rel=1e-3
    )


@given(seeds)
def test_a_span_of_segments_aligns_as_those_residues_alone(seed):
    rng = np.random.default_rng(seed)
    a, b, kept = random_chain(rng, 80), random_chain(rng, 60), np.r_[5:25, 50:75]
    spans = np.array([[[[5, 25], [50, 75]], [[0, 60], [60, 60]]]])
    found = align_pairs(a, b, np.array([[0, 0]]), Scoring(), TABLE, spans)
    alone = align_whole(as_chain(a.vectors[kept], a.ca[kept], a.amino_acids[kept]), b, Scoring())
    assert (found.score, found.substitution) == (alone.score, alone.substitution)
    assert found.path.tolist() == np.c_[kept[alone.path[:, 0]], alone.path[:, 1]].tolist()


@given(seeds)
def test_a_pair_does_not_depend_on_those_before_it(seed):
    rng = np.random.default_rng(seed)
    chains = EncodedResidues.gather([(random_chain(rng, 120), 0), (random_chain(rng, 120), 0)])
    pairs, starts = rng.integers(0, 2, (6, 2)), rng.integers(0, 60, (6, 2))
    spans = np.stack([starts, starts + rng.integers(1, 60, (6, 2))], axis=2)[:, :, None]
    spans[3, 1], pairs[3, 1] = spans[2, 1], pairs[2, 1]
    together = align_pairs(chains, chains, pairs, Scoring(), TABLE, spans)
    alone = [
        align_pairs(chains, chains, pairs[[n]], Scoring(), TABLE, spans[[n]]) for n in range(6)
    ]
    assert together.score.tolist() == [each.score[0] for each in alone]
    assert together.path.tolist() == np.concatenate([each.path for each in alone]).tolist()


@given(seeds, st.integers(20, 40), st.integers(20, 40))
def test_either_chain_may_be_the_query_and_the_transform_moves_the_target(seed, rows, columns):
    rng = np.random.default_rng(seed)
    a, b = random_chain(rng, rows), random_chain(rng, columns)
    found, reverse = align_whole(a, b, Scoring()), align_whole(b, a, Scoring())
    assert found.score == reverse.score and (found.path == reverse.path[:, ::-1]).all()
    assert (found.ranges[0] == np.c_[found.path[0], found.path[-1] + 1]).all()
    transform = found.transform[0]
    moved = b.ca[found.path[:, 1]] @ transform[:, :3].T + transform[:, 3]
    squares = np.square(moved - a.ca[found.path[:, 0]]).sum(axis=1)
    np.testing.assert_allclose(
        found.closeness, 1 / (1 + squares / Scoring().radius ** 2), atol=1e-3
    )


@given(seeds, st.integers(4, 40), st.booleans())
def test_fit_is_the_least_squares_rotation_and_never_a_reflection(seed, count, mirrored):
    rng = np.random.default_rng(seed)
    moving, weights = rng.normal(0, 8, (count, 3)), rng.uniform(0.1, 1, count)
    fixed = Rotation.random(rng=rng).apply(-moving if mirrored else moving) + rng.normal(
        5, 1, (count, 3)
    )
    paired, transform = np.zeros((PAIRED_ROWS, 48), np.float32), np.empty((3, 4), np.float32)
    paired[:6, :count], paired[PRESENT, :count], paired[WEIGHT, :count] = (
        np.c_[moving, fixed].T,
        1,
        weights,
    )
    fit(paired, count, 1, 4.0, transform)
    centred = [x - np.average(x, 0, weights) for x in (fixed, moving)]
    residuals = moving @ transform[:, :3].T + transform[:, 3] - fixed
    least = Rotation.align_vectors(*centred, weights)[1]
    assert np.sqrt(weights @ np.square(residuals).sum(axis=1)) == pytest.approx(least, rel=1e-3)
    assert np.linalg.det(transform[:, :3]) == pytest.approx(1, abs=1e-4)


@given(seeds, st.integers(1, 11), st.integers(1, 20), st.sampled_from([16, 32, 48]))
def test_dense_is_a_product_whose_rows_stand_alone(seed, rows, depth, columns):
    rng = np.random.default_rng(seed)
    x, weights, bias = (
        aligned(rng.normal(size=s)) for s in ((rows, depth), (depth, columns), columns)
    )
    out = dense(x, weights, bias, relu=True)
    np.testing.assert_allclose(out, np.maximum(x @ weights + bias, 0), atol=1e-4)
    assert (dense(x[-1:], weights, bias, relu=True) == out[-1:]).all()


@given(seeds, st.booleans())
def test_a_mirror_image_is_flagged_however_like_its_vectors(seed, mirrored):
    b = random_chain(np.random.default_rng(seed), 90, depth=32)
    a = replace(b, ca=-b.ca if mirrored else b.ca)
    assert align_whole(a, b, Scoring()).mirrored[0] == mirrored
