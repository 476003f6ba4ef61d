"""The whole workflow, as users start it."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from foldlex import cluster_structures, open_index, predict_topology, search_structures
from foldlex.encoder.model import load_model
from foldlex.lff.mapping import map_structures
from foldlex.lff.similarity import similar_structures
from workflow.calls import call, jobs


@pytest.fixture
def snakemake(repository, tmp_path):
    start = ("snakemake", "-s", repository / "Snakefile", "--cores", 2)
    return lambda *words, **options: call(tmp_path, *start, *words, **options)


def test_the_example_then_the_users_own_files(
    snakemake, tmp_path, example_folder, example_profiles, example_structures
):
    results = tmp_path / "results"
    snakemake("--config", "similarity={matrix: true}")
    # The functions ran on one thread, and the workflow on two.
    profiles = pd.read_parquet(results / "profiles.parquet")
    assert np.array_equal(np.stack(profiles.profile), example_profiles.values)
    assert pd.read_parquet(results / "map.parquet").equals(map_structures(example_profiles))
    similarity = pd.read_parquet(results / "similarity.parquet")
    assert similarity.equals(similar_structures(example_profiles, threads=1))
    assert pd.read_parquet(results / "similarity_matrix.parquet").shape[1] == len(profiles) + 1
    assert pd.read_parquet(results / "hits.parquet").equals(
        search_structures(example_structures, threads=1).hits
    )
    clusters = pd.read_parquet(results / "clusters.parquet")
    assert clusters.equals(cluster_structures(example_structures, threads=1).members)
    fasta = example_folder.parent / "sequences" / "proteins.fasta"
    assert pd.read_parquet(results / "topology.parquet").equals(predict_topology(fasta).regions)
    for name in ("alphabet_transmembrane", "alphabet_signal"):
        assert pd.read_parquet(results / name / "indexing.parquet").symbol.nunique() == 3
    assert (results / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "Nothing to be done" in snakemake("--config", "similarity={matrix: true}")
    assert jobs(snakemake("-n", "--config", "similarity={neighbours: 5}")) == {"similarity"}

    # The example's codebook is reused where it lies, and nothing else of the example stays.
    (tmp_path / "mine").mkdir()
    shutil.copy(example_folder / "files" / "1a0j_A.pdb.gz", tmp_path / "mine")
    codebook = (results / "codebook.parquet").read_bytes()
    own = ("--config", "structures=mine", "codebook={reuse: results/codebook.parquet}")
    assert "medoids" not in jobs(snakemake(*own))
    assert (results / "codebook.parquet").read_bytes() == codebook
    assert pd.read_parquet(results / "map.parquet").equals(map_structures(example_profiles)[:1])
    assert not (results / "similarity_matrix.parquet").exists()
    assert not list(results.glob("topology*")) + list(results.glob("alphabet*/*"))
    assert len(open_index(results / "index").lengths) == 1
    assert "resources" not in (results / "settings.yaml").read_text()


def test_run_on_awkward_names_bad_files_and_ids(tmp_path, example_folder):
    data, mirror = tmp_path / "my {data} $HOME's", tmp_path / "mirror"
    results = data / "out put"
    data.mkdir()
    mirror.mkdir()
    shutil.copy(example_folder / "files" / "1a0j_A.pdb.gz", data / "a {b}.pdb.gz")
    shutil.copy(example_folder / "files" / "1a7g_E.cif.gz", mirror / "1a7g.cif.gz")
    (data / "empty.pdb").touch()
    (tmp_path / "ids.txt").write_text("1a7g\n9zzz\n")
    (tmp_path / "mine.yaml").write_text("ids: ids.txt\ncodebook: {patterns: 7, windows: 500}")

    def run(*words):
        start = ("foldlex", "run", data.name, "-o", results, "--cores", 2)
        return call(
            tmp_path, *start, "--configfile", "mine.yaml", *words, FOLDLEX_PDB_URL=str(mirror)
        )

    (data / "notes.txt").touch()
    lines = run().splitlines()
    assert len(lines) < 60 and lines[-1].endswith("report.html in a browser")
    assert any(line.startswith("Skipped in all: ") for line in lines)
    profiles = pd.read_parquet(results / "profiles.parquet")
    assert list(profiles.id) == ["1a7g", "a {b}"] and len(profiles.profile[0]) == 7
    assert sorted(pd.read_parquet(results / "skipped.parquet").id) == ["9zzz", "empty", "notes.txt"]
    assert "Nothing to be done" in run()
    os.utime(data / "empty.pdb", (0, 0))
    again = jobs(run("-n"))
    assert "read" in again and "download" not in again


def test_a_reference_is_searched_and_its_labels_are_transferred(
    snakemake, tmp_path, example_folder
):
    files = example_folder / "files"
    reference = [str(files / f"{id_}.pdb.gz") for id_ in ("2hhb_B", "1ubi_A", "1hel_A")]
    inputs = (f"structures={files / '2hhb_A.pdb.gz'}", f"labels={example_folder / 'labels.tsv'}")
    wanted = ("results/classification.parquet", "results/reference_hits.parquet")
    snakemake(*wanted, "--config", *inputs, f"reference={reference}", "search={measures: true}")
    classes, hits = (pd.read_parquet(tmp_path / name) for name in wanted)
    assert classes.label[0].startswith("a.1.1")
    assert hits.target[0] == "2hhb_B" and hits.qtm[0] > 0.8

    shutil.move(tmp_path / "results" / "reference_index", tmp_path / "db")
    planned = jobs(snakemake("-n", "--config", *inputs, "reference=db"))
    assert "classify" in planned and not {"index_reference", "train"} & planned
    assert jobs(snakemake("-n", "train", "--config", *inputs)) == {"train"}
    load_model().save(tmp_path / "results" / "model.npz")  # Where that job would write it.
    assert "index" in jobs(
        snakemake("-n", "--config", *inputs, "search={model: results/model.npz}")
    )


def test_a_mistyped_key_stops_before_any_job(snakemake, tmp_path):
    output = snakemake("--config", "structure=x", status=2)
    assert "did you mean structures?" in output and "Traceback" not in output
    assert not (tmp_path / "results").exists()


def test_nothing_usable_is_a_clear_error(snakemake, tmp_path):
    (tmp_path / "empty.pdb").touch()
    assert "no usable protein chain" in snakemake("--config", "structures=empty.pdb", status=1)


def test_lint_is_clean_with_every_rule_defined(snakemake):
    inputs = [
        f"{key}={__file__}" for key in ("ids", "structures", "reference", "labels", "sequences")
    ]
    options = ("distances={all: true}", "similarity={matrix: true}")
    for config in ((), ("--config", *inputs, *options)):
        assert "good condition" in snakemake("--lint", *config)


def test_a_download_that_was_cut_short_is_tried_by_the_next_run(
    snakemake, tmp_path, example_folder
):
    whole = (example_folder / "files" / "1a7g_E.cif.gz").read_bytes()
    (mirror := tmp_path / "mirror").mkdir()
    (mirror / "1a7g.cif.gz").write_bytes(whole)
    (tmp_path / "ids.txt").write_text("1a7g\n2abc\n9zzz\n")
    table = "results/work/failed_downloads.parquet"

    def run():
        return jobs(snakemake(table, "--config", "ids=ids.txt", FOLDLEX_PDB_URL=str(mirror)))

    for content, failed in ((whole[:500], ["2abc", "9zzz"]), (whole, ["9zzz"])):
        (mirror / "2abc.cif.gz").write_bytes(content)
        assert run() == {"download"} and list(pd.read_parquet(tmp_path / table).id) == failed
    assert run() == set()
