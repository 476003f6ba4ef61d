import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldlex.core.errors import InputError
from foldlex.io.tables import (
    TableKind,
    large_batches,
    read_table,
    table_of,
    table_writer,
    write_table,
)

KIND = TableKind("scores", pa.schema([("id", pa.string()), ("score", pa.float32())]))
TABLE = pa.table({"note": [[1, 2], None], "score": [0.5, None], "id": ["a", "b"]})


def test_parquet_keeps_types_extra_columns_and_provenance(tmp_path):
    write_table(TABLE, tmp_path / "new" / "t.parquet", KIND, {"seed": 3})
    table, provenance = read_table(tmp_path / "new" / "t.parquet", KIND)
    assert table.column_names == ["id", "score", "note"]
    assert table["score"].type == pa.float32()
    assert table.to_pylist() == TABLE.to_pylist()
    assert provenance["seed"] == 3


def test_tsv_has_a_header_even_without_rows(tmp_path):
    write_table(TABLE, tmp_path / "t.tsv", KIND)
    assert (tmp_path / "t.tsv").read_text() == "id\tscore\tnote\na\t0.5\t1,2\nb\t\t\n"
    with table_writer(tmp_path / "t.tsv", KIND):
        pass
    assert (tmp_path / "t.tsv").read_text() == "id\tscore\n"


def test_other_kinds_and_newer_formats_are_refused(tmp_path):
    path = tmp_path / "t.parquet"
    write_table(TABLE, path, TableKind("hits", KIND.schema))
    with pytest.raises(InputError, match="is a hits table"):
        read_table(path, KIND)
    write_table(TABLE, path, TableKind("scores", KIND.schema, version=2))
    with pytest.raises(InputError, match="upgrade"):
        read_table(path, KIND)
    pq.write_table(TABLE, path)
    with pytest.raises(InputError, match="not written by foldlex"):
        read_table(path, KIND)
    path.write_text("id\n")
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read_table(path, KIND)
    with pytest.raises(InputError, match="must end in"):
        write_table(TABLE, tmp_path / "t.xlsx", KIND)


def test_a_failed_write_leaves_the_old_table(tmp_path):
    path = tmp_path / "t.tsv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), table_writer(path, KIND) as append:
        append(TABLE)
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+A1", "-2+cmd|x"])
def test_formulas_stay_text(tmp_path, text):
    write_table(pa.table({"id": [text], "score": [-1.0]}), tmp_path / "t.tsv", KIND)
    assert (tmp_path / "t.tsv").read_text().splitlines()[1] == f"'{text}\t-1"


def test_csv_has_commas_quotes_and_the_guard(tmp_path):
    kind = TableKind("names", pa.schema({"id": pa.string(), "n": pa.int64()}))
    write_table(pa.table({"id": ["=cmd", "a,b"], "n": [1, 2]}), tmp_path / "t.csv", kind)
    assert (tmp_path / "t.csv").read_text() == 'id,n\n\'=cmd,1\n"a,b",2\n'


def test_a_measure_that_is_undefined_is_an_empty_cell():
    table = table_of([{"score": math.nan}, {"n": 1}, {"score": 0.5}], KIND)
    assert table.to_pydict() == {"id": [None] * 3, "score": [None, None, 0.5], "n": [None, 1, None]}


def test_a_damaged_table_says_how_to_have_it_made_again(tmp_path):
    write_table(TABLE, path := tmp_path / "t.parquet", KIND)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="delete it and run again"):
        read_table(path, KIND)


@pytest.mark.parametrize("name", ["t.parquet", "t.tsv", "t.csv"])
def test_a_kind_recognises_only_its_own_tables(tmp_path, name):
    write_table(TABLE, tmp_path / name, KIND)
    assert KIND.recognises(tmp_path / name)
    assert not TableKind("other", pa.schema({"id": pa.string(), "n": pa.int8()})).recognises(
        tmp_path / name
    )


def test_small_row_groups_are_joined_into_large_batches(tmp_path):
    pq.write_table(pa.table({"n": range(11)}), tmp_path / "t.parquet", row_group_size=2)
    batches = large_batches(tmp_path / "t.parquet", ["n"], 3)
    assert [batch["n"].to_pylist() for batch in batches] == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10]]
