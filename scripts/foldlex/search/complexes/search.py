"""Search complexes against complexes, into data frames or files."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import batches_of, in_runs, progress
from foldlex.core.types import Rows
from foldlex.core.wording import counted
from foldlex.encoder.model import Model
from foldlex.index.sources import Searchable
from foldlex.io.ownership import OwnedFolder, refilling
from foldlex.io.tables import side_tables, table_writer, write_table
from foldlex.search.complexes.collection import Complexes, as_both_sides
from foldlex.search.complexes.pairs import Candidates, align_complex_pairs
from foldlex.search.complexes.settings import ComplexSearchSettings
from foldlex.search.complexes.tables import (
    COMPLEX_HITS,
    ComplexHit,
    complex_hit_table,
    superposed_molecules,
)
from foldlex.search.settings import SearchSettings
from foldlex.search.tables import UNMATCHED, unmatched_table
from foldlex.structures.schema import SKIPPED
from foldlex.structures.superposed import FILES_AT_ONCE, safe_file_name, write_superposed_into

log = logging.getLogger(__name__)

SIDE_TABLES = {"unmatched": UNMATCHED, "skipped": SKIPPED}
_BATCH_QUERIES, _BATCH_PAIRS = 64, 100_000


def search_complexes(
    queries: Searchable,
    targets: "Searchable | None",
    settings: SearchSettings,
    min_tm: float,
    superposed: Path | None,
    output: Path | None,
    model: Model,
    threads: int | None,
) -> list[pa.Table] | None:
    """The tables of a `SearchResult`, which has no repeats; or nothing, if they go to `output`."""
    limits = ComplexSearchSettings(min_tm)
    settings.require_alignments()
    if settings.alignment or (output and output.suffix.lower() == ".m8"):
        raise InputError("aligned sequences and .m8 files are for single chains, not complexes")
    sides = as_both_sides(queries, targets, model, threads)
    search = _Search(*sides, settings, limits, superposed, threads)
    if output:
        search.write(output)
        return None
    hits = pa.concat_tables(search.tables())
    return [hits, hits[:0], search.unmatched(), search.skipped()]


class _Search:
    """One search, whose hits come some queries at a time."""

    def __init__(
        self,
        queries: Complexes,
        targets: Complexes,
        settings: SearchSettings,
        limits: ComplexSearchSettings,
        superposed: Path | None,
        threads: int | None,
    ) -> None:
        self.queries, self.targets = queries, targets
        self.settings, self.superposed, self.threads = settings, superposed, threads
        self.min_tm = limits.min_tm
        self._finds_itself, self._finds_others = np.zeros((2, len(queries)), bool)

    def tables(self) -> Generator[pa.Table, None, None]:
        """Batches of the hits: by query, with its hit to itself first, then by falling `qtm`."""
        with refilling(self.superposed) as folder:
            for pairs in self._candidates():
                hits = self._ranked(self._align(pairs))
                if folder:
                    self._write_superposed(hits, folder)
                yield complex_hit_table(self.queries, self.targets, hits)

    def unmatched(self) -> pa.Table:
        """The queries that found no other complex. It is known once `tables` is used up."""
        return unmatched_table(
            self.queries.ids, self._finds_itself, self._finds_others, self.queries.failures()
        )

    def skipped(self) -> pa.Table:
        """The inputs of both sides that were left out."""
        sides = [self.queries] if self.queries is self.targets else [self.queries, self.targets]
        return pa.concat_tables([side.structures.skipped for side in sides])

    def write(self, path: Path) -> None:
        """Write the hits to `path`, and the side tables beside it."""
        settings = asdict(self.settings) | {"min_tm": self.min_tm}
        provenance = {"model": self.queries.index.model.id, "settings": settings}
        unmatched_path, skipped_path = side_tables(path, SIDE_TABLES)
        count = 0
        with table_writer(path, COMPLEX_HITS, provenance) as add, closing(self.tables()) as tables:
            for table in tables:
                add(table)
                count += table.num_rows
            unmatched = self.unmatched()
            write_table(unmatched, unmatched_path, UNMATCHED, provenance)
            write_table(self.skipped(), skipped_path, SKIPPED)
        queries = counted(len(self.queries), "complex", "complexes")
        log.info("Wrote %s for %s to %s", counted(count, "hit"), queries, path)
        if alone := unmatched.num_rows:
            log.info("%s found no other complex: see %s", f"{alone:,}", unmatched_path)

    def _candidates(self) -> Iterator[Rows]:
        """Batches of (pairs, 2), each with all the pairs of its queries."""
        choose: Callable[[Rows], Rows] = self._all_pairs
        if not self.settings.exhaustive:
            choose = Candidates(self.queries, self.targets, self.settings, self.threads).of
        runs = map(choose, in_runs(np.arange(len(self.queries)), _BATCH_QUERIES))
        return map(np.concatenate, batches_of(runs, len, _BATCH_PAIRS))

    def _all_pairs(self, queries: Rows) -> Rows:
        count = len(self.targets)
        return np.column_stack([np.repeat(queries, count), np.tile(np.arange(count), len(queries))])

    def _align(self, pairs: Rows) -> list[ComplexHit]:
        """The pairs that are alike enough. One that comes in both directions is aligned once."""
        is_mirrored = np.zeros(len(pairs), bool)
        if self.queries is self.targets:
            query, target = pairs.T
            size = len(self.queries)
            is_mirrored = (query != target) & np.isin(target * size + query, query * size + target)
            is_wanted = ~is_mirrored | (query < target)
            pairs, is_mirrored = pairs[is_wanted], is_mirrored[is_wanted]
        found = align_complex_pairs(self.queries, self.targets, pairs, self.min_tm, self.threads)
        hits = []
        for (one, other), mirrored, alignment in zip(
            pairs.tolist(), is_mirrored, progress(found, "Aligning", len(pairs)), strict=True
        ):
            if alignment:
                hits.append(ComplexHit(one, other, alignment))
                if mirrored:
                    hits.append(ComplexHit(other, one, alignment.swapped()))
        return hits

    def _ranked(self, hits: list[ComplexHit]) -> list[ComplexHit]:
        hits.sort(
            key=lambda hit: (hit.query, -self._is_self(hit), -hit.alignment.tm[0], hit.target)
        )
        for hit in hits:
            (self._finds_itself if self._is_self(hit) else self._finds_others)[hit.query] = True
        by_query = groupby(hits, lambda hit: hit.query)
        return [hit for _, group in by_query for hit in list(group)[: self.settings.max_hits]]

    def _is_self(self, hit: ComplexHit) -> bool:
        has_same_id = self.queries.ids[hit.query] == self.targets.ids[hit.target]
        return has_same_id and bool(hit.alignment.tm.min() > 0.9999)

    def _write_superposed(self, hits: list[ComplexHit], folder: OwnedFolder) -> None:
        """Write a file for each hit but a self hit, named by both ids."""
        others = (hit for hit in hits if not self._is_self(hit))

        def chains(hit: ComplexHit) -> int:
            return int(self.queries.chain_counts[hit.query])

        for batch in batches_of(others, chains, FILES_AT_ONCE):
            ids = [(self.queries.ids[hit.query], self.targets.ids[hit.target]) for hit in batch]
            names = ["+".join(map(safe_file_name, pair)) for pair in ids]
            molecules = superposed_molecules(self.queries, self.targets, batch)
            write_superposed_into(folder, dict(zip(names, molecules, strict=True)))
