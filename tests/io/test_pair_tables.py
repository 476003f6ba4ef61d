import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from foldlex import InputError
from foldlex.cluster.memberships import read_memberships
from foldlex.io import sheets
from foldlex.io.pair_tables import read_pairs
from foldlex.io.tables import TableKind, write_table
from foldlex.structures.labels import read_labels

AWKWARD = [
    "'=q",
    "=q",
    " lead",
    "lead",
    "trail ",
    "# x",
    "NA",
    "007",
    "query",
    "target",
    "-",
    "1e5",
]
IDS = st.lists(
    st.sampled_from(AWKWARD) | st.text("ab'=+-@\",;|#`\t\r\n 1é\xa0", min_size=1, max_size=6),
    min_size=2,
    max_size=5,
    unique=True,
)


def written(folder, suffix, **columns):
    table = pa.table(columns)
    write_table(table, path := folder / f"t.{suffix}", TableKind("test", table.schema))
    return path


def triples(pairs):
    ids = np.array(pairs.ids, object)
    return list(zip(ids[pairs.first], ids[pairs.second], pairs.values[:, 0], strict=True))


@pytest.mark.parametrize("suffix", ["tsv", "csv", "parquet"])
@given(ids=IDS, head_rows=st.sampled_from([3, 1000]))
@example(ids=AWKWARD, head_rows=3)
@example(ids=["'=q", "=q", "query", "target"], head_rows=3)
def test_our_tables_read_back_with_the_ids_that_went_in(tmp_path_factory, suffix, ids, head_rows):
    folder, scores = tmp_path_factory.getbasetemp(), [n + 0.5 for n in range(len(ids))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sheets, "HEAD_ROWS", head_rows)  # Longer tables are read by Arrow.
        path = written(folder, suffix, query=ids, target=ids[::-1], score=scores)
        assert triples(read_pairs(path)) == list(zip(ids, ids[::-1], scores, strict=True))
        path = written(folder, suffix, id=ids, cluster=[1] * len(ids), representative=ids)
        assert list(read_memberships(path)["cluster"].cluster) == ids
        assert read_labels(written(folder, suffix, id=ids, label=["x"] * len(ids))).ids == ids
        path = written(folder, suffix, id=ids, **dict.fromkeys(ids, scores))
        assert read_pairs(path).ids == sorted(ids)


@pytest.mark.parametrize("head_rows", [3, 1000])
@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (";", ["0,5", "23.800", "12 050", "1.234,5"], [0.5, 23800, 12050, 1234.5]),
        ("\t", ["0,5", "1,500", "1,5E-3", "\N{MINUS SIGN}2"], [0.5, 1.5, 0.0015, -2]),
        (";", ["0.5", "23.800", "12'050", "1,234.5"], [0.5, 23.8, 12050, 1234.5]),
        (",", ["23.800", "1.500", "3", "1e-3"], [23.8, 1.5, 3, 0.001]),
        (";", ["1,500", "2,250", "3", "4"], [1.5, 2.25, 3, 4]),
    ],
)
def test_numbers_as_spreadsheets_save_them(
    tmp_path, monkeypatch, head_rows, separator, cells, values
):
    monkeypatch.setattr(sheets, "HEAD_ROWS", head_rows)
    rows = [("query", "target", "bits"), *(("a", f"b{n}", cell) for n, cell in enumerate(cells))]
    text = "Scores, March\n" + "".join(separator.join(row) + "\r\n" for row in rows)
    (tmp_path / "t.csv").write_text(text, "utf-8-sig")
    assert read_pairs(tmp_path / "t.csv").values[:, 0].tolist() == values


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
def test_pipes_in_ids_are_no_separator(tmp_path, separator):
    (tmp_path / "t").write_text(f"sp|P1|A{separator}sp|P2|B{separator}0.5\n" * 2)
    assert read_pairs(tmp_path / "t").ids == ["sp|P1|A", "sp|P2|B"]


@pytest.mark.parametrize("head_rows", [3, 1000])
def test_empty_cells_may_be_passed_over(monkeypatch, caplog, head_rows):
    monkeypatch.setattr(sheets, "HEAD_ROWS", head_rows)
    frame = pd.DataFrame({"query": ["a", None, "a"], "target": [*"bbb"], "score": [1, 2, None]})
    assert triples(read_pairs(frame, skip_empty=True)) == [("a", "b", 1)]
    assert "Passed over 2 pairs" in caplog.text


def test_a_message_names_a_column_as_it_was_typed(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,1-TM\nx,y,0.2\nx,z,0.7\n")
    with pytest.raises(InputError, match="the column '1-TM'"):
        read_pairs(tmp_path / "t.csv").direction(0, None, ("yes", "no"))
