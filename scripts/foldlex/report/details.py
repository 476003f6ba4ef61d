"""What a click on a structure shows: its backbone, and its best hits superposed on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.ragged import offsets_of
from foldlex.io.batches import BATCH_ROWS, column_batches
from foldlex.io.columns import number_column, ragged_values
from foldlex.report.atlas import Atlas
from foldlex.report.columns import Ids, Rows, picked
from foldlex.report.hits import HitSummary, summarise_hits
from foldlex.report.index_view import IndexView, Superpositions
from foldlex.report.novelty import regions_of
from foldlex.structures.schema import plddt_by_residue

# These keep a page under 25 MB, and the aligning within seconds.
MOST_STRUCTURES, MOST_RESIDUES, MOST_REFERENCE_RESIDUES = 10_000, 2_500_000, 700_000
MOST_PAIRS, LISTED = 20_000, 10  # Superposed in all; hits listed for each structure.
STEPS_AN_ANGSTROM = 10
_TRACE = ["ca", "plddt"]


@dataclass
class PageDetails:
    atlas: Atlas

    @cached_property
    def shown(self) -> NDArray[np.bool_]:
        """Every structure if they fit, or else the representatives of the largest families."""
        lengths, levels = self.atlas.lengths, self.atlas.levels
        wanted = np.arange(len(lengths))
        if len(lengths) > MOST_STRUCTURES or lengths.sum() > MOST_RESIDUES:
            sample = np.random.default_rng(0).permutation(wanted)
            wanted = next(iter(levels.values())).representatives if levels else sample
        shown = np.zeros(len(lengths), bool)
        shown[wanted[np.cumsum(lengths[wanted]) <= MOST_RESIDUES][:MOST_STRUCTURES]] = True
        return shown

    @cached_property
    def superposed_each(self) -> int:
        tables = self.atlas.run.has("hits") + (self.atlas.run.reference is not None)
        each = MOST_PAIRS // max(tables * self.shown.sum(), 1)
        return int(np.clip(each, 1, LISTED))

    @cached_property
    def hits(self) -> HitSummary | None:
        run, ids = self.atlas.run, self.atlas.ids
        if not run.has("hits"):
            return None
        clusters = {name: level.codes for name, level in self.atlas.levels.items()}
        return summarise_hits(run.path("hits"), ids, ids, LISTED, self.shown, clusters)

    def data(self) -> dict[str, Any]:
        """Chains are numbered through the structures, then through the reference's hits."""
        atlas, run = self.atlas, self.atlas.run
        lengths, traces = atlas.lengths * self.shown, [self._own_traces()]
        data: dict[str, Any] = {"hits": {}, "reference": {"ids": [], "labels": []}}
        if run.has("classification"):
            data["regions"] = regions_of(run, atlas.ids)
        if self.hits:
            members = self._members[self.hits.best["target"]]
            data["hits"]["own"] = self._superposed(self.hits, run.encodings, members)
        if reference := run.reference:
            path, ids = run.path("reference_hits"), Ids(reference.ids)
            hits = summarise_hits(path, atlas.ids, ids, LISTED, self.shown, {})
            members, target = np.unique(hits.best["target"], return_inverse=True)
            scores, first = np.zeros(len(members)), self._is_among_first(hits)
            np.maximum.at(scores, target[first], hits.best["score"][first])
            sizes = _drawn_lengths(reference, members, scores)
            drawn = np.where(sizes[target] > 0, members[target], -1)
            data["hits"]["reference"] = self._superposed(hits, reference, drawn)
            data["hits"]["reference"]["target"] = target + len(atlas.ids)
            labels = picked(atlas.reference_labels or [None] * len(ids), members)
            data["reference"] = {"ids": picked(ids.names, members), "labels": labels}
            traces.append(reference.columns(members[sizes > 0], _TRACE))
            lengths = np.r_[lengths, sizes]
        return {**data, "offsets": offsets_of(lengths), **_backbones(traces, lengths[lengths > 0])}

    @cached_property
    def _members(self) -> Rows:
        """Each structure's row in the index, or -1."""
        encodings = self.atlas.run.encodings
        return Ids(encodings.ids if encodings else []).rows_of(self.atlas.ids.names)

    def _is_among_first(self, hits: HitSummary) -> NDArray[np.bool_]:
        query = hits.best["query"]
        return np.arange(len(query)) - np.searchsorted(query, query) < self.superposed_each

    def _own_traces(self) -> pa.Table:
        tables, first = [], 0
        for table in column_batches(self.atlas.run.path("structures"), _TRACE, BATCH_ROWS):
            rows = np.flatnonzero(self.shown[first : first + table.num_rows])
            tables.append(table.take(number_column(rows)))
            first += table.num_rows
        return pa.concat_tables(tables)

    def _superposed(
        self, hits: HitSummary, targets: IndexView | None, members: Rows
    ) -> dict[str, np.ndarray]:
        """`members` are the hits' rows in `targets`, or -1 for those not to be superposed."""
        run, best = self.atlas.run, dict(hits.best)
        query = best.pop("query")
        found = Superpositions.empty(len(query))
        members = np.where(self._is_among_first(hits), members, -1)
        if run.encodings and targets:
            by_cluster = np.lexsort([query, *(x.codes[query] for x in self.atlas.levels.values())])
            rows = by_cluster[np.minimum(self._members[query], members)[by_cluster] >= 0]
            asked = self._members[query[rows]], members[rows]
            some = run.encodings.superpose(targets, *asked, run.threads)
            for whole, part in zip(found, some, strict=True):
                whole[rows] = part
        offsets = offsets_of(np.bincount(query, minlength=len(self.atlas.ids)))
        best["log_evalue"] = np.log10(np.maximum(best.pop("evalue"), 1e-300))
        numbers = {name: _coarse(values) for name, values in (best | found._asdict()).items()}
        return {"offsets": offsets, "counts": hits.counts, **numbers}


def _drawn_lengths(reference: IndexView, members: Rows, scores: np.ndarray) -> Rows:
    """0 for the members that do not fit in the page; those with the best scores do."""
    lengths = np.array(reference.columns(members, ["length"])["length"].to_pylist(), np.int64)
    lengths[scores == 0] = 0
    order = np.argsort(-scores, kind="stable")
    lengths[order[np.cumsum(lengths[order]) > MOST_REFERENCE_RESIDUES]] = 0
    return lengths


def _coarse(values: np.ndarray) -> np.ndarray:
    """Digits that nobody sees would not compress."""
    return np.round(values * 2.0**14) / 2**14 if values.dtype.kind == "f" else values


def _backbones(traces: list[pa.Table], lengths: Rows) -> dict[str, np.ndarray]:
    """Each Cα as a step from the one before, with signs folded in: 0, -1, 1, ... as 0, 1, 2, ..."""
    table, offsets = pa.concat_tables(traces), offsets_of(lengths)
    ca = ragged_values(table["ca"], np.float32)[0].reshape(-1, 3)
    places = np.rint(ca * STEPS_AN_ANGSTROM).astype(np.int32)
    steps = np.diff(places, axis=0, prepend=places[:1])
    steps[offsets[:-1]] = places[offsets[:-1]]
    plddt = np.rint(np.nan_to_num(plddt_by_residue(table, offsets))).astype(np.uint8)
    return {"steps": (steps << 1) ^ (steps >> 31), "plddt": plddt, "scale": STEPS_AN_ANGSTROM}
