import pytest

from foldlex.errors import InputError
from foldlex.pipeline.results import ResultsFolder


def test_only_its_own_files_may_be_replaced(tmp_path):
    ours, theirs = tmp_path / "map.parquet", tmp_path / "map.png"
    ResultsFolder(tmp_path).claim([ours], [])
    ours.touch()
    theirs.touch()
    ResultsFolder(tmp_path).claim([ours], [theirs])
    with pytest.raises(InputError, match="not from an earlier run"):
        ResultsFolder(tmp_path).claim([ours, theirs], [])
    with pytest.raises(InputError, match="is an input, and this run would replace it"):
        ResultsFolder(tmp_path).claim([ours], [ours])
    with pytest.raises(InputError, match="a folder of their own"):
        ResultsFolder(tmp_path).claim([ours], [tmp_path])


def test_only_the_examples_results_are_cleared_away(tmp_path):
    example, reused, other = (tmp_path / name for name in ("a", "b", "c"))
    ResultsFolder(tmp_path).note_example([example, reused])
    for path in (example, reused, other):
        path.touch()
    ResultsFolder(tmp_path).clear_example([reused])
    assert [path.exists() for path in (example, reused, other)] == [False, True, True]
    example.touch()
    ResultsFolder(tmp_path).clear_example([])
    assert example.exists()
