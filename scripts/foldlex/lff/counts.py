"""Count each structure's grid windows by pattern."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import progress, thread_map
from foldlex.core.ragged import rows_in_groups
from foldlex.core.types import Int32s, Rows
from foldlex.core.wording import counted
from foldlex.io.columns import number_column, numbers_of, text_column, vector_column, vectors_of
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import (
    TableKind,
    in_even_batches,
    read_parquet,
    read_provenance,
    side_table_path,
    side_tables,
    table_batches,
    table_writer,
    write_table,
)
from foldlex.lff.sampling import with_windows
from foldlex.lff.window_set import WindowSet
from foldlex.structures.batches import structure_batches
from foldlex.structures.collection import Structures
from foldlex.structures.schema import SKIPPED, skipped_table

log = logging.getLogger(__name__)

COUNTS = TableKind(
    "counts",
    pa.schema([("id", pa.string()), ("length", pa.int32()), ("counts", pa.list_(pa.int64()))]),
)
_TASK_RESIDUES = 2_000


@dataclass(frozen=True, eq=False)
class Counts:
    """For each structure, how many of its windows lie nearest to each of K medoids."""

    ids: list[str]
    lengths: Int32s  # (structures,) unmasked residues
    values: Rows  # (structures, K)
    medoids: str  # The digest of the medoids that were counted.

    def to_table(self) -> pa.Table:
        """The columns of `COUNTS`."""
        columns = [text_column(self.ids), number_column(self.lengths), vector_column(self.values)]
        return pa.Table.from_arrays(columns, schema=COUNTS.schema)

    @classmethod
    def from_table(cls, table: pa.Table, medoids: str) -> "Counts":
        """The inverse of `to_table`, given the digest of the medoids."""
        values = vectors_of(table["counts"], np.int64)
        return cls(table["id"].to_pylist(), numbers_of(table["length"]), values, medoids)


def count_patterns(
    structures: Structures, medoids: WindowSet, threads: int | None = None
) -> Counts:
    """How many of each chain's windows lie nearest to each medoid."""
    from foldlex.structures.windows.words import GridCounter

    if not len(medoids):
        raise InputError("the codebook has no patterns, since none of its chains had a window")
    traces = structures.traces()
    counter = GridCounter(medoids.values, medoids.shape)
    values = np.empty((len(traces), len(medoids)), np.int64)

    def count(chains: Rows) -> None:
        for chain in chains:
            rows = slice(*traces.offsets[chain : chain + 2])
            values[chain] = counter.count(traces.ca[rows], traces.starts_segment[rows])

    tasks = rows_in_groups(traces.lengths, _TASK_RESIDUES)
    list(progress(thread_map(count, tasks, threads), "Profiling", len(tasks)))
    return Counts(structures.ids, traces.lengths.astype(np.int32), values, medoids.digest)


def write_counts(
    source: Structures | Path,
    medoids: WindowSet,
    path: Path,
    part: int = 1,
    parts: int = 1,
    threads: int | None = None,
) -> None:
    """Write `count_patterns` to `path`, and the chains without a window to a table beside it.

    A table from ``foldlex read`` is counted in batches, and may be shared among `parts` jobs.
    """
    if part > parts or (parts > 1 and not isinstance(source, Path)):
        raise InputError("--part is one of the --parts of a whole table from foldlex read")
    check_outputs([path], side_tables(path, {"skipped": SKIPPED}))
    batches = structure_batches(source, part, parts) if isinstance(source, Path) else [source]
    skipped = [skipped_table([])]
    with table_writer(path, COUNTS, {"medoids": medoids.digest}) as append:
        for batch in batches:
            usable = with_windows(batch, medoids.shape.size, quiet=True)
            skipped.append(usable.skipped)
            if len(usable):
                append(count_patterns(usable, medoids, threads).to_table())
    left_out, skipped_path = pa.concat_tables(skipped), side_table_path(path, "skipped")
    write_table(left_out, skipped_path, SKIPPED)
    if len(left_out):
        log.warning("No LFF profile for %s; see %s", counted(len(left_out), "chain"), skipped_path)


class CountTables:
    """One or more tables, such as the shards of one set, as batches of `Counts` sorted by id."""

    def __init__(self, paths: Sequence[Path]) -> None:
        digests = {read_provenance(path, COUNTS)["medoids"] for path in paths}
        if len(digests) > 1:
            raise InputError("the tables count different medoids")
        self._paths, self._medoids = paths, digests.pop()
        self._is_sorted = all(a < b for a, b in pairwise(self._ids()))
        if not self._is_sorted:
            for before, id_ in pairwise(sorted(self._ids())):
                if before == id_:
                    raise InputError(f"'{id_}' is counted twice")
        if next(self._ids(), None) is None:
            log.warning("No chain has a window, so there are no LFF profiles and no SVD map")

    def __iter__(self) -> Iterator[Counts]:
        tables = (table for path in self._paths for table in table_batches(path, COUNTS))
        ordered = tables if self._is_sorted else [pa.concat_tables(tables).sort_by("id")]
        return (Counts.from_table(table, self._medoids) for table in in_even_batches(ordered))

    def _ids(self) -> Iterator[str]:
        return (id_ for path in self._paths for id_ in read_parquet(path, ["id"])[0].to_pylist())
