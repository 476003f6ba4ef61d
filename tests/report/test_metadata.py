import pytest

from foldlex import InputError
from foldlex.report.metadata import read_metadata


def read(tmp_path, text):
    (tmp_path / "metadata.csv").write_text(text)
    return read_metadata(tmp_path / "metadata.csv")


def test_an_accession_is_preferred_to_a_name_and_serves_every_chain(tmp_path):
    metadata = read(tmp_path, "Name,Entry\nlysozyme,P00698\n")
    assert metadata.rows_of(["a", "b", "c"], ["P00698", "P00698", None]).tolist() == [0, 0, -1]


def test_a_column_of_accessions_matches_where_the_ids_do_not(tmp_path):
    metadata = read(tmp_path, "id,accession\na,P1\nmine,P2\n")
    assert metadata.rows_of(["a", "AF-P2-F1"], [None, "P2"]).tolist() == [0, 1]


def test_a_row_without_an_id_is_named_by_its_line(tmp_path):
    metadata = read(tmp_path, "id,mass\n,kDa\na,14\n")
    assert metadata.ids == ["(blank, line 2)", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\na,1\na,1\na,2\n", "line 4: 'a' has other values on line 2"),
        ("id\na\n", "no column besides"),
    ],
)
def test_what_is_ambiguous_or_empty_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
