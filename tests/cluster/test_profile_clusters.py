import numpy as np
import pandas as pd
import pytest
from Bio import Phylo
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

from foldlex.cluster.profiles import cluster_profiles, unit_rows
from foldlex.core.errors import InputError


@pytest.mark.parametrize("method", ["k-means", "ward", "divisive"])
def test_patterns_and_scatter_follow_from_the_members(example_profiles, method):
    found = cluster_profiles(example_profiles, method=method)
    frame = example_profiles.to_frame()
    points = frame.div(np.linalg.norm(frame, axis=1), axis=0)
    members = found.members.set_index("id")
    centred = (points - points.mean()).groupby(members.cluster)
    shares = (
        (centred.mean() ** 2).mul(centred.size(), axis=0) / points.var(ddof=0).sum() / len(frame)
    )
    assert found.levels.explained[0] == pytest.approx(shares.sum(axis=None), abs=1e-4)
    assert found.patterns.groupby("cluster").pattern.first().tolist() == list(shares.idxmax(axis=1))
    cosines = points.loc[members.index].to_numpy() * points.loc[members.representative].to_numpy()
    assert np.allclose(cosines.sum(axis=1), members.score, atol=1e-5)
    assert (members.next_cluster != members.cluster).all()


def test_the_newick_tree_has_scipys_heights(foldlex, example_profiles):
    example_profiles.write("profiles.parquet")
    foldlex("cluster-profiles", "profiles.parquet", "--method=ward", "--clusters=7", "-o", "w.tsv")
    assert pd.read_csv("w.tsv", sep="\t").cluster.nunique() == 7
    tree, ids = Phylo.read("w.nwk", "newick"), example_profiles.ids
    heights = squareform(cophenet(linkage(unit_rows(example_profiles.values), "ward")))
    for other in range(1, len(ids), 9):
        assert tree.distance(ids[0], ids[other]) == pytest.approx(2 * heights[0, other], abs=1e-4)


def test_only_an_earlier_tree_is_replaced(foldlex, example_profiles, tmp_path):
    example_profiles.write("profiles.parquet")
    foldlex("cluster-profiles", "profiles.parquet", "--method=ward", "-o", "w.tsv")
    earlier = (tmp_path / "w.nwk").read_text()
    foldlex("cluster-profiles", "profiles.parquet", "--method=divisive", "-o", "w.tsv")
    assert (tmp_path / "w.nwk").read_text() != earlier

    (tmp_path / "w.nwk").write_text("(cat:1,dog:1);")
    with pytest.raises(InputError, match=r"w\.nwk would be replaced"):
        foldlex("cluster-profiles", "profiles.parquet", "--method=ward", "-o", "w.tsv")
    foldlex("cluster-profiles", "profiles.parquet", "-o", "w.tsv")  # K-Means writes no tree.
    assert (tmp_path / "w.nwk").read_text() == "(cat:1,dog:1);"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "upgma"}, "one of k-means, ward, divisive"),
        ({"clusters": 3}, "only a hierarchy"),
        ({"method": "ward", "clusters": 0}, "1 or more"),
        ({"method": "ward", "clusters": 10_000}, "cannot make 10,000 clusters"),
    ],
)
def test_impossible_settings_are_refused(example_profiles, settings, cause):
    with pytest.raises(InputError, match=cause):
        cluster_profiles(example_profiles, **settings)
