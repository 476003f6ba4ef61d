"""Sort structures into families, superfamilies and folds, or remove their redundancy."""

from contextlib import closing
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from foldlex.cluster.chains import Chains
from foldlex.cluster.hierarchy import evidence_graph, nested_labels
from foldlex.cluster.levels import Level, linked_level
from foldlex.cluster.links import Links
from foldlex.cluster.recovery import recovered_level
from foldlex.cluster.redundancy import representative_level
from foldlex.cluster.settings import LEVELS, ClusterSettings, Method
from foldlex.cluster.tables import Clustering
from foldlex.core.types import Rows
from foldlex.encoder.model import ModelSource
from foldlex.index.sources import Searchable, as_indexes
from foldlex.methods.graph import Graph, members_of
from foldlex.search.scores import match_pairs

SHIFTS = {"family": 0.3, "superfamily": 0.1, "fold": 0.05}  # Off each level's probability.
THREE_WAY_SHIFTS = {"score": 0.6, "cosine": 0.85, "identity": 0.15}


def cluster_structures(
    structures: Searchable,
    *,
    method: Method = "linkage",
    min_tm: float | None = None,
    coverage: float | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> Clustering:
    """Three nested levels; or, with `min_tm` or `coverage`, members that match a representative.

    `structures` is anything that `search_structures` takes. An index's stored scores are used.
    """
    settings = ClusterSettings(method, min_tm, coverage)
    chains = Chains.of(as_indexes(structures, None, model, threads)[0])
    if settings.limits:
        return chains.tabulate([representative_level(chains, settings.limits, threads)], settings)
    with closing(Links(chains, chains, threads)) as links:
        levels = _levels(chains, links, method, threads)
    return chains.tabulate([_fully_scored(level, chains, threads) for level in levels], settings)


def _levels(chains: Chains, links: Links, method: Method, threads: int | None) -> list[Level]:
    calibration = chains.index.model.calibration["align"]
    labels = nested_labels(links, calibration) if method == "linkage" else []
    scores = links.graph(lambda some: some["score"], whole=False)
    if labels:
        found = zip(LEVELS, labels, strict=True)
        return [linked_level(name, scores, members_of(own)) for name, own in found]
    if method == "addi-s":
        return [
            recovered_level(name, evidence_graph(links, calibration, name), [shift], scores=scores)
            for name, shift in SHIFTS.items()
        ]
    whole = links.graph(lambda some: some["score"], whole=True)
    identity = links.graph(lambda some: np.nan_to_num(some["identity"]), whole=True).values
    cosines = _classic_cosines(chains, whole, threads)
    layers = whole.with_values(np.c_[whole.values, cosines, identity])
    names, shifts = zip(*THREE_WAY_SHIFTS.items(), strict=True)
    return [recovered_level(method, layers, shifts, names, scores=scores)]


def _classic_cosines(chains: Chains, graph: Graph, threads: int | None) -> NDArray[np.float32]:
    """For each link, by LFF profiles whose codebook is learnt from these chains."""
    from foldlex.cluster.profiles import unit_rows
    from foldlex.lff.profiles import profile_structures

    structures = chains.index.structures.take(chains.members)
    profiles = profile_structures(structures, threads=threads)
    item = {id_: row for row, id_ in enumerate(structures.ids)}
    vectors = np.zeros((len(chains), profiles.values.shape[1]), np.float32)
    vectors[[item[id_] for id_ in profiles.ids]] = unit_rows(profiles.values)
    cosines = np.empty(len(graph.items), np.float32)
    for rows in (slice(first, first + 256) for first in range(0, len(cosines), 256)):
        pairs = vectors[graph.items[rows]], vectors[graph.neighbours[rows]]
        cosines[rows] = np.einsum("nd,nd->n", *pairs)
    return cosines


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
    missing = np.flatnonzero(np.isnan(score) & (others >= 0))
    missing = missing[np.argsort(others[missing], kind="stable")]
    query, target = queries.members[items[missing]], targets.members[others[missing]]
    matches, pair = match_pairs(queries.index, targets.index, query, target, -np.inf, threads)
    best, score = matches["copy"] == 0, score.copy()
    score[missing[pair[best]]] = matches["score"][best]
    return score
