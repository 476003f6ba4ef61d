import pytest

from foldlex import InputError
from foldlex.sequences.fasta import Record
from foldlex.sequences.topology.inputs import one_protein

RECORDS = [Record(id_, "MK") for id_ in ("sp|P02920|LACY_ECOLI", "sp|P1|A", "P1")]


@pytest.mark.parametrize(("name", "row"), [("P02920", 0), ("lacy_ecoli", 0), ("P1", 2)])
def test_a_protein_is_found_by_a_part_of_its_id(name, row):
    assert one_protein(iter(RECORDS), name) == RECORDS[row]


def test_a_part_that_several_have_is_refused():
    with pytest.raises(InputError, match="fits both"):
        one_protein(iter(RECORDS), "sp")
