"""What `foldlex run` says."""

import os
import signal
import subprocess
import sys

import pytest

from workflow.calls import QUICK, call, copy_structures, jobs, snapshot

RUN = ("foldlex", "run", "-o", "out")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.fasta"], "give --sequences a.fasta"),
        (["a.pdb", "--lables", "t.csv"], "Did you mean '--labels'?"),
        (["a.pdb", "--config", "structure=x"], "did you mean structures?"),
        (["a.pdb", "--config", "reference=1.10"], "1.10 does not exist"),
        (["a.pdb", "--labels", "t.csv"], "the columns found are 'x', 'y'"),
        (["a.pdb", "--metadata", "t.csv"], "the columns found are 'x', 'y'"),
    ],
)
def test_a_mistake_is_named_before_any_job(tmp_path, words, message):
    for name in ("a.fasta", "a.pdb", "t.csv"):
        (tmp_path / name).write_text("x,y\n")
    output = call(tmp_path, *RUN, *words, status=2)
    assert message in output and output.count("\n") < 6
    assert not (tmp_path / "out").exists()


def test_a_dry_run_writes_nothing(tmp_path):
    copy_structures(tmp_path / "in", 1)
    (tmp_path / "there").mkdir()
    before = snapshot(tmp_path)
    for results in ("new/folder", "there"):
        assert "read" in jobs(call(tmp_path, "foldlex", "run", "in", "-o", results, "-n"))
    assert snapshot(tmp_path) == before


def test_a_failed_jobs_error_comes_last(tmp_path):
    (tmp_path / "a.fasta").write_text(">a\n")
    lines = call(tmp_path, *RUN, "--sequences", "a.fasta", status=1).splitlines()
    assert any(line.endswith("/6] predict_topology") for line in lines)
    assert "is an empty record" in lines[-1]


def test_an_interrupted_run_says_so(tmp_path):
    copy_structures(tmp_path / "in", 3)
    command = [sys.executable, "-m", *RUN, "in", "--config", QUICK]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **streams) as process:
        next(line for line in process.stdout if line.startswith("Wrote"))
        os.killpg(process.pid, signal.SIGINT)
        output = process.stdout.read()
    assert process.returncode == 130 and "Error" not in output
    assert output.endswith("Stopped. The same command carries on from here.\n")
