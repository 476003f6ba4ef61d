import numpy as np
import pytest

from foldlex import InputError
from foldlex.report.metadata import Names, read_metadata


def read(tmp_path, text, ids=(), **names):
    (tmp_path / "metadata.csv").write_text(text)
    return read_metadata(tmp_path / "metadata.csv", Names(ids, **names))


def test_an_accession_is_preferred_to_a_name_and_serves_every_chain(tmp_path):
    metadata = read(tmp_path, "Name,Entry\nlysozyme,P00698\n")
    assert metadata.rows_of(Names(["a", "b", "c"], ["P00698", "P00698", None])).tolist() == [
        0,
        0,
        -1,
    ]


def test_a_column_of_accessions_matches_where_the_ids_do_not(tmp_path):
    metadata = read(tmp_path, "id,accession\na,P1\nmine,P2\n")
    assert metadata.rows_of(Names(["a", "AF-P2-F1"], [None, "P2"])).tolist() == [0, 1]


CHAINS = {
    "ids": ["4hhb_A", "4hhb_B", "a/model_A", "b/model_A"],
    "wholes": [["4hhb", "4hhb", "a/model", "b/model"]],
    "files": [*["/in/pdb/4hhb.cif.gz"] * 2, "/in/a/model.pdb", "/in/b/model.pdb"],
}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["4hhb.cif.gz"], [0, 0, -1, -1]),
        (["4HHB"], [0, 0, -1, -1]),
        (["pdb/4hhb.cif"], [0, 0, -1, -1]),
        (["4hhb", "4hhb_B"], [0, 1, -1, -1]),
        (["b/model.pdb", "in/a/model.pdb"], [-1, -1, 1, 0]),
        (["c/model.pdb", "4hhb_C"], [-1, -1, -1, -1]),
    ],
)
def test_a_row_that_names_a_file_serves_its_chains(tmp_path, cells, expected):
    rows = "".join(f"{k},{cell}\n" for k, cell in enumerate(cells))
    metadata = read(tmp_path, f"mass,{'id' if max(expected) < 0 else 'source'}\n{rows}", **CHAINS)
    assert metadata.rows_of(Names(**CHAINS)).tolist() == expected


def test_a_column_of_chains_is_preferred_to_one_of_their_files(tmp_path):
    metadata = read(tmp_path, "file,which,mass\n4hhb.cif,4hhb_A,1\n4hhb.cif,4hhb_B,2\n", **CHAINS)
    assert metadata.ids == ["4hhb_A", "4hhb_B"]


@pytest.mark.parametrize(
    ("title", "first", "is_scale"),
    [
        *((title, 9606, False) for title in ("taxid", "Organism (ID)", "GeneID", "Plate no.")),
        *((title, 9606, True) for title in ("Year", "Cluster size", "Lipid", "pct_id")),
        ("Sample", "0042", False),
        *(("taxid", first, False) for first in ("9606.0", '"9,606"', "9 606")),
        ("Score", "0.0", True),
        ("Group", 0.5, True),
    ],
)
def test_whole_numbers_that_are_ids_get_no_scale(tmp_path, title, first, is_scale):
    rows = "".join(f"p{k},{x}\n" for k, x in enumerate([first, *range(6)]))
    (column,) = read(tmp_path, f"id,{title}\n{rows}").to_columns(np.arange(7))
    assert (column.numbers is not None) == is_scale


def test_a_row_without_an_id_is_named_by_its_line(tmp_path):
    metadata = read(tmp_path, "id,mass\n,kDa\na,14\n")
    assert metadata.ids == ["(blank, line 2)", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\na,1\na,1\na,2\n", "line 4: 'a' has other values on line 2"),
        ("id\na\n", "no column besides"),
        ("x,y\n1,1\n1,2\n2,2\n", "no column holds ids; the columns found are 'x', 'y'"),
    ],
)
def test_what_is_ambiguous_or_empty_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("first", ["Mass", "Name"])
def test_the_ids_are_in_the_column_that_matches(tmp_path, first):
    metadata = read(tmp_path, f"Mine, 2024\n{first};PDB ID\n1,5;A\n2,5;b\n", ["a", "b"])
    assert metadata.ids == ["A", "b"]
    assert [column.title for column in metadata.to_columns(np.arange(2))] == [first]


def test_a_first_row_of_data_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(InputError, match="needs a header row above 'a'"):
        read(tmp_path, "a,1\nb,2\n", ["a", "b"])


def test_missing_numbers_have_no_value(tmp_path):
    rows = "".join(f"{k},{x},{x}x\n" for k, x in enumerate([*range(6), "#N/A", "nd"]))
    numbers, words = read(tmp_path, f"id,pH,b\n{rows}").to_columns(np.arange(8))
    assert numbers.title == "pH" and numbers.cells()[5:] == ["5", None, None]
    assert all(words.cells())


@pytest.mark.parametrize(
    ("separator", "other", "last", "expected"),
    [
        (";", "1,5", "12 050", [12050, 23800]),
        (";", "1.5", "7", [7, 23.8]),
        (";", "x", "7", None),
        ("\t", "1,5", "7", None),
        ("\t", "x", "0,5", [0.5, 23800]),
        (",", "x", "7", [7, 23.8]),
    ],
)
def test_thousands_are_read_rightly_or_named(tmp_path, caplog, separator, other, last, expected):
    rows = [("id", "mass", "pH"), *((f"p{x}", x, other) for x in [*"12345", last, "23.800"])]
    text = "".join(separator.join(row) + "\n" for row in rows)
    mass = read(tmp_path, text).to_columns(np.arange(7))[0]
    if expected:
        assert [mass.numbers[code] for code in mass.codes[5:]] == expected
    else:
        assert mass.numbers is None
        assert "'23.800' is ambiguous" in caplog.text


def test_odd_cells_among_numbers_are_no_value_or_are_named(tmp_path, caplog):
    rows = "".join(f"p{x},{x},{x},960{x}.0\n" for x in range(7))
    text = f"id,ratio,tm,taxid\n{rows}q,#DIV/0!,about 37,\n"
    ratio, tm, taxid = read(tmp_path, text).to_columns(np.arange(8))
    assert sorted(ratio.numbers) == list(range(7)) and ratio.cells()[-1] is None
    assert tm.numbers is None and "'about 37' is no number" in caplog.text
    assert taxid.numbers is None and taxid.cells()[6] == "9606"
