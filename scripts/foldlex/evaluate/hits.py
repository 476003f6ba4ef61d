"""Score a table of hits against a table of labels."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.types import Mask, PathLike, Rows
from foldlex.evaluate.measures import Evaluation, measure_hits
from foldlex.io.columns import number_column, text_column
from foldlex.io.outputs import check_outputs
from foldlex.io.pair_tables import PairTable, read_pairs
from foldlex.io.sheets import TableSource
from foldlex.io.tables import TableKind, check_table_path, write_table
from foldlex.structures.labels import Labels, LabelSource, as_labels
from foldlex.structures.listing import files_behind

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
_ANSWERS = (
    "--lower-is-better (lower_is_better=True)",
    "--higher-is-better (lower_is_better=False)",
)


def evaluate_hits(
    hits: TableSource,
    labels: LabelSource,
    *,
    score: str | None = None,
    lower_is_better: bool | None = None,
    where: Mapping[str, str] | None = None,
    only_listed: bool = False,
    output: PathLike | None = None,
) -> Evaluation:
    """Sensitivity and top-1 of `hits` (`query`, `target` and a score), as in `measure_hits`.

    Every labelled id is a target, and a query unless `where` (such as ``{"split": "test"}``,
    on the columns of the labels) rules it out. With `only_listed`, ids that are nowhere in
    `hits` are left out instead of counting as misses. Without `score`, the table's own ranking
    is followed. Without `lower_is_better`, the score's name and values tell which way it runs.
    Hits that are marked as `permuted` are left out. `output` names a table for the measures.
    """
    if output:
        check_table_path(Path(output))
        check_outputs([output], inputs=files_behind(hits, labels))
    labels = as_labels(labels)
    queries = [labels.meets(where or {})]
    result = evaluate_groups(hits, labels, queries, score, lower_is_better, only_listed)[0]
    if output:
        write_table(_table_of(result), Path(output), EVALUATION)
    return result


def evaluate_groups(
    hits: TableSource,
    labels: Labels,
    groups: Iterable[Mask],
    score: str | None = None,
    lower_is_better: bool | None = None,
    only_listed: bool = False,
) -> list[Evaluation]:
    """`evaluate_hits` for each group of queries, given as flags on the rows of `labels`."""
    own_ranking = score is None and lower_is_better is None
    pairs = read_pairs(
        hits, [score] if score else (), skip_empty=True, with_evalue=own_ranking, unless="permuted"
    )
    query, target = _label_rows(pairs, labels)
    labelled = (query >= 0) & (target >= 0)
    if not labelled.all():
        log.warning("Passed over %s hits with an unlabelled id", f"{np.sum(~labelled):,}")

    kept = np.ones(len(labels), bool)
    if only_listed:
        kept = np.isin(np.arange(len(labels)), np.concatenate([query, target]))
    renumbered = np.cumsum(kept) - 1
    levels = [level for level in labels.levels if level != "class"]
    if not levels:
        raise InputError("the labels name classes only; folds are needed")
    query, target = renumbered[query[labelled]], renumbered[target[labelled]]
    column = _ranking_column(pairs)
    scores = pairs.values[labelled, column]
    if pairs.direction(column, lower_is_better, _ANSWERS).lower_is_closer:
        scores = -scores
    codes = {level: labels.codes(level)[kept] for level in levels}
    return [measure_hits(query, target, scores, codes, asked[kept]) for asked in groups]


def _ranking_column(pairs: PairTable) -> int:
    """The first column, or the E-value in the second if that is what the table is ranked by."""
    if len(pairs.columns) == 1:
        return 0
    others = pairs.first != pairs.second
    steps = np.diff(pairs.values[others], axis=0)[np.diff(pairs.first[others]) == 0]
    if len(steps) and (steps[:, 0] <= 0).all():
        return 0
    # Where the rows are in no order, bits are the whole of the evidence, but a score may not be.
    return int(pairs.columns[0] == "score" or (len(steps) and (steps[:, 1] >= 0).all()))


def summary_rows(result: Evaluation) -> list[tuple[str, str, float, int]]:
    """The rows of an `EVALUATION` table."""
    return [
        *(
            ("sensitivity", *pair, result.sensitivity_queries)
            for pair in result.sensitivity.items()
        ),
        ("top-1", result.top1_level, result.top1, result.top1_queries),
    ]


def _table_of(result: Evaluation) -> pa.Table:
    measures, levels, values, queries = zip(*summary_rows(result), strict=True)
    numbers = number_column(np.array(values), ~np.isnan(values)), number_column(np.array(queries))
    return pa.table([text_column(measures), text_column(levels), *numbers], EVALUATION.schema.names)


def _label_rows(pairs: PairTable, labels: Labels) -> list[Rows]:
    """For the queries and for the targets, each hit's row of `labels`, or -1.

    The sides are matched apart, since one may spell its ids with a file suffix and the other not.
    """
    sides, matched = [], []
    for side in (pairs.first, pairs.second):
        present = np.flatnonzero(np.bincount(side))
        matched.append(labels.rows_of([pairs.ids[n] for n in present.tolist()]))
        row_of_id = np.full(len(pairs.ids), -1)
        row_of_id[present] = matched[-1]
        sides.append(row_of_id[side])
    labels.report_unmatched(np.concatenate(matched), "ids in the hits")
    return sides
