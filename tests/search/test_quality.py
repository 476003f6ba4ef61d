"""Pins on what the search finds in the example.

Indexes keep encodings and pair scores under ENCODER_VERSION and SCORING_VERSION. If a change is
meant to move the golden values, raise the version concerned and then record the new values here.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldlex import load_model, read_labels, search_structures

GOLDEN = pd.read_csv(Path(__file__).with_name("golden_hits.tsv"), sep="\t")


def test_golden_pairs_keep_their_scores_and_alignments(example_structures):
    hits = search_structures(example_structures, threads=1).hits
    found = GOLDEN[["query", "target"]].merge(hits, how="left")
    for column in ("score", "neighbours", "cosine"):
        np.testing.assert_allclose(found[column], GOLDEN[column], atol=1e-3, err_msg=column)
    np.testing.assert_allclose(np.log(found.evalue), np.log(GOLDEN.evalue), rtol=0.01, atol=0.05)
    for column in ("aligned", "qrange", "trange"):
        assert found[column].tolist() == GOLDEN[column].tolist()


def is_sensitive(hits, labels):
    """Nine in ten pairs of one family are clear hits, and the weakest ones are still found."""
    family = pd.Series(labels.levels["family"], labels.ids)
    sizes = family.value_counts()
    related_pairs = (sizes * (sizes - 1)).sum()
    hits = hits[hits["query"] != hits.target]
    evalues = hits.evalue[hits["query"].map(family) == hits.target.map(family)]
    clear, found = (evalues <= 1e-3).sum() / related_pairs, (evalues <= 1).sum() / related_pairs
    return clear >= 0.92 and found >= 0.99


@pytest.fixture(scope="module")
def labels(example_folder):
    return read_labels(example_folder / "labels.tsv")


def test_the_search_is_sensitive(all_hits, labels):
    assert is_sensitive(all_hits, labels)


def test_the_clear_hits_are_of_the_same_fold(all_hits, labels):
    fold = pd.Series(labels.levels["fold"], labels.ids)
    clear = all_hits[all_hits.evalue <= 1e-3]
    folds = pd.DataFrame({side: clear[side].map(fold) for side in ("query", "target")}).dropna()
    assert len(folds) > 400 and (folds["query"] == folds.target).all()


@pytest.mark.parametrize(
    ("part", "change"), [("scoring", {"refinements": 0}), ("ranking", {"min_cosine": 0.3})]
)
def test_a_worse_search_falls_below_the_floor(example_structures, labels, part, change):
    model = load_model()
    worse = replace(model, **{part: getattr(model, part)._replace(**change)})
    assert not is_sensitive(search_structures(example_structures, model=worse).hits, labels)
