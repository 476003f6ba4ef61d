"""Search queries against targets, into data frames or files."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.encoder.model import ModelSource, load_model
from foldlex.index.folder import Searchable, as_library
from foldlex.index.library import Library
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import number_column, text_column
from foldlex.io.tables import check_table_path, side_table_path, table_writer, write_table
from foldlex.search.hits import HITS, REPEATS, UNMATCHED, hit_table
from foldlex.search.pairs import Pairs, find_pairs
from foldlex.search.settings import DEFAULT_EVALUE, Mode, SearchSettings
from foldlex.structures.schema import SKIPPED

if TYPE_CHECKING:
    import pandas as pd

    from foldlex.search.details import Details

log = logging.getLogger(__name__)

FOLDSEEK_SUFFIX = ".m8"
SIDE_TABLES = ("repeats", "unmatched", "skipped")
_DETAILED_AT_A_TIME = 20_000


class SearchResult(NamedTuple):
    hits: "pd.DataFrame"  # One row a pair.
    repeats: "pd.DataFrame"  # Further places where the same pairs match.
    unmatched: "pd.DataFrame"  # Queries with no hit but themselves.
    skipped: "pd.DataFrame"  # Inputs that were left out.


def search_structures(
    queries: Searchable,
    targets: "Searchable | None" = None,
    *,
    mode: Mode = "align",
    evalue: float = DEFAULT_EVALUE,
    max_hits: int | None = None,
    measures: bool = False,
    alignment: bool = False,
    superposed: str | os.PathLike[str] | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> SearchResult:
    """Each query's hits among `targets`, or among the queries, best first.

    Either side is paths, an index, `Structures`, a frame with `id`, `sequence` and `ca`, or a
    dict of (L, 3) arrays. `measures` adds TM-scores, RMSD and lDDT, `alignment` the aligned
    sequences, and `superposed` names a folder for a PDB file of each hit.
    """
    settings = SearchSettings(mode, evalue, max_hits, measures, alignment)
    search = Search(queries, targets, settings, superposed, model, threads)
    hits, repeats = zip(*search.tables(), strict=True)
    tables = pa.concat_tables(hits), pa.concat_tables(repeats), search.unmatched(), search.skipped()
    return SearchResult(*(table.to_pandas() for table in tables))


def encoded_sides(
    queries: Searchable, targets: "Searchable | None", model: ModelSource, threads: int | None
) -> tuple[Library, Library]:
    """Without `model`, that of a side that is already open, or else the shipped one."""
    opened = (side.model for side in (targets, queries) if isinstance(side, Library))
    model = load_model(model or next(opened, None))
    first = as_library(queries, model, threads)
    paths = [Path(side) for side in (queries, targets) if isinstance(side, str | os.PathLike)]
    same = (
        targets is None
        or targets is queries
        or (len(paths) == 2 and paths[0].resolve() == paths[1].resolve())
    )
    return first, first if same else as_library(targets, model, threads)


def checked_outputs(path: Path, settings: SearchSettings) -> list[Path]:
    """`path` and the side tables that go with it, if these settings can be written there."""
    beside = path
    if path.suffix.lower() == FOLDSEEK_SUFFIX:
        settings.require_alignments()
        if settings.measures or settings.alignment:
            raise InputError(f"{path} has 12 fixed columns; write .tsv or .parquet for more")
        beside = path.with_suffix(".tsv")
    check_table_path(beside)
    return [path, *(side_table_path(beside, name) for name in SIDE_TABLES)]


class Search:
    """One search, whose hits come some queries at a time."""

    def __init__(
        self,
        queries: Searchable,
        targets: "Searchable | None",
        settings: SearchSettings,
        superposed: str | os.PathLike[str] | None,
        model: ModelSource,
        threads: int | None,
    ) -> None:
        if superposed:
            settings.require_alignments()
        self.queries, self.targets = encoded_sides(queries, targets, model, threads)
        self.settings, self.superposed, self.threads = settings, superposed, threads
        self._finds_itself, self._finds_others = np.zeros((2, len(self.queries)), bool)

    def tables(self, twelve: bool = False) -> Iterator[tuple[pa.Table, pa.Table]]:
        """The hits, in Foldseek's columns if `twelve`, and the repeats."""
        settings = self.settings
        detailed = twelve or settings.measures or settings.alignment or self.superposed
        for pairs in self._pairs(_DETAILED_AT_A_TIME if detailed else None):
            pairs, targets = pairs.among_few(self.queries, self.targets)
            table = hits = hit_table(pairs, self.queries, targets, settings.mode)
            if detailed:
                table, hits = self._with_details(table, pairs, targets, twelve)
            best = pairs.matches["copy"] == 0
            yield hits.take(_rows(best)) if not best.all() else hits, table.take(_rows(~best))

    def unmatched(self) -> pa.Table:
        """Known once `tables` is used up."""
        lonely = np.flatnonzero(~self._finds_others)
        ids = [self.queries.structures.ids[query] for query in lonely]
        causes = ["only itself" if self._finds_itself[query] else "no hit" for query in lonely]
        failed, why = self.queries.structures.failures()
        return pa.table(
            [text_column(ids + failed), text_column(causes + why)], schema=UNMATCHED.schema
        )

    def skipped(self) -> pa.Table:
        sides = [self.queries] if self.queries is self.targets else [self.queries, self.targets]
        return pa.concat_tables([side.members.skipped for side in sides])

    def write(self, path: Path) -> None:
        """Write the hits, as Parquet, TSV or Foldseek's .m8, and the side tables beside them."""
        twelve = path.suffix.lower() == FOLDSEEK_SUFFIX
        provenance = {"model": self.queries.model.id, "settings": asdict(self.settings)}
        provenance |= {"queries": self.queries.digest, "targets": self.targets.digest}
        _, repeats_path, unmatched_path, skipped_path = checked_outputs(path, self.settings)
        count = 0
        add_hits: Callable[[pa.Table], None]
        with ExitStack() as files:
            if twelve:
                from foldlex.io.tsv import TsvWriter

                partial = files.enter_context(atomic_path(path))
                add_hits = files.enter_context(closing(TsvWriter(partial))).write_table
            else:
                add_hits = files.enter_context(table_writer(path, HITS, provenance))
            add_repeats = files.enter_context(table_writer(repeats_path, REPEATS, provenance))
            for hits, repeats in self.tables(twelve):
                add_hits(hits)
                add_repeats(repeats)
                count += hits.num_rows
            unmatched = self.unmatched()
            write_table(unmatched, unmatched_path, UNMATCHED, provenance)
            write_table(self.skipped(), skipped_path, SKIPPED)
        log.info("Wrote %s hits for %s queries to %s", f"{count:,}", f"{len(self.queries):,}", path)
        if unmatched.num_rows:
            log.info(
                "%s found no other structure: see %s", f"{unmatched.num_rows:,}", unmatched_path
            )

    def _pairs(self, at_a_time: int | None) -> Iterator[Pairs]:
        settings = self.settings
        for pairs in find_pairs(
            self.queries, self.targets, settings.mode, settings.evalue, self.threads
        ):
            self._finds_itself[pairs.query[pairs.is_self]] = True
            self._finds_others[pairs.query[~pairs.is_self]] = True
            if settings.max_hits:
                pairs = _best_targets(pairs, settings.max_hits, len(self.targets))
            if at_a_time is None:
                yield pairs
                continue
            for first in range(0, max(len(pairs.query), 1), at_a_time):
                yield pairs.take(slice(first, first + at_a_time))

    def _with_details(
        self, table: pa.Table, pairs: Pairs, targets: Library, twelve: bool
    ) -> tuple[pa.Table, pa.Table]:
        from foldlex.search.details import Details
        from foldlex.search.export import twelve_columns, write_superposed

        details = Details.of(pairs, self.queries, targets, self.threads)
        table = with_columns(table, details, self.settings.measures, self.settings.alignment)
        if self.superposed:
            write_superposed(details, Path(self.superposed))
        return table, twelve_columns(table, details) if twelve else table


def with_columns(table: pa.Table, details: "Details", measures: bool, alignment: bool) -> pa.Table:
    columns = details.measure_columns() if measures else {}
    for name, column in (columns | (details.alignment_columns() if alignment else {})).items():
        table = table.append_column(name, column)
    return table


def _rows(chosen: np.ndarray) -> pa.Array:
    return number_column(np.flatnonzero(chosen))


def _best_targets(pairs: Pairs, count: int, targets: int) -> Pairs:
    """The first `count` targets of each query, with their repeats."""
    best = np.flatnonzero(pairs.matches["copy"] == 0)
    rank = np.arange(len(best)) - np.searchsorted(pairs.query[best], pairs.query[best])
    pair = pairs.query * targets + pairs.target
    return pairs.take(np.isin(pair, pair[best[rank < count]]))
