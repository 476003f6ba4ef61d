"""The default method: families, joined into superfamilies, joined into folds."""

import numpy as np
from numpy.typing import NDArray

from foldlex.clustering.links import Links
from foldlex.kernels.graph import Graph
from foldlex.kernels.linkage import average_linkage
from foldlex.search.calibration import Calibration

Rows = NDArray[np.int64]
Floats = NDArray[np.floating]

USUAL_IDENTITY, IDENTITIES, IDENTITY_WEIGHT = 0.15, (0.1, 0.4), 2.0
# Mean probabilities, and for folds a mean cosine of neighbourhoods.
THRESHOLDS = {"family": 0.35, "superfamily": 0.2, "fold": 0.25}


def evidence(links: Links, calibration: Calibration, level: str) -> Floats:
    """Each link's probability of sharing `level`; below the fold, identity moves its score."""
    excess = np.nan_to_num(links.identity.clip(*IDENTITIES) - USUAL_IDENTITY)
    score = links.score if level == "fold" else links.score + IDENTITY_WEIGHT * excess
    return calibration.probability(score, level) * links.whole


def nested_labels(items: int, links: Links, calibration: Calibration) -> list[Rows]:
    """Each item's family, superfamily and fold."""
    values = np.stack([evidence(links, calibration, level) for level in THRESHOLDS], axis=1)
    graph = links.whole_graph(items, values)
    family, superfamily, fold = map(graph.with_values, graph.values.T)
    families = average_linkage(family, THRESHOLDS["family"])
    superfamilies = average_linkage(superfamily, THRESHOLDS["superfamily"], families)
    groups = np.unique(superfamilies, return_inverse=True)[1]
    folds = average_linkage(_shared_neighbours(fold, groups), THRESHOLDS["fold"])
    return [families, superfamilies, folds[groups]]


def _shared_neighbours(graph: Graph, groups: Rows) -> Graph:
    """The cosine between what two groups are linked to; each item is also linked to itself.

    Few members of a large fold hit each other, but they hit the same others, which two folds
    joined by a stray hit do not.
    """
    from scipy.sparse import coo_array, triu

    sizes = np.bincount(groups)
    rows, columns = np.r_[groups[graph.items], groups], np.r_[groups[graph.neighbours], groups]
    values = np.r_[graph.values[:, 0], np.ones(len(groups))] / np.sqrt(sizes[columns])
    linked = coo_array((values, (rows, columns))).tocsr()
    shared = triu(linked @ linked.T, format="coo")
    lengths = np.sqrt(shared.diagonal())
    cosines = shared.data / (lengths[shared.row] * lengths[shared.col])
    return Graph.from_pairs(len(sizes), shared.row, shared.col, cosines)
