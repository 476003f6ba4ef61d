"""The verdict on each chain: is its fold known in the reference, new, or partly new?

A chain for which that cannot be said has the reason as its verdict, such as "disordered".
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from foldlex.classify.transfer import NO_MATCH
from foldlex.io.columns import number_column, numbers_of
from foldlex.structures.skips import Cause

KNOWN, NEW, PARTLY_NEW = "known", "new", "partly new"
MIN_P_FOLD = 0.5  # Without labels, a hit with this probability makes a chain known.

RegionRow: TypeAlias = dict[str, Any]  # A row of the classification table, less its query.


def regions_by_query(classification: pa.Table) -> dict[str, list[RegionRow]]:
    """The rows of a classification table, grouped by their query."""
    regions = defaultdict(list)
    for region in classification.to_pylist():
        regions[region.pop("query")].append(region)
    return dict(regions)


def novelty_from_regions(regions: list[RegionRow]) -> str:
    """The verdict on one chain, from the `label` and `level` of its classified regions.

    Only "no match" counts as new. A region that is too short decides nothing beside others.
    """
    judged = [r for r in regions if r["level"] or r["label"] != Cause.TOO_SHORT] or regions
    unmatched = [not region["level"] and region["label"] == NO_MATCH for region in judged]
    if all(unmatched):
        return NEW
    if any(unmatched):
        return PARTLY_NEW
    if any(region["level"] for region in judged):
        return KNOWN
    return judged[0]["label"]


def novelty_from_hits(
    structures: pa.Table, hits: Iterable[pa.Table], searched: Collection[str]
) -> list[str]:
    """The verdict on each row of `structures`, where the reference has no labels.

    `structures` has `id`, `length` and `masked_share`; each batch of `hits` has `query` and
    `p_fold`. `searched` holds the ids that the search took, which leaves out the shortest chains.
    """
    known: set[str] = set()
    for batch in hits:
        likely = np.flatnonzero(numbers_of(batch["p_fold"]) >= MIN_P_FOLD)
        known.update(batch["query"].take(number_column(likely)).unique().to_pylist())
    lengths = numbers_of(structures["length"])
    confident = np.rint((1 - numbers_of(structures["masked_share"])) * lengths)

    def verdict(id_: str, unmatched: str) -> str:
        if id_ in known:
            return KNOWN
        if unmatched != NO_MATCH:
            return unmatched
        return NEW if id_ in searched else Cause.TOO_SHORT.value

    unmatched = [NO_MATCH if n else Cause.DISORDERED.value for n in confident]
    return list(map(verdict, structures["id"].to_pylist(), unmatched))
