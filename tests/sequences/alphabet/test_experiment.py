import numpy as np
import pandas as pd
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from scipy.cluster.hierarchy import linkage

from foldlex import InputError, ward_indexing
from foldlex.sequences.alphabet import experiment
from foldlex.sequences.alphabet.evaluation import held_out_calls
from foldlex.sequences.alphabet.experiment import learn_alphabet
from foldlex.sequences.alphabet.sets import Sets
from foldlex.sequences.alphabet.settings import AlphabetSettings


def chosen(alphabet):
    (row,) = alphabet.evaluation.query("chosen").itertuples()
    return row


def test_unanchored_sets_of_unequal_lengths(draw):
    alphabet = learn_alphabet(draw(150, (15, 90), "AILV"), draw(150, (15, 90), "DEK"), 3)
    assert alphabet.facts["anchor"] == "none"
    assert alphabet.symbols["residues"].tolist() == ["AILV", "CFGHMNPQRSTWY", "DEK"]
    assert alphabet.evaluation["symbols"].tolist() == list(range(1, 21))
    assert min(chosen(alphabet).accuracy, chosen(alphabet).tree_accuracy) > 0.9


@pytest.mark.parametrize(("anchor", "flip"), [("start", 1), ("end", -1)])
def test_sets_that_differ_only_in_where_their_letters_are(draw, anchor, flip):
    def joined(first, second):
        parts = draw(150, 8, first, 12), draw(150, 8, second, 12), draw(150, (5, 40))
        return ["".join(sequence)[::flip] for sequence in zip(*parts, strict=True)]

    sets = joined("KR", "ILV"), joined("ILV", "KR")
    alphabet = learn_alphabet(*sets, 3)
    assert alphabet.facts["anchor"] == anchor
    assert {"KR", "ILV"} < set(alphabet.symbols["residues"])
    assert chosen(alphabet).accuracy > 0.97
    assert chosen(alphabet).tree_accuracy > 0.85
    assert chosen(learn_alphabet(*sets, 3, anchor="none")).accuracy < 0.6


def test_length_does_not_pass_for_a_good_alphabet(draw):
    alphabet = learn_alphabet(draw(200, (15, 25)), draw(200, (60, 120)), 2, anchor="start")
    assert alphabet.evaluation["accuracy"].max() < 0.6
    assert "Length alone gives up to 1.000" in str(alphabet)


def test_random_labels_score_at_chance_although_they_can_be_fitted(draw):
    alphabet = learn_alphabet(draw(100, 30), draw(100, 30), 4, anchor="start", method="polished")
    assert alphabet.evaluation["accuracy"].mean() == pytest.approx(0.5, abs=0.07)
    assert chosen(alphabet).tree_accuracy < 0.6
    assert alphabet.evaluation.query("symbols == 4")["method"].tolist() == ["ward", "polished"]


@pytest.mark.parametrize(
    "settings", [AlphabetSettings(threshold=0.5), AlphabetSettings(2, method="polished")]
)
def test_the_labels_of_a_held_out_fold_do_not_reach_its_calls(draw, settings):
    sequences = draw(60, 15, "ILV", 2) + draw(60, 15)
    positive, folds = np.arange(120) < 60, np.arange(120) % 3
    first, second = (
        held_out_calls(Sets(sequences, sequences, labels), folds, settings)
        for labels in (positive, positive ^ (folds == 0))
    )
    assert (first == second)[:, folds == 0].all()
    assert (first != second)[:, folds != 0].any()


@pytest.mark.parametrize("characteristics", ["bounded-log-odds", "log-odds", "frequency"])
def test_merges_follow_from_the_characteristics(draw, characteristics):
    sets = draw(60, 12, "ILV"), draw(60, 12, "DE")
    alphabet = learn_alphabet(*sets, anchor="start", characteristics=characteristics)
    vectors = alphabet.characteristics.set_index("residue")
    for merge in alphabet.merges.itertuples():
        a, b = vectors.loc[list(merge.left)], vectors.loc[list(merge.right)]
        rise = len(a) * len(b) / (len(a) + len(b)) * ((a.mean() - b.mean()) ** 2).sum()
        assert merge.delta_e == pytest.approx(rise)
    np.testing.assert_allclose(alphabet.merges["delta_e"], linkage(vectors, "ward")[:, 2] ** 2 / 2)


def test_a_threshold_stops_before_the_first_dearer_merge(draw):
    sets = draw(40, 12, "ILV"), draw(40, 12, "DE")
    costs = learn_alphabet(*sets).merges["delta_e"]
    assert learn_alphabet(*sets, threshold=costs[14:16].mean()).indexing["symbol"].nunique() == 5


def test_overlap_counts_all_the_sequences_even_if_a_sample_is_learnt_from(draw, monkeypatch):
    monkeypatch.setattr(experiment, "MAX_SET_SIZE", 50)
    positives, negatives = draw(200, 5, "ILV"), draw(200, 5)
    alphabet = learn_alphabet(positives, negatives)
    assert alphabet.tree["positives"][0] == 50
    assert alphabet.evaluation["overlap"][2] > 10
    for row in alphabet.evaluation.itertuples():
        psi = {ord(letter): group[0] for group in row.alphabet.split(" | ") for letter in group}
        indexed = (
            {sequence.translate(psi) for sequence in side} for side in (positives, negatives)
        )
        assert row.overlap == len(set.intersection(*indexed))


@pytest.mark.parametrize("symbols", [1, 2, 20])
@pytest.mark.parametrize("method", ["ward", "polished"])
def test_tiny_and_odd_sets(symbols, method):
    alphabet = learn_alphabet(["L", "XXXX"], ["DE", "dekUb*"], symbols, method=method)
    assert sorted(set(alphabet.indexing["symbol"])) == list(range(symbols))
    assert alphabet.evaluation["accuracy"].notna().all()


def test_one_protein_gives_an_indexing_but_no_accuracy():
    positives = pd.DataFrame({"id": ["a/1-4", "a/5-8"], "sequence": ["LLIV", "VILL"]})
    alphabet = learn_alphabet(positives, {"b": "DEKK", "c": "KEDE"}, 2)
    assert alphabet.evaluation["accuracy"].isna().all()
    assert "accuracy is not known" in str(alphabet)


@pytest.mark.parametrize(
    "options",
    [{"symbols": 0}, {"symbols": 21}, {"symbols": 3, "threshold": 1}, {"threshold": np.nan}],
)
def test_impossible_sizes_are_refused(options):
    with pytest.raises(InputError, match=r"symbols|threshold"):
        learn_alphabet(["LLL"], ["DDD"], **options)


def test_seq_records_give_what_their_strings_give(draw):
    sets = draw(30, 12, "ILV"), draw(30, 12, "DE")
    records = [[SeqRecord(Seq(text), id=text) for text in side] for side in sets]
    alphabet = learn_alphabet(*records)
    assert str(alphabet) == str(learn_alphabet(*sets))
    assert alphabet.apply(records[0][0])["id"].tolist() == [sets[0][0]]
    assert ward_indexing(*records, 3).tolist() == ward_indexing(*sets, 3).tolist()
