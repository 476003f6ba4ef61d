"""Every parser gives a sound result or a clear refusal, whatever the damage.

FOLDLEX_FUZZ_EXAMPLES sets the number of tries for each.
"""

import gzip
import io
import json
import os
import random
import re
from functools import cache, partial

import gemmi
import msgpack
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from foldlex.encoder import model as search_model
from foldlex.evaluate.hits import evaluate_hits
from foldlex.io.pair_tables import read_pairs
from foldlex.lff.codebook import Codebook, read_codebook
from foldlex.lff.window_set import WindowSet
from foldlex.sequences.annotated_files import read_annotated
from foldlex.sequences.fasta import read_fasta
from foldlex.sequences.topology import model as topology_model
from foldlex.structures.download.ids import read_requests
from foldlex.structures.labels import read_labels
from foldlex.structures.mmcif import without_other_atoms
from foldlex.structures.windows.shape import WindowShape
from fuzzing.mutations import garbled, garbled_tree
from sequences.samples import SEQUENCE, USUAL, USUAL_LABELS, as_flat, as_json, as_tsv
from structures.samples import (
    binary_cif_tree,
    cif_text,
    example_ca,
    example_text,
    pdb_text,
    tar_bytes,
    write,
)

EXAMPLES = int(os.environ.get("FOLDLEX_FUZZ_EXAMPLES", "25"))
ATOMS = "".join(re.findall(r"^ATOM.*\n", example_text("1ubi_A"), re.M)[:30])
PDB = "MODEL        1\n" + pdb_text(example_ca()[:25], "B", b=np.arange(25) + 60) + "TER\n" + ATOMS
HITS = "query\ttarget\tscore\na\tb\t0.9\nb\ta\t0.8\na\tc\t0.1\n"
TWELVE = "a\tb\t0.5\t9\t1\t0\t1\t9\t1\t9\t1e-5\t50\nb\tc\t0.5\t9\t1\t0\t1\t9\t1\t9\t1.0\t9\n"


def structures(path, **options):
    found = read_structures(path, threads=1, **options)
    traces = found.traces()
    assert len(set(found.ids)) == len(found) == len(traces)
    assert np.isfinite(traces.ca).all()
    found.table.validate(full=True)


def domains(path):
    structures(write(path.with_name("x.pdb"), PDB), domains=path)


def cif_filter(path):
    """Leaving rows out changes neither whether the parser takes a file's CA rows, nor which."""

    def rows(data):
        table = gemmi.cif.read_string(data)[0].find_mmcif_category("_atom_site.")
        return [list(row) for row in table if "CA" in list(row)]

    try:
        expected = rows(path.read_bytes())
    except (ValueError, RuntimeError, IndexError):
        raise InputError("not mmCIF") from None
    # In a table whose rows differ in length, two faults may have cancelled out.
    if (
        len(
            {
                len(row.replace(b";", b"").split())
                for row in re.findall(rb"ATOM.*", path.read_bytes())
            }
        )
        == 1
    ):
        assert rows(without_other_atoms(path.read_bytes())) == expected


def ids(path):
    for request in read_requests(path):
        assert request.service is None or re.fullmatch(r"\w[\w-]*", request.name, re.A)


def labels(path):
    found = read_labels(path)
    assert {len(set(found.ids))} == set(map(len, found.levels.values()))


def fasta(path):
    assert all(re.fullmatch("[A-Z]+", record.sequence) for record in read_fasta(path))


def annotated(path):
    for protein in read_annotated(path):
        assert isinstance(protein.id, str)
        assert len(protein.labels) == len(protein.sequence) > 0


def hits(path):
    assert 0 <= evaluate_hits(path, {"a": "x", "b": "x", "c": "y"}).top1 <= 1


def pairs(path):
    found = read_pairs(path)
    assert np.isfinite(found.values).all()
    assert len(found.first) == len(found.second) == len(found.values)


def codebook(path):
    found = read_codebook(path)
    assert found.medoids.values.shape == (len(found.divisors), found.medoids.shape.size**2)
    assert np.isfinite(found.medoids.values).all()


def same_model(module, path):
    assert module.load_model(path).id == module.load_model().id


def parquet_bytes(table):
    pq.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


def structure_table():
    rows = [
        {"id": name, "sequence": "MQIFV", "ca": example_ca()[:5].ravel().tolist()} for name in "ab"
    ]
    return [
        row | {"plddt": [90.0] * 5, "breaks": [3], "residue_numbers": [1, 2, 3, 4, 5]}
        for row in rows
    ]


def table_from_tree(rows):
    try:
        return parquet_bytes(pa.Table.from_pylist(rows))
    except (pa.ArrowException, AttributeError, TypeError, OverflowError):
        return b""


@cache
def codebook_tree():
    windows = WindowSet(
        WindowShape.grid(2), np.ones((2, 4), "f4"), np.array(["a", "b"]), np.ones((2, 2))
    )
    rows = Codebook(windows, np.ones(2), np.ones((2, 3)), {}).to_table().to_pylist()
    record = {"kind": "codebook", "format": 1, "version": "0", "learnt": {}, **windows.provenance}
    return {"rows": rows, "record": record}


def codebook_from_tree(tree):
    try:
        metadata = {"foldlex": json.dumps(tree["record"])}
        return parquet_bytes(pa.Table.from_pylist(tree["rows"], metadata=metadata))
    except (pa.ArrowException, AttributeError, TypeError, OverflowError, KeyError):
        return b""


def as_bytes(seed):
    data = seed.encode() if isinstance(seed, str) else seed
    return lambda chance: garbled(data, chance) if chance else data


def as_tree(tree, pack):
    return lambda chance: pack(garbled_tree(tree, chance) if chance else tree)


def in_zip_headers(path):
    """Damage to the arrays themselves would only ever meet the checksum."""

    def make(chance):
        data = path.read_bytes()
        if chance is None:
            return data
        start = chance.choice([found.start() for found in re.finditer(b"PK[\1\3\5][\2\4\6]", data)])
        piece = data[start : start + 200]
        return data[:start] + garbled(piece, chance).ljust(200)[: len(piece)] + data[start + 200 :]

    return make


CASES = {
    "x.pdb": (structures, as_bytes(PDB)),
    "x.pdb.gz": (structures, as_bytes(gzip.compress(PDB.encode(), mtime=0))),
    "x.cif": (structures, as_bytes(cif_text(PDB))),
    "filter.cif": (cif_filter, as_bytes(cif_text(ATOMS))),
    "x.bcif": (structures, as_bytes(msgpack.packb(binary_cif_tree()))),
    "tree.bcif": (structures, as_tree(binary_cif_tree(), msgpack.packb)),
    "x.tar": (
        structures,
        as_bytes(
            tar_bytes([("é" * 60 + ".pdb", ATOMS[: ATOMS.rindex("\n", 0, 500) + 1])], "w")[:3072]
        ),
    ),
    "x.parquet": (structures, as_bytes(table_from_tree(structure_table()))),
    "tree.parquet": (structures, as_tree(structure_table(), table_from_tree)),
    "domains.csv": (domains, as_bytes('domain,structure,range\nd,x,"B:1-9,A:"\ne,x_B,-3-12A\n')),
    "ends.tsv": (domains, as_bytes("id\tchain\tstart\tend\nx\tB\t2\t20\n")),
    "ids.txt": (ids, as_bytes("# list\n1abc A, 4HHB_B\nAF-P69905-F1 P05067-4\nscope40\n")),
    "ids.csv": (ids, as_bytes("pdb_id,chain\n1abc,A\npdb_00004hhb,B\n")),
    "labels.tsv": (labels, as_bytes("id\tlabel\na\ta.1.1.1\nb\ta.1.1.2\nc\tb.2.1.1\n")),
    "x.fasta": (fasta, as_bytes(">a one\nMKLE\nAC*\n>b\n1 mkl-e\n")),
    "x.fasta.gz": (fasta, as_bytes(gzip.compress(b">a\nMKLE\n", mtime=0))),
    "wide.fasta": (fasta, as_bytes(">a\nMKLE\n".encode("utf-16"))),
    "x.3line": (annotated, as_bytes(f">p\n{SEQUENCE}\n{USUAL_LABELS}\n")),
    "uniprot.txt": (annotated, as_bytes(as_flat(USUAL))),
    "uniprot.tsv": (annotated, as_bytes(as_tsv(USUAL))),
    "uniprot.json": (annotated, as_bytes(as_json(USUAL))),
    "tree.json": (annotated, as_tree(json.loads(as_json(USUAL[:2])), json.dumps)),
    "hits.tsv": (hits, as_bytes(HITS)),
    "hits.csv": (hits, as_bytes(HITS.replace("\t", ","))),
    "hits.m8": (hits, as_bytes(TWELVE)),
    "hits.parquet": (hits, as_tree([{"query": "a", "target": "b", "score": 1.0}], table_from_tree)),
    "pairs.tsv": (pairs, as_bytes(HITS)),
    "matrix.csv": (pairs, as_bytes(",a,b\na,1,0.5\nb,0.5,1\n")),
    "codebook.parquet": (codebook, as_bytes(codebook_from_tree(codebook_tree()))),
    "codebook-tree.parquet": (codebook, as_tree(codebook_tree(), codebook_from_tree)),
    "topology.npz": (partial(same_model, topology_model), in_zip_headers(topology_model.SHIPPED)),
    "search.npz": (partial(same_model, search_model), in_zip_headers(search_model.SHIPPED)),
}


@pytest.mark.parametrize("name", CASES)
def test_damage_gives_a_sound_result_or_a_refusal(tmp_path, name):
    check, make = CASES[name]
    check(write(tmp_path / name, make(None)))

    @settings(max_examples=EXAMPLES)
    @given(st.integers())
    def attempt(seed):
        try:
            check(write(tmp_path / name, make(random.Random(seed))))
        except InputError as error:
            assert str(error)

    attempt()
