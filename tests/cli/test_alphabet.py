import shutil
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex import InputError
from foldlex.cli import cli
from foldlex.workflow.alphabets import FILES, SET_FILES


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
        run("segments", given, "--feature", "signal", "-o", tmp_path)
    assert given.read_bytes() == (example / "membrane.3line").read_bytes()
