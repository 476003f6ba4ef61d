"""An index makes its residue vectors again, and they are those of the first encoding."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from foldlex import Index, build_index, find_domains, load_model
from foldlex.core.parallel import thread_map
from foldlex.index import index as index_module
from foldlex.index import residues
from foldlex.index.residues import ResidueCache


@pytest.fixture(scope="module")
def stored(example_structures, tmp_path_factory):
    return build_index(example_structures, tmp_path_factory.mktemp("index"))


@pytest.fixture
def encoded(monkeypatch):
    """The key of each chain whose residues are encoded again."""
    keys, original = [], index_module.encode_residues

    def noting(traces, some, model):
        keys.extend(some.tolist())
        return original(traces, some, model)

    monkeypatch.setattr(index_module, "encode_residues", noting)
    return keys


@pytest.mark.parametrize("held", [500, 10**7])
def test_they_are_the_same_bits(example_structures, stored, held, monkeypatch):
    members = np.random.default_rng(0).integers(len(stored), size=80)
    fresh = Index.encode(example_structures, load_model(), 1)
    expected = fresh.residues(fresh.encoding_of[members])
    monkeypatch.setattr(residues, "HELD_RESIDUES", held)
    found = replace(stored, residue_cache=ResidueCache()).residues(stored.encoding_of[members])
    assert all(map(np.array_equal, astuple(found), astuple(expected)))


def test_threads_encode_each_chain_once(stored, encoded):
    index = replace(stored, residue_cache=ResidueCache())
    list(thread_map(index.residues, [index.encoding_of] * 4, 4))
    assert sorted(encoded) == sorted(set(index.keys.tolist()))


def test_the_cache_forgets_what_it_has_no_room_for(stored, encoded, monkeypatch):
    monkeypatch.setattr(residues, "HELD_RESIDUES", 5000)
    index = replace(stored, residue_cache=ResidueCache())
    index.residues(index.encoding_of)
    encoded.clear()
    index.residues(index.encoding_of[[0, -1]])
    assert encoded == [index.keys[0]]


def test_a_failure_is_not_remembered(stored, monkeypatch):
    index = replace(stored, residue_cache=ResidueCache())
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(index_module, "encode_residues", lambda *_: 1 / 0)
        index.residues(np.array([3]))
    assert index.residues(np.array([3])).keys == index.encodings.keys[3]


def test_an_index_takes_4_kb_a_domain(stored):
    size = sum(path.stat().st_size for path in stored.store.parent.rglob("*") if path.is_file())
    assert size / len(find_domains(stored.structures).to_frame()) < 4000
