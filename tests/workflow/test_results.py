import os

import pytest

from foldlex.core.errors import InputError
from foldlex.workflow.results import ResultsFolder


def write(folder, *names):
    """As a run does, up to its last job."""
    ResultsFolder(folder).begin(names)
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(name)


def names_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("[!.]*")}


def test_a_users_file_is_refused_before_anything_is_written(tmp_path):
    (tmp_path / "map.png").touch()
    with pytest.raises(InputError, match="foldlex did not write it"):
        ResultsFolder(tmp_path).begin(["map.parquet", "map.png"])
    assert [path.name for path in tmp_path.iterdir()] == ["map.png"]
    with pytest.raises(InputError, match="a folder of their own"):
        ResultsFolder(tmp_path, [str(tmp_path)])


@pytest.mark.parametrize(("read", "output"), [("a", "a"), ("index", "index/foldlex-index.json")])
def test_an_input_is_neither_replaced_nor_deleted(tmp_path, read, output):
    write(tmp_path, output)
    folder = ResultsFolder(tmp_path, [str(tmp_path / read)])
    with pytest.raises(InputError, match="is an input, and this run would replace it"):
        folder.check([output])
    folder.finish([])
    assert (tmp_path / output).exists()


@pytest.mark.parametrize("name", ["map.svg", "map.parquet"])
def test_a_result_that_the_user_has_edited_is_neither_replaced_nor_deleted(tmp_path, name):
    write(tmp_path, name)
    ResultsFolder(tmp_path).finish([name])
    (tmp_path / name).write_text("edited")
    with pytest.raises(InputError, match="move or delete it, and run again"):
        ResultsFolder(tmp_path).check([name])
    ResultsFolder(tmp_path).finish([])
    assert (tmp_path / name).read_text() == "edited"


def test_finishing_deletes_the_results_that_are_stale_and_can_be_made_again(tmp_path):
    kept = ["model.npz", "uniprot.tsv", "earlier/hits.parquet", "work/medoids.parquet"]
    stale = ["alphabet/tree.txt", "breakdown.parquet"]
    write(tmp_path, "structures.parquet", "sweep.parquet", *kept, *stale)
    os.utime(tmp_path / "breakdown.parquet", (0, 0))
    ResultsFolder(tmp_path).finish(["structures.parquet"])
    assert names_in(tmp_path) == {"structures.parquet", "sweep.parquet", "earlier", "work", *kept}
