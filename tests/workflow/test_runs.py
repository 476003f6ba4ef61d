"""The whole workflow, as users start it."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldlex import (
    cluster_structures,
    open_index,
    predict_topology,
    profile_structures,
    read_structures,
    search_structures,
)
from foldlex.domains.finding import find_domains
from foldlex.encoder.model import load_model
from foldlex.lff.mapping import map_structures
from foldlex.lff.similarity import similar_structures
from foldlex.report.page import write_report
from foldlex.structures.listing import list_input_files
from report.samples import unpacked
from structures.samples import chimeras
from workflow.calls import NO_REPORT, QUICK, call, copy_structures, jobs


@pytest.fixture
def snakemake(repository, tmp_path):
    start = ("snakemake", "-s", repository / "Snakefile", "--cores", 2)
    return lambda *words, **options: call(tmp_path, *start, *words, **options)


def test_the_example_then_the_users_own_files(snakemake, tmp_path, example_folder):
    results = tmp_path / "results"
    example_structures = read_structures([example_folder / "files", example_folder / "predicted"])
    example_profiles = profile_structures(example_structures, threads=1)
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
    assert (results / "figures/map.png").read_bytes().startswith(b"\x89PNG")
    summary = pd.read_csv(results / "summary.tsv", sep="\t")
    assert list(summary.id) == example_structures.ids and summary.given_label.count() == 130
    assert summary.plddt.dropna().tolist() == [80.8]
    assert len(list(results.glob("[!.]*"))) <= 31 and not list(results.glob("*.[ps][nv]g"))
    record = json.loads((results / "provenance.json").read_text())
    assert record["results"]["hits.parquet"]["model"] == load_model(None).id
    assert record["jobs"]["count/1-of-1"]["seconds"] > 0 and "numba" in record["versions"]
    listed = pd.read_csv(results / "inputs.tsv", sep="\t").set_index("file").bytes
    assert listed[str(fasta)] == fasta.stat().st_size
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
    assert len(list(results.glob("[!.]*"))) == 25
    assert "topology" not in (results / "provenance.json").read_text()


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
    assert "2 files gave 2 chains." in lines[-8:]
    summary = pd.read_csv(results / "summary.tsv", sep="\t").set_index("id")
    assert list(summary.index) == ["1a7g", "a {b}", "9zzz", "empty"]
    assert summary.notes["empty"] == "skipped as damaged: the file is empty"
    profiles = pd.read_parquet(results / "profiles.parquet")
    assert list(profiles.id) == ["1a7g", "a {b}"] and len(profiles.profile[0]) == 7
    assert sorted(pd.read_parquet(results / "skipped.parquet").id) == ["9zzz", "empty", "notes.txt"]
    assert run().splitlines() == ["Nothing to be done.", *lines[-8:]]
    (data / "more notes.txt").touch()
    assert jobs(run("-n")) == {"gather_skipped"}
    os.utime(data / "empty.pdb", (0, 0))
    again = jobs(run("-n"))
    assert "read" in again and "download" not in again

    # The results lie among the inputs. Of what is in there, only a user's own file is read.
    shutil.copy(example_folder / "files" / "1ubi_A.pdb.gz", results)
    assert {Path(file.path).name for file in list_input_files(data)} == {
        *("a {b}.pdb.gz", "empty.pdb", "1ubi_A.pdb.gz")
    }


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
    planned = jobs(snakemake("-n", "--config", *inputs, "search={model: results/model.npz}"))
    assert "index" in planned and "train" not in planned


def test_a_set_by_name_is_fetched_once_and_not_by_a_dry_run(scope, tmp_path, example_folder):
    files = [example_folder / "files" / f"{id_}.pdb.gz" for id_ in ("2hhb_A", "1ubi_A")]
    results = tmp_path / "results"

    def run(*words):
        start = ("foldlex", "run", *files, "--reference", "scope40", "-o", results, "--cores", 2)
        return call(tmp_path, *start, *words, "--config", QUICK, "all_against_all=false")

    planned = jobs(run("-n"))
    assert {"fetch_reference", "classify"} <= planned and "index_reference" not in planned
    assert not scope.log and not list(tmp_path.rglob("scope40*"))

    run()
    found = pd.read_parquet(results / "classification.parquet").set_index("query")
    assert found.novelty.to_dict() == {"1ubi_A": "new", "2hhb_A": "known"}
    assert found["name"]["2hhb_A"].startswith("Globin")
    summary = pd.read_csv(results / "summary.tsv", sep="\t").set_index("id")
    assert summary.novelty.equals(found.novelty) and summary.names.equals(found["name"])
    assert not (results / "reference_index").exists() and "Nothing to be done" in run()
    write_report(results, tmp_path / "again.html")
    for page in (results / "report.html", tmp_path / "again.html"):
        assert "a.1.1.2" in unpacked(page, "details")["reference"]["labels"]

    shutil.rmtree(tmp_path / "cache" / "foldlex")
    write_report(results, tmp_path / "again.html")
    assert len(scope.log) == 3


def test_complexes_are_made_of_whole_chains_also_in_a_run_by_domain(tmp_path):
    copy_structures(tmp_path / "in", 2)
    words = "in", "-o", "out", "--complexes", "--domains=auto", "--reference=in", "-n", "-p"
    commands = re.findall(
        r"foldlex (\w+) \S*?(\w+\.parquet) .*--complexes", call(tmp_path, "foldlex", "run", *words)
    )
    assert sorted(commands) == [
        (name, "chains.parquet") for name in ("cluster", "search", "search")
    ]


def test_the_searchs_switches_reach_its_commands(tmp_path):
    copy_structures(tmp_path / "in", 1)
    settings = "--config", "search={neighbours: false, exhaustive: true}"
    words = "in", "-o", "out", "--reference=in", "-n", "-p", *settings
    lines = call(tmp_path, "foldlex", "run", *words).splitlines()
    searches, scores = (
        [x for x in lines if f"foldlex {name} " in x] for name in ("search", "score")
    )
    assert len(searches) == len(scores) == 2
    assert all(" --exhaustive " in line for line in searches + scores)
    assert all(" --no-neighbours " in line and " --bounded " in line for line in searches)


def test_a_run_by_domain(tmp_path, example_structures):
    parts = {"ab": ["1hel_A", "1ubi_A"], "ba": ["1ubi_A", "1dpx_A"], "b": ["1ubi_A"]}
    chimeras(example_structures, parts).to_parquet(tmp_path / "chains.parquet")
    start = ("foldlex", "run", "chains.parquet", "-o", "results", "--cores", 2)
    call(tmp_path, *start, "--domains", "auto", "--config", QUICK)

    def table(name):
        return pd.read_parquet(tmp_path / "results" / f"{name}.parquet")

    domains = table("domains")
    assert domains.equals(find_domains(tmp_path / "chains.parquet").to_frame())
    for name in ("structures", "clusters", "layout", "map"):
        assert set(table(name).id) == set(domains.domain) and len(domains) == 5
    families = table("clusters.architectures").query("level == 'family'").set_index("structure")
    assert families.architecture.to_dict() == {"ab": "c2 + c1", "ba": "c1 + c2", "b": "c1"}
    summary = pd.read_csv(tmp_path / "results" / "summary.tsv", sep="\t").set_index("id")
    assert summary.family_cluster.to_dict() == {"ab": "2 | 1", "ba": "1 | 2", "b": "1"}
    assert summary.cut_into["ab"] == "ab_d1 | ab_d2"


def test_two_sets_and_annotated_proteins_each_give_an_alphabet(snakemake, repository, tmp_path):
    example = repository / "resources/sequences"
    positives = tmp_path / "my {signal} peptides.fasta"
    shared = (example / "signal_negatives.fasta").read_text().splitlines()[:2]
    positives.write_text((example / "signal_positives.fasta").read_text() + "\n".join(shared))
    snakemake(
        *(*NO_REPORT, "--config", f"positives={positives}"),
        f"negatives={example / 'signal_negatives.fasta'}",
        f"annotated={example / 'membrane.3line'}",
        *("segments={features: transmembrane}", "alphabet={symbols: 4}"),
    )
    results = tmp_path / "results"
    sizes = {
        path.parent.name: pd.read_parquet(path)["symbol"].nunique()
        for path in results.glob("*/indexing.parquet")
    }
    assert sizes == {"alphabet": 4, "alphabet_transmembrane": 4}
    assert pd.read_parquet(results / "skipped.parquet")["id"].tolist() == [shared[0][1:]] * 2


def test_a_released_results_folder_is_run_into_again(repository, tmp_path):
    results = shutil.copytree(repository / "tests/released/results", tmp_path / "results")
    (results / "notes.txt").write_text("kept")
    sizes = json.loads((results / "provenance.json").read_text())["results"]
    (results / "map.png").write_bytes(bytes(sizes["map.png"]["bytes"]))
    (results / "map.svg").write_text("edited for a paper")
    files = copy_structures(tmp_path / "in", 4)
    settings = ("--config", QUICK, "all_against_all=false")
    output = call(tmp_path, "foldlex", "run", "in", "-o", results, *settings)
    ids = {file.name.removesuffix(".pdb.gz") for file in files}
    for name in ("structures", "profiles", "map", "layout"):
        assert set(pd.read_parquet(results / f"{name}.parquet").id) == ids
    assert "hits.parquet" in output.partition("Deleted")[2] and not list(results.glob("hits*"))
    assert (results / "notes.txt").read_text() == "kept" and not (results / "work/recipes").exists()
    assert (results / "map.svg").read_text() == "edited for a paper"
    assert "Now in figures/: map.png\n" in output
    assert not (results / "map.png").exists() and (results / "figures/map.png").exists()


def test_a_chain_that_only_lacks_a_profile_is_not_skipped(tmp_path, example_structures):
    whole = example_structures.to_frame().set_index("id").loc["1ubi_A"]
    ca = whole.ca.reshape(-1, 3)
    kept = {
        "whole": np.arange(76),
        "tiny": np.arange(6),
        "=gaps": np.flatnonzero(np.arange(76) % 9),
    }
    rows = [
        (id_, "".join(np.array([*whole.sequence])[at]), ca[at].ravel()) for id_, at in kept.items()
    ]
    pd.DataFrame(rows, columns=["id", "sequence", "ca"]).to_parquet(tmp_path / "chains.parquet")
    words = "chains.parquet", "-o", "out", *NO_REPORT, "--config", QUICK
    call(tmp_path, "foldlex", "run", *words)
    assert list(pd.read_parquet(tmp_path / "out/skipped.parquet").id) == ["tiny"]
    summary = pd.read_csv(tmp_path / "out/summary.tsv", sep="\t").set_index("id")
    assert summary.notes["tiny"].startswith("skipped as too short: 6 usable")
    assert "no LFF profile: no unbroken stretch" in summary.notes["'=gaps"]
    assert summary.best_hit["whole"] == "'=gaps" and pd.isna(summary.family_cluster["tiny"])


def test_a_run_in_which_no_chain_has_a_window_is_still_summarised(tmp_path, example_structures):
    whole = example_structures.to_frame().set_index("id").loc["1ubi_A"]
    kept = np.flatnonzero(np.arange(76) % 9)
    rows = [(id_, "A" * len(kept), whole.ca.reshape(-1, 3)[kept].ravel()) for id_ in "ab"]
    pd.DataFrame(rows, columns=["id", "sequence", "ca"]).to_parquet(tmp_path / "chains.parquet")
    words = "chains.parquet", "-o", "out", "--config", "similarity={matrix: true}"
    said = call(tmp_path, "foldlex", "run", *words)
    assert "no LFF profiles" in said and "The largest family has 2 members" in said
    summary = pd.read_csv(tmp_path / "out/summary.tsv", sep="\t")
    assert summary.best_hit.notna().all() and summary.notes.str.match("no LFF profile").all()
    assert pd.read_parquet(tmp_path / "out/map.parquet").empty
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert 'id="families"' in page and 'id="patterns"' not in page


def test_the_rules_are_the_same_for_any_config_and_lint_is_clean(snakemake, tmp_path):
    (tmp_path / "in").mkdir()
    inputs = [f"{key}={__file__}" for key in ("ids", "reference", "labels", "sequences")]
    config = ("--config", "structures=in", *inputs, "shards=2", "search={mode: profile}")
    assert snakemake("--list-rules") == snakemake("--list-rules", *config)
    assert "good condition" in snakemake("--lint", *config)
    assert {"score_aligned", "score_reference_aligned", "download"} <= jobs(
        snakemake("-n", *config)
    )
    assert {path.name for path in tmp_path.iterdir()} <= {"in", ".snakemake"}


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
