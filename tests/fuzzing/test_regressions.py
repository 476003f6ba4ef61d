"""Inputs that once ended in a traceback or a huge allocation."""

import io
import json

import numpy as np
import pytest

from foldlex.core.errors import InputError
from fuzzing.test_parsers import CASES, codebook_from_tree, codebook_tree, table_from_tree
from sequences.samples import USUAL, as_json, as_tsv
from structures.samples import write


def codebook_with(**changes):
    return codebook_from_tree({**codebook_tree(), "record": codebook_tree()["record"] | changes})


def array_that_claims_a_terabyte():
    np.savez(buffer := io.BytesIO(), format=np.zeros(10_000))
    return buffer.getvalue().replace(b"(10000,), }        ", b"(1000000000000,), }")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.tsv", "A" * 140_000),
        ("x.fasta", ">long\n" + ("MKLE" * 25 + "\n") * 10_001),
        ("uniprot.tsv", as_tsv(USUAL).replace("1..10", "1.." + "9" * 5000)),
        ("uniprot.tsv", as_tsv(USUAL).partition("\n")[0]),
        ("uniprot.json", "[" * 100_000),
        ("uniprot.json", as_json(USUAL).replace('"P12345"', "{}")),
        ("uniprot.json", json.dumps({"primaryAccession": "P1", "sequence": {"value": 1.5}})),
        ("ends.tsv", "id\tchain\tstart\tend\nx\tB\t3-\t20\n"),
        ("hits.parquet", table_from_tree([{"query": [[]], "target": "b", "score": 1.0}])),
        ("codebook.parquet", codebook_with(window=2**31)),
        ("codebook.parquet", codebook_with(format=None)),
        ("codebook.parquet", codebook_from_tree({**codebook_tree(), "rows": [{"id": "a"}]})),
        ("topology.npz", array_that_claims_a_terabyte()),
        ("search.npz", array_that_claims_a_terabyte()),
    ],
    ids=lambda value: value if value in CASES else "",
)
def test_it_is_refused(tmp_path, name, content):
    with pytest.raises(InputError):
        CASES[name][0](write(tmp_path / name, content))
