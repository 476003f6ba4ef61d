import json

import pytest

from foldlex import InputError
from foldlex.io.ownership import (
    DOWNLOADS,
    INDEX,
    OUTPUTS,
    RESULTS,
    OutputFilter,
    OwnedFolder,
    file_checksum,
)

RELEASED_SUPERPOSITION = (
    "ATOM      1  CA  ILE A  16      12.880 -10.011  -0.269  1.00  0.00           C  \n"
    "TER       2      ILE A  16\n"
)


def fill(path, kind, *names):
    with OwnedFolder(path, kind).writing() as folder:
        folder.claim(names)
        for name in names:
            (path / name).parent.mkdir(exist_ok=True)
            (path / name).write_text(name)
            folder.adopt(name)
        return folder.remove_all_but(names)


def inputs_in(folder, outputs=None):
    names = [path.name for path in folder.iterdir()]
    outputs = (outputs or OutputFilter()).enter(str(folder), names)
    found = set()
    for path in (folder / name for name in names if not name.startswith(".")):
        if path.is_dir():
            found |= inputs_in(path, outputs)
        elif not outputs.is_output(str(path)):
            found.add(path.name)
    return found


def test_stale_files_go_and_added_or_edited_ones_stay(tmp_path):
    fill(tmp_path, OUTPUTS, "kept", "stale", "edited")
    for name in ("edited", "added"):
        (tmp_path / name).write_text("mine")
    assert inputs_in(tmp_path) == {"edited", "added"}
    assert fill(tmp_path, OUTPUTS, "kept") == ["stale"]
    with pytest.raises(InputError, match="edited would be replaced"):
        fill(tmp_path, OUTPUTS, "kept", "edited")
    assert (tmp_path / "edited").read_text() == (tmp_path / "added").read_text() == "mine"


@pytest.mark.parametrize("kind", [RESULTS, INDEX, DOWNLOADS, OUTPUTS])
def test_a_dry_or_refused_run_marks_nothing(tmp_path, kind):
    folder = OwnedFolder(tmp_path / "new" / "folder", kind)
    folder.check(["table"])
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError), folder.writing():
        folder.claim(["table"])
        raise InputError("no structures")
    assert not list(tmp_path.iterdir())


def test_claimed_files_are_ours_after_a_kill(tmp_path):
    OwnedFolder(tmp_path, RESULTS).claim(["table"], ["logs/*.log"])
    (tmp_path / "logs").mkdir()
    for name in ("table", "logs/read.log", "logs/mine.pdb"):
        (tmp_path / name).touch()
    assert inputs_in(tmp_path) == {"mine.pdb"}


def test_two_runs_cannot_write_at_once(tmp_path):
    with OwnedFolder(tmp_path, RESULTS).writing(), pytest.raises(InputError, match="another run"):
        fill(tmp_path, RESULTS, "table")


def test_an_index_needs_a_folder_to_itself(tmp_path):
    (tmp_path / "mine.pdb").touch()
    with pytest.raises(InputError, match="folder of its own"):
        OwnedFolder(tmp_path, INDEX)


def test_downloads_are_input_except_inside_results(tmp_path):
    fill(tmp_path / "downloads", DOWNLOADS, "1ubi.cif")
    assert inputs_in(tmp_path) == {"1ubi.cif"}
    fill(tmp_path, RESULTS, "hits.tsv")
    assert inputs_in(tmp_path) == set()


def test_released_markers_are_recognised(tmp_path):
    files = {
        "results/.foldlex-results": '{"owned": ["hits.parquet"], "of_example": []}',
        "results/hits.parquet": "",
        "results/logs/read.log.json": "",
        "results/index/foldlex-index.json": "{}",
        "results/index/store/a.pack": "",
        "results/index/a.pdb": "",
        "dry/.foldlex-results": '{"owned": [], "of_example": []}',
        "dry/b.pdb": "",
        "superposed/.foldlex-results": "{}",
        "superposed/x+y.pdb": RELEASED_SUPERPOSITION,
        "superposed/wild+mutant.pdb": RELEASED_SUPERPOSITION.replace(" CA ", " N  "),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert inputs_in(tmp_path) == {"a.pdb", "b.pdb", "wild+mutant.pdb"}
    assert fill(tmp_path / "superposed", OUTPUTS, "x+z.pdb") == ["x+y.pdb"]


def test_a_record_cannot_reach_outside_its_folder(tmp_path):
    (mine := tmp_path / "mine").write_text("mine")
    (tmp_path / "shared").mkdir()
    files = dict.fromkeys(["../mine", str(mine)], file_checksum(mine))
    (tmp_path / "shared" / DOWNLOADS.record).write_text(json.dumps({"format": 1, "files": files}))
    assert fill(tmp_path / "shared", DOWNLOADS) == []
    assert mine.exists()


@pytest.mark.parametrize("kind", [RESULTS, INDEX, DOWNLOADS])
def test_the_files_of_released_folders_are_ours(repository, kind):
    path = repository / "tests" / "released" / kind.name
    visible = {file for file in path.glob("[!.]*") if file.is_file()}
    assert visible and visible <= set(OwnedFolder(path, kind).owned_files())


def test_a_refused_run_leaves_the_mark_of_a_released_index_as_it_is(tmp_path):
    (mark := tmp_path / INDEX.record).touch()
    with pytest.raises(InputError), OwnedFolder(tmp_path, INDEX).writing() as folder:
        folder.claim()
        raise InputError("refused")
    assert mark.read_bytes() == b""
