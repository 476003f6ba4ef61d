"""Tables whose cells are vectors of one length."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.io.columns import ragged_column, ragged_values
from foldlex.io.tables import PARQUET_SUFFIXES, TableKind, stated_provenance


def vector_column(rows: np.ndarray) -> pa.Array:
    return ragged_column(rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1])


def vectors_of(column: pa.ChunkedArray, dtype: type) -> np.ndarray:
    values, lengths = ragged_values(column, dtype)
    if not len(lengths) or lengths.min() != lengths.max():
        raise InputError("a table of vectors is empty, or they differ in length")
    return values.reshape(len(lengths), -1)


def holds(path: Path, kind: TableKind) -> bool:
    """Whether `path` is a table of this kind, as foldlex wrote it."""
    if path.suffix.lower() not in PARQUET_SUFFIXES or not path.is_file():
        return False
    try:
        return stated_provenance(path).get("kind") == kind.name
    except InputError:
        return False  # Reading it will say what is wrong.
