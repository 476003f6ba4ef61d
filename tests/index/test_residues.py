"""An index makes its residue vectors again, and they are those of the first encoding."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from foldlex import Index, InputError, build_index, find_domains, load_model, open_index
from foldlex.core.parallel import thread_map
from foldlex.index import index as index_module
from foldlex.index import residues, store
from foldlex.index.residues import ResidueCache
from foldlex.index.vectors import vector_files_in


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


def test_stored_vectors_are_used_kept_mended_and_removed(stored, tmp_path, monkeypatch):
    structures, members = stored.structures, np.array([7, 0, 3, 7])
    monkeypatch.setattr(store, "SHARD_SPANS", 1)
    build_index(structures.take(np.arange(4)), tmp_path, vectors=True)
    damaged = vector_files_in(tmp_path / "store")[0]
    damaged.write_bytes(bytes(100) + damaged.read_bytes()[100:])
    with pytest.raises(InputError, match="damaged"):
        open_index(tmp_path).residues(np.arange(4))

    index = build_index(structures.take(np.arange(8)), tmp_path)
    expected = stored.residues(stored.encoding_of[members])
    with monkeypatch.context() as without_encoder:
        without_encoder.delattr(index_module, "encode_residues")
        found = index.residues(index.encoding_of[members])
    assert all(map(np.array_equal, astuple(found), astuple(expected)))
    assert len(vector_files_in(tmp_path / "store")) == len(index.encodings.shards) > 1
    assert build_index(tmp_path, tmp_path, vectors=False).vectors is None
    assert not vector_files_in(tmp_path / "store")
