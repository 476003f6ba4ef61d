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


MD5 = "0123456789abcdef" * 2
CHAINSAW = "chain_id\tsequence_md5\tnres\tndom\tchopping\tconfidence\ttime_sec\n"
MERIZO = "filename\tnres\tnres_dom\tnres_ndr\tndom\tpIoU\truntime\tresult\n"
CHOPPING = "-5-10_40-50,11-39"
CHOPPINGS = {
    "two columns": f"structure\tchopping\n1abc_A\t{CHOPPING}\n",
    "under another name": f'id,range\n1abc_A,"{CHOPPING}"\n',
    "Chainsaw": f"{CHAINSAW}1abc\t{MD5}\t76\t2\t{CHOPPING}\t0.9\t1\n"
    f"x\t{MD5}\t9\t0\tNULL\tNULL\t1\n",
    "Chainsaw without its header": f"1abc\t{MD5}\t76\t2\t{CHOPPING}\t0.9\n",
    "Chainsaw counting from 1": f"{CHAINSAW}1abc\t{MD5}\t76\t3\t1-16_46-56,17-45,57-76\t0.9\t1\n",
    "Merizo": f"{MERIZO}1abc.pdb\t76\t56\t20\t2\t0.9\t0.1\t-5-10_40-49_50,11-39\n",
    "Merizo without its header": f"1abc.pdb\t76\t56\t20\t2\t0.9\t0.1\t{CHOPPING}\nx.pdb\tfailed.\n",
    "TED's consensus": f"1abc_A\t{MD5}\t76\t1\t1\t1\t-5-10_40-50\t11-39\t51-60\n",
}


@pytest.mark.parametrize("table", CHOPPINGS)
def test_choppings_are_read_as_their_programs_mean_them(cut, table):
    structures = cut(CHOPPINGS[table])
    numbers = [x for id_, x in column(structures, "residue_numbers").items() if "-" in id_[3:]]
    expected = [[*range(-5, 11), *range(40, 51)], list(range(11, 40)), list(range(1, 77))]
    if "from 1" in table:
        expected.append(list(range(51, 71)))
    assert sorted(numbers) == sorted(expected)
    assert causes(structures) == {}


@pytest.mark.parametrize("header", ["", "ted_id\tmd5_domain\tconsensus_level\tchopping\tnres\n"])
def test_teds_domains_keep_their_names_whatever_the_release(cut, header):
    name = "AF-P12345-F1-model_v4_TED0"
    rows = f"{name}1\t{MD5}\thigh\t1-9_31-40\t19\n{name}2\t{MD5}\tmedium\t10-30\t21\n"
    lengths = {"1abc_A": 76, "1abc_L": 76, f"{name}1": 19, f"{name}2": 21}
    assert column(cut(header + rows), "length") == lengths


def test_a_row_that_names_its_domain_is_one_domain(cut):
    assert column(cut("domain\tid\tchopping\nd\t1abc_A\t1-5,11-15\n"), "length")["d"] == 10
