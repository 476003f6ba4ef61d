import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

from foldlex import (
    InputError,
    build_index,
    load_model,
    open_index,
    read_structures,
    search_structures,
    store_scores,
)
from foldlex.encoder import encoding
from foldlex.index import build as indexing
from foldlex.index import store
from foldlex.structures import cache
from foldlex.structures.packing import packed


@pytest.fixture
def encoded(monkeypatch):
    """The keys of the chains that get encoded."""
    keys, original = [], encoding._encode

    def counting(traces, some, *rest):
        keys.extend(some)
        return original(traces, some, *rest)

    monkeypatch.setattr(encoding, "_encode", counting)
    return keys


@pytest.fixture
def first(example_structures):
    return lambda count: example_structures.take(np.arange(count))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stored(folder):
    return sorted(folder.glob("store/*"))


def test_an_index_gives_the_hits_and_the_structures_of_its_inputs(
    example_structures, all_hits, tmp_path
):
    build_index(example_structures, tmp_path)
    pd.testing.assert_frame_equal(search_structures(tmp_path).hits, all_hits)
    assert read_structures(tmp_path).table.equals(example_structures.table)


def test_only_what_changed_is_encoded(first, tmp_path, encoded):
    for count, new in ((20, 20), (20, 0), (23, 3), (18, 0), (4, 0), (6, 2)):
        encoded.clear()
        build_index(first(count), tmp_path, drop=True)
        assert len(encoded) == new
        fresh = search_structures(first(count)).hits
        pd.testing.assert_frame_equal(search_structures(tmp_path).hits, fresh)
    assert len(open_index(tmp_path).encodings) == 6
    assert len(list(tmp_path.glob("structures-*"))) == 1


def test_a_renamed_chain_is_kept_and_an_edited_one_is_not(first, tmp_path, encoded):
    frame = first(3).to_frame()
    build_index(frame, tmp_path)
    encoded.clear()
    frame.loc[0, "id"], frame.at[1, "ca"] = "renamed", frame.ca[1] + 1
    assert build_index(frame, tmp_path, drop=True).structures.ids == frame.id.tolist()
    assert len(encoded) == 1


def test_encodings_outlive_the_list_of_members(first, tmp_path, encoded):
    build_index(first(5), tmp_path)
    (tmp_path / "foldlex-index.json").unlink()
    build_index(first(5), tmp_path)
    assert len(encoded) == 5


@pytest.mark.parametrize(
    "harm", [lambda p: p.unlink(), lambda p: p.write_bytes(p.read_bytes()[:-99])]
)
def test_a_damaged_shard_is_an_error_that_indexing_mends(first, tmp_path, harm):
    build_index(first(5), tmp_path)
    harm(stored(tmp_path)[0])
    with pytest.raises(InputError, match="run foldlex index again"):
        open_index(tmp_path)
    build_index(tmp_path, tmp_path)
    assert len(open_index(tmp_path)) == 5


def test_models_are_never_mixed(first, library, tmp_path):
    other = replace(load_model(), medoids=load_model().medoids * 2)
    index = build_index(first(3), tmp_path, model=other)
    with pytest.raises(InputError, match=f"made by the model {other.id}"):
        search_structures(first(1), tmp_path)
    with pytest.raises(InputError, match="cannot be mixed"):
        search_structures(library, index)
    build_index(tmp_path, tmp_path)
    assert [path.name[:16] for path in stored(tmp_path)] == [load_model().encoder_id]


def test_a_later_format_is_neither_read_nor_overwritten(first, tmp_path):
    build_index(first(2), tmp_path)
    marker = tmp_path / "foldlex-index.json"
    marker.write_text(json.dumps({**json.loads(marker.read_text()), "format": 99}))
    for use in (open_index, lambda folder: build_index(first(1), folder)):
        with pytest.raises(InputError, match="later foldlex"):
            use(tmp_path)


def test_a_model_that_only_scores_differently_shares_the_encodings(first, tmp_path, encoded):
    other = replace(load_model(), substitution=load_model().substitution * 2)
    expected = search_structures(first(6), model=other).hits
    build_index(first(6), tmp_path)
    store_scores(tmp_path)
    encoded.clear()
    assert search_structures(tmp_path, model=other).hits.equals(expected)
    build_index(tmp_path, tmp_path, model=other)
    assert not encoded


def test_no_member_is_dropped_unasked(first, tmp_path, caplog):
    old, new = first(4), first(6).take([4, 5])
    build_index(old, tmp_path)
    before = files(tmp_path)
    with pytest.raises(InputError, match=f"4 of the index's chains, such as {old.ids[0]}"):
        build_index(new, tmp_path)
    assert files(tmp_path) == before
    with caplog.at_level("INFO"):
        added = build_index(new, tmp_path, add=True)
        assert added.structures.table.equals(first(6).table)
        assert search_structures(added).hits.equals(search_structures(first(6)).hits)
        assert build_index(new, tmp_path, drop=True).structures.ids == new.ids
    assert "2 added, 4 kept, 0 dropped" in caplog.text
    assert "0 added, 2 kept, 4 dropped" in caplog.text


def test_an_id_is_not_given_to_another_structure_unasked(example_folder, tmp_path):
    one, other = (tmp_path / name / "model.pdb.gz" for name in ("one", "other"))
    for path, source in ((one, "1ubi_A"), (other, "1hel_A")):
        path.parent.mkdir()
        shutil.copy(example_folder / "files" / f"{source}.pdb.gz", path)
    index = tmp_path / "index"
    build_index(one, index)
    before = files(index)
    for add in (False, True):
        with pytest.raises(InputError, match="different structure of the same id"):
            build_index(other, index, add=add)
    assert files(index) == before
    shutil.copy(other, one)  # The index follows an edit of a member's own file.
    assert build_index(one, index).lengths.tolist() == [129]


def test_unchanged_files_are_not_read_again(example_folder, tmp_path, monkeypatch):
    files, read, original = sorted(example_folder.glob("files/*"))[:4], [], cache.read_files
    monkeypatch.setattr(cache, "read_files", lambda f, *a: read.extend(f) or original(f, *a))
    (inputs := tmp_path / "inputs").mkdir()
    for some in (files[:3], files[3:]):
        for file in some:
            shutil.copy(file, inputs)
        index = build_index(inputs, tmp_path / "index")
    assert len(read) == 4 and index.structures.table.equals(read_structures(inputs).table)


def test_encodings_that_were_added_in_parts_are_found(first, tmp_path, encoded):
    for batches in ([first(4)], [first(6), first(9)], [first(2)]):
        indexing.add_encodings(batches, tmp_path, load_model(), 1)
    assert len(encoded) == 9
    build_index(first(9), tmp_path)
    assert len(encoded) == 9


def test_small_shards_do_not_pile_up(first, tmp_path, monkeypatch, encoded):
    monkeypatch.setattr(indexing, "MAX_SMALL_SHARDS", 2)
    for count in range(1, 9):
        build_index(first(count), tmp_path, drop=True)
        assert len(store.shards_in(tmp_path / "store")) <= 3
    assert len(encoded) == 8


def test_an_open_index_outlives_its_files(first, tmp_path):
    index = build_index(first(6), tmp_path)
    build_index(first(9).take([7, 8]), tmp_path, drop=True)
    pd.testing.assert_frame_equal(search_structures(index).hits, search_structures(first(6)).hits)


def test_a_folder_with_other_things_is_left_alone(first, tmp_path):
    (tmp_path / "skipped.parquet").write_text("mine")
    with pytest.raises(InputError, match="folder of its own"):
        build_index(first(2), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_second_writer_is_refused(first, tmp_path):
    build_index(first(2), tmp_path)
    with FileLock(tmp_path / ".foldlex-lock"), pytest.raises(InputError, match="another run"):
        build_index(first(3), tmp_path)
    assert len(open_index(tmp_path)) == 2


def test_a_failed_build_leaves_the_folder_as_it_was(first, tmp_path):
    (bad := tmp_path / "bad.pdb").write_text("no atoms")
    (tmp_path / "empty").mkdir()
    build_index(first(2), tmp_path / "old")
    for name in ("new", "empty", "old"):
        with pytest.raises(InputError, match="no usable protein"):
            build_index(bad, tmp_path / name)
    assert not (tmp_path / "new").exists() and not any((tmp_path / "empty").iterdir())
    assert len(open_index(tmp_path / "old")) == 2


@pytest.mark.parametrize("how", ["file removed", "excluded", "table", "in memory"])
def test_an_index_keeps_no_coordinates_of_a_chain_that_has_left(example_folder, tmp_path, how):
    inputs, index = tmp_path / "inputs", tmp_path / "index"
    inputs.mkdir()
    files = [shutil.copy(path, inputs) for path in sorted(example_folder.glob("files/*"))[:5]]
    structures = build_index(inputs, index).structures
    secrets = structures.traces().ca[:8].tobytes(), packed(structures.table)["ca"][0].as_py()
    others = structures.take(np.arange(1, 5))

    def holders():
        paths = (path for path in index.rglob("*") if path.is_file())
        return {path.name[:10] for path in paths if any(map(path.read_bytes().count, secrets))}

    assert holders() == {"structures"}
    others.write(tmp_path / "others.parquet")
    if how == "file removed":
        Path(files[0]).unlink()
    source = {"table": tmp_path / "others.parquet", "in memory": others}.get(how, inputs)
    narrowing = {"exclude": structures.ids[:1]} if how == "excluded" else {}
    assert build_index(source, index, drop=True, **narrowing).structures.ids == others.ids
    assert not holders()


def test_a_private_index_stays_private(first, tmp_path):
    build_index(first(2), tmp_path)
    for path in files(tmp_path):
        path.chmod(0o600)
    build_index(first(4), tmp_path)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*.pack")} == {0o600}


def test_the_log_counts_domains_once_chains_are_cut(first, tmp_path, caplog):
    (ranges := tmp_path / "d.tsv").write_text(
        "domain\tstructure\trange\n" + f"x\t{first(1).ids[0]}\t20..60\n"
    )
    with caplog.at_level("INFO", "foldlex"):
        build_index(first(1), tmp_path / "whole")
        build_index(first(1), tmp_path / "cut", domains=ranges)
    assert "Indexed 1 chain:" in caplog.text and "Indexed 1 domain:" in caplog.text
