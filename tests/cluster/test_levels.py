"""Levels against their definitions, on small random graphs with overlapping clusters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.cluster.levels import NONE, level_of_clusters, parent_clusters
from foldlex.methods.graph import Graph

ITEMS = 8
clusterings = st.lists(st.sets(st.integers(0, ITEMS - 1), min_size=1), max_size=4)
quickly = settings(max_examples=40, derandomize=True, deadline=None)


def random_scores(seed):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.uniform(0.1, 1, (ITEMS, ITEMS)) * (rng.random((ITEMS, ITEMS)) < 0.6), 1)
    return np.where(upper + upper.T > 0, upper + upper.T, np.nan)


def level_of(clusters, scores):
    arrays = [np.array(sorted(members)) for members in clusters]
    return level_of_clusters("level", Graph.from_matrix(scores), arrays)


def members_of(level):
    return [level.item[level.cluster == cluster] for cluster in range(len(level.representatives))]


@quickly
@given(clusterings, st.integers(0, 100))
def test_representatives_and_scores_follow_their_definitions(clusters, seed):
    scores = random_scores(seed)
    level = level_of(clusters, scores)
    assert set(level.item) == set(range(ITEMS))
    for members, representative in zip(members_of(level), level.representatives, strict=True):
        sums = np.nansum(scores[:, members], axis=1)
        assert sums[representative] == pytest.approx(sums[members].max())
    for row, item in enumerate(level.item):
        representative = level.representatives[level.cluster[row]]
        others = scores[item, np.setdiff1d(level.representatives, representative)]
        best_other = np.fmax.reduce(others, initial=np.nan)
        assert level.score[row] == pytest.approx(scores[item, representative], nan_ok=True)
        assert level.next_score[row] == pytest.approx(best_other, nan_ok=True)
        assert (level.next_cluster[row] == NONE) == np.isnan(best_other)


@quickly
@given(clusterings, clusterings)
def test_a_parent_holds_all_of_its_child(fine_clusters, coarse_clusters):
    fine, coarse = (level_of(c, random_scores(0)) for c in (fine_clusters, coarse_clusters))
    for members, parent in zip(members_of(fine), parent_clusters(fine, coarse), strict=True):
        holders = [n for n, other in enumerate(members_of(coarse)) if set(members) <= set(other)]
        assert parent in (holders or [NONE])
