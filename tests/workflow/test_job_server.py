"""A command behaves alike in a fork of the job server and in a Python of its own."""

import os
import subprocess
import sys

import pytest

from foldlex.workflow import PACKAGE, workflow_root
from foldlex.workflow.deployment import start_job_server
from workflow.calls import FILES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the server is for Linux")


def launched(folder, server, words, piped=b""):
    folder.mkdir(exist_ok=True)
    variables = {
        "FOLDLEX_PYTHON": sys.executable,
        "FOLDLEX_PYTHONPATH": str(PACKAGE.parent),
        "FOLDLEX_JOB_SERVER": server,
        "COLUMNS": "60",
    }
    command = [workflow_root() / "envs/bin/foldlex", *words]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, input=piped, capture_output=True
    )
    written = {path.name: path.read_bytes() for path in folder.iterdir()}
    return done.returncode, done.stdout, done.stderr, written


@pytest.mark.parametrize(
    ("words", "piped", "status"),
    [
        (["list-files", "-o", "a 'list' \udcff"], bytes(FILES[0]) + b"\0", 0),
        (["list-files", "--help"], b"", 0),  # Its width comes from the environment.
        (["read", "absent.pdb", "-o", "table.parquet"], b"", 2),
    ],
)
def test_streams_files_and_status(tmp_path, words, piped, status):
    forked = launched(tmp_path / "forked", start_job_server(), words, piped)
    assert forked == launched(tmp_path / "alone", "", words, piped)
    assert forked[0] == status and any(forked[1:])


def test_a_forked_job_imports_no_library(tmp_path, monkeypatch):
    server = start_job_server()
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    status, _, imports, written = launched(tmp_path, server, ["read", FILES[0], "-o", "a.tsv"])
    assert status == 0 and "a.tsv" in written
    assert b"socket" in imports and b"numpy" not in imports


def test_a_job_runs_though_the_server_cannot_load(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "no such backend")
    server = start_job_server.__wrapped__()
    status, _, _, written = launched(
        tmp_path, server, ["list-files", "-o", "list"], bytes(FILES[0])
    )
    assert status == 0 and FILES[0].name.encode() in written["list"]
