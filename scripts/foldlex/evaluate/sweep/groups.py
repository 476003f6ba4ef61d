"""Labelled structures, and the groups of them that accuracy is broken down by."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.evaluate.sweep.secondary import secondary_structure
from foldlex.structures.collection import Structures
from foldlex.structures.labels import Labels, LabelSource, as_labels
from foldlex.structures.sources import Source, as_structures

ALL = "all"
SMALL = 60  # Residues.
LITTLE_STRUCTURE = 0.3  # The share of helix and strand together.


@dataclass(frozen=True)
class LabelledSet:
    structures: Structures
    labels: Labels  # Row for row, and under the structures' ids.

    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """The members of each group that has any; a structure may be in several."""
        traces = self.structures.traces()
        estimates = map(secondary_structure, np.split(traces.ca, traces.offsets[1:-1]))
        regular = np.array([estimate.helix + estimate.strand for estimate in estimates])
        groups = {
            ALL: np.ones(len(traces), bool),
            f"under {SMALL} residues": traces.lengths < SMALL,
        }
        if self.labels.scheme == "SCOPe":
            groups["class g"] = np.array(self.labels.levels["class"]) == "g"
        groups["little secondary structure"] = regular < LITTLE_STRUCTURE
        return {name: members for name, members in groups.items() if members.any()}


def labelled_set(
    source: Source,
    labels: LabelSource,
    where: Mapping[str, str] | None = None,
    threads: int | None = None,
) -> LabelledSet:
    """The structures that have a label, and these values in the labels' columns."""
    labels = as_labels(labels)
    wanted = labels.meets(where or {})
    structures = as_structures(source, threads)
    rows = labels.rows_for(structures)
    kept = (rows >= 0) & wanted[rows]
    if not kept.any():
        raise InputError("none of the structures has a label that meets the conditions")
    structures, rows = structures.take(kept), rows[kept].tolist()

    def take(columns: dict[str, list[str]]) -> dict[str, list[str]]:
        return {name: [cells[row] for row in rows] for name, cells in columns.items()}

    names = [labels.labels[row] for row in rows]
    return LabelledSet(
        structures,
        Labels(structures.ids, names, labels.scheme, take(labels.levels), take(labels.columns)),
    )
