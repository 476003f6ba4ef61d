"""Search queries against targets, into data frames or files."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import map_ahead
from foldlex.core.types import Mask, PathLike
from foldlex.core.wording import counted
from foldlex.encoder.model import ModelSource
from foldlex.encoder.parameters import Mode
from foldlex.index.folder import is_path
from foldlex.index.index import Index
from foldlex.index.references import resolve_reference
from foldlex.index.sources import Searchable, as_indexes, model_for
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import number_column
from foldlex.io.outputs import check_outputs
from foldlex.io.ownership import refilling
from foldlex.io.tables import check_table_path, side_tables, table_writer, write_table
from foldlex.io.tsv import TsvWriter
from foldlex.search.complexes.settings import ComplexSearchSettings
from foldlex.search.first_run import compiling_the_aligner
from foldlex.search.hits import Hits, find_hits
from foldlex.search.settings import SearchSettings
from foldlex.search.tables import (
    HITS,
    REPEATS,
    UNMATCHED,
    hit_table,
    unmatched_table,
    with_aligned_sequences,
    with_last_columns,
    with_measures,
)
from foldlex.structures.listing import files_behind
from foldlex.structures.schema import SKIPPED

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

SIDE_TABLES = {"repeats": REPEATS, "unmatched": UNMATCHED, "skipped": SKIPPED}
_BATCH_ALIGNED_HITS = 20_000


class SearchResult(NamedTuple):
    """The tables of a search, as data frames."""

    hits: "pd.DataFrame"  # One row a pair.
    repeats: "pd.DataFrame"  # Further places where the same pairs match.
    unmatched: "pd.DataFrame"  # Queries with no hit but themselves.
    skipped: "pd.DataFrame"  # Inputs that were left out.


def search_structures(
    queries: Searchable,
    targets: "Searchable | None" = None,
    *,
    mode: Mode = SearchSettings.mode,
    evalue: float | None = SearchSettings.evalue,
    max_hits: int | None = SearchSettings.max_hits,
    measures: bool = SearchSettings.measures,
    alignment: bool = SearchSettings.alignment,
    complexes: bool = False,
    min_tm: float = ComplexSearchSettings.min_tm,
    neighbours: bool = SearchSettings.neighbours,
    exhaustive: bool = SearchSettings.exhaustive,
    superposed: PathLike | None = None,
    output: PathLike | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> SearchResult | None:
    """Find each query's hits among `targets`, or among the queries, best first.

    Either side is an index, or anything that `read_structures` takes; `targets` may also be
    "scope40" or "cath40". `measures` adds TM-scores, RMSD and lDDT, `alignment` the aligned
    sequences, and `superposed` names a folder for a PDB file of each hit. With `output` (.parquet,
    .tsv, .csv or .m8) the tables are streamed to that file and beside it, and nothing is returned.

    With `complexes`, a hit is a pair of whole structures with a TM-score of `min_tm` or more.
    """
    settings = SearchSettings(mode, evalue, max_hits, measures, alignment, neighbours, exhaustive)
    output, superposed = (Path(path) if path else None for path in (output, superposed))
    check_search_outputs(output, settings, superposed, queries, targets, model)
    if min_tm != ComplexSearchSettings.min_tm and not complexes:
        raise InputError("only a search of complexes takes a lowest TM-score; add --complexes")
    model = model_for(queries, targets, model)
    if targets is not None:
        targets, _ = resolve_reference(targets, None, model, threads)
    if complexes:
        from foldlex.search.complexes.search import search_complexes  # Slow to import.

        found = search_complexes(
            queries, targets, settings, min_tm, superposed, output, model, threads
        )
        return SearchResult(*(table.to_pandas() for table in found)) if found else None
    with compiling_the_aligner(threads) if mode == "align" else nullcontext():
        sides = as_indexes(queries, targets, model, threads)
    search = _Search(*sides, settings, superposed, threads)
    if output:
        search.write(output)
        return None
    hits, repeats = zip(*search.tables(m8=False), strict=True)
    tables = pa.concat_tables(hits), pa.concat_tables(repeats), search.unmatched(), search.skipped()
    return SearchResult(*(table.to_pandas() for table in tables))


def check_search_outputs(
    output: Path | None, settings: SearchSettings, superposed: Path | None, *inputs: object
) -> None:
    """Raise `InputError` unless a search of `inputs` with these settings may write these files."""
    if superposed:
        settings.require_alignments()
        if any(is_path(each) and Path(each).resolve() == superposed.resolve() for each in inputs):
            raise InputError(f"{superposed} is an input; give the superpositions their own folder")
    if output:
        if _is_m8(output):
            settings.require_alignments()
            if settings.measures or settings.alignment:
                raise InputError(f"{output} has 12 fixed columns; write .tsv or .parquet for more")
        else:
            check_table_path(output)
        check_outputs([output], side_tables(_beside(output), SIDE_TABLES), files_behind(*inputs))


class _Search:
    """One search, whose tables come some queries at a time."""

    def __init__(
        self,
        queries: Index,
        targets: Index,
        settings: SearchSettings,
        superposed: Path | None,
        threads: int | None,
    ) -> None:
        self.queries, self.targets = queries, targets
        self.settings, self.superposed, self.threads = settings, superposed, threads
        self._finds_itself = np.zeros(len(queries), bool)
        self._finds_others = np.zeros(len(queries), bool)

    def tables(self, m8: bool) -> Generator[tuple[pa.Table, pa.Table], None, None]:
        """Batches of the hits, in Foldseek's columns if `m8`, and of the repeats."""
        if m8 or self.settings.measures or self.settings.alignment or self.superposed:
            yield from self._aligned_tables(m8)
            return
        yield from map_ahead(_tables, self._hits(permutations=True), self.threads)

    def unmatched(self) -> pa.Table:
        """The queries that found no other structure. It is known once `tables` is used up."""
        queries = self.queries.structures
        return unmatched_table(
            queries.ids, self._finds_itself, self._finds_others, queries.failures()
        )

    def skipped(self) -> pa.Table:
        """The inputs of both sides that were left out."""
        sides = [self.queries] if self.queries is self.targets else [self.queries, self.targets]
        return pa.concat_tables([side.members.skipped for side in sides])

    def write(self, path: Path) -> None:
        """Write the hits to `path`, and the side tables beside it."""
        m8 = _is_m8(path)
        provenance = {
            "model": self.queries.model.id,
            "settings": asdict(self.settings),
            "queries": self.queries.digest,
            "targets": self.targets.digest,
        }
        repeats_path, unmatched_path, skipped_path = side_tables(_beside(path), SIDE_TABLES)
        count = 0
        add_hits: Callable[[pa.Table], None]
        with ExitStack() as files:
            if m8:
                partial = files.enter_context(atomic_path(path))
                add_hits = files.enter_context(closing(TsvWriter(partial))).write_table
            else:
                add_hits = files.enter_context(table_writer(path, HITS, provenance))
            add_repeats = files.enter_context(table_writer(repeats_path, REPEATS, provenance))
            for hits, repeats in files.enter_context(closing(self.tables(m8))):
                add_hits(hits)
                add_repeats(repeats)
                count += hits.num_rows
            unmatched = self.unmatched()
            write_table(unmatched, unmatched_path, UNMATCHED, provenance)
            write_table(self.skipped(), skipped_path, SKIPPED)
        queries = counted(len(self.queries), "query", "queries")
        log.info("Wrote %s for %s to %s", counted(count, "hit"), queries, path)
        if alone := unmatched.num_rows:
            log.info("%s found no other structure: see %s", f"{alone:,}", unmatched_path)

    def _hits(self, permutations: bool) -> Iterator[Hits]:
        settings = self.settings
        for hits in find_hits(
            self.queries, self.targets, settings, self.threads, permutations=permutations
        ):
            self._finds_itself[hits.query[hits.is_self]] = True
            self._finds_others[hits.query[~hits.is_self]] = True
            yield _best_targets(hits, settings.max_hits) if settings.max_hits else hits

    def _aligned_tables(self, m8: bool) -> Iterator[tuple[pa.Table, pa.Table]]:
        # A plain search starts sooner without loading these kernels.
        from foldlex.search.alignments import HitAlignments
        from foldlex.search.export import m8_table, write_superpositions

        with refilling(self.superposed) as folder:
            for batch in self._hits(permutations=not m8):  # Twelve columns cannot mark one.
                for first in range(0, max(len(batch), 1), _BATCH_ALIGNED_HITS):
                    hits = batch.take(slice(first, first + _BATCH_ALIGNED_HITS))
                    hits = hits.with_only_hit_targets()
                    table, alignments = hit_table(hits), HitAlignments.of(hits, self.threads)
                    if self.settings.measures:
                        table = with_measures(table, alignments)
                    if self.settings.alignment:
                        table = with_aligned_sequences(table, alignments)
                    table = with_last_columns(table, hits)
                    if folder:
                        write_superpositions(alignments, folder)
                    best = _rows(m8_table(table, alignments) if m8 else table, hits.is_best)
                    yield best, _rows(table, ~hits.is_best)


def _tables(hits: Hits) -> tuple[pa.Table, pa.Table]:
    """The best matches, and the repeats."""
    table = with_last_columns(hit_table(hits.with_only_hit_targets()), hits)
    return _rows(table, hits.is_best), _rows(table, ~hits.is_best)


def _is_m8(path: Path) -> bool:
    return path.suffix.lower() == ".m8"


def _beside(path: Path) -> Path:
    """The path after which the side tables are named. Those of an .m8 file are TSV."""
    return path.with_suffix(".tsv") if _is_m8(path) else path


def _rows(table: pa.Table, chosen: Mask) -> pa.Table:
    return table if chosen.all() else table.take(number_column(np.flatnonzero(chosen)))


def _best_targets(hits: Hits, count: int) -> Hits:
    """The first `count` targets of each query, with their repeats."""
    best = np.flatnonzero(hits.is_best)
    rank = np.arange(len(best)) - np.searchsorted(hits.query[best], hits.query[best])
    pair = hits.query * len(hits.targets) + hits.target
    return hits.take(np.isin(pair, pair[best[rank < count]]))
