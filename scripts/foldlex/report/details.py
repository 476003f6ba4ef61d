"""What a click on a structure shows: its backbone, its domains, and its hits superposed on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from foldlex.core.ragged import offsets_of, ranks
from foldlex.core.types import Float64s, Mask, Rows
from foldlex.index.index import Index
from foldlex.io.columns import number_column, numbers_of, ragged_values
from foldlex.io.tables import BATCH_ROWS, column_batches
from foldlex.report.atlas import Atlas
from foldlex.report.columns import Ids, picked
from foldlex.report.complexes import PageComplexes, add_target_chains
from foldlex.report.domains import PageDomains
from foldlex.report.hits import HitList, HitSummary, summarise_hits
from foldlex.search.alignments import Superpositions, superpose_pairs
from foldlex.structures.collection import Structures
from foldlex.structures.schema import STRUCTURES, plddt_by_residue, skipped_table

# These keep a page under 25 MB, and its superpositions within seconds.
MAX_STRUCTURES = 10_000
MAX_RESIDUES = 2_500_000
MAX_REFERENCE_RESIDUES = 700_000
MAX_SUPERPOSITIONS = 20_000  # Of whole chains.
MAX_DOMAIN_SUPERPOSITIONS = 5_000
MAX_CUT_DOMAINS = 2_000  # A domain is encoded before it is superposed.

STEPS_PER_ANGSTROM = 10  # The precision of a backbone.
_BACKBONE_COLUMNS = ["ca", "plddt"]


@dataclass(frozen=True)
class _Side:
    """The chains in which hits were found: the run's own, or the reference's."""

    index: Index | None
    members: Rows  # For each target, its member of `index`; -1 if the page does not draw it.
    numbers: Rows  # For each target, its number among the page's chains.


@dataclass
class PageDetails:
    """The backbones, domains, hits and superpositions of as many structures as fit in a page."""

    atlas: Atlas
    complexes: PageComplexes | None = None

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
        return summarise_hits(run.path("hits"), ids, ids, self.shown, clusters)

    def data(self) -> dict[str, Any]:
        """The arrays for ``static/inspector.js``.

        Chains are numbered through the structures, and then through the reference's hits.
        """
        atlas, reference = self.atlas, self.atlas.run.reference
        lengths = np.where(self.shown, atlas.lengths, 0)
        backbones = [self._backbones.table.select(_BACKBONE_COLUMNS)]
        own = _Side(atlas.run.index, self._index_rows, np.arange(len(atlas.ids)))
        sides, ids, labels = {"own": own}, [], []
        if reference:
            members, drawn_lengths = self._reference_members(reference)
            drawn = members[drawn_lengths > 0]
            rows, numbers = np.full((2, len(reference)), -1)
            rows[drawn], numbers[members] = drawn, len(atlas.ids) + np.arange(len(members))
            sides["reference"] = sides["nearest"] = _Side(reference, rows, numbers)
            ids = picked(self._reference_ids.names, members)
            labels = picked(atlas.reference_labels or [None] * len(reference), members)
            backbones.append(reference.take(drawn).structures.table.select(_BACKBONE_COLUMNS))
            lengths = np.concatenate([lengths, drawn_lengths])
        codes = [*labels, *self._domains.cells("label"), *self._domains.cells("target_label")]
        if "label" in atlas.columns:
            codes += atlas.columns["label"].values
        return {
            "hits": {name: self._chain_hit_data(name, sides[name]) for name in self._chain_hits},
            "domains": self._domains.data() | {"hits": self._domain_hit_data(sides)},
            "complexHits": {
                name: [
                    hit | {"chains": sides[name].numbers[hit["chains"]].tolist()} for hit in hits
                ]
                for name, hits in self._complex_hits.items()
            },
            "reference": {"ids": ids, "labels": labels},
            "lineages": _lineages(codes, atlas.label_names),
            "offsets": offsets_of(lengths),
            **_packed_backbones(pa.concat_tables(backbones), lengths[lengths > 0]),
        }

    # What is listed.

    @cached_property
    def _backbones(self) -> Structures:
        """The shown structures."""
        tables, first = [], 0
        path = self.atlas.run.path("structures")
        for table in column_batches(path, STRUCTURES.schema.names, BATCH_ROWS):
            rows = np.flatnonzero(self.shown[first : first + table.num_rows])
            tables.append(table.take(number_column(rows)))
            first += table.num_rows
        return Structures(pa.concat_tables(tables), skipped_table([]))

    @cached_property
    def _domains(self) -> PageDomains:
        return PageDomains.of(self.atlas, self.shown, self._backbones)

    @cached_property
    def _index_rows(self) -> Rows:
        """Each structure's row in the index, or -1."""
        index = self.atlas.run.index
        return Ids(index.structures.ids if index else []).rows_of(self.atlas.ids.names)

    @cached_property
    def _reference_ids(self) -> Ids:
        reference = self.atlas.run.reference
        return Ids(reference.structures.ids if reference else [])

    @cached_property
    def _chain_hits(self) -> dict[str, HitSummary]:
        run, found = self.atlas.run, {"own": self.hits} if self.hits else {}
        if run.reference:
            path, ids = run.path("reference_hits"), self._reference_ids
            found["reference"] = summarise_hits(path, self.atlas.ids, ids, self.shown, {})
        return found

    @cached_property
    def _domain_hits(self) -> dict[str, HitList]:
        domains, found = self._domains, {}
        if self.atlas.run.reference:
            found["nearest"] = domains.nearest(self._reference_ids)
            found["reference"] = domains.hits("reference_hits", self._reference_ids)
        if self.hits:
            found["own"] = domains.hits("hits", self.atlas.ids)
        return found

    @cached_property
    def _complex_hits(self) -> dict[str, list[dict[str, Any]]]:
        run, found = self.atlas.run, {}
        if self.complexes and run.has("complexes/hits"):
            found["own"] = self.complexes.hits("complexes/hits", self.shown)
            add_target_chains(found["own"], run.read("structures", ["structure"])["structure"])
        if self.complexes and run.has("complexes/reference_hits") and run.reference:
            found["reference"] = self.complexes.hits("complexes/reference_hits", self.shown)
            add_target_chains(found["reference"], run.reference.structures.table["structure"])
        return found

    # What is superposed and drawn.

    def _is_superposed(self, hits: HitSummary) -> Mask:
        """Whether each hit is within its query's share of `MAX_SUPERPOSITIONS`."""
        share = MAX_SUPERPOSITIONS // max(len(self._chain_hits) * int(self.shown.sum()), 1)
        return ranks(hits.best["query"]) < max(share, 1)

    @cached_property
    def _superposed_on_domains(self) -> dict[str, Mask]:
        """For each of `_domain_hits`, the hits that fit within the limits.

        The targets of verdicts come first, those of unknown domains before all; then each
        domain's best hit, its second best, and so on.
        """
        lists = self._domain_hits
        if not lists:
            return {}
        turns = [
            hits["is_known"] if name == "nearest" else 2 + ranks(hits["query"])
            for name, hits in lists.items()
        ]
        domain = np.concatenate([hits["query"] for hits in lists.values()])
        order = np.argsort(np.concatenate(turns), kind="stable")
        firsts = np.sort(np.unique(domain[order], return_index=True)[1])
        is_cut = np.isin(domain[order], domain[order][firsts[:MAX_CUT_DOMAINS]])
        wanted = np.zeros(len(domain), bool)
        wanted[order[is_cut][:MAX_DOMAIN_SUPERPOSITIONS]] = True
        parts = np.split(wanted, np.cumsum(list(map(len, turns)))[:-1])
        return dict(zip(lists, parts, strict=True))

    def _reference_members(self, reference: Index) -> tuple[Rows, Rows]:
        """The members that the page names, and their lengths, or 0 for those that do not fit.

        Those that a verdict rests on are drawn first, and then those with the best scores.
        """
        of_chains, superposed = self._chain_hits["reference"], self._superposed_on_domains
        of_domains, nearest = self._domain_hits["reference"], self._domain_hits["nearest"]
        claims: list[tuple[Rows, Float64s | float]] = [
            (nearest["target"], np.where(superposed["nearest"], 2.0, 0)),
            (of_domains["target"], np.where(superposed["reference"], of_domains["score"], 0)),
            (
                of_chains.best["target"],
                np.where(self._is_superposed(of_chains), of_chains.best["score"], 0),
            ),
            *((hit["chains"], hit["qtm"]) for hit in self._complex_hits.get("reference", ())),
        ]
        merit = np.full(len(reference), -1.0)
        for targets, scores in claims:
            np.maximum.at(merit, targets, scores)
        members = np.flatnonzero(merit >= 0)
        lengths = numbers_of(reference.take(members).structures.table["length"]).astype(np.int64)
        lengths[merit[members] == 0] = 0
        order = np.argsort(-merit[members], kind="stable")
        lengths[order[np.cumsum(lengths[order]) > MAX_REFERENCE_RESIDUES]] = 0
        return members, lengths

    def _chain_hit_data(self, name: str, side: _Side) -> dict[str, Any]:
        hits, index = self._chain_hits[name], self.atlas.run.index
        query = hits.best["query"]
        members = np.where(self._is_superposed(hits), self._index_rows[query], -1)
        # Aligning is quickest when like queries follow one another.
        order = np.lexsort([query, *(level.codes[query] for level in self.atlas.levels.values())])
        found = self._superpositions(index, members, side, hits.best["target"], order)
        return _hit_data(hits.best, len(self.atlas.ids), side, found) | {"counts": hits.counts}

    def _domain_hit_data(self, sides: Mapping[str, _Side]) -> dict[str, Any]:
        """Each domain is cut out and superposed alone, so that the rest of its chain has no say."""
        lists, wanted, index = self._domain_hits, self._superposed_on_domains, self.atlas.run.index
        chosen = {int(row) for name in lists for row in lists[name]["query"][wanted[name]]}
        pieces, member_of = None, np.full(len(self._domains), -1)
        if index and chosen:
            pieces, member_of = self._domains.encoded(sorted(chosen), index.model)
        data = {}
        for name, hits in lists.items():
            members, side = np.where(wanted[name], member_of[hits["query"]], -1), sides[name]
            order = np.arange(len(members))
            found = self._superpositions(pieces, members, side, hits["target"], order)
            data[name] = _hit_data(hits, len(self._domains), side, found)
        return data

    def _superpositions(
        self, queries: Index | None, members: Rows, side: _Side, target: Rows, order: Rows
    ) -> Superpositions:
        """Of each `target` on its member of `queries`, unless that is -1; made in this `order`."""
        superpositions, targets = Superpositions.empty(len(target)), side.members[target]
        if queries and side.index:
            rows = order[(members[order] >= 0) & (targets[order] >= 0)]
            threads = self.atlas.run.threads
            found = superpose_pairs(queries, side.index, members[rows], targets[rows], threads)
            for column, values in zip(superpositions, found, strict=True):
                column[rows] = values
        return superpositions


def _hit_data(hits: HitList, queries: int, side: _Side, found: Superpositions) -> dict[str, Any]:
    """Query ``q`` has the hits from ``offsets[q]`` up to ``offsets[q + 1]``."""
    columns = hits | found._asdict() | {"target": side.numbers[hits["target"]]}
    offsets = offsets_of(np.bincount(columns.pop("query"), minlength=queries))
    if "evalue" in columns:
        columns["log_evalue"] = np.log10(np.maximum(columns.pop("evalue"), 1e-300))
    return {"offsets": offsets} | {
        name: values.tolist() if values.dtype == object else _rounded(values)
        for name, values in columns.items()
    }


def _lineages(labels: Iterable[str | None], names: Mapping[str, str]) -> list[list[Any]]:
    """Each label that has any, with the [code, name] of its levels from the fold down.

    >>> _lineages(["a.1.1.0", "b.1"], {"a": "All alpha", "a.1": "Globin-like"})
    [['a.1.1.0', [['a.1', 'Globin-like']]]]
    """
    lineages = []
    for label in sorted(set(filter(None, labels))):
        parts = label.split(".")
        codes = [*(".".join(parts[:count]) for count in range(2, len(parts))), label]
        if lineage := [[code, names[code]] for code in codes if code in names]:
            lineages.append([label, lineage])
    return lineages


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
