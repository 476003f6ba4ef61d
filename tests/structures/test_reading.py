import gzip
import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from foldlex.cli.commands.read import read
from foldlex.core.errors import InputError
from foldlex.structures import from_files, members
from foldlex.structures.listing import list_input_files
from foldlex.structures.reading import read_structures
from structures.samples import (
    EXAMPLE,
    causes,
    cif_text,
    column,
    example_ca,
    line_of,
    pdb_text,
    tar_bytes,
    write,
)

CA = example_ca()
ONE, OTHER, THIRD = pdb_text(CA), pdb_text(CA[:50]), pdb_text(CA + 1)
DIMER = ONE + pdb_text(CA + 40, "B")


def fill(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def table_of(path, rows):
    ids, arrays = zip(*rows, strict=True)
    columns = {"id": ids, "sequence": ["L" * len(ca) for ca in arrays]}
    pq.write_table(pa.table({**columns, "ca": [ca.ravel().tolist() for ca in arrays]}), path)
    return path


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_the_example_is_read_whole_and_survives_a_round_trip(tmp_path):
    structures = read_structures(EXAMPLE / "files")
    sources = pd.read_csv(EXAMPLE / "sources.tsv", sep="\t")
    assert column(structures, "length") == dict(zip(sources.id, sources.length, strict=True))
    assert structures.ids == sorted(structures.ids)
    assert structures.table["plddt"].null_count == len(structures)
    assert set(pd.read_csv(EXAMPLE / "labels.tsv", sep="\t").id) < set(structures.ids)
    structures.write(tmp_path / "all.parquet")
    assert read_structures(tmp_path / "all.parquet").table == structures.table


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        ({"x.v2.PDB.gz": gzip.compress(ONE.encode()), "1oaiA00": ONE}, ["1oaiA00", "x.v2"]),
        ({"x.pdb": DIMER}, ["x_A", "x_B"]),
        ({"d1dan.1.ent": DIMER}, ["d1dan.1"]),
        ({"x.pdb": DIMER, "x.cif": cif_text(DIMER), "x_A.pdb": ONE}, ["x_A", "x_B"]),
        ({"a/r.pdb": ONE, "b/r.pdb": THIRD, "b/s.pdb": ONE}, ["a/r", "b/r", "s"]),
        ({"a/r.pdb": OTHER, "b/r.pdb": DIMER}, ["a/r", "b/r_A", "b/r_B"]),
        (
            {"a/r.pdb": DIMER, "b/r.pdb": ONE + pdb_text(CA + 80, "B")},
            ["a/r_A", "a/r_B", "b/r_A", "b/r_B"],
        ),
        ({"x.pdb": ONE, "x.cif": cif_text(OTHER)}, ["x.cif", "x.pdb"]),
        ({"x.pdb": DIMER, "x_A.pdb": OTHER}, ["x.pdb_A", "x.pdb_B", "x_A.pdb"]),
        ({"t.tar": tar_bytes([("x.pdb", ONE), ("x.pdb", OTHER)], "w")}, ["x", "x~2"]),
        (
            {"s.tgz": tar_bytes([("r.pdb", ONE)]), "t.tgz": tar_bytes([("./r.pdb", OTHER)])},
            ["s.tgz/r", "t.tgz/r"],
        ),
    ],
)
def test_ids(tmp_path, files, ids):
    assert read_structures(fill(tmp_path, files)).ids == ids


def test_files_named_one_by_one_take_their_folders(tmp_path):
    fill(tmp_path, {"a/r.pdb": ONE, "b/r.pdb": OTHER})
    structures = read_structures([tmp_path / "b/r.pdb", tmp_path / "a", tmp_path / "a/r.pdb"])
    assert column(structures, "length") == {"a/r": 76, "b/r": 50}


def test_ids_across_tables(tmp_path):
    first = table_of(tmp_path / "1.parquet", [("same", CA), ("x", CA), ("y", CA), ("y", CA + 1)])
    second = table_of(tmp_path / "2.parquet", [("x", CA[:50]), ("same", CA)])
    structures = read_structures([first, second])
    assert structures.ids == ["1.parquet/x", "2.parquet/x", "same", "y", "y~2"]
    assert causes(structures) == {"same": "duplicate"}


def test_an_archive_with_each_model_twice(tmp_path):
    name = "AF-P12345-F1-model_v6"
    packed = [(f"{name}.cif.gz", cif_text(ONE)), (f"{name}.pdb.gz", ONE)]
    packed = [(name, gzip.compress(text.encode())) for name, text in packed]
    others = [("._junk.pdb", "x"), ("pae.json", "{}"), ("../up.pdb", OTHER)]
    structures = read_structures(
        write(tmp_path / "in" / "all.tar", tar_bytes(packed + others, "w"))
    )
    assert column(structures, "accession") == {name: "P12345", "up": None}
    assert causes(structures) == {name: "duplicate", "pae.json": "other file"}
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "all.tar"]


@pytest.mark.parametrize(("mode", "kept"), [("w", 8000), ("w", 5632), ("w:gz", -300)])
def test_a_cut_off_archive_gives_what_it_has_and_says_so(tmp_path, mode, kept):
    data = tar_bytes([("a.pdb", ONE), ("b.pdb", THIRD)], mode)
    structures = read_structures(
        [write(tmp_path / "t.tar", data[:kept]), write(tmp_path / "c.pdb", ONE)]
    )
    assert causes(structures) == {"t.tar": "damaged"}
    assert "b" not in structures.ids
    assert mode != "w" or "a" in structures.ids


def test_folders_are_searched_but_results_and_indexes_are_not(tmp_path):
    fill(tmp_path, {"deep/er/x.pdb": ONE, ".hidden/h.pdb": ONE, "notes.txt": "", "y.mmtf": ""})
    fill(tmp_path, {"out/.foldlex-results": "", "out/o.pdb": ONE, "index/i.pdb": ONE})
    write(tmp_path / "index/foldlex-index.json", json.dumps({"structures": "members.parquet"}))
    table_of(tmp_path / "index/members.parquet", [("member", CA)])
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    (tmp_path / "gone.pdb").symlink_to("nowhere")
    structures = read_structures(tmp_path)
    assert structures.ids == ["x"]
    assert causes(structures) == {
        "gone": "unreadable",
        "y.mmtf": "unsupported format",
        "notes.txt": "other file",
    }
    assert read_structures(tmp_path / "index").ids == ["member"]
    (listed,) = list_input_files(tmp_path / "deep/er")
    assert (listed.relative, listed.size) == ("x.pdb", len(ONE))


@pytest.mark.parametrize(
    ("narrowing", "ids"),
    [
        ({"chains": "B"}, ["d_B"]),
        ({"chains": ["A, B"]}, ["d_A", "d_B", "x", "y"]),
        ({"exclude": "d_B"}, ["d_A", "x", "y"]),
        ({"exclude": ["d", "old/"]}, ["y"]),
        ({"exclude": "*/old/*,y.pdb"}, ["d_A", "d_B"]),
        ({"exclude": "*narrowing*"}, ["d_A", "d_B", "x", "y"]),
    ],
)
def test_narrowing(tmp_path, narrowing, ids):
    fill(tmp_path, {"d.pdb": DIMER, "old/x.pdb": ONE, "y.pdb": ONE})
    structures = read_structures(tmp_path, **narrowing)
    assert structures.ids == ids
    assert bool(causes(structures)) == (len(ids) < 4)


def test_nothing_usable_names_the_causes(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no structure files"):
        read_structures(tmp_path)
    monkeypatch.setattr(members, "MAX_CHAIN_LENGTH", 99)
    fill(tmp_path, {"empty.pdb": "", "long.pdb": pdb_text(line_of(100))})
    with pytest.raises(InputError, match="1 damaged, 1 too long"):
        read_structures(tmp_path)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_workers_need_no_main_guard_and_change_nothing(tmp_path, platform):
    files = {f"{n}.pdb": pdb_text(CA[: 5 + n % 9] + n) for n in range(5 * from_files.FILES_A_TASK)}
    folder = fill(tmp_path / "in", files)
    script = f"""
import types
from foldlex.structures import from_files, reading
print("started", flush=True)
from_files.sys = types.SimpleNamespace(platform={platform!r})
reading.read_structures({str(folder)!r}, threads=2).write({str(tmp_path / "out.parquet")!r})
"""
    result = subprocess.run(
        [sys.executable, write(tmp_path / "script.py", script)], capture_output=True, check=True
    )
    assert result.stdout == b"started\n"
    assert pq.read_table(tmp_path / "out.parquet") == read_structures(folder, threads=1).table


def test_imports_stay_light(tmp_path):
    inputs = [
        str(write(tmp_path / "x.pdb", DIMER)),
        str(table_of(tmp_path / "t.parquet", [("a", CA[:5])])),
    ]
    python(f"""
import sys
from foldlex.structures.listing import list_input_files
assert "numpy" not in sys.modules
from foldlex.structures.reading import read_structures
structures = read_structures({inputs}).require_length(10)
structures.traces()
structures.write({str(tmp_path / "out.parquet")!r})
structures.write_skipped({str(tmp_path / "skipped.parquet")!r})
assert not {{"pandas", "numba", "Bio"}} & set(sys.modules)
""")


def test_the_command_writes_both_tables_and_never_its_input(tmp_path):
    fill(tmp_path, {"in/x.pdb": DIMER, "in/bad.pdb": "<html>"})
    result = CliRunner().invoke(read, [str(tmp_path / "in"), "-o", str(tmp_path / "out.tsv")])
    assert result.exit_code == 0
    assert pd.read_csv(tmp_path / "out.tsv", sep="\t").id.tolist() == ["x_A", "x_B"]
    assert pd.read_csv(tmp_path / "out.skipped.tsv", sep="\t").cause.tolist() == ["damaged"]
    table = table_of(tmp_path / "t.parquet", [("a", CA)])
    before = table.read_bytes()
    assert isinstance(
        CliRunner().invoke(read, [str(table), "-o", str(table)]).exception, InputError
    )
    assert table.read_bytes() == before


def test_every_file_is_read_or_listed(tmp_path):
    fill(tmp_path, {"fkbp.PDB.txt": ONE, "a/notes.txt": "", "x.pdb.bak": ONE})
    write(tmp_path / "t.tar", tar_bytes([("y.pdb.txt", ONE), ("scores.json", "{}")], "w"))
    structures = read_structures(tmp_path)
    assert structures.ids == ["fkbp", "y"]
    others = ("notes.txt", "x.pdb.bak", "scores.json")
    assert causes(structures) == dict.fromkeys(others, "other file")
    assert structures.failures() == ([], [])
