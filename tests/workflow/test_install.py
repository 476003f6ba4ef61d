"""Install into a new environment and run outside the checkout: ``pytest --install``."""

import os
import subprocess
import sys

import pandas as pd
import pytest


def call(*words, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(list(map(str, words)), cwd=cwd, env=environment, check=True)


def test_a_wheel_runs_the_example_on_the_lowest_versions_that_it_allows(
    request, repository, example_structures, tmp_path
):
    if not request.config.getoption("--install"):
        pytest.skip("needs --install")
    call("uv", "build", "--out-dir", tmp_path / "dist", cwd=repository)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    call("uv", "venv", "--python", sys.executable, "env", cwd=tmp_path)
    # Only the dependencies that are named here count as direct ones, and get their lower bounds.
    lowest = ("--resolution", "lowest-direct", "--requirements", repository / "pyproject.toml")
    call("uv", "pip", "install", "--python", "env", *lowest, wheel, cwd=tmp_path)
    call(tmp_path / "env/bin/foldlex", "run", "--example", "-o", "out", "--cores", 2, cwd=tmp_path)

    structures = pd.read_parquet(tmp_path / "out" / "structures.parquet")
    assert structures.id.tolist() == sorted([*example_structures.ids, "AF-Q5VSL9-F1-model_v2"])
    assert structures.file.str.startswith(str(tmp_path)).all()
    golden = pd.read_csv(repository / "tests/search/golden_hits.tsv", sep="\t")
    hits = golden[["query", "target"]].merge(pd.read_parquet(tmp_path / "out" / "hits.parquet"))
    assert hits.score.tolist() == pytest.approx(golden.score.tolist(), abs=1e-3)
