import gzip
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import foldlex
from foldlex.cli.commands.read import read
from foldlex.cli.outputs import guard_outputs
from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from foldlex.io.ownership import OUTPUTS, OwnedFolder
from foldlex.structures import files as file_reading
from foldlex.structures import limits
from foldlex.structures.batches import structure_batches
from foldlex.structures.collection import Structures
from foldlex.structures.listing import list_input_files
from structures.samples import (
    EXAMPLE,
    causes,
    cif_text,
    column,
    example_ca,
    example_text,
    line_of,
    pdb_text,
    tar_bytes,
    write,
    zip_bytes,
)

RELEASED = EXAMPLE.parents[1] / "tests" / "released"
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
    shutil.copytree(RELEASED / "index", tmp_path / "index")
    with OwnedFolder(tmp_path / "out", OUTPUTS).writing() as folder:
        folder.claim(["ours.pdb"])
        fill(tmp_path, {"out/ours.pdb": ONE, "out/users.pdb": OTHER, ".dotted.pdb": ONE})
    (tmp_path / "circle.pdb").symlink_to("circle.pdb")
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    (tmp_path / "gone.pdb").symlink_to("nowhere")
    structures = read_structures(tmp_path)
    assert structures.ids == ["users", "x"]
    assert causes(structures) == {
        "circle": "unreadable",
        ".dotted.pdb": "other file",
        "gone": "unreadable",
        "y.mmtf": "unsupported format",
        "notes.txt": "other file",
    }
    assert causes(read_structures([tmp_path / "circle.pdb", tmp_path / "deep/er"])) == {
        "circle": "unreadable"
    }
    (tmp_path / "out/users.pdb").unlink()
    assert read_structures(tmp_path / "out").ids == ["ours"]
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
    monkeypatch.setattr(limits, "MAX_CHAIN_LENGTH", 99)
    fill(tmp_path, {"empty.pdb": "", "long.pdb": pdb_text(line_of(100))})
    with pytest.raises(InputError, match="1 damaged, 1 too long"):
        read_structures(tmp_path)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_workers_need_no_main_guard_and_change_nothing(tmp_path, platform):
    files = {
        f"{n}.pdb": pdb_text(CA[: 5 + n % 9] + n) for n in range(5 * file_reading.FILES_PER_TASK)
    }
    folder = fill(tmp_path / "in", files)
    script = f"""
import types
from foldlex.domains import reading
from foldlex.structures import files
print("started", flush=True)
files.sys = types.SimpleNamespace(platform={platform!r})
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
from foldlex.domains.reading import read_structures
structures = read_structures({inputs}).require_length(10)
structures.traces()
structures.write({str(tmp_path / "out.parquet")!r})
structures.write_skipped({str(tmp_path / "skipped.parquet")!r})
assert not {{"pandas", "numba", "Bio", "gemmi"}} & set(sys.modules)
""")


def test_the_command_writes_both_tables_and_never_its_input(tmp_path):
    fill(tmp_path, {"in/x.pdb": DIMER, "in/bad.pdb": "<html>"})
    result = CliRunner().invoke(read, [str(tmp_path / "in"), "-o", str(tmp_path / "out.tsv")])
    assert result.exit_code == 0
    assert pd.read_csv(tmp_path / "out.tsv", sep="\t").id.tolist() == ["x_A", "x_B"]
    assert pd.read_csv(tmp_path / "out.skipped.tsv", sep="\t").cause.tolist() == ["damaged"]
    table = table_of(tmp_path / "t.parquet", [("a", CA)])
    before = table.read_bytes()
    again = CliRunner().invoke(guard_outputs(read), [str(table), "-o", str(table)])
    assert isinstance(again.exception, InputError)
    assert table.read_bytes() == before


def test_every_file_is_read_or_listed(tmp_path):
    fill(tmp_path, {"fkbp.PDB.txt": ONE, "a/notes.txt": "", "x.pdb.bak": ONE})
    write(tmp_path / "t.tar", tar_bytes([("y.pdb.txt", ONE), ("scores.json", "{}")], "w"))
    structures = read_structures(tmp_path)
    assert structures.ids == ["fkbp", "y"]
    others = ("notes.txt", "x.pdb.bak", "scores.json")
    assert causes(structures) == dict.fromkeys(others, "other file")
    assert structures.failures() == ([], [])


def test_each_chain_knows_its_structure(tmp_path):
    fill(tmp_path, {"a/r.pdb": DIMER, "b/r.pdb": OTHER, "x_A.pdb": ONE, "y.pdb": DIMER})
    structures = read_structures(tmp_path)
    expected = {"a/r_A": "a/r", "a/r_B": "a/r", "b/r": "b/r", "x_A": "x_A", "y_A": "y", "y_B": "y"}
    assert column(structures, "structure") == expected
    earlier = structures.table.select(range(12))
    assert column(Structures(earlier, structures.skipped), "structure") == expected


def test_the_released_table_and_index_open_whole():
    path = RELEASED / "results" / "structures.parquet"
    released = pq.read_table(path)
    (batch,) = structure_batches(path)
    for structures in (read_structures(path), batch, Structures(released, batch.skipped)):
        assert structures.table.select(released.column_names) == released
        assert structures.table.schema == read_structures(RELEASED / "index").table.schema
        assert structures.table["structure"].null_count == 0


def as_models(texts, titles=None):
    titles = [f"TITLE     {title}\n" for title in titles] if titles else [""] * len(texts)
    pairs = enumerate(zip(titles, texts, strict=True))
    return "".join(f"MODEL     {n:4d}\n{title}{text}ENDMDL\n" for n, (title, text) in pairs)


@pytest.mark.parametrize("convert", [str, cif_text])
def test_models_of_different_proteins_are_structures_and_the_rest_are_counted(tmp_path, convert):
    path = write(tmp_path / "m.pdb", convert(as_models([ONE, OTHER, THIRD, DIMER])))
    structures = read_structures(path)
    lengths = {"m_model1": 76, "m_model2": 50, "m_model4_A": 76, "m_model4_B": 76}
    assert column(structures, "length") == lengths
    assert causes(structures) == {"m_model3": "other model"}
    assert set(column(structures, "file").values()) == {str(path)}
    assert structures.failures() == ([], [])


@pytest.mark.parametrize(
    "text",
    [
        as_models([ONE, THIRD], ["Protein t= 0", "Protein t= 1"]),
        as_models([ONE, THIRD]) + ONE[:-30],
        f"{ONE}END\n{THIRD}END\n",
        cif_text(as_models([ONE, THIRD])),
    ],
    ids=["titled", "still being written", "frames", "mmCIF"],
)
def test_an_ensemble_gives_its_first_model_unless_all_are_asked_for(tmp_path, text):
    path = write(tmp_path / "e.pdb", text)
    first = read_structures(path, cache=tmp_path / "cache.npz")
    assert (first.ids, causes(first)["e_model2"]) == (["e"], "other model")
    every = read_structures(path, models="all", cache=tmp_path / "cache.npz")
    assert every.ids == ["e_model1", "e_model2"]
    assert every.traces().ca[76:] == pytest.approx(CA + 1, abs=1e-3)


def test_models_and_data_blocks_with_names_of_their_own_keep_them(tmp_path):
    write(
        tmp_path / "db.pdb", as_models([ONE, THIRD, OTHER], ["1ubi", "1ubq.pdb UBIQUITIN", "half"])
    )
    blocks = [cif_text(text).partition("\n")[2] for text in (ONE, OTHER)]
    write(tmp_path / "two.cif", f"data_one\n{blocks[0]}data_other\n{blocks[1]}")
    lengths = {"1ubi": 76, "1ubq": 76, "half": 50, "one": 76, "other": 50}
    assert column(read_structures(tmp_path), "length") == lengths


def test_a_predictors_zip_gives_its_models_but_not_its_templates(tmp_path):
    members = {
        "fold_x_model_0.cif": cif_text(ONE),
        "fold_x_full_data_0.json": "{}",
        "templates/fold_x_template_hit_0_chains_a.cif": cif_text(OTHER),
        "y/y_unrelaxed_rank_001.pdb": OTHER,
        "y/y_env/templates_101/1abc.cif": cif_text(OTHER),
        "__MACOSX/y/._y_unrelaxed_rank_001.pdb": "x",
    }
    packed = read_structures(write(tmp_path / "job.zip", zip_bytes(members.items())))
    for structures in (packed, read_structures(fill(tmp_path / "unpacked", members))):
        assert column(structures, "length") == {"fold_x_model_0": 76, "y_unrelaxed_rank_001": 50}
        assert list(causes(structures).values()) == ["other file"] * 3
    assert read_structures(tmp_path / "unpacked/y/y_env/templates_101/1abc.cif").ids == ["1abc"]


def test_damage_to_a_zip_loses_only_what_is_damaged(tmp_path):
    data = zip_bytes([("a.pdb", ONE), ("b.pdb", OTHER)], zipfile.ZIP_STORED)
    fill(tmp_path, {"flipped.zip": data.replace(b"LEU", b"ALA", 1), "cut.zip": data[:-99]})
    structures = read_structures(tmp_path)
    assert structures.ids == ["b"]
    assert causes(structures) == {"a": "damaged", "cut.zip": "damaged"}


def test_foldcomp_files_and_databases(tmp_path):
    foldcomp = pytest.importorskip("foldcomp")
    entries = [foldcomp.compress(name, example_text(name)) for name in ("1hel_A", "2hhb_A")]
    size = len(entries[0]) + 1
    files = {
        "db": b"\0".join([*entries, b""]),
        "db.index": f"0\t0\t{size}\n1\t{size}\t{len(entries[1]) + 1}\n",
        "db.lookup": "0\tlysozyme\t0\n1\tglobin.v2\t0\n",
        "one.fcz": entries[0],
        "cut.fcz": entries[0][:-20],
    }
    structures = read_structures(fill(tmp_path, files))
    assert column(structures, "length") == {"globin.v2": 141, "lysozyme": 129, "one": 129}
    assert structures.take([2]).traces().ca == pytest.approx(example_ca("1hel_A"), abs=0.5)
    assert structures.failures() == (["cut"], ["damaged"])
    assert read_structures(tmp_path / "db").ids == ["globin.v2", "lysozyme"]


def test_foldcomp_without_its_library_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "foldcomp", None)
    with pytest.raises(InputError, match=r"foldlex\[foldcomp\]"):
        read_structures(write(tmp_path / "x.fcz", b"FCMP"))


def test_an_index_made_from_an_index_keeps_its_skipped_list(tmp_path):
    fill(tmp_path, {"in/x.pdb": ONE, "in/bad.pdb": "<html>"})
    foldlex.build_index(tmp_path / "in", tmp_path / "db", threads=1)
    again = foldlex.build_index(tmp_path / "db", tmp_path / "db", threads=1)
    assert causes(again.structures) == {"bad": "damaged"}
    mended = read_structures([tmp_path / "db", write(tmp_path / "in/bad.pdb", OTHER)])
    assert (mended.ids, causes(mended)) == (["bad", "x"], {})
