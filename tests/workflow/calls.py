"""Start the workflow as users do, and read what it did."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

FILES = sorted((Path(__file__).parents[2] / "resources/structures/files").glob("*.pdb.gz"))
QUICK = "codebook={patterns: 8, windows: 400}"
NO_REPORT = ("--omit-from", "report", "figures")  # They would take most of the time.
LAST_RULES = {
    "settings",
    "summarise",
    "report",
    "figures",
    "provenance",
    "all",
}  # They follow every change.


def call(folder, *words, status=0, before=(), limit=None, **environment):
    done = subprocess.run(
        [*map(str, before), sys.executable, "-m", *map(str, words)],
        cwd=folder,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=limit,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def job_list(output):
    names = re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE)
    return [name for name in names if name not in LAST_RULES]


def jobs(output):
    return set(job_list(output))


def copy_structures(folder, count):
    folder.mkdir()
    return [Path(shutil.copy(file, folder)) for file in FILES[:count]]


def snapshot(folder):
    """Everything below a folder, with its time stamp."""
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def tables(results):
    """Every table among the results, by name."""
    paths = (*results.glob("*.parquet"), *results.glob("alphabet*/*.parquet"))
    return {str(path.relative_to(results)): pq.read_table(path) for path in paths}


def differing(found, wanted):
    """The names of those tables that are not as `wanted`; NaN is taken to equal NaN."""
    return {
        name
        for name, table in found.items()
        if name not in wanted or not table.to_pandas().equals(wanted[name].to_pandas())
    }


def assert_same_tables(results, wanted):
    found = tables(results)
    assert found.keys() == wanted.keys() and "profiles.parquet" in found
    assert not differing(found, wanted)
