"""Sort structures into families, superfamilies and folds, or remove their redundancy."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldlex.clustering.chains import Chains
from foldlex.clustering.hierarchy import evidence, nested_labels
from foldlex.clustering.levels import Level, linked_level
from foldlex.clustering.links import Links, find_links, paired_products
from foldlex.clustering.recovery import recovered_level
from foldlex.clustering.redundancy import representative_level, tasks
from foldlex.clustering.settings import LEVELS, ClusterSettings, Method
from foldlex.clustering.tables import Clustering
from foldlex.kernels.graph import Graph, members_of
from foldlex.parallel import thread_map
from foldlex.search.encoding import Block
from foldlex.search.index import Searchable
from foldlex.search.matching import match_blocks
from foldlex.search.model import Model, ModelSource
from foldlex.search.searching import encoded_sides

Rows = NDArray[np.int64]

SHIFTS = {"family": 0.3, "superfamily": 0.1, "fold": 0.05}  # Off each level's probability.
THREE_WAY_SHIFTS = {"score": 0.6, "cosine": 0.85, "identity": 0.15}


def cluster_structures(
    structures: Searchable,
    *,
    method: Method = "linkage",
    min_tm: float | None = None,
    coverage: float | None = None,
    hits: str | os.PathLike[str] | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> Clustering:
    """Three nested levels; or, with `min_tm` or `coverage`, members that match a representative.

    `structures` is anything that `search_structures` takes. `hits` names a Parquet table from a
    search of them against themselves, which saves searching again.
    """
    settings = ClusterSettings(method, min_tm, coverage)
    chains = Chains.of(encoded_sides(structures, None, model, threads)[0])
    if settings.limits:
        return chains.tabulate([representative_level(chains, settings.limits, threads)], settings)
    links = find_links(chains, chains, Path(hits) if hits else None, threads)
    levels = [
        _fully_scored(level, chains, threads) for level in _levels(chains, links, method, threads)
    ]
    return chains.tabulate(levels, settings)


def _levels(chains: Chains, links: Links, method: Method, threads: int | None) -> list[Level]:
    calibration = chains.library.model.calibration["align"]
    scores = Graph.from_pairs(len(chains), links.query, links.target, links.score)
    if method == "linkage":
        found = zip(LEVELS, nested_labels(len(chains), links, calibration), strict=True)
        return [linked_level(name, scores, members_of(labels)) for name, labels in found]
    if method == "addi-s":
        graphs = (links.whole_graph(len(chains), evidence(links, calibration, x)) for x in SHIFTS)
        return [
            recovered_level(name, graph, [shift], scores=scores)
            for (name, shift), graph in zip(SHIFTS.items(), graphs, strict=True)
        ]
    whole = links.whole_graph(len(chains), np.c_[links.score, np.nan_to_num(links.identity)])
    score, identity = whole.values.T
    layers = whole.with_values(np.c_[score, _classic_cosines(chains, whole, threads), identity])
    names, shifts = zip(*THREE_WAY_SHIFTS.items(), strict=True)
    return [recovered_level(method, layers, shifts, names, scores=scores)]


def _classic_cosines(chains: Chains, graph: Graph, threads: int | None) -> NDArray[np.float32]:
    """For each link, by LFF profiles whose codebook is learnt from these chains."""
    from foldlex.clustering.profiles import unit_rows
    from foldlex.lff.profiles import profile_structures

    structures = chains.library.structures.take(chains.members)
    profiles = profile_structures(structures, threads=threads)
    item = {id_: row for row, id_ in enumerate(structures.ids)}
    vectors = np.zeros((len(chains), profiles.values.shape[1]), np.float32)
    vectors[[item[id_] for id_ in profiles.ids]] = unit_rows(profiles.values)
    return paired_products(vectors, vectors, graph.items, graph.neighbours)


def _fully_scored(level: Level, chains: Chains, threads: int | None) -> Level:
    """A member of a wide cluster may have no hit to the representative."""
    own = level.representatives[level.cluster]
    score = filled_scores(level.score, level.item, own, chains, chains, threads)
    return replace(level, score=score)


def filled_scores(
    score: NDArray[np.floating],
    items: Rows,
    others: Rows,
    queries: Chains,
    targets: Chains,
    threads: int | None,
) -> NDArray[np.floating]:
    """`score`, with each NaN replaced by aligning that pair, however unlike its profiles."""
    model, score = queries.library.model, score.copy()
    model = replace(model, ranking=model.ranking._replace(least_cosine=-2))
    missing = np.flatnonzero(np.isnan(score) & (others >= 0))

    def fill(rows: Rows) -> None:
        pair = queries.block.take(items[rows]), targets.block.take(others[rows[:1]])
        score[rows] = _best_scores(*pair, model)

    groups = (missing[rows] for rows in members_of(others[missing]) if len(rows))
    list(thread_map(fill, (task for rows in groups for task in tasks(rows)), threads))
    return score


def _best_scores(chains: Block, other: Block, model: Model) -> NDArray[np.float32]:
    matches = match_blocks(chains, other, model, "align")
    return matches["score"][matches["copy"] == 0]
