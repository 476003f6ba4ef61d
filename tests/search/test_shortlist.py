"""A large set is searched through a shortlist. Here the example counts as large."""

import numpy as np
import pytest
from click.testing import CliRunner

from foldlex import build_index, cluster_structures, search_structures
from foldlex.cli import cli
from foldlex.index.scores import score_files_in
from foldlex.search import cells, scores, settings, shortlist
from foldlex.search.scores import store_scores

PAIR = ["query", "target"]


@pytest.fixture(autouse=True)
def large(monkeypatch):
    for module in (shortlist, settings):
        monkeypatch.setattr(module, "LARGE_SET", 100)
    monkeypatch.setattr(cells, "MIN_PROBES", 3)
    monkeypatch.setattr(shortlist, "MIN_TARGETS", 12)
    monkeypatch.setattr(shortlist, "PROBES_PER_TARGET", 1)
    monkeypatch.setattr(shortlist, "_BAND_PAIRS", 300)


def hits_of(index, **options):
    return search_structures(index, **options).hits


def test_it_finds_the_clear_hits_with_their_exact_scores(library, all_hits):
    found = hits_of(library)
    both = all_hits.merge(found, on=PAIR, how="left", suffixes=("", "_found"))
    assert both.score_found[both.evalue <= 0.01].notna().mean() >= 0.98
    assert both.score_found.isna().any()
    both = both.dropna(subset="score_found")
    assert (both.score == both.score_found).all() and not found.duplicated(PAIR).any()


def test_with_every_cell_probed_it_is_the_exact_search(library, all_hits, monkeypatch):
    monkeypatch.setattr(cells, "MIN_PROBES", 1000)
    assert hits_of(library).equals(all_hits)


@pytest.mark.parametrize("options", [{"exhaustive": True}, {"evalue": 50}])
def test_a_wider_search_is_exact(library, options, monkeypatch):
    monkeypatch.delattr(scores, "Shortlist")
    assert len(hits_of(library, mode="profile", **options))


def test_a_limit_on_hits_limits_the_pairs(library, all_hits):
    listed = shortlist.Shortlist(library, library.model.ranking.min_cosine, 4, 1)
    pairs = np.concatenate([listed.pairs(tile) for tile in listed.tiling.tiles])
    assert np.bincount(pairs[:, 0]).max() == 12
    best = all_hits.query("evalue <= 0.01").groupby("query").head(4)
    assert len(best.merge(hits_of(library, max_hits=4), on=PAIR)) >= 0.95 * len(best)


@pytest.mark.parametrize("max_hits", [None, 4])
def test_neither_order_nor_threads_nor_shards_matter(library, tmp_path, max_hits, monkeypatch):
    expected = hits_of(library, max_hits=max_hits, threads=1)
    shuffled = library.take(np.random.default_rng(0).permutation(len(library)))
    found = hits_of(shuffled, max_hits=max_hits, threads=2)
    assert set(map(tuple, found[[*PAIR, "score"]].values)) == set(
        map(tuple, expected[[*PAIR, "score"]].values)
    )
    build_index(library.structures, tmp_path)
    for part in (3, 1, 2):
        store_scores(tmp_path, max_hits=max_hits, part=part, parts=3)
    monkeypatch.delattr(scores, "score_candidates")
    assert hits_of(tmp_path, max_hits=max_hits).equals(expected)


def test_limited_scores_serve_no_other_search(library, tmp_path, monkeypatch):
    build_index(library.structures, tmp_path)
    monkeypatch.setattr(settings, "BOUNDED_HITS", 4)
    CliRunner().invoke(cli, ["score", str(tmp_path), "--bounded"], catch_exceptions=False)
    limited = score_files_in(tmp_path / "store")
    store_scores(tmp_path, max_hits=4)
    assert limited and score_files_in(tmp_path / "store") == limited
    assert hits_of(tmp_path).equals(hits_of(library))
    monkeypatch.setattr(shortlist, "LARGE_SET", 1000)
    assert hits_of(tmp_path).equals(hits_of(library))


def test_the_families_are_those_of_the_exact_search(library, monkeypatch):
    found = cluster_structures(library).members.query("level == 'family'")
    monkeypatch.setattr(shortlist, "LARGE_SET", 1000)
    expected = cluster_structures(library).members.query("level == 'family'")
    assert found.cluster.tolist() == expected.cluster.tolist()
