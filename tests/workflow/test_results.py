import pytest

from foldlex.core.errors import InputError
from foldlex.workflow.results import ResultsFolder


def write(folder, *paths, **options):
    ResultsFolder(folder).claim(paths, **options)
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(path.name)


def names(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file()}


def test_only_its_own_files_may_be_replaced(tmp_path):
    ours, theirs = tmp_path / "map.parquet", tmp_path / "map.png"
    ResultsFolder(tmp_path).check([theirs])
    write(tmp_path, ours)
    theirs.touch()
    ResultsFolder(tmp_path, [theirs]).claim([ours])
    with pytest.raises(InputError, match="not from an earlier run"):
        ResultsFolder(tmp_path).claim([ours, theirs])
    with pytest.raises(InputError, match="a folder of their own"):
        ResultsFolder(tmp_path, [tmp_path])


@pytest.mark.parametrize(("read", "output"), [("a", "a"), ("index", "index/foldlex-index.json")])
def test_an_input_is_never_an_output(tmp_path, read, output):
    write(tmp_path, tmp_path / output)
    with pytest.raises(InputError, match="is an input, and this run would replace it"):
        ResultsFolder(tmp_path, [tmp_path / read]).check([tmp_path / output])


def test_one_run_at_a_time(tmp_path):
    first = ResultsFolder(tmp_path)
    with pytest.raises(InputError, match="another run is using"):
        ResultsFolder(tmp_path)
    del first
    ResultsFolder(tmp_path)


def test_results_are_set_aside_until_they_are_made_again(tmp_path):
    own, example, reused, work, other = (tmp_path / n for n in ("a/b", "c", "d", "work/e", "f"))
    write(tmp_path, own, work)
    write(tmp_path, example, reused, of_example=True)
    other.touch()
    assert ResultsFolder(tmp_path, [reused]).set_aside([own, example, reused, work, other]) == [own]
    assert names(tmp_path) == {"earlier/a/b", "d", "f"}

    write(tmp_path, own, of_example=True)
    ResultsFolder(tmp_path).drop_replaced()
    assert "earlier/a/b" in names(tmp_path)
    write(tmp_path, own)
    ResultsFolder(tmp_path).drop_replaced()
    assert names(tmp_path) == {"a/b", "d", "f"} and not (tmp_path / "earlier").exists()


def test_a_users_file_in_earlier_is_not_replaced(tmp_path):
    write(tmp_path, tmp_path / "a")
    (tmp_path / "earlier").mkdir()
    (tmp_path / "earlier" / "a").touch()
    with pytest.raises(InputError, match="not from an earlier run"):
        ResultsFolder(tmp_path).set_aside([tmp_path / "a"])
