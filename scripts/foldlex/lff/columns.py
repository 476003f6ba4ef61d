"""Table columns whose cells are vectors of one length."""

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.io.columns import ragged_column, ragged_values


def vector_column(rows: np.ndarray) -> pa.Array:
    """A list column with the rows of an (n, d) array as its cells."""
    return ragged_column(rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1])


def vectors_of(column: pa.ChunkedArray, dtype: type) -> np.ndarray:
    """The (n, d) array of such a column."""
    values, lengths = ragged_values(column, dtype)
    if not len(lengths) or lengths.min() != lengths.max():
        raise InputError("a table of vectors is empty, or they differ in length")
    return values.reshape(len(lengths), -1)
