"""Score a table of hits against a table of labels."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.evaluate.hit_tables import read_hits, wanted_columns
from foldlex.evaluate.measures import Evaluation, measure_hits
from foldlex.io.columns import numbers_of
from foldlex.io.pair_tables import LOWER_IS_BETTER
from foldlex.io.rows import table_of
from foldlex.io.tables import TableKind, write_table
from foldlex.structures.labels import Labels, LabelSource, as_labels

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

EVALUATION = TableKind(
    "evaluation",
    pa.schema(
        [
            ("measure", pa.string()),
            ("level", pa.string()),
            ("value", pa.float64()),
            ("queries", pa.int64()),
        ]
    ),
)


def evaluate_hits(
    hits: "pd.DataFrame | str | os.PathLike[str]",
    labels: LabelSource,
    *,
    score: str | None = None,
    lower_is_better: bool | None = None,
    where: Mapping[str, str] | None = None,
    only_listed: bool = False,
) -> Evaluation:
    """Sensitivity and top-1 of `hits` (`query`, `target` and a score), as in `measure_hits`.

    Every labelled id is a target, and a query unless `where` (such as ``{"split": "test"}``,
    on the columns of the labels) rules it out. With `only_listed`, ids that are nowhere in
    `hits` are left out instead of counting as misses.
    """
    labels = as_labels(labels)
    queries = [labels.meets(where or {})]
    return evaluate_groups(hits, labels, queries, score, lower_is_better, only_listed)[0]


def evaluate_groups(
    hits: "pd.DataFrame | str | os.PathLike[str]",
    labels: Labels,
    groups: Iterable[NDArray[np.bool_]],
    score: str | None = None,
    lower_is_better: bool | None = None,
    only_listed: bool = False,
) -> list[Evaluation]:
    """`evaluate_hits` for each group of queries, given as flags on the rows of `labels`."""
    if isinstance(hits, str | os.PathLike):
        table = read_hits(Path(hits), score)
    else:
        table = pa.Table.from_pandas(hits[wanted_columns(list(hits), score)], preserve_index=False)
    total, table = table.num_rows, table.drop_null()
    if table.num_rows < total:
        log.warning("Passed over %s hits with an empty cell", f"{total - table.num_rows:,}")
    query, target = _label_rows(table, labels)
    labelled = (query >= 0) & (target >= 0)
    if not labelled.all():
        log.warning("Passed over %s hits with an unlabelled id", f"{np.sum(~labelled):,}")

    kept = np.ones(len(labels), bool)
    if only_listed:
        kept = np.isin(np.arange(len(labels)), np.r_[query, target])
    renumbered = np.cumsum(kept) - 1
    levels = [level for level in labels.levels if level != "class"]
    if not levels:
        raise InputError("the labels name classes only; folds are needed")
    query, target = renumbered[query[labelled]], renumbered[target[labelled]]
    scores = _scores(table, lower_is_better)[labelled]
    codes = {level: labels.codes(level)[kept] for level in levels}
    return [measure_hits(query, target, scores, codes, asked[kept]) for asked in groups]


def summary_rows(result: Evaluation) -> list[tuple[str, str, float, int]]:
    """The rows of an `EVALUATION` table."""
    return [
        *(
            ("sensitivity", *pair, result.sensitivity_queries)
            for pair in result.sensitivity.items()
        ),
        ("top-1", result.top1_level, result.top1, result.top1_queries),
    ]


def write_evaluation(result: Evaluation, path: Path) -> None:
    rows = (dict(zip(EVALUATION.schema.names, row, strict=True)) for row in summary_rows(result))
    write_table(table_of(rows, EVALUATION), path, EVALUATION)


def _label_rows(table: pa.Table, labels: Labels) -> list[NDArray[np.int64]]:
    """For the queries and for the targets, each hit's row of `labels`, or -1."""
    if not table.num_rows:
        raise InputError("the table has no hits")
    sides, matched = [], []
    for side in ("query", "target"):
        try:
            ids = pc.dictionary_encode(table[side].cast(pa.string())).combine_chunks()
        except pa.ArrowException as error:
            raise InputError(f"the column '{side}' must hold ids: {error}") from error
        matched.append(labels.rows_of(ids.dictionary.to_pylist()))
        sides.append(matched[-1][numbers_of(pa.chunked_array([ids.indices]))])
    labels.report_unmatched(np.concatenate(matched), "ids in the hits")
    return sides


def _scores(table: pa.Table, lower_is_better: bool | None) -> NDArray[np.float64]:
    name = table.column_names[2]
    try:
        scores = numbers_of(table[name].cast(pa.float64()))
    except pa.ArrowException as error:
        raise InputError(f"the column '{name}' must hold numbers: {error}") from error
    if lower_is_better is None:
        lower_is_better = name.lower() in LOWER_IS_BETTER
    log.info("Ranking by %s, %s first", name, "lowest" if lower_is_better else "highest")
    return -scores if lower_is_better else scores
