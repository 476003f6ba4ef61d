"""Each change redoes what it must, and nothing else."""

import json
import os
import re
import shutil

import pandas as pd

from foldlex.encoder.model import load_model
from workflow.calls import (
    FILES,
    NO_REPORT,
    QUICK,
    assert_same_tables,
    call,
    copy_structures,
    job_list,
    jobs,
    tables,
)

ENCODED, ALIGNED = r"Encoded (\d+) new", r"with (\d+) new matches"
PROFILING = {"distances", "sample", "medoids", "count", "normalise", "similarity", "place_on_map"}
SEARCHING = {"encode", "index", "score", "search", "cluster"}


def test_changes_of_files_settings_and_code(repository, example_folder, tmp_path):
    files, results = copy_structures(tmp_path / "in", 10), tmp_path / "results"
    sequences = f"sequences={example_folder.parent / 'sequences' / 'proteins.fasta'}"
    usual = ("shards=3", sequences)

    def run(*settings, options=(), root=repository):
        start = ("snakemake", "-s", root / "Snakefile", "--cores", 2, *NO_REPORT, *options)
        return call(tmp_path, *start, "--config", "structures=in", QUICK, *settings)

    def planned(*settings, **options):
        return jobs(run(*usual, *settings, options=["-n"], **options))

    def total(rule, pattern):
        logs = "".join(path.read_text() for path in results.glob(f"logs/{rule}/*.log"))
        return sum(map(int, re.findall(pattern, logs)))

    run(*usual)
    assert total("encode", ENCODED) == 10
    aligned = total("score", ALIGNED)
    record = json.loads((results / "provenance.json").read_text())
    assert record["results"]["hits.parquet"]["model"] == load_model(None).id
    assert {"numpy", "numba", "pyarrow"} <= set(record["jobs"]["count/2-of-3"]["versions"])
    listed = pd.read_csv(results / "inputs.tsv", sep="\t").set_index("file").bytes
    assert [listed[str(file)] for file in files] == [file.stat().st_size for file in files]

    shutil.copy(FILES[10], tmp_path / "in")
    output = run(*usual)
    assert jobs(output) == {"read_part", "read", "gather_skipped", *PROFILING, *SEARCHING}
    assert job_list(output).count("read_part") == 1
    assert total("encode", ENCODED) == 1 and 0 < total("score", ALIGNED) < aligned / 2

    # Settings count even where Snakemake's own records are lost.
    shutil.rmtree(tmp_path / ".snakemake")
    upgrade = tmp_path / "upgrade"
    for name in ("rules", "config", "envs", "profiles", "scripts"):
        shutil.copytree(repository / name, upgrade / name, ignore=lambda *_: ["__pycache__"])
    shutil.copy(repository / "Snakefile", upgrade)
    (upgrade / "scripts/foldlex/core/version.py").write_text('__version__ = "99.0"')
    assert planned(root=upgrade) == set()
    assert planned("similarity={neighbours: 3}") == {"similarity"}
    for name in ("lff/mapping.py", "models/topology.npz"):
        with (upgrade / "scripts/foldlex" / name).open("a") as file:
            file.write("# changed")
    assert planned(root=upgrade) == {"place_on_map", "predict_topology"}

    files[0].unlink()
    shutil.copy(FILES[11], files[1])
    os.utime(files[1], (0, 0))
    assert "topology.parquet" in run("shards=3").partition("moved to earlier/")[2]
    assert total("encode", ENCODED) == 1
    assert (results / "earlier/topology.parquet").exists() and not list(results.glob("topology*"))
    run("results=unsharded")
    assert_same_tables(results, tables(tmp_path / "unsharded"))

    # Another launcher has its own working directory, so Snakemake's records here miss its run.
    other = (*NO_REPORT, "--config", QUICK, "shards=3", "similarity={neighbours: 3}")
    assert jobs(call(tmp_path, "foldlex", "run", "in", "-o", results, *other)) == {"similarity"}
    assert jobs(run("shards=3")) == {"similarity"}

    assert jobs(run("shards=3", "all_against_all=false")) <= {"gather_skipped"}
    assert not {"hits.parquet", "clusters.parquet", "similarity.parquet"} & set(tables(results))
    assert "hits.parquet" not in (results / "provenance.json").read_text()
