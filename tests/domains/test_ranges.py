import pytest

from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from structures.samples import atom, causes, column, example_ca, pdb_text, write

CA = example_ca()


@pytest.fixture
def cut(tmp_path):
    inserted = atom(CA[0], 1, chain="L", code="B") + atom(CA[1], 1, chain="L", code="A")
    write(tmp_path / "in/1abc.pdb", pdb_text(CA, first=-5) + inserted + pdb_text(CA[2:], "L"))
    write(tmp_path / "in/AF-P12345-F1.pdb", pdb_text(CA, b=90.0))
    return lambda table: read_structures(tmp_path / "in", domains=write(tmp_path / "d.tsv", table))


@pytest.mark.parametrize(
    ("structure", "text", "numbers", "breaks"),
    [
        ("1abc", "A:-3--1", [-3, -2, -1], []),
        ("1ABC", "A:1-2,A:9-10", [1, 2, 9, 10], [3]),
        ("1abc", "A:1-2, 3-4", [1, 2, 3, 4], []),
        ("1abc", "L:1A-3", [1, 1, 2, 3], []),
        ("1abc.pdb", "A:69-999,L:2-3", [69, 70, 2, 3], [3]),
        ("1abc_A", "A:", list(range(-5, 71)), []),
        ("P12345", "3-4_8-9", [3, 4, 8, 9], [3]),
    ],
)
def test_ranges(cut, structure, text, numbers, breaks):
    structures = cut(f"domain\tstructure\trange\nd\t{structure}\t{text}\n")
    assert column(structures, "residue_numbers")["d"] == numbers
    assert column(structures, "breaks")["d"] == breaks


def test_start_and_end_columns_and_untouched_chains(cut):
    structures = cut("My domains\r\nID;Chain;Start;End\r\n1abc;A;1;30\r\n\r\n1abc_A;;31;50\r\n")
    assert column(structures, "length") == {
        "1abc_A_1-30": 30,
        "1abc_A_31-50": 20,
        "1abc_L": 76,
        "AF-P12345-F1": 76,
    }


def test_a_name_used_for_several_structures_is_qualified(cut):
    structures = cut("id,pdb,range\nkinase,1abc,A:1-10\nkinase,P12345,21-50\n")
    assert column(structures, "length") == {"1abc_L": 76, "1abc_kinase": 10, "P12345_kinase": 30}


def test_domains_that_are_not_there_are_listed(cut):
    rows = "a\t9xyz\t1-5\nb\t1abc\tZ:\nc\t1abc\tA:200-300\nd\t1abc\t1-5\n"
    assert causes(cut("domain\tstructure\trange\n" + rows)) == dict.fromkeys(
        "abcd", "domain not found"
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id\trange\n1abc\t10-Jan\n", "line 2: '10-Jan' is not a range"),
        ("id\tstart\tend\n1abc\t5\t\n", "line 2"),
        ("domain,id,range\nIg,1abc,A:1-9\nIg,1abc,A:20-29\n", "line 3: .* used twice"),
        ("id\tlabel\n1abc\tx\n", "needs a column 'range'"),
        ("domain\tid\trange\n1abc_L\t1abc\tA:\n", "also the id of another"),
    ],
)
def test_bad_tables_name_the_cause(cut, table, message):
    with pytest.raises(InputError, match=message):
        cut(table)
