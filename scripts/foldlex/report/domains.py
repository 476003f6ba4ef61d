"""The domains that the page lists: where each lies, what it was called, and its own hits."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldlex.align.tm_align import MIN_TM
from foldlex.classify.novelty import DomainRow
from foldlex.classify.table import KNOWN
from foldlex.classify.transfer import MIN_NEW_LENGTH, MIN_NEW_PLDDT
from foldlex.core.ragged import concat_ranges, offsets_of, ranks
from foldlex.core.types import Mask, Rows
from foldlex.domains.cutting import cut
from foldlex.domains.ranges import DomainRange, locate_ranges, parse_range
from foldlex.domains.table import Domains, Segment
from foldlex.encoder.model import Model
from foldlex.index.index import MIN_RESIDUES, Index
from foldlex.io.columns import number_column, ragged_values
from foldlex.io.tables import column_batches, large_batches
from foldlex.report.atlas import Atlas
from foldlex.report.columns import Ids
from foldlex.report.hits import HIT_COLUMNS, HitList, hit_list, joined, pairs_in, taken
from foldlex.structures.collection import Structures

MAX_CLASSIFIED = 100_000  # Domains listed for structures that have no backbone in the page.
HITS_LISTED = 5  # For each domain of a chain that has several.
MIN_COVERED = 0.5  # The share of a domain that a hit must span to be one of its hits.

_CELLS = (
    *("range", "length", "plddt", "boundary_confidence", "novelty", "label", "name", "level"),
    *("confidence", "fold_confidence", "target", "target_label", "evalue", "identity", "tm", "ttm"),
)


@dataclass
class PageDomains:
    """The classification's domains, or without a reference the parser's, in their chains' order."""

    atlas: Atlas
    shown: Mask  # (structures,) whether the page has its backbone
    backbones: Structures  # Those structures.
    listed: Mask  # (structures,) whether its domains are here
    chain: Rows  # (domains,) each one's structure
    rows: list[DomainRow]

    @classmethod
    def of(cls, atlas: Atlas, shown: Mask, backbones: Structures) -> Self:
        """The domains of the `shown` structures, and the verdicts on as many others as fit."""
        if atlas.run.has("classification"):
            by_chain = dict(enumerate(atlas.domains))
            listed = shown | (np.cumsum(list(map(len, atlas.domains))) <= MAX_CLASSIFIED)
        else:
            by_chain, listed = _parsed_domains(atlas, shown), shown
        found = [(n, row) for n in np.flatnonzero(listed).tolist() for row in by_chain.get(n, ())]
        chain = np.array([n for n, _ in found], np.int64)
        return cls(atlas, shown, backbones, listed, chain, [row for _, row in found])

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self, name: str) -> list[Any]:
        """One property of every domain, or None for those that lack it."""
        return [row.get(name) for row in self.rows]

    def data(self) -> dict[str, Any]:
        """The lists for ``static/domains.js``."""
        cells = {name: list(map(_rounded, self.cells(name))) for name in _CELLS}
        return {
            "listed": self.listed,
            "offsets": self._offsets,
            "cells": {name: values for name, values in cells.items() if any(values)},
            "segmentOffsets": self._segment_offsets,
            "segments": self._bounds,
            "limits": {"tm": MIN_TM.tolist(), "plddt": MIN_NEW_PLDDT, "length": MIN_NEW_LENGTH},
        }

    def hits(self, table: str, targets: Ids) -> HitList:
        """The best hits of each domain of a chain that has several, with domains for queries.

        The table of repeats counts too: it has the hits to a chain's second copy of a domain.
        """
        run, ids, best = self.atlas.run, self.atlas.ids, joined([])
        if not self._has_several.any():
            return best
        for name in filter(run.has, (table, f"{table}.repeats")):
            for batch in large_batches(run.path(name), HIT_COLUMNS, max(len(ids), len(targets))):
                rows, query, target = pairs_in(batch, ids, targets)
                kept = self._has_several[query] & (self.shown[target] if targets is ids else True)
                rows, query, target = rows[kept], query[kept], target[kept]
                hit, domain = self._covered(query, batch["qrange"].take(number_column(rows)))
                best = joined([best, hit_list(batch, rows[hit], domain, target[hit])])
                best = taken(best, np.lexsort([best["evalue"], best["query"]]))
                best = taken(best, ranks(best["query"]) < HITS_LISTED)
        return best

    def nearest(self, reference: Ids) -> HitList:
        """The `query` domains that are drawn with the `target` of their verdict.

        A chain's only domain is left out if it is known, since the chain's hits have that target.
        """
        target = reference.rows_of(self.cells("target"))
        is_known = np.array([cell == KNOWN for cell in self.cells("novelty")], bool)
        is_drawn = (target >= 0) & (self._lengths > 0) & (~is_known | self._has_several[self.chain])
        query = np.flatnonzero(is_drawn)
        return {"query": query, "target": target[query], "is_known": is_known[query]}

    def encoded(self, domains: list[int], model: Model) -> tuple[Index, Rows]:
        """An index of these `domains`, cut out; and every domain's member of it, or -1."""
        names = list(map(str, range(len(self))))
        chosen = Domains(names, self._segments).take(domains)
        chains = self.backbones.take(np.unique(Ids(self.backbones.ids).rows_of(chosen.parents)))
        pieces = cut(chains, chosen).require_length(MIN_RESIDUES, quiet=True)
        return Index.encode(pieces, model, self.atlas.run.threads), Ids(pieces.ids).rows_of(names)

    @cached_property
    def _offsets(self) -> Rows:
        return offsets_of(np.bincount(self.chain, minlength=len(self.shown)))

    @cached_property
    def _has_several(self) -> Mask:
        """(structures,) whether it is shown, and has two domains or more."""
        return self.shown & (np.diff(self._offsets) > 1)

    @cached_property
    def _segments(self) -> list[list[Segment]]:
        """Those of each domain; none if its chain is not shown."""
        ids = self.atlas.ids.names
        ranges = [
            DomainRange(str(number), ids[chain], parse_range(text))
            for number, (chain, text) in enumerate(
                zip(self.chain, self.cells("range"), strict=True)
            )
            if text and self.shown[chain]
        ]
        located = locate_ranges(ranges, self.backbones) if ranges else Domains([], [])
        found = dict(zip(located.ids, located.segments, strict=True))
        return [found.get(str(number), []) for number in range(len(self))]

    @cached_property
    def _segment_offsets(self) -> Rows:
        return offsets_of(np.array(list(map(len, self._segments)), np.int64))

    @cached_property
    def _bounds(self) -> Rows:
        """(segments, 2) where each starts and stops along its chain."""
        bounds = [(each.start, each.stop) for segments in self._segments for each in segments]
        return np.array(bounds, np.int64).reshape(-1, 2)

    @cached_property
    def _lengths(self) -> Rows:
        return np.diff(offsets_of(np.diff(self._bounds).ravel())[self._segment_offsets])

    def _covered(self, chain: Rows, ranges: pa.ChunkedArray) -> tuple[Rows, Rows]:
        """Pairs of one of `ranges`, each on its `chain`, and a domain that it spans enough of."""
        numbers, counts = _range_ends(ranges)
        ends = self._positions(np.repeat(chain, counts), numbers).reshape(-1, 2)
        hit = np.repeat(np.arange(len(chain)), counts // 2)
        # Each segment of a range meets each segment of its chain's domains.
        edges = self._segment_offsets[self._offsets]
        meetings = np.diff(edges)[chain[hit]]
        segment = concat_ranges(edges[chain[hit]], meetings)
        (first, last), (start, stop) = np.repeat(ends, meetings, axis=0).T, self._bounds[segment].T
        overlap = np.maximum(np.minimum(last + 1, stop) - np.maximum(first, start), 0)
        domain = np.searchsorted(self._segment_offsets, segment, "right") - 1
        pairs, pair = np.unique(np.repeat(hit, meetings) * len(self) + domain, return_inverse=True)
        hit, domain = np.divmod(pairs, len(self))
        is_enough = np.bincount(pair, overlap) >= MIN_COVERED * self._lengths[domain]
        return hit[is_enough], domain[is_enough]

    def _positions(self, chain: Rows, numbers: Rows) -> Rows:
        """Where along its `chain` each of the file's residue `numbers` first comes.

        The numbers need not rise: a fusion partner's often start at 1001, within the chain.
        """
        keys, positions = self._sorted_residues
        return positions[np.searchsorted(keys, (chain << 32) + numbers).clip(max=len(keys) - 1)]

    @cached_property
    def _sorted_residues(self) -> tuple[Rows, Rows]:
        numbers, counts = ragged_values(self.backbones.table["residue_numbers"], np.int32)
        keys = (np.repeat(np.flatnonzero(self.shown), counts) << 32) + numbers
        order = np.argsort(keys, kind="stable")
        return keys[order], concat_ranges(np.zeros_like(counts), counts)[order]


def _parsed_domains(atlas: Atlas, shown: Mask) -> dict[int, list[DomainRow]]:
    """The rows of domains.parquet for each shown structure. It has none for cut-out domains."""
    found: dict[int, list[DomainRow]] = defaultdict(list)
    if not atlas.run.has("domains"):
        return found
    columns = ["structure", "range", "length", "confidence", "plddt"]
    for table in column_batches(atlas.run.path("domains"), columns):
        chain = atlas.ids.rows_of(table["structure"])
        rows = np.flatnonzero((chain >= 0) & shown[chain])
        for number, row in zip(
            chain[rows], table.take(number_column(rows)).to_pylist(), strict=True
        ):
            row["boundary_confidence"] = row.pop("confidence")
            found[int(number)].append(row)
    return found


def _range_ends(ranges: pa.ChunkedArray) -> tuple[Rows, Rows]:
    """The numbers in texts such as ``27A..140,200..260``, end to end, and how many each has."""
    plain = pc.replace_substring_regex(ranges, "[^-0-9.,]", "")
    numbers = pc.split_pattern_regex(plain, r"\.\.|,").cast(pa.list_(pa.int64()))
    return ragged_values(numbers, np.int64)


def _rounded(cell: Any) -> Any:
    """A float with only the digits that anyone reads, or None for one that is not finite."""
    if not isinstance(cell, float):
        return cell
    return float(f"{cell:.4g}") if np.isfinite(cell) else None
