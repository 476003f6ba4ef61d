"""Read a Parquet table some rows at a time, so that its size does not matter."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from foldlex.io.tables import TableKind, open_parquet, read_provenance

BATCH_ROWS = 4096


def table_batches(path: Path, kind: TableKind, part: int = 1, parts: int = 1) -> Iterator[pa.Table]:
    """The rows of a table, or of the `part`-th of `parts` equal runs of them."""
    read_provenance(path, kind)
    with open_parquet(path) as file:
        first, last = (file.metadata.num_rows * k // parts for k in (part - 1, part))
        stop = 0
        for group in range(file.num_row_groups):
            top, stop = stop, stop + file.metadata.row_group(group).num_rows
            if first < stop and top < last:
                for batch in file.iter_batches(BATCH_ROWS, [group]):
                    if rows := batch[max(0, first - top) : max(0, last - top)]:
                        yield kind.conform(pa.Table.from_batches([rows]))
                    top += len(batch)


def column_batches(path: Path, columns: list[str], rows: int = 1_000_000) -> Iterator[pa.Table]:
    """Those of `columns` that any Parquet file has."""
    with open_parquet(path) as file:
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(rows, [group], columns, use_threads=False):
                yield pa.Table.from_batches([batch])


def in_even_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, cut at places that do not depend on where they were cut before."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) >= BATCH_ROWS:
            yield held[:BATCH_ROWS]
            held = held[BATCH_ROWS:]
    if held:
        yield held
