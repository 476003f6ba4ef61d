"""Install into a new environment and run outside the checkout: ``pytest --install``."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest


def call(*words, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(list(map(str, words)), cwd=cwd, env=environment, check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_workflow(
    source, request, repository, example_folder, example_profiles, tmp_path
):
    if not request.config.getoption("--install"):
        pytest.skip("needs --install")
    if source == "wheel":
        call("uv", "build", "--out-dir", tmp_path / "dist", cwd=repository)
        (package,) = (tmp_path / "dist").glob("*.whl")
        inputs = ["--example"]
    else:
        package = f"foldlex @ git+{repository.as_uri()}"  # The last commit.
        inputs = [shutil.copytree(example_folder / "files", tmp_path / "mine").name]
    call("uv", "venv", "--python", sys.executable, "env", cwd=tmp_path)
    call("uv", "pip", "install", "--compile-bytecode", "--python", "env", package, cwd=tmp_path)
    call(tmp_path / "env/bin/foldlex", "run", *inputs, "-o", "out", "--cores", 2, cwd=tmp_path)

    profiles = pd.read_parquet(tmp_path / "out" / "profiles.parquet")
    assert list(profiles.id) == example_profiles.ids
    assert np.array_equal(
        [row.sum() for row in profiles.counts], example_profiles.counts.values.sum(1)
    )
    files = pd.read_parquet(tmp_path / "out" / "structures.parquet").file
    assert files.str.startswith(str(tmp_path)).all()
