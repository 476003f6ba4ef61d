"""Give each region of a query the label of its best hit, as far down as the hit supports it."""

import logging
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.classify.regions import SHORTEST_UNMATCHED, Judge, Region, Rows
from foldlex.classify.settings import ClassifySettings
from foldlex.core.types import PathLike
from foldlex.encoder.calibration import LEVELS
from foldlex.encoder.model import ModelSource
from foldlex.index.index import Index
from foldlex.index.sources import Searchable, as_indexes
from foldlex.io.columns import number_column, text_column
from foldlex.io.tables import TableKind, write_table
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.hits import find_hits
from foldlex.search.tables import HITS, hit_table
from foldlex.structures.collection import MOSTLY_MASKED
from foldlex.structures.labels import Labels, LabelSource, as_labels
from foldlex.structures.skips import Cause

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

NO_MATCH, AMBIGUOUS = "no match", "ambiguous"
SHORTEST_NEW = 30  # Residues. A shorter chain is a peptide, and no new fold.
_EVIDENCE = ("target", "score", "evalue", "identity", "tcov", "trange")

CLASSIFICATION = TableKind(
    "classification",
    pa.schema(
        [
            ("query", pa.string()),
            ("start", pa.int32()),
            ("end", pa.int32()),
            ("range", pa.string()),
            ("label", pa.string()),
            ("level", pa.string()),
            ("confidence", pa.float32()),
            *((f"{level}_confidence", pa.float32()) for level in LEVELS),
            ("target_label", pa.string()),
            *(HITS.schema.field(name) for name in _EVIDENCE),
        ]
    ),
)


def classify_structures(
    queries: Searchable,
    reference: Searchable,
    labels: LabelSource,
    *,
    least_confidence: float = ClassifySettings.least_confidence,
    output: PathLike | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> "pd.DataFrame | None":
    """One row for each region of each query: its label, or "no match", with the evidence.

    `labels` is a table's path or a mapping from the reference's ids. A SCOPe or CATH code is cut
    back to the narrowest level whose confidence is `least_confidence` or more. With `output` the
    table is written there, and nothing is returned.
    """
    settings, labels = ClassifySettings(least_confidence), as_labels(labels)
    sides = as_indexes(queries, reference, model, threads)
    table = _classify(*sides, labels, least_confidence, threads)
    if not output:
        return table.to_pandas()
    provenance = {"model": sides[0].model.id, "settings": asdict(settings)}
    write_table(table, Path(output), CLASSIFICATION, provenance)
    rows = zip(table["level"].to_pylist(), table["label"].to_pylist(), strict=True)
    counts = Counter(f"by {level}" if level else label for level, label in rows)
    summary = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())
    log.info("Wrote %s regions to %s: %s", f"{table.num_rows:,}", output, summary)
    return None


def _classify(
    queries: Index, reference: Index, labels: Labels, least: float, threads: int | None
) -> pa.Table:
    rows = labels.rows_for(reference.structures)
    likeness = prefilter_threshold(queries.model.ranking, reference.size)  # That of a plain search.
    if (rows < 0).any():
        reference = reference.take(np.flatnonzero(rows >= 0))
    rows, calibration = rows[rows >= 0], queries.model.calibration["align"]
    codes = {level: labels.codes(level)[rows] for level in labels.informative_levels}
    lengths, tables = queries.lengths, []
    unmatched = unmatched_labels(lengths, queries.numbering.lengths)
    for pairs in find_hits(queries, reference, "align", np.inf, threads, likeness):
        groups = {level: numbers[pairs.target] for level, numbers in codes.items()}
        judge = Judge(pairs.matches, groups, pairs.is_identical, calibration, least)
        firsts, stops = (
            np.searchsorted(pairs.query, pairs.asked, side) for side in ("left", "right")
        )
        found = [
            (query, region)
            for query, first, stop in zip(pairs.asked, firsts, stops, strict=True)
            for region in judge.regions(np.arange(first, stop), lengths[query])
        ]
        members, regions = np.array([query for query, _ in found]), [region for _, region in found]
        hits = np.array([region.hit for region in regions])
        evidence = hit_table(pairs.take(hits[hits >= 0]).with_only_hit_targets())
        evidence = evidence.take(number_column(np.cumsum(hits >= 0) - 1, hits >= 0))
        label_rows = np.append(rows[pairs.target], -1)[hits]
        columns = {
            **_place_columns(queries, members, regions),
            **_label_columns(labels, label_rows, regions, unmatched[members].tolist()),
            **{name: evidence[name] for name in _EVIDENCE},
        }
        tables.append(CLASSIFICATION.conform(pa.table(columns)))
    return pa.concat_tables([*tables, _left_out(queries)])


def unmatched_labels(confident: np.ndarray, lengths: np.ndarray) -> NDArray[np.str_]:
    """What to call each chain that matches nothing."""
    # Mostly masked, with too little left over to be a domain that nobody has seen.
    disordered = (confident < SHORTEST_UNMATCHED) & (confident < MOSTLY_MASKED * lengths)
    reasons = [disordered, confident < SHORTEST_NEW]
    return np.select(reasons, [Cause.DISORDERED.value, Cause.TOO_SHORT.value], NO_MATCH)


def _place_columns(queries: Index, members: Rows, regions: list[Region]) -> dict[str, pa.Array]:
    numbering = queries.numbering
    ends = np.array([(region.start, region.stop - 1) for region in regions])
    first, last = numbering.residues(members[:, None], ends).T
    return {
        "query": queries.structures.table["id"].take(number_column(members)),
        "start": number_column(numbering.numbers[first]),
        "end": number_column(numbering.numbers[last]),
        "range": numbering.range_column(first, last),
    }


def _label_columns(
    labels: Labels, rows: Rows, regions: list[Region], otherwise: list[str]
) -> dict[str, pa.Array]:
    def confidence(level: str | None = None) -> pa.Array:
        values = np.array([r.confidences.get(level or r.level or "", np.nan) for r in regions])
        return number_column(values, ~np.isnan(values))

    def name(region: Region, row: int, unmatched: str) -> str:
        if region.level:
            return labels.levels[region.level][row]
        return AMBIGUOUS if region.ambiguous else unmatched

    names = [name(*each) for each in zip(regions, rows, otherwise, strict=True)]
    return {
        "label": text_column(names),
        "level": text_column([region.level for region in regions]),
        "confidence": confidence(),
        **{f"{level}_confidence": confidence(level) for level in LEVELS},
        "target_label": text_column([labels.labels[row] if row >= 0 else None for row in rows]),
    }


def _left_out(queries: Index) -> pa.Table:
    """A query that is disordered, too short or unreadable has its cause for a label."""
    ids, causes = queries.structures.failures()
    known = {"query": text_column(ids), "label": text_column(causes)}
    columns = [
        known.get(field.name, pa.nulls(len(ids), field.type)) for field in CLASSIFICATION.schema
    ]
    return pa.table(columns, schema=CLASSIFICATION.schema)
