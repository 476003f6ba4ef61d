import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldlex.core.errors import InputError
from foldlex.io.sheets import read_sheet

WANTED = {"id": ("name",), "label": ("class",)}
EXPECTED = {"id": ["007", "NA"], "label": ["protéase", "b.1"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "id\tlabel\n007\tprotéase\nNA\tb.1",
        "My labels\r\n\r\nName;Class;\r\n007;protéase;\r\n;;\r\nNA;b.1;\r\n",
        '# id, label\r"007", "protéase"\r# a comment\rid,label\rNA, b.1 \r',
        "ID    LABEL\n007   protéase\nNA    b.1\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_sheet(tmp_path / "t.csv", WANTED).columns == EXPECTED


def test_parquet_cells_become_text(tmp_path):
    pq.write_table(pa.table({"Name": [1, 2], "label": ["x", None]}), tmp_path / "t.parquet")
    assert read_sheet(tmp_path / "t.parquet", WANTED).columns == {
        "id": ["1", "2"],
        "label": ["x", ""],
    }


def test_errors_name_the_line_of_the_file(tmp_path):
    (tmp_path / "t.csv").write_text("title\nid,label\n\na,b\n")
    assert "line 4: wrong" in str(read_sheet(tmp_path / "t.csv", WANTED).error(0, "wrong"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "a,b\n1,2\n", "no header row names"),
        ("t.csv", "", "no header row names"),
        ("t.csv", "id,label,ID\n1,2,3\n", "two columns are named 'id'"),
        ("t.csv", "id,label\n1,2,3\n", "line 2: more cells"),
        ("t.xlsx", "PK", "save the sheet as CSV"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_sheet(tmp_path / name, WANTED)
