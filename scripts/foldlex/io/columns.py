"""Arrow columns to and from NumPy arrays, without importing pandas.

Each of pyarrow's own converters (`pa.array`, `pa.scalar`, `to_numpy`) imports pandas, which takes
about 0.3 s of CPU time. One query against an index takes 0.5 s in all, so the commands that have
to start quickly convert through these functions, which use Arrow's buffer layout. Where start-up
time does not matter, use pyarrow's converters.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.ragged import offsets_of
from foldlex.core.types import Mask, Offsets, Rows
from foldlex.io.mapped import Overflow, releasing

# Arrow counts a chunk's values in 32 bits, and a chunk is built in memory.
CHUNK_ROWS = 4096


def number_column(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """A column of numbers that shares the array's memory. Rows not `valid` are null."""
    buffers = [_bitmap(valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _bitmap(valid: Mask | None) -> pa.Buffer | None:
    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))


def ragged_column(values: NDArray[Any], offsets: Offsets, valid: Mask | None = None) -> pa.Array:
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
    """A string column. What is not valid Unicode, as in some file names, is escaped."""
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    valid = np.array([text is not None for text in texts], bool)
    values = np.frombuffer(b"".join(encoded), np.uint8)
    return ragged_column(values, offsets_of(list(map(len, encoded))), valid)


def cell_column(cells: Sequence[Any], type_: pa.DataType | None = None) -> pa.Array:
    """A column of Python's texts, numbers or truth values. None and NaN are null."""
    valid = np.array([cell is not None and cell == cell for cell in cells], bool)
    values = np.array([cell for cell, is_set in zip(cells, valid, strict=True) if is_set])
    if values.dtype.kind == "U" or not len(values):
        column = text_column([cell if ok else None for cell, ok in zip(cells, valid, strict=True)])
    else:
        is_truth = values.dtype == bool  # Arrow packs those into bits, so they are cast from bytes.
        numbers = np.zeros(len(cells), np.uint8 if is_truth else values.dtype)
        numbers[valid] = values
        column = (
            number_column(numbers, valid).cast(pa.bool_())
            if is_truth
            else number_column(numbers, valid)
        )
    return column if type_ is None else column.cast(type_)


def text_table(rows: Sequence[Sequence[str | None]], schema: pa.Schema) -> pa.Table:
    """A table of string columns, from its rows."""
    columns = [text_column([row[i] for row in rows]) for i in range(len(schema))]
    return pa.Table.from_arrays(columns, schema=schema)


def vector_column(rows: NDArray[Any]) -> pa.Array:
    """A list column that holds the rows of a matrix."""
    return ragged_column(rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1])


def vectors_of(column: pa.ChunkedArray, dtype: type) -> NDArray[Any]:
    """A matrix from a list column whose lists have one length."""
    values, lengths = ragged_values(column, dtype)
    width = lengths.max(initial=0)
    if (lengths != width).any():
        raise InputError("the vectors of a table differ in length")
    return values.reshape(len(lengths), width)


def ragged_values(column: pa.ChunkedArray, dtype: type) -> tuple[NDArray[Any], Rows]:
    """A list, string or binary column's values end to end, and each row's length (0 if null).

    The values may be a view of the column's memory.
    """
    values: list[NDArray[Any]] = []
    lengths: list[NDArray[Any]] = [np.empty(0, np.int64)]
    for chunk in _chunks(column):
        ends = np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, 4 * chunk.offset)
        items: NDArray[Any]
        if chunk.type in (pa.string(), pa.binary()):
            items = np.frombuffer(chunk.buffers()[2] or b"", dtype, ends[-1])
        else:
            items = _numbers(chunk.values, dtype)
        values.append(items[ends[0] : ends[-1]])
        lengths.append(np.diff(ends))
    joined = values[0] if len(values) == 1 else np.concatenate([np.empty(0, dtype), *values])
    return joined, np.concatenate(lengths)


def take_rows(table: pa.Table, rows: Rows) -> pa.Table:
    """These rows of a table. Unlike `table.take`, it works on more than 2**31 list values."""
    chunks = table.to_batches()
    if len(chunks) <= 1 and len(rows) <= CHUNK_ROWS:
        return table.take(number_column(rows))
    starts = offsets_of([len(chunk) for chunk in chunks])
    taken, overflow = [table[:0]], Overflow()
    for first in releasing(range(0, len(rows), CHUNK_ROWS)):
        wanted = rows[first : first + CHUNK_ROWS]
        order = np.argsort(wanted, kind="stable")
        groups = np.split(wanted[order], np.searchsorted(wanted[order], starts[1:-1]))
        pieces = [
            chunk.take(number_column(group - start))
            for chunk, start, group in zip(chunks, starts, groups, strict=False)
            if len(group)
        ]
        in_order = pa.Table.from_batches(pieces).take(number_column(np.argsort(order)))
        taken.append(overflow.keep_table(in_order))
    return pa.concat_tables(taken[1:] or taken)


def numbers_of(column: pa.ChunkedArray | pa.Array) -> NDArray[Any]:
    """A copy of a column of numbers. Nulls become NaN, or 0 among integers."""
    dtype = column.type.to_pandas_dtype()
    chunks = (_numbers(chunk, dtype) for chunk in _chunks(column))
    return np.concatenate([np.empty(0, dtype), *chunks])


def is_valid(column: pa.ChunkedArray | pa.Array) -> Mask:
    """Which of a column's cells are not null."""
    return np.concatenate([np.empty(0, bool), *map(_validity, _chunks(column))])


def _chunks(column: pa.ChunkedArray | pa.Array) -> list[pa.Array]:
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return [chunk for chunk in chunks if len(chunk)]


def _validity(array: pa.Array) -> Mask:
    if not array.null_count:
        return np.ones(len(array), bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def _numbers(array: pa.Array, dtype: type) -> NDArray[Any]:
    values: NDArray[Any] = np.frombuffer(
        array.buffers()[1] or b"", dtype, array.offset + len(array)
    )
    values = values[array.offset :]
    if array.null_count:
        null = np.nan if values.dtype.kind == "f" else 0
        return np.where(_validity(array), values, dtype(null))
    return values
