"""The workflow on a real Slurm (``pytest --slurm``), and in conda (``pytest --conda``)."""

import json
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import yaml

from workflow.calls import FILES, assert_same_tables, call, tables

CONDA_NAMES = {
    "matplotlib": "matplotlib-base",
    "msgpack": "msgpack-python",
    "xxhash": "python-xxhash",
}
# Stands in for srun. The first job fails. The first to encode loses its node once it has started.
FAULTY_SRUN = """#!/bin/sh
mkdir "$0.failed" 2>/dev/null && exit 1
for part in 1 2; do
    case "$*" in *encode:part=$part*)
        if mkdir "$0.cut" 2>/dev/null; then
            /usr/bin/srun "$@" &
            until [ -e "logs/encode/$part-of-2.log" ]; do sleep 0.1; done
            echo >"$NODE_SWITCHES/$SLURMD_NODENAME"
            sleep 60
        fi
    esac
done
exec /usr/bin/srun "$@"
"""


@pytest.fixture
def inputs(example_folder):
    """Every branch that has shards, and one that has none."""
    fasta = example_folder.parent / "sequences" / "proteins.fasta"
    return (
        *("foldlex", "run", example_folder / "files", "--reference", FILES[0]),
        *("--labels", example_folder / "labels.tsv", "--sequences", fasta),
    )


def test_slurm_gives_a_local_runs_tables_though_a_node_dies(request, inputs, tmp_path, monkeypatch):
    if not request.config.getoption("--slurm"):
        pytest.skip("needs --slurm")
    call(tmp_path, *inputs, "-o", "local", "--cores", 2)
    (tmp_path / "srun").write_text(FAULTY_SRUN)
    (tmp_path / "srun").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    listing = (
        'timeout -k 5 900 "$@" && squeue -h --states all --format "JOB %T %m %l %k"'
        ' && scontrol show jobs --oneliner && sinfo -h --Node --format "NODE %N %T"'
    )
    output = call(
        tmp_path,
        *(*inputs, "-o", "on slurm", "--slurm", "--config", "shards=2"),
        # This cluster keeps no accounts, and does not mind being asked often.
        *("--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", 5),
        *("--seconds-between-status-checks", 5),
        before=(Path(__file__).with_name("with_slurm.sh"), "sh", "-c", listing, "sh"),
    )
    assert_same_tables(tmp_path / "on slurm", tables(tmp_path / "local"))

    sent = re.findall(r"^JOB (\w+) (\d+)M (\d+):00 rule_(\w+)_wildcards_(\d)", output, re.M)
    done = {(rule, part): asked for state, *asked, rule, part in sent if state == "COMPLETED"}
    sharded = ("read_part", "count", "encode", "score", "score_reference")
    assert set(done) == {(rule, part) for rule in sharded for part in "12"}
    assert len(sent) == output.count("\nJOB ")  # The small steps stayed here.
    ((_, megabytes, minutes, *job),) = [row for row in sent if row[0] == "FAILED"]
    assert int(done[tuple(job)][0]) > 1.9 * int(megabytes)
    assert int(done[tuple(job)][1]) > 1.9 * int(minutes)

    (dead,) = re.findall(r"^NODE (\w+) down", output, re.M)
    (restarted,) = re.findall(r"^JobId=.* Restarts=1 .*", output, re.M)
    assert "rule_encode" in restarted and f" NodeList={dead} " not in restarted
    assert len(set(re.findall(r" NodeList=(node\d) ", output)) - {dead}) == 2


def test_a_large_input_is_planned_in_shards_with_threads_and_time(tmp_path):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    with (tmp_path / "many.tar").open("wb") as archive:
        archive.truncate(4 * 10**9)  # It takes no room, and a dry run does not read it.

    output = call(tmp_path, "foldlex", "run", "many.tar", "-o", "out", "--slurm", "-c64", "-n")
    planned = re.findall(r"^rule (\w+):\n((?:    .*\n)+)", output, re.MULTILINE)
    unsized = {rule for rule, job in planned if "runtime=" not in job}
    assert unsized == {"settings", "list_files", "gather_skipped", "provenance", "all"}
    rules = Counter(rule for rule, _ in planned)
    assert [rules[name] for name in ("read_part", "count", "encode", "score")] == [8, 8, 8, 2]
    assert "threads: 16" in dict(planned)["score"]


def test_conda_runs_the_jobs_in_its_environment(request, inputs, tmp_path):
    if not request.config.getoption("--conda"):
        pytest.skip("needs --conda")
    call(tmp_path, *inputs, "-o", "local", "--cores", 2)
    output = call(tmp_path, *inputs, "-o", "conda", "--cores", 2, "--sdm", "conda")
    assert "Activating conda environment" in output
    (python,) = tmp_path.glob("conda/.snakemake/conda/*/conda-meta/python-3*.json")
    record = json.loads((tmp_path / "conda" / "provenance.json").read_text())
    assert record["versions"]["python"] == json.loads(python.read_text())["version"]
    # Other builds of the libraries may round otherwise.
    local, conda = tables(tmp_path / "local"), tables(tmp_path / "conda")
    assert local.keys() == conda.keys()
    for name in ("structures.parquet", "skipped.parquet"):
        assert local[name].equals(conda[name])
    assert len(conda["hits.parquet"]) == pytest.approx(len(local["hits.parquet"]), rel=0.02)


def test_the_conda_environment_has_the_packages_dependencies(repository):
    project = tomllib.loads((repository / "pyproject.toml").read_text())["project"]
    wanted = {f"python {project['requires-python']}"}
    for requirement in project["dependencies"]:
        name, versions = re.fullmatch(r"([\w-]+)(?:\[.*\])?(.*)", requirement).groups()
        if name != "snakemake":  # No job needs it.
            wanted.add(f"{CONDA_NAMES.get(name, name)} {versions}")
    environment = yaml.safe_load((repository / "envs" / "foldlex.yaml").read_text())
    assert set(environment["dependencies"]) == wanted
