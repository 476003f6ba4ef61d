"""Score a table of clusters against known labels."""

import logging

import numpy as np

from foldlex.cluster.memberships import MemberSource, read_memberships
from foldlex.evaluate.measures import BCubed, b_cubed
from foldlex.structures.labels import UNKNOWN, LabelSource, as_labels

log = logging.getLogger(__name__)


def evaluate_clusters(clusters: MemberSource, labels: LabelSource) -> dict[tuple[str, str], BCubed]:
    """B-cubed over the ids that both have, by the clusters' level and the labels' level.

    A level is compared with the labels' level of the same name, or else with each of them. Ids
    whose family is unknown are left out of the comparisons with families.
    """
    known = as_labels(labels)
    scores: dict[tuple[str, str], BCubed] = {}
    for level, membership in read_memberships(clusters).items():
        rows = known.rows_of(list(membership.cluster))
        if not scores:  # Every level has the same ids, so say this once.
            known.report_unmatched(rows, "clustered ids")
            if (rows < 0).any():
                log.warning("Passed over %s ids with no label", f"{np.sum(rows < 0):,}")
        found = np.array(list(membership.cluster.values()))[rows >= 0]
        for truth in [level] if level in known.levels else known.informative_levels[::-1]:
            classes = known.codes(truth)[rows[rows >= 0]]
            is_known = classes != UNKNOWN
            if is_known.any():
                scores[level, truth] = b_cubed(found[is_known], classes[is_known])
            else:
                scores[level, truth] = BCubed(np.nan, np.nan, np.nan)
    return scores
