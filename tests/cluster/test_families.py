from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from foldlex.cluster.assignment import ASSIGNMENTS, assign_structures
from foldlex.cluster.families import cluster_structures
from foldlex.cluster.memberships import read_memberships
from foldlex.core.errors import InputError
from foldlex.evaluate.clusters import evaluate_clusters
from foldlex.io.tables import read_provenance
from foldlex.search.search import search_structures


def by_level(members):
    return members.pivot(index="id", columns="level", values="cluster")


def chains_of(structures, *ids):
    frame = structures.to_frame().set_index("id")
    return [frame.ca[id_].reshape(-1, 3) for id_ in ids]


def joined(first, second, turn=1):
    """End to end, and well apart."""
    second = second * [turn, turn, 1]
    return np.r_[first, second - second.min(axis=0) + first.max(axis=0)]


def test_levels_nest_and_recover_the_examples_labels(clustering, library, example_folder):
    wide = by_level(clustering.members)
    assert set(wide.index) >= set(library.structures.ids) and wide.notna().all(axis=None)
    assert (wide.groupby("family").superfamily.nunique() == 1).all()
    assert (wide.groupby("superfamily").fold.nunique() == 1).all()
    parents = clustering.summary.query("level == 'family'").set_index("cluster").parent
    assert (wide.family.map(parents) == wide.superfamily).all()
    scores = evaluate_clusters(clustering, example_folder / "labels.tsv")
    assert max(score.f1 for score in scores.values()) > 0.85


def test_scores_are_those_of_the_search(clustering, library):
    hits = search_structures(library).hits.query("p_fold > 0.5 and cosine > 0.3")
    hits = hits.set_index(["query", "target"]).score
    members = clustering.members
    assert members.score.notna().all()
    for other, score in (("representative", "score"), ("next_representative", "next_score")):
        found = hits.reindex(zip(members.id, members[other], strict=True)).to_numpy()
        known = ~np.isnan(found)
        assert known.sum() > 20 and np.allclose(found[known], members[score][known])


@pytest.mark.parametrize(
    "options", [{}, {"method": "addi-s"}, {"method": "three-way"}, {"min_tm": 0.6}], ids=str
)
def test_order_and_threads_do_not_matter(example_structures, options):
    frame = example_structures.to_frame().query("length < 160")
    frame = pd.concat([frame, frame[:3].assign(id=["copy1", "copy2", "0copy"])])
    one = cluster_structures(frame, threads=1, **options)
    other = cluster_structures(frame.sample(frac=1, random_state=0), threads=2, **options)
    assert one.table.equals(other.table) and one.summary.equals(other.summary)
    wide = by_level(one.members)
    assert wide.loc["copy1"].equals(wide.loc[frame.id.iloc[0]])
    assert 5 < wide.nunique().min() < len(frame) - 10


def test_a_shared_domain_joins_nothing_but_a_hinge_splits_nothing(example_structures):
    a, b, c = chains_of(example_structures, "1ubi_A", "2hhb_A", "1tii_D")
    chains = {"ab": joined(a, b), "bent": joined(a, b, -1), "bc": joined(b, c), "b": b}
    wide = by_level(cluster_structures(chains).members)
    assert (wide.nunique() == 3).all() and wide.loc["ab"].equals(wide.loc["bent"])


def test_a_chain_too_short_to_compare_stands_alone(example_structures):
    (chain,) = chains_of(example_structures, "1ubi_A")
    found = cluster_structures({"whole": chain, "peptide": chain[:5]})
    assert (by_level(found.members).nunique() == 2).all()
    assert found.skipped.id.tolist() == ["peptide"]


def test_the_command_writes_the_functions_table(foldlex, example_structures):
    example_structures.take(np.arange(40)).write("some.parquet")
    foldlex("cluster", "some.parquet", "-o", "clusters.parquet")
    assert pd.read_parquet("clusters.parquet").equals(cluster_structures("some.parquet").members)


def test_the_evalues_of_a_vast_database_change_nothing(library, clustering):
    curves = library.model.calibration["align"]
    vast = curves._replace(log_false_rate=curves.log_false_rate + 15)
    model = replace(library.model, calibration={"align": vast})
    assert cluster_structures(replace(library, model=model)).table.equals(clustering.table)


def test_members_meet_both_limits_and_conformations_are_told_apart(example_structures):
    a, b = chains_of(example_structures, "2hhb_A", "1tii_D")
    shapes = {"open": joined(a, b), "shut": joined(a, b, -1), "cut": joined(a, b)[:170]}
    rng = np.random.default_rng(0)
    chains = {
        f"{name}{n}": ca + rng.normal(scale=0.2, size=ca.shape)
        for name, ca in shapes.items()
        for n in range(100)
    }
    members = cluster_structures(chains, min_tm=0.8, coverage=0.9).members
    assert members.cluster.nunique() == 3
    assert (members.id.str[:3] == members.representative.str[:3]).all()
    assert members.score.min() >= 0.8 and members.coverage.min() >= 0.9
    assert (members.next_score.dropna() < 0.8).all() and members.next_score.notna().any()


def test_the_limits_hold_by_the_searchs_own_measures(library):
    members = cluster_structures(library, min_tm=0.7, coverage=0.85).members
    members = members.query("id != representative")
    hits = search_structures(library, evalue=0.1, measures=True).hits.set_index(["query", "target"])
    found = hits.loc[list(zip(members.id, members.representative, strict=True))]
    assert len(found) > 15 and found[["qtm", "ttm"]].min(axis=None) > 0.68
    assert found[["qcov", "tcov"]].min(axis=None) > 0.83


@pytest.mark.parametrize("limits", [[], ["--min-tm=0.7"]], ids=str)
def test_new_structures_join_their_relatives_or_nothing(foldlex, example_structures, limits):
    frame = example_structures.to_frame()[["id", "sequence", "ca"]].set_index("id", drop=False)
    frame.loc[["2hhb_A", "1tii_D", "3app_A"]].to_parquet("old.parquet", index=False)
    frame.loc[["2hhb_B", "4ape_A", "1ubi_A"]].to_parquet("new.parquet", index=False)
    foldlex("cluster", "old.parquet", "-o", "old.tsv", *limits)
    foldlex("assign", "new.parquet", "old.parquet", "--clusters=old.tsv", "-o", "new.tsv", *limits)
    old, new = (pd.read_csv(f"{name}.tsv", sep="\t").set_index("id") for name in ("old", "new"))
    for id_, relative in {"2hhb_B": "2hhb_A", "4ape_A": "3app_A"}.items():
        assert new.cluster[[id_]].tolist() == old.cluster[[relative]].tolist()
        assert (new.score[[id_]] > 0.5).all()
    assert new.cluster[["1ubi_A"]].isna().all()
    with pytest.raises(InputError, match=r"no structure|levels"):
        assign_structures("new.parquet", "new.parquet", "old.tsv")


def test_an_input_is_never_overwritten(foldlex, example_structures):
    example_structures.take([0]).write("out.summary.parquet")
    with pytest.raises(InputError, match="already an input"):
        foldlex("cluster", "out.summary.parquet", "-o", "out.parquet")


@pytest.mark.parametrize("name", ["c.summary.tsv", "c.levels.tsv", "c.skipped.tsv"])
def test_the_users_file_beside_the_output_is_kept(foldlex, clustering, tmp_path, name):
    (tmp_path / name).write_text("my notes\n")
    (tmp_path / "unread.parquet").write_text("The refusal comes before any input is read.")
    with pytest.raises(InputError, match=f"{name} would be replaced"):
        foldlex("cluster", "unread.parquet", "-o", "c.tsv")
    with pytest.raises(InputError, match=f"{name} would be replaced"):
        clustering.write("c.tsv")
    assert {path.name for path in tmp_path.iterdir()} == {name, "unread.parquet"}
    assert (tmp_path / name).read_text() == "my notes\n"


@pytest.mark.parametrize("name", ["c.tsv", "c.csv", "c.parquet"])
def test_a_clustering_replaces_an_earlier_one(clustering, library, tmp_path, name):
    clustering.write(tmp_path / name)
    cluster_structures(library.take(np.arange(5)), min_tm=0.9).write(tmp_path / name)
    assert list(read_memberships(tmp_path / name)) == ["redundancy"]


def test_assignments_are_written_with_their_provenance_but_not_over_an_input(library, tmp_path):
    old, new = library.take(np.arange(8)), library.take(np.arange(6, 12))
    clusters, output = tmp_path / "old.parquet", tmp_path / "new.parquet"
    cluster_structures(old).write(clusters)
    assert assign_structures(new, old, clusters, output=output) is None
    assert pd.read_parquet(output).equals(assign_structures(new, old, clusters))
    assert read_provenance(output, ASSIGNMENTS)["model"] == library.model.id
    with pytest.raises(InputError, match="already an input"):
        assign_structures(new, old, clusters, output=clusters)


def test_assigning_keeps_the_limits_that_the_clusters_record(library, tmp_path):
    old, new = (library.take(np.array([library.structures.ids.index(f"2hhb_{c}")])) for c in "AB")
    strict = cluster_structures(old, min_tm=0.5, coverage=1)
    strict.write(tmp_path / "old.parquet")
    for clusters in (strict, tmp_path / "old.parquet"):
        assert assign_structures(new, old, clusters).cluster.isna().all()
        assert assign_structures(new, old, clusters, min_tm=0.5).cluster.isna().all()
        assert assign_structures(new, old, clusters, coverage=0.8).cluster.tolist() == [1]


def test_cluster_numbers_may_have_been_saved_with_a_point(library, tmp_path):
    old, new = library.take(np.arange(8)), library.take(np.arange(6, 12))
    found = cluster_structures(old)
    found.members.astype({"cluster": float}).to_csv(tmp_path / "old.csv", index=False)
    expected = assign_structures(new, old, found)
    assert assign_structures(new, old, tmp_path / "old.csv").equals(expected)


def test_domains_are_assigned_to_clusters_of_domains(foldlex, example_structures, tmp_path):
    for name, id_ in {"old": "2hhb_A", "new": "2hhb_B"}.items():
        example_structures.take([example_structures.ids.index(id_)]).write(f"{name}.parquet")
    (tmp_path / "cuts.tsv").write_text(
        "domain\tstructure\trange\nalpha\t2hhb_A\t1-120\nbeta\t2hhb_B\t1-125\n"
    )
    cutting = "--domains=cuts.tsv"
    foldlex("cluster", "old.parquet", cutting, "-o", "old.tsv")
    foldlex("assign", "new.parquet", "old.parquet", cutting, "--clusters=old.tsv", "-o", "new.tsv")
    placed = pd.read_csv("new.tsv", sep="\t")
    assert set(zip(placed.id, placed.representative, strict=True)) == {("beta", "alpha")}
