"""Each change redoes what it must, and nothing else."""

import os
import re
import shutil

from workflow.calls import (
    FILES,
    NO_REPORT,
    QUICK,
    assert_same_tables,
    call,
    copy_structures,
    differing,
    job_list,
    jobs,
    snapshot,
    tables,
)

ENCODED, ALIGNED = r"Encoded (\d+) new", r"with (\d+) new matches"
READING = {"list_files", "read_part", "read", "find_domains", "gather_skipped"}
PROFILING = {"distances", "sample", "medoids", "count", "normalise", "similarity", "place_on_map"}
SEARCHING = {"encode", "index", "score", "search", "cluster", "layout"}


def test_changes_of_files_settings_and_results(repository, tmp_path):
    files, results = copy_structures(tmp_path / "1.10", 10), tmp_path / "results"

    def run(*settings, options=()):
        start = ("snakemake", "-s", repository / "Snakefile", "--cores", 2, *NO_REPORT, *options)
        return call(tmp_path, *start, "--config", "structures=1.10", QUICK, "shards=2", *settings)

    def total(rule, pattern):
        logs = "".join(path.read_text() for path in results.glob(f"logs/{rule}/*.log"))
        return sum(map(int, re.findall(pattern, logs)))

    run()
    assert total("encode", ENCODED) == 10
    aligned, before = total("score", ALIGNED), snapshot(results)
    assert jobs(run("similarity={neighbours: 3}", options=["-n"])) == {"similarity"}
    assert snapshot(results) == before

    shutil.copy(FILES[10], tmp_path / "1.10")
    output = run()
    assert jobs(output) == READING | PROFILING | SEARCHING
    assert job_list(output).count("read_part") == 1
    assert total("encode", ENCODED) == 1 and 0 < total("score", ALIGNED) < aligned / 2

    # Commands write over results, with other structures. An older time stamp hides nothing.
    wanted = tables(results)
    call(tmp_path, "foldlex", "cluster", *FILES[20:23], "-o", results / "clusters.parquet")
    os.utime(results / "clusters.parquet", (0, 0))
    assert jobs(run(options=["-n"])) == {"cluster"}
    call(tmp_path, "foldlex", "index", *FILES[20:23], "-o", results / "index", "--drop")
    assert jobs(run()) == SEARCHING - {"encode"} | {"gather_skipped"}
    assert_same_tables(results, wanted)

    # A file goes, and an older one takes another's place. Another launcher, with records of its
    # own and no shards, makes the tables to compare with; then it uses other settings.
    files[0].unlink()
    shutil.copy(FILES[11], files[1])
    os.utime(files[1], (0, 0))
    run()
    wanted = tables(results)
    launch = ("foldlex", "run", "1.10", "-o", results, *NO_REPORT, "--config", QUICK)
    assert "read" in jobs(call(tmp_path, *launch, "similarity={neighbours: 3}"))
    found = tables(results)
    assert differing(found, wanted) == {"similarity.parquet"}
    assert "similarity" in jobs(run(options=["-n"]))


def test_a_stamp_follows_the_code(repository, tmp_path):
    package = shutil.copytree(
        repository / "scripts", tmp_path / "scripts", ignore=lambda *_: ["__pycache__"]
    )
    (tmp_path / "show.py").write_text("from foldlex.workflow.inputs import *; print(stamp_of([]))")
    before = call(tmp_path, "show", PYTHONPATH=str(package))
    assert before == call(tmp_path, "show", PYTHONPATH=str(repository / "scripts"))
    with (package / "foldlex/models/topology.npz").open("a") as model:
        model.write("changed")
    assert before != call(tmp_path, "show", PYTHONPATH=str(package))
