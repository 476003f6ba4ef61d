"""What an earlier foldlex stored opens, and never gives other scores than a fresh search."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from foldlex import (
    InputError,
    build_index,
    load_model,
    open_index,
    read_structures,
    search_structures,
    store_scores,
)
from foldlex.align import matches
from foldlex.encoder import encoding, model


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "foldlex" / "indexes"


@pytest.fixture(scope="module")
def released(repository):
    return repository / "tests" / "released"


@pytest.fixture(scope="module")
def fresh(released):
    return search_structures(released / "pdbs").hits


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["released", "another encoder"])
def older_index(request, released, tmp_path, monkeypatch):
    folder = tmp_path / "index"
    if request.param == "released":
        return shutil.copytree(released / "index", folder)
    with monkeypatch.context() as earlier:
        earlier.setattr(model, "ENCODER_VERSION", 0)
        earlier.setattr(encoding, "quantise", lambda vectors: (9 * vectors).astype(np.int8))
        build_index(released / "pdbs", folder, model=replace(load_model()))
        store_scores(folder, model=replace(load_model()))
    return folder


def test_a_search_upgrades_a_copy_once_and_leaves_the_index(older_index, fresh, cache, monkeypatch):
    before = files(older_index)
    assert search_structures(older_index).hits.equals(fresh)
    assert files(older_index) == before and len(list(cache.iterdir())) == 1
    monkeypatch.delattr(encoding, "_encode")
    assert search_structures(older_index).hits.equals(fresh)


def test_indexing_upgrades_it_from_its_own_members(older_index, fresh, cache):
    members = open_index(older_index).structures.table
    build_index(older_index, older_index)
    assert not any(cache.iterdir())
    assert search_structures(older_index).hits.equals(fresh) and not any(cache.iterdir())
    assert read_structures(older_index).table.equals(members)
    assert len(list(older_index.glob("store/*"))) == 1


def test_scores_of_another_version_are_not_used_but_encodings_are(
    released, fresh, tmp_path, monkeypatch
):
    with monkeypatch.context() as earlier:
        earlier.setattr(model, "SCORING_VERSION", 0)
        earlier.setattr(matches, "score_by_alignment", lambda found, *_: found["score"].fill(0.9))
        build_index(released / "pdbs", tmp_path / "index", model=replace(load_model()))
        store_scores(tmp_path / "index", model=replace(load_model()))
    monkeypatch.delattr(encoding, "_encode")
    assert search_structures(tmp_path / "index").hits.equals(fresh)


def test_a_released_model_keeps_its_hits_and_survives_saving(released, tmp_path):
    found = search_structures(released / "pdbs", model=released / "search.npz", evalue=10).hits
    expected = pd.read_csv(released / "search_hits.tsv", sep="\t")
    found = expected[["query", "target"]].merge(found, how="left")
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, atol=0.01)
    load_model(released / "search.npz").save(tmp_path / "copy.npz")
    assert load_model(tmp_path / "copy.npz").id == load_model(released / "search.npz").id


def test_an_index_of_a_released_model_opens_with_that_model_alone(released, tmp_path):
    folder = shutil.copytree(released / "index", tmp_path / "index")
    record = folder / "foldlex-index.json"
    # This is the id that release 0.1.0 gives the model.
    record.write_text(record.read_text().replace("ba563d0bbd72bc09", "89c88e7a4a5d35ea"))
    assert len(open_index(folder, model=released / "search.npz")) == 6
    with pytest.raises(InputError, match="made by the model 89c88e7a4a5d35ea"):
        open_index(folder)


def test_a_released_results_folder_has_the_clear_hits_of_today(released, fresh):
    stored = pd.read_parquet(released / "results" / "hits.parquet").query("p_fold > 0.9")
    both = stored.merge(fresh, on=["query", "target"], how="left")
    np.testing.assert_allclose(both.score_x, both.score_y, atol=0.1)
