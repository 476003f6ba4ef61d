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
from foldlex.cluster.redundancy import CHAINS_A_TASK, representative_level
from foldlex.cluster.settings import LEVELS, ClusterSettings, Method
from foldlex.cluster.tables import Clustering
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.types import Rows
from foldlex.encoder.encoding import Block
from foldlex.encoder.model import Model, ModelSource
from foldlex.index.folder import Searchable
from foldlex.methods.graph import Graph, members_of
from foldlex.search.candidates import match_blocks
from foldlex.search.search import encoded_sides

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
    chains = Chains.of(encoded_sides(structures, None, model, threads)[0])
    if settings.limits:
        return chains.tabulate([representative_level(chains, settings.limits, threads)], settings)
    with closing(Links(chains, chains, threads)) as links:
        levels = _levels(chains, links, method, threads)
    return chains.tabulate([_fully_scored(level, chains, threads) for level in levels], settings)


def _levels(chains: Chains, links: Links, method: Method, threads: int | None) -> list[Level]:
    calibration = chains.library.model.calibration["align"]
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

    structures = chains.library.structures.take(chains.members)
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
    model, score = queries.library.model, score.copy()
    model = replace(model, ranking=model.ranking._replace(least_cosine=-2))
    missing = np.flatnonzero(np.isnan(score) & (others >= 0))

    def fill(rows: Rows) -> None:
        pair = queries.encodings(items[rows]), targets.encodings(others[rows[:1]])
        score[rows] = _best_scores(*pair, model)

    groups = (missing[rows] for rows in members_of(others[missing]) if len(rows))
    list(
        thread_map(fill, (run for rows in groups for run in in_runs(rows, CHAINS_A_TASK)), threads)
    )
    return score


def _best_scores(chains: Block, other: Block, model: Model) -> NDArray[np.float32]:
    matches = match_blocks(chains, other, model, "align")
    best, scores = matches[matches["copy"] == 0], np.empty(len(chains), np.float32)
    scores[best["chain"][:, 0]] = best["score"]
    return scores
