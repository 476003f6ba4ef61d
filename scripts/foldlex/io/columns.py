"""Arrow columns to and from NumPy, by their buffers: pyarrow's own converters import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.ragged import offsets_of
from foldlex.core.types import Offsets

# Arrow counts the values of one chunk in 32 bits, which so many of the longest chains just fit.
CHUNK_ROWS = 65_536


def number_column(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Rows not `valid` are null."""
    buffers = [_bitmap(valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _bitmap(valid: NDArray[np.bool_] | None) -> pa.Buffer | None:
    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))


def ragged_column(
    values: NDArray[Any], offsets: Offsets, valid: NDArray[np.bool_] | None = None
) -> pa.Array:
    """A list column, or a string column if `values` are bytes. Rows not `valid` are null."""
    if offsets[-1] > np.iinfo(np.int32).max:
        raise OverflowError("too many residues for one table")
    buffers = [_bitmap(valid), pa.py_buffer(offsets.astype(np.int32))]
    if values.dtype == np.uint8:
        return pa.Array.from_buffers(
            pa.string(), len(offsets) - 1, [*buffers, pa.py_buffer(values)]
        )
    items = number_column(values)
    return pa.Array.from_buffers(pa.list_(items.type), len(offsets) - 1, buffers, children=[items])


def text_column(texts: Sequence[str | None]) -> pa.Array:
    # A file's name need not be valid UTF-8.
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    valid = np.array([text is not None for text in texts], bool)
    values = np.frombuffer(b"".join(encoded), np.uint8)
    return ragged_column(values, offsets_of(list(map(len, encoded))), valid)


def text_table(rows: Sequence[Sequence[str | None]], schema: pa.Schema) -> pa.Table:
    columns = [text_column([row[i] for row in rows]) for i in range(len(schema))]
    return pa.Table.from_arrays(columns, schema=schema)


def ragged_values(column: pa.ChunkedArray, dtype: type) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """A list or string column's values end to end, and each row's length (0 for a null).

    The values may be a view of the column's memory.
    """
    values: list[NDArray[Any]] = []
    lengths: list[NDArray[Any]] = [np.empty(0, np.int64)]
    for chunk in filter(len, column.chunks):
        ends = np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, 4 * chunk.offset)
        items: NDArray[Any]
        if pa.types.is_string(chunk.type):
            items = np.frombuffer(chunk.buffers()[2] or b"", dtype, ends[-1])
        else:
            items = _numbers(chunk.values, dtype)
        values.append(items[ends[0] : ends[-1]])
        lengths.append(np.diff(ends))
    joined = values[0] if len(values) == 1 else np.concatenate([np.empty(0, dtype), *values])
    return joined, np.concatenate(lengths)


def take_rows(table: pa.Table, rows: NDArray[np.int64]) -> pa.Table:
    """`table.take`, which would first join the chunks, however many values they hold."""
    chunks = table.to_batches()
    if len(chunks) <= 1 and len(rows) <= CHUNK_ROWS:
        return table.take(number_column(rows))
    starts = offsets_of([len(chunk) for chunk in chunks])
    taken = [table[:0]]
    for first in range(0, len(rows), CHUNK_ROWS):
        wanted = rows[first : first + CHUNK_ROWS]
        order = np.argsort(wanted, kind="stable")
        groups = np.split(wanted[order], np.searchsorted(wanted[order], starts[1:-1]))
        pieces = [
            chunk.take(number_column(own - start))
            for chunk, start, own in zip(chunks, starts, groups, strict=False)
            if len(own)
        ]
        taken.append(pa.Table.from_batches(pieces).take(number_column(np.argsort(order))))
    return pa.concat_tables(taken[1:] or taken)


def numbers_of(column: pa.ChunkedArray) -> NDArray[Any]:
    """A copy of a column of numbers. Nulls become NaN in float32, and otherwise 0."""
    dtype = column.type.to_pandas_dtype()
    chunks = (_numbers(chunk, dtype) for chunk in filter(len, column.chunks))
    return np.concatenate([np.empty(0, dtype), *chunks])


def is_valid(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.concatenate([np.empty(0, bool), *map(_validity, column.chunks)])


def _validity(array: pa.Array) -> NDArray[np.bool_]:
    if not array.null_count:
        return np.ones(len(array), bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def _numbers(array: pa.Array, dtype: type) -> NDArray[Any]:
    """Nulls become NaN, or 0 among integers."""
    values: NDArray[Any] = np.frombuffer(
        array.buffers()[1] or b"", dtype, array.offset + len(array)
    )
    values = values[array.offset :]
    if array.null_count:
        return np.where(_validity(array), values, dtype(np.nan if dtype is np.float32 else 0))
    return values
