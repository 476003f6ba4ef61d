import re
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from foldlex import InputError, search_structures, write_report
from foldlex.cli import cli
from foldlex.io.tables import column_batches
from foldlex.report import hits
from foldlex.report.figures import write_figures
from report.samples import FORMULA, MARKUP, SCRIPT, backbone_of, columns_of, unpacked

PREDICTED = "AF-P00772-F1-model_v4"


def sections(page):
    return re.findall(r'<section id="(\w+)"', page.read_text("utf-8"))


def remove(results, *patterns):
    for path in (path for pattern in patterns for path in results.glob(pattern)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def test_columns_join_by_id_and_accession(run):
    columns = columns_of(run.results / "report.html")
    assert columns[SCRIPT] == {
        MARKUP: SCRIPT,
        FORMULA: "=1+1",
        PREDICTED: "by accession",
        "1a0j_A": "salmon",
    }
    assert columns["metadata_length"] == {MARKUP: "long"} and columns["length"][MARKUP] == "129"
    assert columns["topology"].keys() == {PREDICTED, FORMULA} and columns["plddt"]["floppy"] == "30"
    assert "1 of 8 ids in the metadata match none" in run.mended


def test_a_cut_domain_has_the_topology_of_its_chain(results):
    table = pq.read_table(results / "structures.parquet")
    chains = [FORMULA if id_ in ("1cih_A", "1lfm_A") else id_ for id_ in table["id"].to_pylist()]
    table = table.drop_columns("cut_from").append_column("cut_from", [chains])
    pq.write_table(table, results / "structures.parquet")
    write_report(results, results / "report.html")
    assert {"1cih_A", "1lfm_A"} < columns_of(results / "report.html")["topology"].keys()


def test_novelty_is_the_classifications_and_what_was_not_compared_is_no_family(run, results):
    columns = columns_of(run.results / "report.html")
    wanted = {"1ubi_A": "new", "2hhb_A": "known", "floppy": "skipped", "short": "skipped"}
    assert wanted.items() <= columns["novelty"].items()
    assert not {"short", "floppy"} & columns["family"].keys()
    page, path = results / "report.html", results / "classification.parquet"
    added = ["name", "novelty", "tm", "ttm", "length", "plddt"]
    pq.write_table(pq.read_table(path).drop_columns(added), path)  # As release 0.1 wrote it.
    write_report(results, page)
    assert (wanted | {"1ubi_A": "no match"}).items() <= columns_of(page)["novelty"].items()
    assert "run it again to learn which are new" in page.read_text("utf-8")
    remove(results, "classification.parquet")
    write_report(results, page)
    assert "novelty" not in columns_of(page)


@pytest.mark.parametrize("side", ["own", "reference"])
def test_superpositions_are_the_searchs_own(run, side):
    page = run.results / "report.html"
    held, ids = unpacked(page, "details"), unpacked(page, "data")["ids"]
    targets = None if side == "own" else run.results / "reference_index"
    wanted = search_structures(run.results / "index", targets, measures=True, threads=1).hits
    wanted = wanted[wanted["query"] != wanted.target].set_index(["query", "target"])
    found, names = held["hits"][side], np.array(ids + held["reference"]["ids"])
    pairs = zip(np.repeat(ids, np.diff(found["offsets"])), names[found["target"]], strict=True)
    assert len(wanted) == len(found["target"]) > 5
    wanted = wanted.loc[list(pairs)]
    transform = found["transform"].reshape(-1, 3, 4)
    assert np.allclose(transform[:, :, :3].reshape(-1, 9), np.stack(wanted.rotation), atol=1e-3)
    assert np.allclose(transform[:, :, 3], np.stack(wanted.translation), atol=1e-3)
    assert np.allclose(found["tm"], wanted.qtm, atol=1e-3)
    assert np.array_equal(found["aligned"], wanted.tm_aligned)
    assert np.allclose(found["rmsd"], wanted.rmsd, atol=1e-3)
    assert (found["qrange"], found["trange"]) == (list(wanted.qrange), list(wanted.trange))
    assert (found["stretch"].reshape(-1, 4)[:, 1::2] < wanted[["qlen", "tlen"]]).all(axis=None)


def test_backbones_keep_a_tenth_of_an_angstrom(run):
    held = unpacked(run.results / "report.html", "details")
    for chain, ca in enumerate(pd.read_parquet(run.results / "structures.parquet").ca):
        assert np.abs(backbone_of(held, chain).ravel() - ca).max() <= 0.0501


def test_intensities_and_scatter_follow_mirkin(run):
    page = run.results / "report.html"
    level, family = (
        unpacked(page, "data")["levels"]["family"],
        pd.Series(columns_of(page)["family"]),
    )
    table = pd.read_parquet(run.results / "hits.parquet").query("query != target")
    scores = table.pivot(index="query", columns="target", values="score")
    scores = scores.reindex(index=family.index, columns=family.index).fillna(0).to_numpy()
    members = np.array([family == str(number + 1) for number in range(family.nunique())], float)
    assert np.allclose(level["intensity"], [s @ scores @ s / s.sum() ** 2 for s in members])
    residual = scores - members.T * level["intensity"] @ members
    assert level["explained"].sum() == pytest.approx(1 - (residual**2).sum() / (scores**2).sum())


def test_the_page_does_not_depend_on_how_hits_are_cut(run, results, monkeypatch):
    monkeypatch.setattr(
        hits, "large_batches", lambda path, names, _: column_batches(path, names, 3)
    )
    monkeypatch.setattr(hits, "HITS_LISTED", 2)
    write_report(results, results / "report.html")
    whole, cut = (
        unpacked(x / "report.html", "details")["hits"]["own"] for x in (run.results, results)
    )
    starts = zip(whole["offsets"], whole["offsets"][1:], strict=False)
    assert cut["target"].tolist() == [x for a, b in starts for x in whole["target"][a:b][:2]]
    assert np.array_equal(cut["counts"], whole["counts"])


def test_no_path_of_the_machine_is_in_the_page(run, repository):
    page = run.results / "report.html"
    text = page.read_text("utf-8") + repr([unpacked(page, name) for name in ("data", "details")])
    assert ">data/empty.pdb</td>" in text and "metadata.csv" in text
    assert not [
        x for x in ("private place", str(run.results.parents[1]), str(repository)) if x in text
    ]


def test_only_sections_with_data_appear(results):
    page = results / "report.html"
    assert sections(page) == [
        "overview",
        "map",
        "families",
        "alignments",
        "patterns",
        "sequences",
        "methods",
    ]
    remove(
        results, "hits*", "clusters*", "reference*", "classification*", "layout*", "settings.yaml"
    )
    write_report(results, page, labels={"1ubi_A": "ubiquitin"})
    assert "families" not in sections(page) and "neighbours" in unpacked(page, "data")["spaces"]
    assert columns_of(page)["label"] == {"1ubi_A": "ubiquitin"}
    remove(results, "structures.parquet")
    write_report(results, page)
    assert sections(page) == ["overview", "sequences", "methods"]
    remove(results, "topology*", "alphabet")
    with pytest.raises(InputError, match="holds no results"):
        write_report(results, page)


def test_a_table_is_never_replaced_by_the_page(results):
    with pytest.raises(InputError, match=r"must end in \.html"):
        write_report(results, results / "hits.parquet")


def test_a_structure_that_is_alone_has_the_tables_next_cluster(results):
    table = pd.read_parquet(results / "clusters.parquet")
    own = (table.id == "1ubi_A") & (table.level == "family")
    table.loc[own, ["next_representative", "next_score"]] = "2hhb_A", 0.75
    table.to_parquet(results / "clusters.parquet")
    write_report(results, results / "report.html")
    data = unpacked(results / "report.html", "data")
    level = data["levels"]["family"]
    (code,) = np.flatnonzero(level["nextScore"] == 0.75)
    pair = [data["ids"][level[key][code]] for key in ("representatives", "next")]
    assert pair == ["1ubi_A", "2hhb_A"] and not level["nextIsCosine"][code]


def test_named_inputs_are_all_that_is_read(run, tmp_path):
    elsewhere = shutil.copy(run.results / "structures.parquet", tmp_path / "chains.parquet")
    named = {"structures": elsewhere, "layout": run.results / "layout.parquet"}
    shutil.copy(run.results / "clusters.parquet", tmp_path)
    page = tmp_path / "page.html"
    arguments = [f"--input={name}={path}" for name, path in named.items()]
    assert CliRunner().invoke(cli, ["report", *arguments, "-o", str(page)]).exit_code == 0
    assert sections(page) == ["overview", "map", "methods"]
    with pytest.raises(InputError, match="nor one of index"):
        write_report(named | {"indx": run.results / "index"}, page)


def test_a_results_folder_of_the_release(repository, tmp_path):
    released = shutil.copytree(repository / "tests/released/results", tmp_path / "results")
    write_report(released, tmp_path / "page.html")
    assert sections(tmp_path / "page.html") == [
        "overview",
        "map",
        "families",
        "alignments",
        "patterns",
        "methods",
    ]
    families = columns_of(tmp_path / "page.html")["superfamily"]
    assert families["2hhb_A"] == families["2hhb_B"] != families["1ubi_A"]
    assert unpacked(tmp_path / "page.html", "details")["hits"]["own"]["tm"].max() > 0.8


def test_figures_replace_only_their_own_earlier_versions(repository, tmp_path):
    released = repository / "tests/released/results"
    named = {name: released / f"{name}.parquet" for name in ("structures", "layout")}
    for _ in range(2):
        write_figures(named, tmp_path)
    (tmp_path / "map.png").write_bytes(b"my own map")
    with pytest.raises(InputError, match=r"map\.png would be replaced"):
        write_figures(released, tmp_path)
    assert (tmp_path / "map.png").read_bytes() == b"my own map"
    assert not (tmp_path / "patterns.png").exists()


@pytest.mark.parametrize(
    "words",
    [
        ("cluster", "-o", "clusters.parquet"),
        ("search", "-o", "hits.parquet"),
        ("read", "-o", "structures.parquet"),
        ("index", "--drop", "-o", "index"),
    ],
)
def test_a_folder_with_results_of_other_structures_is_refused(
    repository, example_folder, tmp_path, monkeypatch, words
):
    monkeypatch.chdir(shutil.copytree(repository / "tests/released/results", tmp_path / "results"))
    other = example_folder / "files/1hel_A.pdb.gz"
    assert CliRunner().invoke(cli, [*words, str(other)]).exit_code == 0
    with pytest.raises(InputError, match="was replaced after the run") as error:
        write_report(".", tmp_path / "page.html")
    assert words[-1] in str(error.value)


def test_an_unfinished_run_does_not_pass_for_a_finished_one(results):
    remove(results, "provenance.json")
    with pytest.raises(InputError, match="did not finish"):
        write_report(results, results / "report.html")
