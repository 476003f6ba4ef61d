"""Sort structures into families, superfamilies and folds, or remove their redundancy."""

from contextlib import closing
from dataclasses import asdict, replace

import numpy as np

from foldlex.cluster.architectures import architecture_table
from foldlex.cluster.chains import DistinctChains, fill_missing_scores
from foldlex.cluster.levels import Level, addi_s_level, level_of_clusters, take_or
from foldlex.cluster.links import Links
from foldlex.cluster.near_copies import find_leaders, with_followers
from foldlex.cluster.redundancy import representative_level
from foldlex.cluster.settings import LEVELS, ClusterSettings, ComplexClusterSettings, Method
from foldlex.cluster.tables import Clustering, tabulate
from foldlex.core.errors import InputError
from foldlex.core.types import Float32s, Rows
from foldlex.encoder.model import ModelSource
from foldlex.index.sources import Searchable, as_index
from foldlex.methods.graph import Graph, members_of
from foldlex.methods.linkage import average_linkage

# Average linkage joins two groups while their mean is above this: the mean probability of sharing
# the level or, for folds, the mean cosine between their neighbourhoods.
THRESHOLDS = {"family": 0.45, "superfamily": 0.15, "fold": 0.15}
# What ADDI-S takes off each level's probability, and off each layer of the three-way model.
ADDI_S_SHIFTS = {"family": 0.3, "superfamily": 0.1, "fold": 0.05}
THREE_WAY_SHIFTS = {"score": 0.6, "cosine": 0.85, "identity": 0.15}
_BATCH_LINKS = 256


def cluster_structures(
    structures: Searchable,
    *,
    method: Method = ClusterSettings.method,
    min_tm: float | None = ClusterSettings.min_tm,
    coverage: float | None = ClusterSettings.coverage,
    complexes: bool = False,
    min_interface: float = ComplexClusterSettings.min_interface,
    model: ModelSource = None,
    threads: int | None = None,
) -> Clustering:
    """Sort structures into families, superfamilies and folds.

    With `min_tm` or `coverage`, make one level instead, in which each member reaches both against
    its representative. `structures` is anything that `search_structures` takes. If it is an index,
    its stored scores are used. If it was read with `domains`, the result has `architectures`.

    With `complexes`, whole structures are clustered, in one level: each member reaches `min_tm`
    (by default 0.6), `coverage` and `min_interface` against its representative.
    """
    settings = ClusterSettings(method, min_tm, coverage)
    if complexes:
        from foldlex.cluster.complexes import cluster_complexes  # Slow to import.

        return cluster_complexes(structures, settings, min_interface, model, threads)
    if min_interface != ComplexClusterSettings.min_interface:
        raise InputError("single chains have no interface; add --complexes")
    chains = DistinctChains.of(as_index(structures, model, threads))
    if settings.limits:
        return _clustering(
            chains, [representative_level(chains, settings.limits, threads)], settings
        )
    leader = find_leaders(chains, threads)
    is_leader = leader == np.arange(len(chains))
    leaders = chains if is_leader.all() else chains.take(np.flatnonzero(is_leader))
    with closing(Links(leaders, leaders, threads)) as links:
        if method == "linkage":
            levels = _linkage_levels(links)
        elif method == "addi-s":
            levels = _addi_s_levels(links)
        else:
            levels = [_three_way_level(leaders, links, threads)]
    levels = _with_all_scores([with_followers(level, leader) for level in levels], chains, threads)
    return _clustering(chains, levels, settings)


def _linkage_levels(links: Links) -> list[Level]:
    """Chains joined into families, those into superfamilies, and those into folds.

    Each graph is made only when it is needed, so that one is in memory at a time.
    """
    family = average_linkage(links.evidence_graph("family"), THRESHOLDS["family"])
    superfamily = average_linkage(
        links.evidence_graph("superfamily"), THRESHOLDS["superfamily"], family
    )
    _, superfamily = np.unique(superfamily, return_inverse=True)  # Numbered without gaps.
    fold_of_superfamily = average_linkage(
        _neighbourhood_cosines(links.evidence_graph("fold"), superfamily), THRESHOLDS["fold"]
    )
    labels = family, superfamily, fold_of_superfamily[superfamily]
    scores = _score_graph(links)
    return [
        level_of_clusters(name, scores, members_of(label))
        for name, label in zip(LEVELS, labels, strict=True)
    ]


def _neighbourhood_cosines(graph: Graph, group: Rows) -> Graph:
    """A graph of the groups: the cosine between what two groups' items are linked to.

    Few members of a large fold hit each other, but they hit the same others. Two folds that are
    joined by a stray hit do not.
    """
    from scipy.sparse import csr_array, diags_array, triu  # Slow to import.

    sizes, items = np.bincount(group), len(group)
    links = csr_array((graph.values[:, 0], graph.neighbours, graph.starts), (items, items))
    membership = csr_array((np.ones(items), group, np.arange(items + 1)))  # (items, groups)
    # Summed links between groups, where each item also counts as linked to itself.
    between = membership.T @ (links @ membership + membership)
    neighbourhoods = (between @ diags_array(sizes**-0.5)).tocsr()
    products = triu(neighbourhoods @ neighbourhoods.T, format="coo")
    norms = np.sqrt(products.diagonal())
    cosines = products.data / (norms[products.row] * norms[products.col])
    return Graph.from_pairs(len(sizes), products.row, products.col, cosines)


def _addi_s_levels(links: Links) -> list[Level]:
    """Each level by itself, so they need not nest."""
    scores = _score_graph(links)
    return [
        addi_s_level(name, links.evidence_graph(name), [shift], scores=scores)
        for name, shift in ADDI_S_SHIFTS.items()
    ]


def _three_way_level(chains: DistinctChains, links: Links, threads: int | None) -> Level:
    """One level, by ADDI-S on the search score, the LFF cosine and the identity together."""
    graph = links.graph(lambda rows: rows["score"], covering_only=True)
    identity = links.graph(lambda rows: np.nan_to_num(rows["identity"]), covering_only=True).values
    layers = np.column_stack([graph.values, _lff_cosines(chains, graph, threads), identity])
    names, shifts = list(THREE_WAY_SHIFTS), list(THREE_WAY_SHIFTS.values())
    return addi_s_level(
        "three-way", graph.with_values(layers), shifts, names, scores=_score_graph(links)
    )


def _lff_cosines(chains: DistinctChains, graph: Graph, threads: int | None) -> Float32s:
    """For each link, the cosine of LFF profiles whose codebook is learnt from these chains."""
    # Only this method needs the LFF code, which is slow to import.
    from foldlex.cluster.profiles import unit_rows
    from foldlex.lff.profiles import profile_structures

    structures = chains.index.structures.take(chains.members)
    profiles = profile_structures(structures, threads=threads)
    item_of = {id_: item for item, id_ in enumerate(structures.ids)}
    vectors = np.zeros((len(chains), profiles.values.shape[1]), np.float32)
    vectors[[item_of[id_] for id_ in profiles.ids]] = unit_rows(profiles.values)
    cosines = np.empty(len(graph.items), np.float32)
    for start in range(0, len(cosines), _BATCH_LINKS):
        batch = slice(start, start + _BATCH_LINKS)
        first, second = vectors[graph.items[batch]], vectors[graph.neighbours[batch]]
        cosines[batch] = np.einsum("nd,nd->n", first, second)
    return cosines


def _score_graph(links: Links) -> Graph:
    """The search's scores, which describe the clusters whatever the method that found them."""
    return links.graph(lambda rows: rows["score"], covering_only=False)


def _with_all_scores(
    levels: list[Level], chains: DistinctChains, threads: int | None
) -> list[Level]:
    """The levels, with each item aligned with the representatives that it has no link to."""
    items = np.concatenate([level.item for level in levels for _ in range(2)])
    scores = np.concatenate([x for level in levels for x in (level.score, level.next_score)])
    representatives = np.concatenate(
        [
            take_or(level.representatives, cluster)
            for level in levels
            for cluster in (level.cluster, level.next_cluster)
        ]
    )
    filled = fill_missing_scores(scores, chains, items, chains, representatives, threads)
    return [
        replace(level, score=score, next_score=next_score)
        for level, (score, next_score) in zip(
            levels, filled.reshape(len(levels), 2, -1), strict=True
        )
    ]


def _clustering(
    chains: DistinctChains, levels: list[Level], settings: ClusterSettings
) -> Clustering:
    """The tables, in which each unusable chain is a cluster of its own, without a score."""
    structures = chains.index.structures
    unusable_items = len(chains) + np.arange(len(chains.unusable_ids))
    ids = structures.ids + chains.unusable_ids
    item_of = np.concatenate([chains.item_of, unusable_items])
    by_id = sorted(range(len(ids)), key=ids.__getitem__)
    levels = [level.with_singletons(unusable_items) for level in levels]
    tables = tabulate(levels, [ids[row] for row in by_id], item_of[by_id])
    provenance = {"model": chains.index.model.id, "settings": asdict(settings)}
    sides = {**tables.sides, "skipped": structures.skipped}
    if (architectures := architecture_table(structures, tables.table)) is not None:
        sides["architectures"] = architectures
    return Clustering(tables.table, sides, provenance)
