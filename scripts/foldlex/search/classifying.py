"""Give each region of a query the label of its best hit, as far down as the hit supports it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.errors import InputError
from foldlex.files.tables import TableKind
from foldlex.labels import Labels, LabelSource, as_labels
from foldlex.search.calibration import LEVELS, Calibration
from foldlex.search.hits import HITS, hit_table
from foldlex.search.index import Searchable
from foldlex.search.library import Library
from foldlex.search.matching import same_region
from foldlex.search.model import ModelSource
from foldlex.search.pairs import Pairs, find_pairs
from foldlex.search.searching import encoded_sides
from foldlex.search.settings import LEAST_CONFIDENCE
from foldlex.structures.columns import number_column, text_column
from foldlex.structures.skips import Cause

if TYPE_CHECKING:
    import pandas as pd

NO_MATCH = "no match"
SHORTEST_UNMATCHED = 80  # Residues. A shorter stretch beside a labelled one is a linker or a tail.
MOSTLY_MASKED = 0.5
_EVIDENCE = ("target", "score", "evalue", "identity", "tcov", "trange")
_LEVEL_LIKE = {"class": "fold", "label": "superfamily"}  # For labels that have no such level.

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


class Region(NamedTuple):
    start: int  # Among the query's confident residues.
    stop: int
    hit: int  # The row of its best hit, or -1.
    confidences: dict[str, float]  # By level, broad to narrow.


def classify_structures(
    queries: Searchable,
    reference: Searchable,
    labels: LabelSource,
    *,
    least_confidence: float = LEAST_CONFIDENCE,
    model: ModelSource = None,
    threads: int | None = None,
) -> "pd.DataFrame":
    """One row for each region of each query: its label, or "no match", with the evidence.

    `labels` is a table's path or a mapping from the reference's ids. A SCOPe or CATH code is cut
    back to the narrowest level whose confidence is `least_confidence` or more.
    """
    labels = as_labels(labels)
    sides = encoded_sides(queries, reference, model, threads)
    return classification_table(*sides, labels, least_confidence, threads).to_pandas()


def classification_table(
    queries: Library, reference: Library, labels: Labels, least: float, threads: int | None
) -> pa.Table:
    if not 0 <= least <= 1:
        raise InputError("a confidence lies between 0 and 1")
    rows = labels.rows_for(reference.structures)
    if (rows < 0).any():
        reference = reference.take(np.flatnonzero(rows >= 0))
    classifier = _Classifier(queries, reference, labels, rows[rows >= 0], least)
    tables = [
        classifier.table(pairs)
        for pairs in find_pairs(queries, reference, "align", np.inf, threads)
    ]
    return pa.concat_tables([*tables, _left_out(queries)])


class _Classifier:
    def __init__(
        self,
        queries: Library,
        reference: Library,
        labels: Labels,
        rows: NDArray[np.int64],
        least: float,
    ) -> None:
        self.queries, self.reference, self.labels, self.rows, self.least = (
            queries,
            reference,
            labels,
            rows,
            least,
        )
        levels = labels.informative_levels
        self.codes = {level: labels.codes(level)[rows] for level in levels}
        self.calibration: Calibration = queries.model.calibration["align"]

    def table(self, pairs: Pairs) -> pa.Table:
        queries = self.queries
        edges = np.searchsorted(pairs.query, np.r_[pairs.asked, pairs.asked[-1] + 1])
        found = [
            (query, region)
            for query, (first, stop) in zip(pairs.asked, pairwise(edges), strict=True)
            for region in self._regions(query, pairs, np.arange(first, stop))
        ]
        members, regions = np.array([query for query, _ in found]), [region for _, region in found]
        start, stop, hit = np.array([region[:3] for region in regions]).T
        first, last = (queries.numbering.residues(members, at) for at in (start, stop - 1))
        evidence = hit_table(pairs.take(hit[hit >= 0]), queries, self.reference, "align")
        evidence = evidence.take(number_column(np.cumsum(hit >= 0) - 1, hit >= 0))

        masked = np.from_dlpack(queries.structures.table["masked_share"].combine_chunks())
        labelled = {query for query, region in found if self._level(region)}
        names, levels, of_targets = [], [], []
        for query, region in found:
            level = self._level(region)
            row = self.rows[pairs.target[region.hit]] if region.hit >= 0 else None
            floppy = (
                masked[query] > MOSTLY_MASKED
                and query not in labelled
                and region.stop < SHORTEST_UNMATCHED
            )
            unlabelled = Cause.DISORDERED.value if floppy else NO_MATCH
            names.append(
                self.labels.levels[level][row] if level and row is not None else unlabelled
            )
            levels.append(level)
            of_targets.append(None if row is None else self.labels.labels[row])

        def confidences(wanted: list[str | None]) -> pa.Array:
            values = np.array(
                [r.confidences.get(w or "", np.nan) for r, w in zip(regions, wanted, strict=True)]
            )
            return number_column(values, ~np.isnan(values))

        columns = {
            "query": queries.structures.table["id"].take(number_column(members)),
            "start": number_column(queries.numbering.numbers[first]),
            "end": number_column(queries.numbering.numbers[last]),
            "range": queries.numbering.range_column(first, last),
            "label": text_column(names),
            "level": text_column(levels),
            "confidence": confidences(levels),
            **{f"{level}_confidence": confidences([level] * len(regions)) for level in LEVELS},
            "target_label": text_column(of_targets),
            **{name: evidence[name] for name in _EVIDENCE},
        }
        return CLASSIFICATION.conform(pa.table(columns))

    def _level(self, region: Region) -> str | None:
        sure = [
            level for level, confidence in region.confidences.items() if confidence >= self.least
        ]
        return sure[-1] if sure else None

    def _regions(self, query: int, pairs: Pairs, hits: NDArray[np.int64]) -> list[Region]:
        """The best hit claims its range, then the best hit elsewhere, and so on."""
        length = self.queries.lengths[self.queries.encoding_of[query]]
        free, labelled, doubtful = np.ones(length, bool), [], []
        while len(hits):
            ranges = pairs.matches["range"][hits, 0]
            here = same_region(ranges, ranges[0])
            region = Region(*ranges[0], hits[0], self._confidences(query, pairs, hits[here]))
            start, stop = max(
                _runs(free, *ranges[0]), key=lambda run: run[1] - run[0], default=(0, 0)
            )
            if self._level(region) and 2 * (stop - start) > region.stop - region.start:
                labelled.append(region._replace(start=start, stop=stop))
                free[start:stop] = False
            elif not self._level(region):
                doubtful.append(region)
            hits = hits[~here]
        unmatched = [
            next(
                (
                    r._replace(start=start, stop=stop)
                    for r in doubtful
                    if start <= (r.start + r.stop) // 2 < stop
                ),
                Region(start, stop, -1, {}),
            )
            for start, stop in _runs(free, 0, length)
            if stop - start >= SHORTEST_UNMATCHED or not labelled
        ]
        return sorted(labelled + unmatched, key=lambda region: region.start)

    def _confidences(self, query: int, pairs: Pairs, hits: NDArray[np.int64]) -> dict[str, float]:
        """For the label of the first of `hits`, given how far behind the other labels come."""
        scores, targets = pairs.matches["score"][hits], pairs.target[hits]
        identical = self.reference.keys[targets[0]] == self.queries.keys[query]
        confidences, so_far = {}, 1.0
        for level, codes in self.codes.items():
            rival = scores[codes[targets] != codes[targets[0]]].max(initial=0, keepdims=True)
            if not identical or rival[0] >= scores[0]:
                own = self.calibration.label_confidence(
                    scores[:1], rival, _LEVEL_LIKE.get(level, level)
                )
                so_far = min(so_far, float(own[0]))
            confidences[level] = so_far
        return confidences


def _runs(free: NDArray[np.bool_], start: int, stop: int) -> Iterator[tuple[int, int]]:
    edges = start + np.flatnonzero(np.diff(free[start:stop], prepend=False, append=False))
    return zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)


def _left_out(queries: Library) -> pa.Table:
    """A query that is disordered, too short or unreadable has its cause for a label."""
    ids, causes = queries.structures.failures()
    known = {"query": text_column(ids), "label": text_column(causes)}
    columns = [
        known.get(field.name, pa.nulls(len(ids), field.type)) for field in CLASSIFICATION.schema
    ]
    return pa.table(columns, schema=CLASSIFICATION.schema)
