"""The default method: families, joined into superfamilies, joined into folds."""

from functools import partial

import numpy as np

from foldlex.cluster.links import Links, SomeLinks
from foldlex.core.types import Floats, Rows
from foldlex.encoder.calibration import Calibration
from foldlex.methods.graph import Graph
from foldlex.methods.linkage import average_linkage

USUAL_IDENTITY, IDENTITIES, IDENTITY_WEIGHT = 0.15, (0.1, 0.4), 2.0
# Mean probabilities, and for folds a mean cosine of neighbourhoods.
THRESHOLDS = {"family": 0.35, "superfamily": 0.2, "fold": 0.25}


def evidence(links: SomeLinks, calibration: Calibration, level: str) -> Floats:
    """Each link's probability of sharing `level`; below the fold, identity moves its score."""
    excess = np.nan_to_num(links["identity"].clip(*IDENTITIES) - USUAL_IDENTITY)
    score = links["score"] if level == "fold" else links["score"] + IDENTITY_WEIGHT * excess
    return calibration.probability(score, level) * links["whole"]


def evidence_graph(links: Links, calibration: Calibration, level: str) -> Graph:
    return links.graph(lambda some: evidence(some, calibration, level), whole=True)


def nested_labels(links: Links, calibration: Calibration) -> list[Rows]:
    """Each item's family, superfamily and fold. One level's graph is held at a time."""
    graph = partial(evidence_graph, links, calibration)
    families = average_linkage(graph("family"), THRESHOLDS["family"])
    superfamilies = average_linkage(graph("superfamily"), THRESHOLDS["superfamily"], families)
    groups = np.unique(superfamilies, return_inverse=True)[1]
    folds = average_linkage(_shared_neighbours(graph("fold"), groups), THRESHOLDS["fold"])
    return [families, superfamilies, folds[groups]]


def _shared_neighbours(graph: Graph, groups: Rows) -> Graph:
    """The cosine between what two groups are linked to; each item is also linked to itself.

    Few members of a large fold hit each other, but they hit the same others, which two folds
    joined by a stray hit do not.
    """
    from scipy.sparse import csr_array, diags_array, triu

    sizes, items = np.bincount(groups), len(groups)
    links = csr_array((graph.values[:, 0], graph.neighbours, graph.starts), (items, items))
    member = csr_array((np.ones(items), groups, np.arange(items + 1)))
    linked = (member.T @ (links @ member + member) @ diags_array(sizes**-0.5)).tocsr()
    shared = triu(linked @ linked.T, format="coo")
    lengths = np.sqrt(shared.diagonal())
    cosines = shared.data / (lengths[shared.row] * lengths[shared.col])
    return Graph.from_pairs(len(sizes), shared.row, shared.col, cosines)
