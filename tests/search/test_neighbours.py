import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex import search_structures
from foldlex.encoder.parameters import Neighbourhood
from foldlex.search.neighbours import _support

RULES = Neighbourhood()


def supported(own, cosines, with_query=0.1):
    own, cosines = np.array(own, np.float32), np.array(cosines, np.float32)
    with_query = np.full(len(own), with_query, np.float32)
    ones, scratch = np.ones_like(own), np.empty((4, len(own)), np.float32)
    _support(cosines, ones, own, with_query, ones, RULES, scratch)
    return own


def test_of_two_equal_hits_the_one_like_a_relative_gains():
    cosines = [[1, 0.4, 0], [0.4, 1, 0], [0, 0, 1]]
    _, like_it, unlike_it = supported([1.4, 0.7, 0.7], cosines)
    assert like_it > 0.9 and unlike_it < 0.7


def test_copies_of_a_witness_count_as_one():
    def last_hit(copies):
        cosines = np.vstack([np.ones((copies, copies)), np.full(copies, 0.25)])
        return supported([1.2] * copies + [0.6], cosines)[-1]

    assert last_hit(1) > 0.7
    assert last_hit(90) == pytest.approx(last_hit(1), abs=0.1)


@given(st.integers(0, 2**32 - 1), st.integers(1, 96))
def test_weak_hits_of_one_kind_cannot_lift_each_other(seed, count):
    rng = np.random.default_rng(seed)
    own, cosines = rng.uniform(0.3, RULES.min_relative, count), rng.uniform(0, 1, (count, count))
    assert supported(own, cosines).max() <= own.max() + 1e-5


def test_neighbours_move_the_statistics_and_not_the_score(library, all_hits):
    alone = search_structures(library, neighbours=False, threads=1).hits
    both = all_hits.merge(alone, on=["query", "target"])
    assert (both.score_x == both.score_y).all() and (alone.neighbours == 0).all()
    assert (both.neighbours_x > 0.05).sum() > 10
    assert (np.sign(both.evalue_y - both.evalue_x) == np.sign(both.neighbours_x))[
        both.neighbours_x.abs() > 0.01
    ].all()


def test_a_query_has_the_same_rows_whatever_the_other_queries(library, all_hits):
    for member in (3, 40, 77):
        hits = search_structures(library.take([member]), library).hits
        wanted = all_hits[all_hits["query"] == hits["query"][0]].reset_index(drop=True)
        pd.testing.assert_frame_equal(hits, wanted)


def test_evidence_does_not_pass_through_a_shared_domain(chain, joined, as_frame):
    """The query is a globin, and so is half of each bridge. Their other half is a lysozyme."""
    bridges = {
        f"bridge{n}": joined(*ids)[0]
        for n, ids in enumerate([("2hhb_B", "1hel_A"), ("1dpx_A", "2hhb_B")])
    }
    targets = as_frame(lysozyme=chain("1hel_A"), **bridges)
    hits = search_structures(as_frame(q=chain("2hhb_A")), targets, evalue=np.inf).hits
    assert hits.target.iloc[-1] == "lysozyme" and hits.p_fold[:2].min() > 0.9
    assert hits.neighbours.iloc[-1] < 0.05 and hits.p_fold.iloc[-1] < 0.1
