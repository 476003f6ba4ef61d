"""Accuracy by group of queries: all, the small, and those with little secondary structure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.types import Mask, PathLike
from foldlex.evaluate.hits import evaluate_groups
from foldlex.evaluate.measures import Evaluation, measure_hits
from foldlex.evaluate.sweep.secondary import secondary_structure
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import TableKind, write_table
from foldlex.lff.profiles import Profiles
from foldlex.methods.neighbours import matrix_blocks
from foldlex.structures.collection import Structures
from foldlex.structures.labels import Labels, LabelSource, as_labels
from foldlex.structures.listing import files_behind
from foldlex.structures.sources import Source, as_structures

if TYPE_CHECKING:
    import pandas as pd

BREAKDOWN = TableKind(  # And a column sensitivity_LEVEL for each level.
    "breakdown",
    pa.schema(
        [
            ("group", pa.string()),
            ("structures", pa.int64()),
            ("top1", pa.float64()),
            ("top1_queries", pa.int64()),
            ("sensitivity_queries", pa.int64()),
        ]
    ),
)
ALL = "all"
SMALL = 60  # Residues.
LITTLE_STRUCTURE = 0.3  # The share of helix and strand together.

Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class LabelledSet:
    """Structures, each with its label."""

    structures: Structures
    labels: Labels  # Row for row, and under the structures' ids.

    def groups(self) -> dict[str, Mask]:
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

    row_for_row = replace(
        labels,
        ids=structures.ids,
        labels=[labels.labels[row] for row in rows],
        levels=take(labels.levels),
        columns=take(labels.columns),
    )
    return LabelledSet(structures, row_for_row)


def break_down_hits(
    hits: "pd.DataFrame | PathLike",
    source: Source,
    labels: LabelSource,
    *,
    score: str | None = None,
    lower_is_better: bool | None = None,
    where: Mapping[str, str] | None = None,
    threads: int | None = None,
    output: PathLike | None = None,
) -> "pd.DataFrame":
    """`evaluate_hits` for all queries, the small ones and those with little secondary structure.

    Every labelled structure is a target, and a query unless `where` rules it out. With
    `output`, the table is also written there.
    """
    import pandas as pd

    check_outputs([output], inputs=files_behind(hits, source, labels))
    known = labelled_set(source, labels, threads=threads)
    asked = known.labels.meets(where or {})
    groups = {name: members & asked for name, members in known.groups().items()}
    groups = {name: members for name, members in groups.items() if members.any()}
    results = evaluate_groups(hits, known.labels, groups.values(), score, lower_is_better)
    frame = pd.DataFrame(map(_row, groups, groups.values(), results))
    if output:
        write_table(pa.Table.from_pandas(frame), Path(output), BREAKDOWN)
    return frame


def break_down_profiles(
    profiles: Profiles,
    labels: Labels,
    groups: Mapping[str, Mask],
    threads: int | None = None,
) -> list[Row]:
    """The rows of `break_down_hits` for the cosines of all pairs of profiles.

    A labelled id without a profile is a miss.
    """
    levels = {level: labels.codes(level) for level in labels.informative_levels}
    items = labels.rows_of(profiles.ids)
    broadest = next(iter(levels.values()))[items]
    parts = []
    for rows, cosines in matrix_blocks(profiles.values, profiles.values, "cosine", threads):
        # No measure looks below a query's best false hit, so memory need not hold all pairs.
        floors = np.where(broadest[rows, None] == broadest, -np.inf, cosines).max(axis=1)
        query, target = np.nonzero(cosines >= floors[:, None])
        parts.append((items[rows[query]], items[target], cosines[query, target]))
    query, target, cosine = map(np.concatenate, zip(*parts, strict=True))
    return [
        _row(group, members, measure_hits(query, target, cosine, levels, members))
        for group, members in groups.items()
    ]


def _row(group: str, members: Mask, result: Evaluation) -> Row:
    return {
        "group": group,
        "structures": int(members.sum()),
        "top1": result.top1,
        "top1_queries": result.top1_queries,
        "sensitivity_queries": result.sensitivity_queries,
        **{f"sensitivity_{level}": value for level, value in result.sensitivity.items()},
    }
