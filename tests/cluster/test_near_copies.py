import numpy as np
import pytest

from foldlex import Index, cluster_structures, read_structures
from foldlex.align import matches
from foldlex.cluster import near_copies

ORIGINALS = ("1ubi_A", "2hhb_A", "2hhb_B", "1zaa_finger1", "1tii_D")


@pytest.fixture(scope="module")
def copies(chain, library):
    rng = np.random.default_rng(0)
    chains = {
        f"{id_}.{n}": chain(id_).ca + rng.normal(0, 0.15, chain(id_).ca.shape)
        for id_ in ORIGINALS
        for n in range(30)
    }
    return Index.encode(read_structures(chains), library.model, 1)


@pytest.fixture
def aligned(monkeypatch):
    """How many pairs each call aligns."""
    counts, align = [], matches.align_matches

    def counting(queries, targets, pairs, model):
        counts.append(len(pairs))
        return align(queries, targets, pairs, model)

    monkeypatch.setattr(matches, "align_matches", counting)
    return counts


def partition(members):
    return {(level, *sorted(ids)) for (level, _), ids in members.groupby(["level", "cluster"]).id}


@pytest.mark.parametrize("method", ["linkage", "addi-s"])
def test_near_copies_cluster_as_before_with_few_alignments(copies, monkeypatch, aligned, method):
    exact = cluster_structures(copies, method=method, threads=1).members
    every_pair = sum(aligned)
    aligned.clear()
    monkeypatch.setattr(near_copies, "MAX_EXACT", 10)
    found = cluster_structures(copies, method=method, threads=1).members
    assert sum(aligned) < min(4 * len(copies), every_pair / 5)
    assert partition(found) == partition(exact) and found.score.min() > 0.5


def test_neither_the_order_nor_the_size_of_a_round_matters(copies, monkeypatch):
    monkeypatch.setattr(near_copies, "MAX_EXACT", 10)
    found = cluster_structures(copies, threads=1).members
    shuffled = copies.take(np.random.default_rng(0).permutation(len(copies)))
    assert cluster_structures(shuffled, threads=2).members.equals(found)
    monkeypatch.setattr(near_copies, "_ROUND_CHAINS", 16)
    assert partition(cluster_structures(copies, threads=1).members) == partition(found)


def test_a_like_profile_is_not_enough(library, monkeypatch):
    monkeypatch.setattr(near_copies, "MAX_EXACT", 1)
    monkeypatch.setattr(near_copies, "MIN_COSINE", -1)
    some = library.take(np.array([library.structures.ids.index(id_) for id_ in ORIGINALS]))
    families = cluster_structures(some).members.query("level == 'family'")
    assert families.cluster.nunique() == 4  # The two globins are one.


def test_a_copy_with_a_further_domain_is_no_near_copy(joined, chain, as_frame, monkeypatch):
    monkeypatch.setattr(near_copies, "MAX_EXACT", 1)
    for name in ("MIN_COSINE", "SURE_COSINE", "MIN_LENGTH_RATIO"):
        monkeypatch.setattr(near_copies, name, 0)
    frame = as_frame(alone=chain("2hhb_A"), joined=joined("2hhb_A", "1hel_A")[0])
    assert cluster_structures(frame).members.query("level == 'family'").cluster.nunique() == 2


def test_one_family_of_copies_is_one_cluster(copies, monkeypatch):
    monkeypatch.setattr(near_copies, "MAX_EXACT", 10)
    assert cluster_structures(copies.take(np.arange(30))).members.cluster.nunique() == 1
