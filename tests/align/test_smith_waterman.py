import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from foldlex.accel.dense import aligned, dense
from foldlex.align.smith_waterman import Points, Scoring, align
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit

TABLE = np.array([[2, -1, 0], [-1, 3, 0], [0, 0, 0]], np.float32)
seeds = st.integers(0, 2**32 - 1)


def random_points(rng, count, depth=4):
    vectors = rng.integers(-127, 128, (count, depth), dtype=np.int8)
    places = np.cumsum(rng.normal(0, 2.2, (count, 3)), axis=0).astype(np.float32)
    return Points(vectors, places, rng.integers(0, 3, count, dtype=np.uint8))


def align_whole(a, b, scoring):
    return align(a, b, np.array([[0, len(a.places), 0, len(b.places)]]), scoring, TABLE)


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
    a, b = random_points(rng, rows), random_points(rng, columns)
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
    b, kept = random_points(rng, 70, depth=32), np.r_[3:30, 41:70]
    moved = Rotation.random(rng=rng).apply(b.places[kept]) + 40
    a = Points(b.vectors[kept], moved.astype(np.float32), b.symbols[kept])
    found = align_whole(a, b, Scoring())
    assert found.path.tolist() == np.c_[: len(kept), kept].tolist()
    assert found.closeness.min() > 0.999
    assert found.known[0] == found.identical[0] == (a.symbols < 2).sum()
    assert found.substitution[0] == pytest.approx(TABLE[a.symbols, a.symbols].sum(), rel=1e-3)


@given(seeds)
def test_a_pair_does_not_depend_on_those_before_it(seed):
    rng = np.random.default_rng(seed)
    points = random_points(rng, 120)
    starts = rng.integers(0, 60, (6, 2))
    runs = np.stack([starts, starts + rng.integers(1, 60, (6, 2))], axis=2).reshape(6, 4)
    runs[3, 2:] = runs[2, 2:]
    together = align(points, points, runs, Scoring(), TABLE).score
    assert together.tolist() == [
        align(points, points, run[None], Scoring(), TABLE).score[0] for run in runs
    ]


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
    b = random_points(np.random.default_rng(seed), 90, depth=32)
    a = b._replace(places=-b.places if mirrored else b.places)
    assert align_whole(a, b, Scoring()).reflected[0] == mirrored
