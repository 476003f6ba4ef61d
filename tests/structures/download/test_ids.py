import pytest

from foldlex.core.errors import InputError
from foldlex.structures.download.ids import parse_id, read_requests, why_not_an_id


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("4HHB", "4hhb"),
        *((text, "4hhb_A") for text in ("4hhb_A", "4HHB:A", "4hhb.A", "4hhbA", ">4HHB_A")),
        ("6n1d_AL01", "6n1d_AL01"),
        *((text, "4hhb") for text in ("4hhb.pdb", "4hhb.cif", "4hhb.gz", "pdb4hhb.ent.gz")),
        *((text, "4hhb_A") for text in ("4hhb.pdb.gz_A", "4hhb_A.pdb", "4hhb_A.cif.xz")),
        ("1UBQ-Assembly1", "1ubq-assembly1"),
        ("1ubq.pdb2.gz", "1ubq-assembly2"),
        ("1ubq-assembly1_A", "1ubq-assembly1_A"),
        ("1ubq-assembly1.cif.gz_A-2", "1ubq-assembly1_A-2"),
        ("pdb_00001ubq-assembly12_AB.cif", "pdb_00001ubq-assembly12_AB"),
        ("https://www.rcsb.org/structure/4HHB", "4hhb"),
        ("PDB_1ABC5678_b", "pdb_1abc5678_b"),
        ("a0a6m1ckg1", "A0A6M1CKG1"),
        ("AF-P05067-4-F1-model_v4.cif", "AF-P05067-4-F1"),
        ("AF-Q13315-F2-v6", "AF-Q13315-F2"),
        ("AF-0000000066503175-v1", "AF-0000000066503175"),
        ("SCOPe-40", "scope40"),
        ("cath:S40", "cath40"),
    ],
)
def test_spellings(given, name):
    assert parse_id(given).service
    assert parse_id(given).name == name


@pytest.mark.parametrize(
    "given", ["4hh", "lysozyme", "../4hhb", "4hhb_A/../x", "scope41", "4hhb_A-2", "1.00E+10"]
)
def test_other_text_is_no_id(given):
    assert parse_id(given).service is None


@pytest.mark.parametrize(
    "text",
    [
        "1abc\n2xyz_B\nP12345\n",
        '\ufeff"1ABC", "2xyz:B"; P12345\r\n\r\n1abc pdb_00001abc',
        "# PDB entries to fetch\n1abc  # a note on 9zzz\n2xyz B\nP12345\tserum albumin, 2024\n",
        "My list\n\nName;PDB ID;Chain;Year\nx;1abc;;1999\ny;2xyz;B;2001\nz;P12345;;\n",
        "id,accession\nfirst,1abc\nsecond,2xyz_B\nthird,P12345\n",
        "pdb chain\n1abc\n2xyz B\nP12345\n",
        "1abc,1999\n2xyz,B,2001\nP12345,350\n",
    ],
)
def test_lists_as_people_type_them(tmp_path, text):
    (tmp_path / "ids.txt").write_text(text)
    names = [request.name for request in read_requests(tmp_path / "ids.txt")]
    assert names == ["1abc", "2xyz_B", "P12345"]


def test_mistakes_are_kept_to_be_reported():
    requests = read_requests(["1abc, typo, 2xyz", "1,00E+10"])
    assert [request.given for request in requests if not request.service] == ["typo", "1,00E+10"]
    assert "spreadsheet" in why_not_an_id("1,00E+10")
    with pytest.raises(InputError, match="is not a file"):
        read_requests("missing.txt")
    with pytest.raises(InputError, match="no ids"):
        read_requests("# nothing")


def test_a_title_does_not_turn_a_list_into_a_table(tmp_path):
    (tmp_path / "ids.txt").write_text("PDB entries\n1abc 2xyz\n3abc 4xyz\n")
    names = [request.name for request in read_requests(tmp_path / "ids.txt") if request.service]
    assert names == ["1abc", "2xyz", "3abc", "4xyz"]


def test_a_huge_list_is_refused(tmp_path):
    with (tmp_path / "ids.txt").open("w") as file:
        file.write("1abc\n" * 100_000)
        file.truncate(3 * 10**9)
    with pytest.raises(InputError, match="20 MB"):
        read_requests(tmp_path / "ids.txt")
