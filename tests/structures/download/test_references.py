import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import click
import pytest

from foldlex.cli import options
from foldlex.core.errors import InputError
from foldlex.encoder import model as model_module
from foldlex.encoder.model import load_model
from foldlex.index import build
from foldlex.index.references import resolve_reference, set_folder
from foldlex.index.sources import open_index
from foldlex.structures.download.folder import download_structures
from foldlex.structures.download.sets import describe_set

IDS = ["d1azzb_", "d1m60a_", "d2hhbb_"]
PATHS = describe_set("scope40")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def resolve(name="scope40", labels=None, model=None):
    return resolve_reference(name, labels, model, 1)


def files_below(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_set_is_fetched_and_indexed_once(scope, tmp_path):
    folder, labels = resolve()
    assert folder.is_relative_to(tmp_path / "cache" / "foldlex")
    assert open_index(folder).structures.ids == labels.ids == IDS
    assert (labels.name_of("a.1.1.2"), labels.name_of("b.47.1.0")) == ("Globins", None)
    before = files_below(tmp_path)
    assert not [path for path in before if path.suffix in (".tgz", ".npz")]
    assert resolve(Path("SCOPe40")) == (folder, labels)
    assert len(scope.log) == 3 and files_below(tmp_path) == before
    assert resolve(labels={"d2hhbb_": "mine"})[1].labels == ["mine"]


def test_anything_else_and_a_local_path_stay_as_they_are(scope, example_structures):
    Path("scope40").mkdir()
    for reference in ("scope40", "./scope95", None, example_structures):
        assert resolve(reference) == (reference, None)
    assert resolve("other", {"x": "y"})[1].labels == ["y"]
    assert not scope.log


def test_the_argument_is_a_path_or_the_name_of_a_set():
    assert options.REFERENCE("cath40") == Path("cath40")
    for text in ("./cath40", "cath41"):
        with pytest.raises(click.BadParameter, match="does not exist"):
            options.REFERENCE(text)


def test_another_model_an_upgrade_or_damage_needs_no_download(scope, monkeypatch):
    folder, _ = resolve()
    shipped = load_model()
    other = replace(shipped, scoring=shipped.scoring._replace(gap_open=5.0))
    assert resolve(model=other)[0] != folder

    next(folder.glob("structures-*.pack")).write_bytes(b"damaged")
    assert open_index(resolve()[0]).structures.ids == IDS

    monkeypatch.setattr(model_module, "ENCODER_VERSION", -1)
    upgraded = replace(shipped)
    assert upgraded.encoder_id != shipped.__dict__["encoder_id"]
    assert resolve(model=upgraded)[0] == folder
    assert open_index(folder, upgraded).store == folder / "store"  # Not a copy elsewhere.
    assert len(scope.log) == 3


def test_two_runs_at_once_fetch_it_once(scope):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(resolve, ["scope40"] * 2)
    assert first == second and len(scope.log) == 3


@pytest.mark.parametrize("step", ["write_shards", "write_members"])
def test_an_interrupted_run_is_carried_on(scope, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(build, step, interrupt)
        resolve()
    assert open_index(resolve()[0]).structures.ids == IDS and len(scope.log) == 3


def test_an_outage_says_what_to_do_and_leaves_no_set_without_names(scope):
    names = scope.routes.pop(f"/scope/{PATHS.names}")
    scope.routes[f"/scope/{PATHS.names}"] = [b"<html>Sign in</html>"]
    with pytest.raises(InputError, match=r"(?s)could not be fetched.*set FOLDLEX_SCOPE_URL"):
        resolve()
    scope.routes[f"/scope/{PATHS.names}"] = names
    assert resolve()[1].name_of("a.1") == "Globin-like"


def test_the_cache_of_downloads_is_used_and_kept(scope, tmp_path, monkeypatch):
    cache = tmp_path / "shared"
    download_structures("scope40", "out", services=scope.services, cache=cache)
    shutil.rmtree("out")
    monkeypatch.setenv("FOLDLEX_CACHE", str(cache))
    assert resolve()[0].parent == set_folder("scope40") == cache / "references" / "scope40-2.08"
    assert len(scope.log) == 3 and len(list(tmp_path.rglob("*.tgz"))) == 1
