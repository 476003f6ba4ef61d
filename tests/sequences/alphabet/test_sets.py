import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldlex import InputError
from foldlex.sequences.alphabet.evaluation import _merged_groups, draw_folds
from foldlex.sequences.alphabet.sets import Sets, disjoint_sets


def test_shared_and_repeated_sequences_are_reported(caplog):
    positives = [("a", "LLL"), ("b", "MKE"), ("c", "LLL")]
    sets, left_out = disjoint_sets(positives, [("d", "MKE"), ("e", "DDD")])
    assert (sets.ids, sets.positive.tolist()) == (["a", "e"], [True, False])
    assert [entry[:3] for entry in left_out] == [
        ("b", "positives", "in both sets"),
        ("c", "positives", "duplicate"),
        ("d", "negatives", "in both sets"),
    ]
    assert "in both sets: 1 (b, d)" in caplog.text
    with pytest.raises(InputError, match="also in the other set"):
        disjoint_sets(positives, positives)


def test_segments_of_a_protein_share_a_fold_across_both_sets(draw):
    ids = [f"p{row % 20}/{row}-{row + 9}" for row in range(200)]
    folds = draw_folds(Sets(ids, draw(200, 10), np.arange(200) < 60), seed=0)
    assert (folds.reshape(10, 20) == folds[:20]).all()
    assert np.bincount(folds).tolist() == [40] * 5


def test_overlapping_windows_share_a_fold_whatever_their_names(draw):
    windows = [whole[at : at + 20] for whole in draw(20, 44) for at in (24, 0, 16, 8)]
    folds = draw_folds(Sets(list(map(str, range(80))), windows, np.arange(80) < 40), seed=0)
    assert (folds.reshape(20, 4) == folds[::4, None]).all()
    assert len(set(folds)) == 5


def test_a_tag_on_every_sequence_does_not_prevent_holding_out(draw, caplog):
    tagged = ["MGSSHHHHHHSSGLVPRGSH" + sequence for sequence in draw(20, 10)]
    folds = draw_folds(Sets(list(map(str, range(20))), tagged, np.arange(20) < 10), seed=0)
    assert np.bincount(folds).tolist() == [4] * 5
    assert "may be lower than shown" in caplog.text


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)), min_size=1, max_size=15))
def test_joined_groups_are_connected_components(pairs):
    links = np.array(pairs).T
    _, expected = connected_components(coo_array((np.ones(len(pairs)), links), (15, 15)), False)
    assert np.unique(_merged_groups(np.arange(15), links), return_inverse=True)[1].tolist() == [
        *expected
    ]
