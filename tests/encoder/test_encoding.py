import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from foldlex import Index, InputError, Structures, Traces, load_model
from foldlex.accel.dense import aligned
from foldlex.encoder.contacts import CONTACTS, MIN_SEPARATION, find_contacts
from foldlex.encoder.encoding import Encoded
from foldlex.encoder.model import SHIPPED
from foldlex.encoder.pooling import max_pool
from foldlex.encoder.spans import as_segments, shared_residues, span_lengths, within
from foldlex.train.augmentation import as_traces


def encoded(frame, row=0):
    index, rows = Index.encode(Structures.from_frame(frame), load_model(), 1), np.array([row])
    return Encoded(index.encodings.take(rows), index.residues(rows))


@given(st.integers(0, 2**32 - 1), st.lists(st.integers(1, 70), min_size=1, max_size=3))
def test_contacts_are_the_nearest_residues_of_the_same_chain(seed, lengths):
    rng = np.random.default_rng(seed)
    chains = [np.cumsum(rng.normal(0, 2.2, (length, 3)), axis=0) for length in lengths]
    traces = Traces.from_arrays(chains)
    partners = find_contacts(traces).partners
    for start, ca in zip(traces.offsets, chains, strict=False):
        for i, distances in enumerate(cdist(ca, ca)):
            apart = np.flatnonzero(abs(np.arange(len(ca)) - i) >= MIN_SEPARATION)
            nearest = np.sort(distances[apart])[: CONTACTS - 1]
            expected = np.pad(nearest, (1, CONTACTS - 1 - len(nearest)))
            np.testing.assert_allclose(distances[partners[start + i] - start], expected, atol=1e-3)


def test_no_window_reaches_across_a_break(chain):
    whole = chain("1ubi_A")
    broken = whole._replace(segment=(np.arange(len(whole.ca)) >= 40).astype(int))
    contacts = find_contacts(as_traces([broken]))
    assert contacts.along[39].tolist() == [37, 38, 39, 39, 39]
    assert contacts.along[40].tolist() == [40, 40, 40, 41, 42]
    own_window = contacts.windows[39 * CONTACTS].reshape(5, 5)
    assert own_window[2, 3] == own_window[2, 4] == 0


@given(st.integers(0, 2**32 - 1))
def test_pooling_takes_the_extreme_projections_of_a_span(seed):
    rng = np.random.default_rng(seed)
    vectors, directions = aligned(rng.normal(size=(50, 6))), aligned(rng.normal(size=(6, 32)))
    found = max_pool(
        vectors, directions, np.int32([0, 3, 20, 50]), np.array([[1, 0, 1], [0, 1, 0]], bool)
    )
    for row, rows in zip(found, (np.r_[:3, 20:50], slice(3, 20)), strict=True):
        along = vectors[rows] @ directions
        expected = np.r_[along.max(axis=0), -along.min(axis=0)]
        expected -= expected.mean()
        np.testing.assert_allclose(row, expected / np.linalg.norm(expected), atol=1e-5)


def test_an_encoding_does_not_depend_on_its_neighbours(chain, as_frame):
    alone = encoded(as_frame(b=chain("1hel_A")))
    among = encoded(as_frame(a=chain("1a0j_A"), b=chain("1hel_A"), c=chain("1ubi_A")), 1)
    assert np.array_equal(alone.residues.vectors, among.residues.vectors)
    for name in ("segments", "leaks", "discounts", "packed_profiles"):
        assert np.array_equal(getattr(alone.chains, name), getattr(among.chains, name))


def test_turning_a_chain_leaves_its_profiles(chain, as_frame):
    one = chain("1hel_A")
    turned = one._replace(ca=Rotation.random(rng=1).apply(one.ca) + 100)
    before, after = encoded(as_frame(a=one)), encoded(as_frame(a=turned))
    assert abs(before.residues.vectors.astype(int) - after.residues.vectors).mean() < 0.2


def test_each_joined_domain_is_a_span(joined, as_frame):
    whole, ranges = joined("1hel_A", "1ubi_A", "2hhb_A")
    spans = encoded(as_frame(a=whole)).chains.segments[:, 0]
    assert spans[0].tolist() == [0, len(whole.ca)]
    for first, last in ranges:
        assert abs(spans - [first - 1, last]).max(axis=1).min() <= 12


@given(
    st.lists(st.integers(1, 30), min_size=2, max_size=12), st.integers(0, 99), st.integers(0, 99)
)
def test_segments_stand_for_a_set_of_residues(runs, start, length):
    flags = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    segments = as_segments(flags)
    residues = {residue for first, stop in segments.tolist() for residue in range(first, stop)}
    assert residues >= set(np.flatnonzero(flags)) and flags[[min(residues), max(residues)]].all()
    assert span_lengths(segments) == len(residues)
    part = within(segments, np.array([start, start + length]))
    assert shared_residues(part, segments) == len(residues & set(range(start, start + length)))


def test_identical_chains_are_encoded_once(chain, as_frame):
    frame = as_frame(a=chain("1ubi_A"), b=chain("1hel_A"), c=chain("1ubi_A"))
    library = Index.encode(Structures.from_frame(frame), load_model(), 1)
    assert library.encoding_of.tolist() == [0, 1, 0]
    assert len(library.encodings) == 2


def test_the_shipped_model_is_small_plain_and_survives_saving(tmp_path):
    assert SHIPPED.stat().st_size < 10e6
    with np.load(SHIPPED, allow_pickle=False) as file:
        assert {file[name].dtype.kind for name in file.files} == {"f", "U"}
    load_model().save(tmp_path / "copy.npz")
    assert load_model(tmp_path / "copy.npz").id == load_model().id


@pytest.mark.parametrize("content", [b"", b"id,label\n", SHIPPED.read_bytes()[:5000]], ids=len)
def test_a_file_that_is_no_model_is_refused(tmp_path, content):
    (tmp_path / "model.npz").write_bytes(content)
    with pytest.raises(InputError, match="not a search model"):
        load_model(tmp_path / "model.npz")
