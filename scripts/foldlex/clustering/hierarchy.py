"""The default method: families, joined into superfamilies, joined into folds."""

import numpy as np
from numpy.typing import NDArray

from foldlex.clustering.links import Links, score_for
from foldlex.kernels.graph import Graph
from foldlex.kernels.linkage import average_linkage
from foldlex.search.calibration import Calibration

Rows = NDArray[np.int64]
Floats = NDArray[np.floating]

USUAL_IDENTITY, IDENTITIES = 0.15, (0.1, 0.4)
IDENTITY_WEIGHTS = {"family": 2.5, "superfamily": 1.0}
FAMILY_PROBABILITY = 0.4
SUPERFAMILY_PROBABILITY = 0.2
SHARED_NEIGHBOURS = 0.35


def evidence(links: Links, calibration: Calibration) -> dict[str, tuple[Floats, float]]:
    """For each level, what each link says for it, and the mean that joins two groups."""
    excess = np.nan_to_num(links.identity.clip(*IDENTITIES) - USUAL_IDENTITY)
    family, superfamily = (links.score + weight * excess for weight in IDENTITY_WEIGHTS.values())
    found = {
        "family": (family, score_for(calibration, "family", FAMILY_PROBABILITY)),
        "superfamily": (
            calibration.probability(superfamily, "superfamily"),
            SUPERFAMILY_PROBABILITY,
        ),
        "fold": (calibration.probability(links.score, "fold"), SHARED_NEIGHBOURS),
    }
    return {level: (values * links.whole, least) for level, (values, least) in found.items()}


def nested_labels(items: int, links: Links, calibration: Calibration) -> list[Rows]:
    """Each item's family, superfamily and fold."""
    said = evidence(links, calibration)
    values = np.stack([values[links.whole] for values, _ in said.values()], axis=1)
    graph = Graph.from_pairs(items, links.query[links.whole], links.target[links.whole], values)
    layers = [graph.with_values(layer) for layer in graph.values.T]
    families = average_linkage(layers[0], said["family"][1])
    superfamilies = average_linkage(layers[1], said["superfamily"][1], families)
    groups = np.unique(superfamilies, return_inverse=True)[1]
    folds = average_linkage(_shared_neighbours(layers[2], groups), said["fold"][1])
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
