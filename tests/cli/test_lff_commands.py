import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex.cli import cli
from foldlex.core.errors import InputError
from foldlex.io.tables import stated_provenance, table_writer
from foldlex.lff.mapping import map_structures
from foldlex.lff.profiles import profile_structures
from foldlex.lff.settings import CodebookSettings
from foldlex.structures.collection import Structures
from foldlex.structures.schema import STRUCTURES


def foldlex(line):
    result = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, example_structures):
    monkeypatch.chdir(tmp_path)
    example_structures.take(range(12)).write("old.parquet")
    example_structures.take(range(12, 15)).write("new.parquet")
    foldlex("profile old.parquet --patterns 9 --windows 900 -o p.parquet")


def test_the_steps_give_what_profile_gives_even_in_shards(example_structures):
    foldlex("distances old.parquet --cap 20 -o d.parquet")
    foldlex("sample d.parquet --windows 900 -o w.parquet")
    foldlex("medoids w.parquet --patterns 9 -o m.parquet")
    for shard in (0, 1):
        example_structures.take(range(shard, 12, 2)).write("shard.parquet")
        foldlex(f"count shard.parquet --medoids m.parquet -o c{shard}.parquet")
    foldlex("normalise c1.parquet c0.parquet --medoids m.parquet -o n.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("n.parquet"), pd.read_parquet("p.parquet"))
    with pytest.raises(InputError, match="counted twice"):
        foldlex("normalise c0.parquet c0.parquet --medoids m.parquet -o n.parquet")


def test_parts_and_batches_change_nothing(monkeypatch, example_structures):
    monkeypatch.setattr("foldlex.io.tables.BATCH_ROWS", 5)
    monkeypatch.setattr("foldlex.lff.codebook.BATCH_ROWS", 5)
    frame = example_structures.take(range(24)).to_frame()[["id", "sequence", "ca"]]
    peptides = [(id_, sequence[:6], ca[:18]) for id_, sequence, ca in frame[:16].to_numpy()]
    mixed = Structures.from_frame(pd.concat([pd.DataFrame(peptides, columns=[*frame]), frame[16:]]))
    with table_writer(Path("mixed.parquet"), STRUCTURES) as append:
        for top in range(0, 24, 7):
            append(mixed.table[top : top + 7])
    settings = CodebookSettings(patterns=9, windows=900, proteins=4)
    foldlex("distances mixed.parquet --proteins 4 -o d.parquet")
    foldlex("sample d.parquet --windows 900 -o w.parquet")
    foldlex("medoids w.parquet --patterns 9 -o m.parquet")
    for k in range(1, 6):
        foldlex(f"count mixed.parquet --medoids m.parquet --part {k} --parts 5 -o c{k}.parquet")
    counts = " ".join(f"c{k}.parquet" for k in range(1, 6))
    foldlex(f"normalise {counts} --medoids m.parquet --save-codebook b.parquet -o n.parquet")
    foldlex("map n.parquet --codebook b.parquet -o map.parquet")
    assert pd.read_parquet("map.parquet").equals(
        map_structures(profile_structures(mixed, None, settings))
    )
    assert sum(len(pd.read_parquet(f"c{k}.skipped.parquet")) for k in range(1, 6)) == 16
    foldlex("normalise c1.parquet --medoids m.parquet --save-codebook b.parquet -o n.parquet")
    foldlex("map n.parquet --codebook b.parquet -o map.parquet")
    assert pd.read_parquet("map.parquet").empty  # No chain of that part has a window.


def test_new_structures_join_an_earlier_map_and_table(example_structures):
    foldlex("codebook old.parquet --patterns 9 --windows 900 -o c.parquet")
    foldlex("map p.parquet --codebook c.parquet -o old_map.parquet")
    foldlex("map old.parquet new.parquet --codebook c.parquet -o all.parquet")
    assert pd.read_parquet("all.parquet")[:12].equals(pd.read_parquet("old_map.parquet"))
    foldlex("similarity new.parquet --against p.parquet --codebook c.parquet --matrix -o m.tsv")
    matrix = pd.read_csv("m.tsv", sep="\t", index_col="id")
    assert [*matrix.columns, *matrix.index] == example_structures.ids[:15]
    assert np.all((matrix > 0) & (matrix < 1))
    foldlex("plot all.parquet --over old_map.parquet -o map.svg")
    assert "earlier structures" in Path("map.svg").read_text()


def test_evaluate_prints_what_it_writes(example_folder):
    shutil.copy(example_folder / "labels.tsv", ".")
    foldlex("similarity p.parquet --metric euclidean --neighbours 3 -o s.tsv")
    printed = foldlex("evaluate s.tsv --labels labels.tsv --score euclidean --only-listed -o e.tsv")
    top1 = pd.read_csv("e.tsv", sep="\t").set_index("measure").value["top-1"]
    assert top1 > 0.5 and f"{top1:.3f}" in printed.splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("profile old.parquet -o old.parquet", "already an input"),
        ("similarity p.parquet -o p.parquet", "already an input"),
        ("profile old.parquet --windows 5 -o x.tsv", "cannot come from 5 windows"),
        ("distances old.parquet --cap nan -o x.parquet", "cap must be"),
        ("similarity new.parquet --against p.parquet -o x.tsv", "name the codebook"),
        ("count old.parquet --medoids p.codebook.parquet --part 2 -o x.tsv", "one of the --parts"),
        ("profile new.parquet --codebook p.codebook.parquet --cap 9 -o x.tsv", "used as it is"),
        ("profile new.parquet --codebook p.parquet -o x.tsv", "a codebook table is needed"),
        ("map p.parquet -o x.tsv", "name the one that made"),
    ],
)
def test_mistakes_are_named(line, message):
    with pytest.raises(InputError, match=message):
        foldlex(line)


@pytest.mark.parametrize("command", ["profile", "similarity", "map"])
@pytest.mark.parametrize("name", ["x.skipped.tsv", "x.codebook.parquet"])
def test_a_users_file_beside_the_output_is_kept(command, name):
    Path(name).write_text("notes")
    with pytest.raises(InputError, match="would be replaced"):
        foldlex(f"{command} new.parquet -o x.tsv")
    assert Path(name).read_text() == "notes"


def test_help_and_planning_import_no_numerical_library():
    code = "import sys, foldlex.cli, foldlex.workflow.plan; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pyarrow", "numba", "pandas"} & set(modules)


def test_a_large_set_is_compared_in_part_unless_exact(monkeypatch):
    for name, value in (
        ("MAX_EXACT_PROFILES", 5),
        ("MIN_CANDIDATES", 3),
        ("_CANDIDATES_PER_NEIGHBOUR", 1),
    ):
        monkeypatch.setattr(f"foldlex.lff.similarity.{name}", value)
    foldlex("similarity p.parquet --neighbours 2 -o likely.parquet")
    foldlex("similarity p.parquet --neighbours 2 --exact -o exact.parquet")
    paths = Path("likely.parquet"), Path("exact.parquet")
    assert [stated_provenance(path)["tried"] for path in paths] == [3, None]
    assert pd.read_parquet(paths[0]).equals(pd.read_parquet(paths[1]))  # All are in one cell.
