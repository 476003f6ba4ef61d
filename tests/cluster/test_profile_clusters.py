import numpy as np
import pandas as pd
import pytest
from Bio import Phylo
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

from foldlex.cluster.profiles import cluster_profiles, unit_rows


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
