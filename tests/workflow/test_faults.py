"""Runs that are killed, starved of space, damaged or doubled. ``--kills 20`` tries harder."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import islice

from workflow.calls import (
    NO_REPORT,
    QUICK,
    assert_same_tables,
    call,
    copy_structures,
    differing,
    job_list,
    jobs,
    tables,
)

SETTINGS = ("--cores", 2, *NO_REPORT, "--config", QUICK, "shards=2")


def stamps(folder):
    return {path: (path.stat().st_ctime_ns, path.read_bytes()) for path in folder.iterdir()}


def clean_run(folder, *inputs):
    """Its tables, and its number of jobs."""
    output = call(folder, "foldlex", "run", *inputs, "-o", "clean", *SETTINGS)
    found = tables(folder / "clean"), len(job_list(output))
    shutil.rmtree(folder / "clean")
    return found


def started(folder, *words):
    command = [sys.executable, "-m", *map(str, words)]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, start_new_session=True, **streams)


def await_job(process, number):
    """Until it starts that job; 0 is the planning. The clock would depend on the machine's load."""
    marks = (line for line in process.stderr if line.startswith((b"Building DAG", b"localrule")))
    next(islice(marks, number, None))


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def test_the_run_after_a_kill_gives_the_tables_of_a_clean_one(request, repository, tmp_path):
    """By turns: from nothing with `foldlex run`, and over those results with `snakemake`."""
    files = copy_structures(tmp_path / "in", 8)
    before, results, rng = stamps(tmp_path / "in"), tmp_path / "results", random.Random(0)
    some = [str(file) for file in files[2:]]
    commands = [
        ("foldlex", "run", "in", "-o", results, *SETTINGS),
        ("snakemake", "-s", repository / "Snakefile", *SETTINGS, f"structures={some}"),
    ]
    kills = request.config.getoption("--kills")
    cleans = [clean_run(tmp_path, *inputs) for inputs in (["in"], some)[:kills]]
    for turn in range(kills):
        command, (wanted, jobs) = commands[turn % 2], cleans[turn % 2]
        if turn % 2 == 0:
            shutil.rmtree(results, ignore_errors=True)
            results.mkdir()
            (results / "mine.txt").write_text("kept")
        process = started(tmp_path, *command)
        await_job(process, int((jobs - 1) * (turn + rng.random()) / kills))
        time.sleep(0.5 * rng.random())
        kill(process)
        # Each table that is there is whole: this run's, or the last one's.
        left = tables(results)
        assert not differing(left, wanted) & differing(left, cleans[0][0])
        print(f"Kill {turn + 1}: status {process.returncode}, {len(left)} tables left")

        call(tmp_path, *command)
        assert_same_tables(results, wanted)
        assert not list(results.rglob("*.partial"))
        assert (results / "mine.txt").read_text() == "kept"
    assert stamps(tmp_path / "in") == before


def flip_bytes(path):
    content, status = bytearray(path.read_bytes()), path.stat()
    for at in range(len(content) // 8, len(content) // 2, 61):
        content[at] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_rival_a_full_disk_and_damage_each_give_an_error_or_the_right_tables(tmp_path):
    copy_structures(tmp_path / "in", 8)
    results, command = tmp_path / "results", ("foldlex", "run", "in", "-o", "results", *SETTINGS)
    first = started(tmp_path, *command)
    try:
        await_job(first, 1)
        first.send_signal(signal.SIGSTOP)
        assert "another run is using" in call(tmp_path, *command, "seed=1", status=2)
        call(tmp_path, *command, "-n")  # It needs no lock.
        first.send_signal(signal.SIGCONT)
        first.stderr.read()
        assert first.wait() == 0
    finally:
        kill(first)
    wanted = tables(results)

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    (results / "work" / f".foldlex-00000000-1-{'0' * 16}.partial").touch()
    again = (*command, "codebook={proteins: 5}")
    output = call(tmp_path, *again, status=1, limit=small_files, PYTHONDONTWRITEBYTECODE="1")
    assert "make room" in output and "Traceback" not in output
    assert not differing(tables(results), wanted) and not list(results.rglob("*.partial"))
    assert "medoids" in jobs(call(tmp_path, *again, "-n"))  # The old ones are of other settings.

    # Damage that leaves no trace in a time stamp is met by the job that reads the file.
    damaged = results / "structures.parquet"
    for path in (
        damaged,
        *results.glob("work/read_part/*.npz"),
        *results.glob("index/store/*.pack"),
    ):
        flip_bytes(path)
    output = call(tmp_path, *command, status=1)
    assert "structures.parquet" in output and "delete it and run again" in output
    damaged.unlink()
    call(tmp_path, *command)
    assert_same_tables(results, wanted)
