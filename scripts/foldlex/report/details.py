"""What a click on a structure shows: its backbone, and its best hits superposed on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from foldlex.core.ragged import offsets_of
from foldlex.core.types import Float64s, Mask, Rows
from foldlex.index.index import Index
from foldlex.io.columns import number_column, numbers_of, ragged_values
from foldlex.io.tables import BATCH_ROWS, column_batches
from foldlex.report.atlas import Atlas
from foldlex.report.columns import Ids, picked
from foldlex.search.alignments import Superpositions, superpose_pairs
from foldlex.structures.schema import plddt_by_residue

# These keep a page under 25 MB, and its superpositions within seconds.
MAX_STRUCTURES = 10_000
MAX_RESIDUES = 2_500_000
MAX_REFERENCE_RESIDUES = 700_000
MAX_SUPERPOSITIONS = 20_000
HITS_LISTED = 10  # For each structure.

STEPS_PER_ANGSTROM = 10  # The precision of a backbone.
HIT_COLUMNS = ("score", "evalue", "p_superfamily", "p_fold", "identity")
_BACKBONE_COLUMNS = ["ca", "plddt"]


@dataclass(frozen=True)
class HitSummary:
    """What the page keeps of a table of hits. A structure's hit to itself is left out."""

    counts: Rows  # (queries,)
    best: dict[str, np.ndarray]  # `query`, `target` and `HIT_COLUMNS`: by query, best first.
    scatter: float  # The sum of the squared scores.
    within: dict[str, Float64s]  # For each level, each cluster's sum of scores between members.


@dataclass
class PageDetails:
    """The backbones, hits and superpositions of as many structures as fit in a page."""

    atlas: Atlas

    @cached_property
    def shown(self) -> Mask:
        """Which structures have details: all if they fit, else the largest families' heads."""
        lengths, levels = self.atlas.lengths, list(self.atlas.levels.values())
        if len(lengths) <= MAX_STRUCTURES and lengths.sum() <= MAX_RESIDUES:
            return np.ones(len(lengths), bool)
        if levels:
            preferred = levels[0].representatives
        else:
            preferred = np.random.default_rng(0).permutation(len(lengths))
        shown = np.zeros(len(lengths), bool)
        shown[preferred[np.cumsum(lengths[preferred]) <= MAX_RESIDUES][:MAX_STRUCTURES]] = True
        return shown

    @cached_property
    def hits(self) -> HitSummary | None:
        """The hits among the run's own structures."""
        run, ids = self.atlas.run, self.atlas.ids
        if not run.has("hits"):
            return None
        clusters = {name: level.codes for name, level in self.atlas.levels.items()}
        return _summarise_hits(run.path("hits"), ids, ids, self.shown, clusters)

    def data(self) -> dict[str, Any]:
        """The arrays for ``static/inspector.js``.

        Chains are numbered through the structures, and then through the reference's hits.
        """
        atlas, run = self.atlas, self.atlas.run
        lengths, backbones = np.where(self.shown, atlas.lengths, 0), [self._shown_backbones()]
        data: dict[str, Any] = {"hits": {}, "reference": {"ids": [], "labels": []}}
        if run.has("classification"):
            data["domains"] = atlas.domains
        if self.hits:
            members = self._index_rows[self.hits.best["target"]]
            data["hits"]["own"] = self._hit_data(self.hits, run.index, members)
        if reference := run.reference:
            path, ids = run.path("reference_hits"), Ids(reference.structures.ids)
            hits = _summarise_hits(path, atlas.ids, ids, self.shown, {})
            members, member_of_hit = np.unique(hits.best["target"], return_inverse=True)
            best_scores, superposed = np.zeros(len(members)), self._is_superposed(hits)
            np.maximum.at(best_scores, member_of_hit[superposed], hits.best["score"][superposed])
            drawn_lengths = _drawn_lengths(reference, members, best_scores)
            drawn = np.where(drawn_lengths > 0, members, -1)
            data["hits"]["reference"] = self._hit_data(hits, reference, drawn[member_of_hit])
            data["hits"]["reference"]["target"] = member_of_hit + len(atlas.ids)
            labels = picked(atlas.reference_labels or [None] * len(ids), members)
            data["reference"] = {"ids": picked(ids.names, members), "labels": labels}
            backbones.append(
                reference.take(drawn[drawn >= 0]).structures.table.select(_BACKBONE_COLUMNS)
            )
            lengths = np.concatenate([lengths, drawn_lengths])
        packed = _packed_backbones(pa.concat_tables(backbones), lengths[lengths > 0])
        return {**data, "offsets": offsets_of(lengths), **packed}

    @cached_property
    def _index_rows(self) -> Rows:
        """Each structure's row in the index, or -1."""
        index = self.atlas.run.index
        return Ids(index.structures.ids if index else []).rows_of(self.atlas.ids.names)

    def _is_superposed(self, hits: HitSummary) -> Mask:
        """Whether each hit is within its query's share of `MAX_SUPERPOSITIONS`."""
        run = self.atlas.run
        tables = 2 if run.has("hits") and run.reference else 1
        share = MAX_SUPERPOSITIONS // max(tables * int(self.shown.sum()), 1)
        return _ranks(hits.best["query"]) < max(share, 1)

    def _shown_backbones(self) -> pa.Table:
        tables, first = [], 0
        path = self.atlas.run.path("structures")
        for table in column_batches(path, _BACKBONE_COLUMNS, BATCH_ROWS):
            rows = np.flatnonzero(self.shown[first : first + table.num_rows])
            tables.append(table.take(number_column(rows)))
            first += table.num_rows
        return pa.concat_tables(tables)

    def _hit_data(
        self, hits: HitSummary, targets: Index | None, target_rows: Rows
    ) -> dict[str, np.ndarray]:
        """Hits with their superpositions; `target_rows` is -1 where the target is not drawn."""
        run, best = self.atlas.run, dict(hits.best)
        query = best.pop("query")
        superpositions = Superpositions.empty(len(query))
        if run.index and targets:
            query_rows = self._index_rows[query]
            wanted = self._is_superposed(hits) & (query_rows >= 0) & (target_rows >= 0)
            # Aligning is quickest when like queries follow one another.
            order = np.lexsort([query, *(x.codes[query] for x in self.atlas.levels.values())])
            rows = order[wanted[order]]
            found = superpose_pairs(
                run.index, targets, query_rows[rows], target_rows[rows], run.threads
            )
            for column, values in zip(superpositions, found, strict=True):
                column[rows] = values
        best["log_evalue"] = np.log10(np.maximum(best.pop("evalue"), 1e-300))
        columns = best | superpositions._asdict()
        return {
            "offsets": offsets_of(np.bincount(query, minlength=len(self.atlas.ids))),
            "counts": hits.counts,
            **{name: _rounded(values) for name, values in columns.items()},
        }


def _summarise_hits(
    path: Path, queries: Ids, targets: Ids, shown: Mask, clusters: Mapping[str, Rows]
) -> HitSummary:
    """Make one pass over a table of hits, which may be far larger than memory.

    The best hits of each `shown` query are kept; in an all against all, those to shown targets.
    """
    all_against_all = queries is targets
    counts, kept_counts = np.zeros((2, len(queries)), np.int64)
    within = {level: np.zeros(codes.max() + 1) for level, codes in clusters.items()}
    scatter = 0.0
    batches = [{name: np.empty(0, int) for name in ("query", "target", *HIT_COLUMNS)}]
    for table in column_batches(path, ["query", "target", *HIT_COLUMNS]):
        query, target = queries.rows_of(table["query"]), targets.rows_of(table["target"])
        usable = (query >= 0) & (target >= 0)
        rows = np.flatnonzero(usable & (query != target) if all_against_all else usable)
        query, target, score = query[rows], target[rows], numbers_of(table["score"])[rows]
        counts += np.bincount(query, minlength=len(queries))
        scatter += np.square(score).sum(dtype=float)
        for level, codes in clusters.items():
            cluster = codes[query]
            inside = (cluster == codes[target]) & (cluster >= 0)
            within[level] += np.bincount(cluster[inside], score[inside], len(within[level]))

        kept = np.flatnonzero(shown[query] & shown[target] if all_against_all else shown[query])
        kept = kept[np.argsort(query[kept], kind="stable")]
        kept = kept[kept_counts[query[kept]] + _ranks(query[kept]) < HITS_LISTED]
        kept_counts += np.bincount(query[kept], minlength=len(queries))
        numbers = {name: numbers_of(table[name])[rows[kept]] for name in HIT_COLUMNS}
        batches.append({"query": query[kept], "target": target[kept], **numbers})
    best = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    order = np.argsort(best["query"], kind="stable")
    return HitSummary(counts, {name: best[name][order] for name in best}, scatter, within)


def _ranks(queries: Rows) -> Rows:
    """Each hit's rank, from 0, among those of its query; `queries` is sorted."""
    return np.arange(len(queries)) - np.searchsorted(queries, queries)


def _drawn_lengths(reference: Index, members: Rows, scores: Float64s) -> Rows:
    """The members' lengths, or 0 for those that do not fit in the page; the best scores do."""
    lengths = numbers_of(reference.take(members).structures.table["length"]).astype(np.int64)
    lengths[scores == 0] = 0
    order = np.argsort(-scores, kind="stable")
    lengths[order[np.cumsum(lengths[order]) > MAX_REFERENCE_RESIDUES]] = 0
    return lengths


def _rounded(values: np.ndarray) -> np.ndarray:
    """Floats without the digits that nobody sees, which would not compress."""
    return np.round(values * 2.0**14) / 2**14 if values.dtype.kind == "f" else values


def _packed_backbones(table: pa.Table, lengths: Rows) -> dict[str, Any]:
    """Each Cα as a step from the one before, since small numbers compress well."""
    offsets = offsets_of(lengths)
    ca = ragged_values(table["ca"], np.float32)[0].reshape(-1, 3)
    coordinates = np.rint(ca * STEPS_PER_ANGSTROM).astype(np.int32)
    steps = np.diff(coordinates, axis=0, prepend=coordinates[:1])
    steps[offsets[:-1]] = coordinates[offsets[:-1]]
    zigzag = (steps << 1) ^ (steps >> 31)  # 0, -1, 1, -2, ... become 0, 1, 2, 3, ...
    plddt = np.rint(np.nan_to_num(plddt_by_residue(table, offsets))).astype(np.uint8)
    return {"steps": zigzag, "plddt": plddt, "scale": STEPS_PER_ANGSTROM}
