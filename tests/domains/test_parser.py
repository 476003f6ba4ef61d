"""The shipped parser, on example chains and on chains put together from them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.spatial.transform import Rotation

from foldlex.core.errors import InputError
from foldlex.domains import model as parser_model
from foldlex.domains.features import Contacts, loosest_cuts
from foldlex.domains.model import load_parser
from foldlex.domains.pair_states import next_pairs
from foldlex.domains.parser import (
    MIN_DOMAIN_LENGTH,
    NO_DOMAIN,
    UNCUT_CONFIDENCE,
    _adrift,
    _average_linkage,
    parse,
    parse_traces,
    parse_with_confidence,
)
from foldlex.domains.reading import read_structures
from foldlex.evaluate.domains import chain_overlap
from foldlex.io.arrays import write_arrays
from foldlex.structures.collection import Structures
from foldlex.structures.traces import Traces


@pytest.fixture(scope="module")
def ca_of(example_structures):
    return lambda id_: example_structures.take([example_structures.ids.index(id_)]).traces().ca


def labels_of(ca):
    return parse_traces(Traces.from_arrays([ca]), threads=1).labels


def overlap(true, ca):
    return chain_overlap(np.asarray(true), labels_of(ca) + 1)


def helix(length):
    turn = np.radians(100) * np.arange(length)
    return np.column_stack([2.3 * np.cos(turn), 2.3 * np.sin(turn), 1.5 * np.arange(length)])


def strand(length):
    steps = np.arange(length)
    return np.column_stack([1.9 * (steps % 2), 0 * steps, 3.3 * steps])


def pointing_away(part, ca):
    """`part`, which runs along z, bonded to the end of `ca` and leading away from its centre."""
    outward = ca[-1] - ca.mean(axis=0)
    turn = Rotation.align_vectors(outward, [0, 0, 1])[0]
    return turn.apply(part - part[0]) + ca[-1] + 3.8 * outward / np.linalg.norm(outward)


def in_a_row(parts, spacing):
    return [part - part.mean(axis=0) + [spacing * k, 0, 0] for k, part in enumerate(parts)]


@pytest.mark.parametrize(
    "id_", ["1ubi_A", "2hhb_A", "1hel_A", "1g6c_A", "1zaa_finger1", "1a0q_H_variable"]
)
def test_a_single_domain_stays_whole(ca_of, id_):
    assert overlap(np.ones(len(ca_of(id_)), int), ca_of(id_)) > 0.9


@pytest.mark.parametrize(
    "ids", [("1a0q_L_variable", "1a0q_L_constant"), ("1a0q_H_variable", "1a0q_H_constant")]
)
def test_a_chain_is_cut_where_the_examples_were(ca_of, ids):
    parts = [ca_of(id_) for id_ in ids]
    assert overlap(np.repeat([1, 2], list(map(len, parts))), np.concatenate(parts)) > 0.9


def test_the_host_of_an_inserted_domain_is_one_domain(ca_of):
    host, guest = in_a_row([ca_of("1hel_A"), ca_of("1ubi_A")], 32)
    true = np.repeat([1, 2, 1], [70, len(guest), len(host) - 70])
    assert overlap(true, np.concatenate([host[:70], guest, host[70:]])) > 0.95


def test_a_split_domain_is_joined_across_windows(ca_of):
    *before, host, first, second = in_a_row([ca_of("2hhb_A")] * 5 + [ca_of("1hel_A")] * 3, 40)
    parts = [*before, host[:70], first, second, host[70:]]
    true = np.repeat([1, 2, 3, 4, 5, 6, 7, 8, 6], list(map(len, parts)))
    assert overlap(true, np.concatenate(parts)) > 0.97


def test_every_repeat_of_the_longest_chain_is_found(ca_of):
    copies = in_a_row([ca_of("1ubi_A")] * 131, 33)
    labels = labels_of(np.concatenate(copies))
    assert labels.max() == 130
    assert np.mean(labels == np.repeat(np.arange(131), 76)) > 0.95


@pytest.mark.parametrize("tail", [helix(45), strand(30)], ids=["helix", "strand"])
def test_a_tail_is_in_no_domain(ca_of, tail):
    ca = ca_of("1ubi_A")
    labels = labels_of(np.concatenate([ca, pointing_away(tail, ca)]))
    assert (labels[:70] == 0).all()
    assert (labels[80:] == NO_DOMAIN).all()


@pytest.mark.parametrize(
    "ca", [np.empty((0, 3)), helix(1), helix(15), helix(80), strand(1500)], ids=len
)
def test_a_chain_with_nothing_folded_has_no_domain(ca):
    parsed = parse_traces(Traces.from_arrays([ca]), threads=1)
    assert parsed.labels.tolist() == [NO_DOMAIN] * len(ca)
    assert parsed.offsets.tolist() == [0, 0]


def as_chain(ca, masked=slice(0)):
    plddt = np.full(len(ca), 90.0)
    plddt[masked] = 30
    row = {"id": "c", "sequence": "X" * len(ca), "ca": np.ravel(ca), "plddt": plddt}
    return Structures.from_frame(pd.DataFrame([row]))


def ranges_of(structures):
    return parse(structures, threads=1).to_table(structures)["range"].to_pylist()


@pytest.mark.parametrize(
    ("ca", "masked", "expected"),
    [
        (helix(80), slice(0), ["1..80"]),
        (helix(80), slice(10), ["11..80"]),
        (strand(30), slice(0), ["1..30"]),
        (helix(15), slice(0), []),
        (helix(80), slice(50), []),
        (strand(80), slice(0), []),
    ],
)
def test_an_ordered_chain_with_no_compact_part_is_one_domain(ca, masked, expected):
    assert ranges_of(as_chain(ca, masked)) == expected


def test_each_domain_keeps_its_confidence_beside_uncut_chains(ca_of):
    chains = {"a": helix(60), "b": ca_of("1ldn_A"), "c": helix(60), "d": ca_of("1ubi_A")}
    domains, confidence = parse_with_confidence(read_structures(chains), threads=1)
    is_helix = np.isin(domains.parents, ["a", "c"])
    assert np.array_equal(confidence == np.float32(UNCUT_CONFIDENCE), is_helix)


@pytest.mark.parametrize(("loop", "expected"), [(12, "1..141"), (40, "1..70,111..169")])
def test_a_short_masked_loop_is_part_of_its_domain(ca_of, loop, expected):
    ca = ca_of("1hel_A")
    looped = np.concatenate([ca[:70], pointing_away(strand(loop), ca[:70]), ca[70:]])
    assert ranges_of(as_chain(looped, slice(70, 70 + loop))) == [expected]


def test_a_piece_that_does_not_touch_its_domain_is_left_out():
    fragment = np.repeat([1, 2, 3], [40, 10, 10])
    contacts = Contacts(np.array([0, 1, 2, 50]), np.array([41, 42, 43, 58]), np.ones(4, np.float32))
    assert np.array_equal(_adrift(np.zeros(60, int), fragment, contacts), fragment == 3)


def test_a_parse_depends_on_neither_the_other_chains_nor_the_threads(example_structures):
    traces = example_structures.traces()
    together, backwards = parse_traces(traces, threads=1), np.arange(len(traces))[::-3]
    others = parse_traces(traces.take(backwards), threads=2)
    for field, offsets in (("labels", traces.offsets), ("confidence", together.offsets)):
        by_chain = np.split(getattr(together, field), offsets[1:-1])
        expected = np.concatenate([by_chain[row] for row in backwards])
        assert np.array_equal(getattr(others, field), expected)


def test_moving_a_chain_changes_nothing(ca_of):
    ca = ca_of("1ldn_A")
    moved = Rotation.from_rotvec([1, -2, 0.5]).apply(ca) + 500
    assert np.array_equal(labels_of(moved), labels_of(ca))


@settings(max_examples=15)
@given(st.integers(0, 400), st.sampled_from([0, 0.3, 2.2, 30]), st.integers(0, 99))
def test_any_walk_gets_a_valid_parse(length, step, seed):
    ca = np.random.default_rng(seed).normal(0, step, (length, 3)).cumsum(axis=0)
    labels, _, confidence = parse_traces(Traces.from_arrays([ca]), threads=1)
    numbers, first, lengths = np.unique(labels[labels >= 0], return_index=True, return_counts=True)
    assert numbers.tolist() == list(range(len(confidence)))
    assert (np.diff(first) > 0).all() and (lengths >= MIN_DOMAIN_LENGTH).all()
    assert ((confidence >= 0) & (confidence <= 1)).all()


@given(st.integers(2, 20), st.integers(0, 999))
def test_average_linkage_agrees_with_scipy(count, seed):
    distances = np.random.default_rng(seed).random(count * (count - 1) // 2, np.float32)
    expected = fcluster(linkage(distances, "average"), 0.4, "distance")
    groups = np.arange(count)
    _average_linkage(1 - squareform(distances)[None], np.ones((1, count), int), 0.6, groups[None])
    assert np.array_equal(groups[:, None] == groups, expected[:, None] == expected)


@pytest.mark.parametrize("size", [4, 20])
def test_the_compiled_update_of_pairs_is_the_one_that_is_trained(size):
    shapes = (5, 3), (2, 5, size**2), (7, 3), (2, 7, size**2), (2, 3, size), (2, 3, size)
    arrays = [np.random.default_rng(n).random(s, np.float32) - 0.5 for n, s in enumerate(shapes)]
    np.testing.assert_allclose(
        next_pairs(*arrays), parser_model._next_pairs(np, *arrays), atol=1e-5
    )


def test_the_loosest_cuts_agree_with_trying_every_stretch():
    count, rng = 9, np.random.default_rng(0)
    touching = squareform(rng.random(36) ** 4 * 8).astype(np.float32)
    expected = np.full((2, count, count), 3.0)
    for start in range(count):
        for stop in range(start + 1, count + 1):
            inside = (np.arange(count) >= start) & (np.arange(count) < stop)
            area = (36 * inside.sum() * (~inside).sum() + 1e-3) ** 0.43
            score = (touching[inside][:, ~inside].sum() + 15) / area
            parted = np.where(inside[:, None] != inside, score, 3)
            for plane in expected[0 if start == 0 else 1 :]:
                np.minimum(plane, parted, out=plane)
    found = loosest_cuts(touching[None], np.full((1, count), 6, np.float32))
    assert np.allclose(found[0], expected, atol=1e-4)


def test_a_saved_model_is_the_same_model(tmp_path):
    load_parser().save(tmp_path / "parser.npz")
    assert load_parser(tmp_path / "parser.npz").id == load_parser().id


def test_other_files_are_refused_as_models(tmp_path, repository, monkeypatch):
    with pytest.raises(InputError, match="not a domain parser"):
        load_parser(repository / "tests" / "released" / "search.npz")
    with np.load(parser_model.SHIPPED) as file:
        write_arrays(tmp_path / "part.npz", {name: file[name] for name in file if name != "sum1"})
    with pytest.raises(InputError, match="not a domain parser"):
        load_parser(tmp_path / "part.npz")
    monkeypatch.setattr(parser_model, "FORMAT", 0)
    with pytest.raises(InputError, match="later foldlex"):
        load_parser(parser_model.SHIPPED)
