"""Accuracy for each group of queries: of profiles, or of any table of hits."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.evaluate.hits import evaluate_groups
from foldlex.evaluate.measures import Evaluation, measure_hits
from foldlex.evaluate.sweep.groups import labelled_set
from foldlex.io.tables import TableKind
from foldlex.lff.profiles import Profiles
from foldlex.methods.neighbours import matrix_blocks
from foldlex.structures.labels import Labels, LabelSource
from foldlex.structures.sources import Source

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
Row = dict[str, Any]


def break_down_hits(
    hits: "pd.DataFrame | str | os.PathLike[str]",
    source: Source,
    labels: LabelSource,
    *,
    score: str | None = None,
    where: Mapping[str, str] | None = None,
    threads: int | None = None,
) -> "pd.DataFrame":
    """`evaluate_hits` for all queries, the small ones and those with little secondary structure.

    Every labelled structure is a target, and a query unless `where` rules it out.
    """
    import pandas as pd

    known = labelled_set(source, labels, threads=threads)
    asked = known.labels.meets(where or {})
    groups = {name: own & asked for name, own in known.groups().items() if (own & asked).any()}
    results = evaluate_groups(hits, known.labels, groups.values(), score)
    return pd.DataFrame(map(_row, groups, groups.values(), results))


def break_down_profiles(
    profiles: Profiles,
    labels: Labels,
    groups: Mapping[str, NDArray[np.bool_]],
    threads: int | None = None,
) -> list[Row]:
    """The same for the cosines of all pairs. A labelled id without a profile is a miss."""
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


def _row(group: str, members: NDArray[np.bool_], result: Evaluation) -> Row:
    return {
        "group": group,
        "structures": int(members.sum()),
        "top1": result.top1,
        "top1_queries": result.top1_queries,
        "sensitivity_queries": result.sensitivity_queries,
        **{f"sensitivity_{level}": value for level, value in result.sensitivity.items()},
    }
