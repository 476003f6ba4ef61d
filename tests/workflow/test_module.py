"""The workflow inside another one."""

import json
import os

import pandas as pd

from workflow.calls import FILES, call, copy_structures, jobs

HOST = """
config["mine"] = "kept"

onstart:
    print("The host starts.")

rule all:
    input: "copy.txt", "first/provenance.json", "second/structures.parquet"

rule copy:
    input: "note.txt"
    output: "copy.txt"
    shell: "cat {input} > {output}; command -v python >> {output}"

checkpoint predict:
    input: "chosen.txt"
    output: directory("models")
    shell: "mkdir {output}; xargs -I % cp % {output} < {input}"

module first:
    snakefile: SNAKEFILE
    config: {"structures": "models", "results": "first", "codebook": {"patterns": 8, "windows": 99}}

use rule * from first as first_*

module second:
    snakefile: SNAKEFILE
    config: {"structures": "given", "results": "second"}

use rule * from second as second_*

rule late:
    input: lambda _: checkpoints.predict.get() and "second/profiles.parquet"

assert config == {"mine": "kept"}
"""


def ids_in(table):
    return [f"{id_}.pdb.gz" for id_ in pd.read_parquet(table).id]


def test_twice_as_a_module_and_on_a_folder_that_the_host_makes(repository, tmp_path):
    (tmp_path / "Snakefile").write_text(f"SNAKEFILE = {str(repository / 'Snakefile')!r}\n{HOST}")
    (tmp_path / "note.txt").write_text("note\n")
    (python := tmp_path / "python").touch(0o755)
    given = copy_structures(tmp_path / "given", 2)

    def run(*words, chosen=()):
        if chosen:
            (tmp_path / "chosen.txt").write_text("".join(f"{file}\n" for file in chosen))
        path = os.pathsep.join([str(tmp_path), os.environ["PATH"]])
        return call(tmp_path, "snakemake", "--cores", 2, *words, PATH=path)

    assert "The host starts." in run(chosen=FILES[2:5])
    assert (tmp_path / "copy.txt").read_text() == f"note\n{python}\n"
    assert ids_in(tmp_path / "first/map.parquet") == [file.name for file in FILES[2:5]]
    assert ids_in(tmp_path / "second/structures.parquet") == [file.name for file in given]
    assert "report.html" in json.loads((tmp_path / "first/provenance.json").read_text())["results"]
    assert "Nothing to be done" in run()

    # The host makes other structures, and asks for one table. That is no finished run.
    run("first/structures.parquet", chosen=FILES[5:7])
    assert ids_in(tmp_path / "first/structures.parquet") == [file.name for file in FILES[5:7]]
    assert not (tmp_path / "first/provenance.json").exists()

    # Jobs that a checkpoint leads to are ours too, so a later run may replace their files.
    run("late", chosen=FILES[7:8])
    assert "Nothing to be done" in run("late")


def test_included_beside_the_hosts_own_config_and_default_rule(repository, tmp_path):
    copy_structures(tmp_path / "007", 1)
    (tmp_path / "host.yaml").write_text("samples: [a]\nstructures: 007\nresults: 1e3\n")
    (tmp_path / "Snakefile").write_text(
        f"before = dict(config)\ninclude: {str(repository / 'Snakefile')!r}\n"
        "assert config == before\nrule all:\n    input: '1e3/structures.parquet'\n"
    )
    output = call(tmp_path, "snakemake", "-n", "--configfile", "host.yaml")
    assert jobs(output) == {"list_files", "read"} and "007" in output
