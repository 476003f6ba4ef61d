import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex import Index, Structures, load_model, search_structures
from foldlex.encoder.discounts import MAX_DISCOUNT, Discounting, span_discounts
from foldlex.encoder.spans import Spans
from foldlex.encoder.traits import span_traits
from foldlex.train.augmentation import Chain


def helix(letters, noise=0.0):
    turn = np.radians(100) * np.arange(len(letters))
    ca = np.c_[2.3 * np.cos(turn), 2.3 * np.sin(turn), 1.5 * np.arange(len(letters))]
    ca += np.random.default_rng(0).normal(0, noise, ca.shape)
    return Chain(ca, np.frombuffer(letters.encode(), np.uint8), np.zeros(len(ca), int))


@given(st.integers(0, 2**32 - 1), st.sampled_from(["repetition", "uniformity", "extent"]))
def test_a_trait_summed_over_pieces_is_that_of_the_residues(seed, trait):
    rng = np.random.default_rng(seed)
    drawn = rng.normal(0.4, 1, (90, 16))
    vectors = np.rint(127 * drawn / np.linalg.norm(drawn, axis=1)[:, None]).astype(np.int8)
    ca = (rng.normal(0, 6.5, (90, 3)) + 900).astype(np.float32)
    segments, edges = np.int16([[[25, 90], [90, 90], [90, 90]]]), np.int32([0, 25, 60, 90])
    spans = Spans(np.zeros(1, int), segments, np.zeros(1), edges, np.array([[False, True, True]]))
    weights = Discounting(*np.zeros(7))._replace(**{trait: 0.1})
    cosines = vectors[25:] / 127 @ vectors[25:].T / 127
    expected = {
        "repetition": np.square(cosines).mean() / 0.06,
        "uniformity": cosines.mean() / 0.12,
        "extent": np.clip(ca[25:].var(axis=0).sum() ** 0.5 / 65**0.38 / 2.3, *np.exp([-0.15, 0.2])),
    }[trait]
    found = span_discounts(span_traits(vectors, ca, spans, np.array([90])), weights)
    assert found == pytest.approx([0.1 * np.log(expected)], abs=2e-4)


def test_a_lone_helix_is_discounted_more_than_a_domain(chain, as_frame):
    frame = as_frame(helix=helix("LEEKAQ" * 13), domain=chain("1ubi_A"))
    block = Index.encode(Structures.from_frame(frame), load_model(), 1).encodings.shards[0].chains
    of_helix, of_domain = block.discounts[~block.is_partial]
    assert of_domain + 0.2 < of_helix <= MAX_DISCOUNT


def test_near_copies_of_a_helix_are_still_relatives(as_frame):
    letters = "MKQLEDKVEELLSKNYHLENEVARLKKLVGERAWCFIDTP" * 2
    hits = search_structures(as_frame(a=helix(letters)), as_frame(b=helix(letters, 0.2))).hits
    assert hits.p_superfamily.item() > 0.9


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
def test_no_near_copy_outscores_a_chain_itself(library, all_hits, example_structures, noise):
    frame, rng = example_structures.table.select(["id", "sequence", "ca"]), np.random.default_rng(0)
    copies = frame.to_pandas()
    copies["ca"] = [ca + rng.normal(0, noise, len(ca)) for ca in copies.ca]
    best = search_structures(library, copies, threads=1).hits.groupby("query").score.max()
    own = all_hits[all_hits["query"] == all_hits.target].set_index("query").score
    assert (best < own[best.index] + 1e-4).all()
