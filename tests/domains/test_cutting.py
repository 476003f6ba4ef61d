import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex.core.errors import InputError
from foldlex.domains.cutting import cut
from foldlex.domains.reading import read_structures
from foldlex.domains.table import DOMAINS, Domains, Segment
from foldlex.io.tables import write_table
from structures.samples import column, example_ca, pdb_text

CA = example_ca()
DIMER = read_structures({"x": pdb_text(CA[:20], first=-4) + pdb_text(CA[20:30], "B", first=101)})


def test_a_split_domain_and_the_one_inside_it():
    labels = [0, 0, *[7] * 4, *[2] * 10, *[7] * 4, *[0] * 10]
    domains = Domains.from_labels(DIMER, labels)
    assert domains.to_table(DIMER).to_pydict() == {
        "domain": ["x_A_d1", "x_A_d2"],
        "structure": ["x_A", "x_A"],
        "range": ["-2..1,12..15", "2..11"],
        "length": [8, 10],
    }
    pieces = cut(DIMER, domains)
    assert column(pieces, "breaks") == {"x_A_d1": [5], "x_A_d2": [], "x_B": []}
    assert set(column(pieces, "structure").values()) == {"x"}
    np.testing.assert_allclose(pieces.take([0]).traces().ca, CA[[2, 3, 4, 5, 16, 17, 18, 19]])


@given(st.lists(st.integers(0, 3), min_size=30, max_size=30).filter(any))
def test_the_table_of_domains_cuts_the_same_domains(tmp_path_factory, labels):
    domains = Domains.from_labels(DIMER, labels)
    assert sorted(domains.residues(DIMER)[0]) == np.flatnonzero(labels).tolist()
    path = tmp_path_factory.mktemp("domains") / "d.tsv"
    write_table(domains.to_table(DIMER), path, DOMAINS)
    assert read_structures(DIMER, domains=path) == cut(DIMER, domains)


def test_a_domain_may_span_chains():
    domains = Domains(["d"], [[Segment("x_A", 15, 20), Segment("x_B", 0, 3)]])
    assert domains.to_table(DIMER).to_pylist() == [
        {"domain": "d", "structure": "x", "range": "A:11..15,B:101..103", "length": 8}
    ]
    assert column(cut(DIMER, domains), "chain") == {"d": "A,B"}


@pytest.mark.parametrize("segment", [Segment("x_A", 15, 21), Segment("y", 0, 5)])
def test_domains_of_other_structures_are_refused(segment):
    with pytest.raises(InputError, match="does not lie on a chain"):
        cut(DIMER, Domains(["d"], [[segment]]))


def test_no_domains_leave_every_chain_whole():
    table = cut(DIMER, Domains.from_labels(DIMER, [0] * 30)).table
    assert table.drop_columns("cut_from") == DIMER.table.drop_columns("cut_from")
    assert table["cut_from"].to_pylist() == DIMER.ids


def test_auto_finds_the_domains(example_folder):
    structures = read_structures(example_folder / "files" / "1cs4_C.pdb.gz", domains="auto")
    assert structures.ids == ["1cs4_C_d1", "1cs4_C_d2"]  # A GTPase, and its helical insertion.
