import gzip
import os
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldlex.cluster.memberships import read_memberships
from foldlex.core.errors import InputError
from foldlex.io import sheets
from foldlex.io.sheets import read_sheet
from foldlex.report.metadata import read_metadata
from foldlex.structures.labels import read_labels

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


def long_text(rows=3000):
    return "Title\n\n;id;label\n" + "".join(f";p{n};x\n" for n in range(rows)) + ";last;é\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_table_goes_on_past_its_first_rows(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(sheets, "HEAD_BYTES", 500)
    (tmp_path / "t.csv").write_bytes(pack(long_text().encode("cp1252")))
    sheet = read_sheet(tmp_path / "t.csv", WANTED)
    assert sheet.columns["id"] == [*(f"p{n}" for n in range(3000)), "last"]
    assert (sheet.columns["label"][-1], sheet.lines[-1]) == ("é", 3004)


def test_a_table_may_come_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[long_text(), "utf-8"], daemon=True).start()
    assert len(read_labels(pipe)) == 3001


def test_every_reader_takes_the_same_separators(tmp_path):
    (tmp_path / "t.txt").write_text("id|family\na|x, y\n")
    assert read_labels(tmp_path / "t.txt").labels == ["x, y"]
    assert read_memberships(tmp_path / "t.txt")["cluster"].cluster == {"a": "x, y"}


@pytest.mark.parametrize("read", [read_labels, read_memberships, read_metadata])
@pytest.mark.parametrize(
    ("start", "row", "size"),
    [
        ("", "\0", 900_000_000),
        ("", "ACGT", 900_000_000),
        ("", ">sp|P{n}|X some protein\nMKV\n", 900_000_000),
        ("", "ATOM  {n:5}  CA  ILE A  16      12.880 -10.011  -0.269\n", 900_000_000),
        ("query\ttarget\tscore\n", "a\tb\t0.{n}\n", 900_000_000),
        ("id\tlabel\n", "a\t{n}\n", 900_000_000),
        ("id\tlabel\n", "a{n}\tx\n", 3_000_000_000),
    ],
)
def test_a_huge_or_wrong_file_is_refused_by_its_start(
    tmp_path, monkeypatch, read, start, row, size
):
    monkeypatch.setattr(sheets, "HEAD_BYTES", 1000)
    monkeypatch.setattr(sheets, "read_text", lambda *_: pytest.fail("the whole file was read"))
    (tmp_path / "t.tsv").write_text(start + "".join(row.format(n=n) for n in range(1000)))
    os.truncate(tmp_path / "t.tsv", size)  # Sparse, so it takes no room.
    with pytest.raises(InputError, match=r"t\.tsv"):
        read(tmp_path / "t.tsv")
