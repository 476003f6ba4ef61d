import bz2
import gzip
import tarfile

import msgpack
import numpy as np
import pyarrow.parquet as pq
import pytest

from foldlex.domains.reading import read_structures
from foldlex.structures import batches, collection, limits, naming, schema
from structures.samples import (
    binary_cif_tree,
    causes,
    example_ca,
    pdb_text,
    tar_bytes,
    write,
    zip_bytes,
)

ONE = pdb_text(example_ca()[:20])


def header(name, size=0, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo(name)
    info.size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT)


def run_lengths(*counts):
    tree = binary_cif_tree()
    column = tree["dataBlocks"][0]["categories"][0]["columns"][0]
    column["data"]["data"] = np.array([(1, count) for count in counts], "<i4").tobytes()
    return msgpack.packb(tree)


BOMBS = {
    "x.pdb.gz": (lambda: gzip.compress(bytes(10**6)) * 10_000, "too large"),
    "x.pdb.bz2": (lambda: bz2.compress(bytes(10**6)) * 10_000, "too large"),
    "lines.pdb": (lambda: b"\n" * 2000 + ONE.encode(), "too large"),
    "values.cif": (lambda: b"data_x\nloop_\n_a.b\n" + b"a " * 2000, "too large"),
    "member.tgz": (lambda: gzip.compress(header("notes.txt", 8 * 10**9)), "too large"),
    "members.tgz": (lambda: gzip.compress(header("notes.txt") * 2000), "too large"),
    "name.tar": (lambda: header("n", 8 * 10**9, b"L") + bytes(2048), "damaged"),
    "names.tar": (lambda: header("n", 0, b"L") * 2000, "damaged"),
    "backwards.tar": (lambda: header("a.txt") + header("b.txt", -512) + bytes(2048), "damaged"),
    "zeros.zip": (lambda: zip_bytes([("x.pdb", bytes(10**6))]), "too large"),
    "runs.bcif": (lambda: run_lengths(2**31 - 1), "too large"),
    "cancelling.bcif": (lambda: run_lengths(2**31 - 1, 5 - 2**31), "too large"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_skipped_and_the_rest_is_read(tmp_path, monkeypatch, name):
    for limit in ("MAX_LINES", "MAX_CIF_VALUES", "HARMLESS_MEMBERS", "HARMLESS_ARCHIVE_BYTES"):
        monkeypatch.setattr(limits, limit, 1000)
    make, cause = BOMBS[name]
    write(tmp_path / name, make())
    write(tmp_path / "sound.pdb", ONE)
    structures = read_structures(tmp_path)
    assert structures.ids == ["sound"]
    assert [x for x in causes(structures).values() if x != "other file"] == [cause]


def test_paths_in_an_archive_stay_inside_it(tmp_path):
    names = ["/etc/x.pdb", "../../x.pdb", "a/../../b/x.pdb"]
    members = [(name, pdb_text(example_ca()[:20] + shift)) for shift, name in enumerate(names)]
    link = header("link.pdb", kind=tarfile.SYMTYPE)
    structures = read_structures(write(tmp_path / "t.tar", link + tar_bytes(members, "w")))
    assert structures.ids == ["a/b/x", "etc/x", "x"]
    assert causes(structures) == {"link": "unsupported format"}


def test_a_table_in_chunks_is_the_same_table(
    tmp_path, monkeypatch, example_folder, example_structures
):
    monkeypatch.setattr(schema, "CHUNK_ROWS", 50)
    monkeypatch.setattr(collection, "BATCH_ROWS", 40)
    monkeypatch.setattr(batches, "BATCH_ROWS", 30)
    chunked = read_structures(example_folder / "files", threads=1)
    assert chunked.table["ca"].num_chunks > 1
    assert chunked == example_structures
    assert chunked.take([120, 3, 60]) == example_structures.take([120, 3, 60])
    chunked.write(tmp_path / "t.parquet")
    assert pq.read_metadata(tmp_path / "t.parquet").row_group(0).num_rows == 40
    assert read_structures(tmp_path / "t.parquet").table == example_structures.table


def test_models_of_one_name_that_start_alike_are_not_compared_in_pairs():
    ca, chance = example_ca(), np.random.default_rng(0)
    models = ca + chance.normal(0, 0.5, (300, *ca.shape)) * (np.arange(len(ca)) > 9)[:, None]
    assert len({naming._cells(model)[0] for model in models}) > 290
    for model in models:
        nudged = model + chance.choice([-1, 1], model.shape) * naming.SAME_POSITION
        assert naming._cells(model)[0] in naming._cells(nudged)[1]
