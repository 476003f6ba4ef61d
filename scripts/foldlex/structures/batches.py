"""The chains of a table from ``foldlex read``, a few thousand at a time."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from foldlex.io.batches import table_batches
from foldlex.structures.collection import Structures
from foldlex.structures.from_tables import batch_from_table
from foldlex.structures.schema import STRUCTURES


def structure_batches(path: Path, part: int = 1, parts: int = 1) -> Iterator[Structures]:
    """Those of the whole table, or of the `part`-th of `parts` runs of rows, which may be empty."""
    return (checked_structures(rows, path) for rows in table_batches(path, STRUCTURES, part, parts))


def checked_structures(rows: pa.Table, path: Path) -> Structures:
    """Another program may have changed the table, and the kernels do not check their bounds."""
    return Structures.from_batch(batch_from_table(rows, path.name, str(path)).without_long_chains())
