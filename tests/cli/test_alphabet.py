import shutil
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex import InputError
from foldlex.cli import cli
from foldlex.sequences.alphabet.settings import FILES, SET_FILES

MINE = ">a/1-5\nMKLLV\n>b/1-4\nMKLL\n"


def run(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def example(repository):
    return repository / "resources/sequences"


def test_the_transmembrane_example(example, tmp_path):
    run("segments", example / "membrane.3line", "--feature", "transmembrane", "-o", tmp_path)
    sets = tmp_path / "positives.fasta", tmp_path / "negatives.fasta"
    printed = run("alphabet", *sets, "--symbols", 3, "-o", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*FILES, *SET_FILES}
    assert printed == (tmp_path / "tree.txt").read_text(encoding="utf-8")
    symbol = dict(pd.read_parquet(tmp_path / "indexing.parquet").values)
    assert len(symbol) == 20
    assert [{symbol[letter] for letter in group} for group in ("FILV", "DEKR")] == [{0}, {2}]
    (row,) = pd.read_parquet(tmp_path / "evaluation.parquet").query("chosen").itertuples()
    assert min(row.accuracy, row.tree_accuracy) > 0.96


def test_the_signal_example_carries_over_to_whole_proteins(example, tmp_path):
    sets = example / "signal_positives.fasta", example / "signal_negatives.fasta"
    script = "import sys, foldlex.cli as c; c.cli(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "alphabet", *sets, "-o", tmp_path]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "scipy", "sklearn", "numba", "matplotlib"} & set(imported)

    run("alphabet-apply", tmp_path, example / "proteins.fasta", "-o", tmp_path / "new.tsv")
    found = pd.read_csv(tmp_path / "new.tsv", sep="\t", index_col="id")
    assert len(found) == 141
    assert found.loc[["P04439", "P62258"], "prediction"].tolist() == ["positive", "negative"]


def test_an_input_is_never_overwritten(example, tmp_path):
    given = shutil.copy(example / "membrane.3line", tmp_path / "positives.fasta")
    with pytest.raises(InputError, match="input"):
        run("segments", given, "--feature", "transmembrane", "-o", tmp_path)
    assert given.read_bytes() == (example / "membrane.3line").read_bytes()


@pytest.mark.parametrize("name", [*FILES, *SET_FILES])
def test_the_users_file_under_an_outputs_name_is_kept(example, tmp_path, name):
    sets = example / "signal_positives.fasta", example / "signal_negatives.fasta"
    segments = "segments", example / "membrane.3line", "--feature", "signal"
    (tmp_path / name).write_text(MINE)
    with pytest.raises(InputError, match="would be replaced"):
        run(*(segments if name in SET_FILES else ("alphabet", *sets)), "-o", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [MINE]


def test_a_second_run_replaces_the_first(example, tmp_path):
    sets = tmp_path / "positives.fasta", tmp_path / "negatives.fasta"
    for size in (8, 4):
        arguments = example / "membrane.3line", "--feature", "transmembrane", "--length", size
        run("segments", *arguments, "-o", tmp_path)
        run("alphabet", *sets, "--symbols", size, "--depth", 1, "-o", tmp_path)
    assert (
        len(sets[0].read_text().split()[1])
        == len(pd.read_parquet(tmp_path / "symbols.parquet"))
        == 4
    )
