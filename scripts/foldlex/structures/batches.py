"""Chains from Parquet tables and indexes: all at once, or a few thousand at a time."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from foldlex.io.packs import Pack, PackedTable
from foldlex.io.tables import BATCH_ROWS, in_even_batches, open_parquet, table_batches
from foldlex.structures.chains import Chains
from foldlex.structures.collection import Structures
from foldlex.structures.listing import InputFile
from foldlex.structures.schema import (
    BASE_STRUCTURES,
    INPUT_COLUMNS,
    chains_from_batches,
    chains_from_table,
    skips_in,
)


def read_stored_chains(file: InputFile) -> Chains:
    """The rows of a Parquet table, or the members of an index with what it had skipped."""
    if not file.path.endswith(".pack"):
        return chains_from_batches(_rows(Path(file.path)), file.relative, file.path)
    from foldlex.structures.packing import unpacked  # It imports numba, which is slow.

    pack = Pack(Path(file.path))
    members = map(unpacked, in_even_batches([PackedTable(pack, "structures").whole()]))
    chains = chains_from_batches(members, file.relative, file.path)
    return replace(chains, skips=skips_in(PackedTable(pack, "skipped").whole()) + chains.skips)


def _rows(table: Path) -> Iterator[pa.Table]:
    with open_parquet(table) as parquet:
        names = [name for name in INPUT_COLUMNS if name in parquet.schema_arrow.names]
        # Asked for all its groups at once, pyarrow reads ahead through the whole file.
        for group in range(parquet.num_row_groups):
            for rows in parquet.iter_batches(BATCH_ROWS, [group], names):
                yield pa.Table.from_batches([rows])


def structure_batches(path: Path, part: int = 1, parts: int = 1) -> Iterator[Structures]:
    """The chains of a table from ``foldlex read``, a batch at a time.

    With `parts`, only the `part`-th of that many equal runs of rows is read. It may be empty.
    """
    for rows in table_batches(path, BASE_STRUCTURES, part, parts):
        yield checked_structures(rows, path)


def checked_structures(rows: pa.Table, path: Path) -> Structures:
    """Some `rows` of the structures table at `path`, checked as any user's table is.

    Another program may have changed the table, and the kernels do not check their bounds.
    """
    return Structures.from_chains(chains_from_table(rows, path.name, str(path))).checked()
