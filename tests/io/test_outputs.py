import pyarrow as pa
import pytest
from matplotlib.figure import Figure

from foldlex import InputError
from foldlex.io.outputs import check_outputs, command_files, starts_like
from foldlex.io.pictures import is_our_picture, save_picture
from foldlex.io.tables import TableKind, write_table

TABLE = pa.table({"id": ["a"], "size": [1]})
KIND = TableKind("sizes", TABLE.schema)


def test_writers_keep_an_unnamed_file_even_if_the_command_forgot_to_check(tmp_path):
    named, table, picture = (tmp_path / name for name in ("x.tsv", "x.side.tsv", "x.png"))
    for path in (named, table, picture):
        path.write_text("mine")
    with command_files([named], list):
        write_table(TABLE, named, KIND)
        with pytest.raises(InputError, match="would be replaced"):
            write_table(TABLE, table, KIND)
        with pytest.raises(InputError, match="would be replaced"):
            save_picture(Figure(), picture)
    assert table.read_text() == picture.read_text() == "mine" != named.read_text()


def test_two_outputs_cannot_be_one_file(tmp_path):
    (tmp_path / "link").symlink_to("new")
    with pytest.raises(InputError, match="already an input or output"):
        check_outputs([tmp_path / "link"], {tmp_path / "new": starts_like("")})


def test_an_earlier_output_is_kept_if_it_is_now_an_input(tmp_path):
    write_table(TABLE, path := tmp_path / "x.tsv", KIND)
    check_outputs(implied={path: KIND.recognises})
    with pytest.raises(InputError, match="already an input"):
        check_outputs(implied={path: KIND.recognises}, inputs=[str(path)])


@pytest.mark.parametrize(("dpi", "is_released"), [(100, False), (110, True)])
def test_our_pictures_are_told_from_the_users(tmp_path, dpi, is_released):
    for suffix in ("png", "svg"):
        save_picture(Figure((1, 1)), tmp_path / f"ours.{suffix}")
        Figure((1, 1)).savefig(tmp_path / f"map.{suffix}", dpi=dpi)
    assert all(map(is_our_picture, tmp_path.glob("ours.*")))
    assert [is_our_picture(path) for path in tmp_path.glob("map.*")] == [is_released] * 2
