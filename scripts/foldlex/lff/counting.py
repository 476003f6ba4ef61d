"""Count each structure's grid windows by pattern."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.errors import InputError
from foldlex.files.columns import number_column, numbers_of, text_column
from foldlex.files.tables import TableKind, read_table, write_table
from foldlex.lff.columns import vector_column, vectors_of
from foldlex.lff.window_set import WindowSet
from foldlex.parallel import progress, thread_map
from foldlex.structures.collection import Structures

COUNTS = TableKind(
    "counts",
    pa.schema([("id", pa.string()), ("length", pa.int32()), ("counts", pa.list_(pa.int64()))]),
)
_RESIDUES_A_TASK = 2_000


@dataclass(frozen=True, eq=False)
class Counts:
    ids: list[str]
    lengths: NDArray[np.int32]  # (structures,) unmasked residues
    values: NDArray[np.int64]  # (structures, K)
    medoids: str  # The digest of the medoids that were counted.

    def to_table(self) -> pa.Table:
        columns = [text_column(self.ids), number_column(self.lengths), vector_column(self.values)]
        return pa.Table.from_arrays(columns, schema=COUNTS.schema)

    @classmethod
    def from_table(cls, table: pa.Table, medoids: str) -> "Counts":
        values = vectors_of(table["counts"], np.int64)
        return cls(table["id"].to_pylist(), numbers_of(table["length"]), values, medoids)

    def write(self, path: Path) -> None:
        write_table(self.to_table(), path, COUNTS, {"medoids": self.medoids})


def count_patterns(
    structures: Structures, medoids: WindowSet, threads: int | None = None
) -> Counts:
    """How many of each chain's windows lie nearest to each medoid."""
    from foldlex.windows.grid import GridCounter

    traces = structures.traces()
    counter = GridCounter(medoids.values, medoids.shape)
    values = np.empty((len(traces), len(medoids)), np.int64)

    def count(chains: NDArray[np.int64]) -> None:
        for chain in chains:
            rows = slice(*traces.offsets[chain : chain + 2])
            values[chain] = counter.count(traces.ca[rows], traces.starts_segment[rows])

    firsts = np.flatnonzero(np.diff(traces.offsets[:-1] // _RESIDUES_A_TASK)) + 1
    tasks = np.split(np.arange(len(traces)), firsts)
    list(progress(thread_map(count, tasks, threads), "Profiling", len(tasks)))
    return Counts(structures.ids, traces.lengths.astype(np.int32), values, medoids.digest)


def read_counts(paths: Sequence[Path]) -> Counts:
    """The counts of one or more tables, such as the shards of one set, sorted by id."""
    tables, provenances = zip(*(read_table(path, COUNTS) for path in paths), strict=True)
    digests = {provenance["medoids"] for provenance in provenances}
    if len(digests) > 1:
        raise InputError("the tables count different medoids")
    counts = Counts.from_table(pa.concat_tables(tables).sort_by("id"), digests.pop())
    for before, id_ in zip(counts.ids, counts.ids[1:], strict=False):
        if before == id_:
            raise InputError(f"'{id_}' is counted twice")
    return counts
