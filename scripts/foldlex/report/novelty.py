"""Which structures are like nothing in the reference."""

from collections import defaultdict
from typing import Any

import numpy as np

from foldlex.classify.transfer import NO_MATCH, unmatched_labels
from foldlex.io.batches import column_batches
from foldlex.io.columns import numbers_of
from foldlex.report.columns import Column, Ids
from foldlex.report.run import Run
from foldlex.structures.skips import Cause

KNOWN, NEW, PARTLY_NEW = "known", "new", "partly new"
SAME_FOLD = 0.5  # Without labels, a hit with this probability makes a structure known.
_GROUP = "Reference"


def novelty_columns(run: Run, ids: Ids) -> list[Column]:
    """`novelty` and, if the reference has labels, `transferred_label`."""
    if not run.has("reference_hits"):
        return []
    if not run.has("classification"):
        return [Column.of_text("novelty", "Known or new", _GROUP, _by_hits(run, ids))]
    regions = regions_of(run, ids)
    states = list(map(_state, regions))
    labels = [" + ".join(region["label"] for region in own if region["level"]) for own in regions]
    return [
        Column.of_text("novelty", "Known or new", _GROUP, states),
        Column.of_text("transferred_label", "Transferred label", _GROUP, labels),
    ]


def regions_of(run: Run, ids: Ids) -> list[list[dict[str, Any]]]:
    """Each structure's rows of the classification."""
    regions = defaultdict(list)
    wanted = ["query", "range", "label", "level", "confidence", "target_label"]
    for region in run.read("classification", wanted).to_pylist():
        regions[region.pop("query")].append(region)
    return [regions[id_] for id_ in ids.names]


def _state(regions: list[dict[str, str]]) -> str | None:
    """Only "no match" is new. Otherwise a structure without a label has the cause for a state."""
    regions = [r for r in regions if r["level"] or r["label"] != Cause.TOO_SHORT] or regions
    unmatched = [not region["level"] and region["label"] == NO_MATCH for region in regions]
    if any(unmatched):
        return NEW if all(unmatched) else PARTLY_NEW
    if any(region["level"] for region in regions):
        return KNOWN
    return regions[0]["label"] if regions else None


def _by_hits(run: Run, ids: Ids) -> list[str | None]:
    known = np.zeros(len(ids) + 1, bool)
    for table in column_batches(run.path("reference_hits"), ["query", "p_fold"]):
        known[ids.rows_of(table["query"])[numbers_of(table["p_fold"]) >= SAME_FOLD]] = True
    table = run.read("structures", ["length", "masked_share"])
    lengths = numbers_of(table["length"])
    confident = np.rint((1 - numbers_of(table["masked_share"])) * lengths)
    unmatched = unmatched_labels(confident, lengths)
    searched = ids.rows_of(run.encodings.ids if run.encodings else ids.names)
    states = np.select(
        [known[:-1], unmatched != NO_MATCH, np.isin(np.arange(len(ids)), searched)],
        [KNOWN, unmatched, NEW],
        Cause.TOO_SHORT.value,
    )
    return states.tolist()
