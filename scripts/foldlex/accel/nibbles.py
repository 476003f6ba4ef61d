"""Vectors of odd numbers from -15 to 15, packed two to a byte.

The low four bits of a row's bytes hold the first half of its vector, and the high four the second.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.byte_products import MAX_LEVEL, ByteColumns
from foldlex.accel.compiling import compiled
from foldlex.core.parallel import in_runs
from foldlex.core.types import Float32s, Rows

Packed: TypeAlias = NDArray[np.uint8]  # (rows, size / 2)

_BATCH_ROWS = 256


def pack(vectors: NDArray[np.int8]) -> Packed:
    """(rows, size) vectors, packed.

    >>> unpack(pack(np.int8([[-15, 1, 7, 15]])), np.array([0])).tolist()
    [[-15, 1, 7, 15]]
    """
    low, high = np.split((vectors + MAX_LEVEL).astype(np.uint8) // 2, 2, axis=1)
    return (low | high << 4).astype(np.uint8)


def unpack(packed: Packed, rows: Rows) -> NDArray[np.int8]:
    """The vectors in these rows."""
    vectors = np.empty((len(rows), 2 * packed.shape[1]), np.int8)
    _unpack(*_checked(packed, rows), vectors)
    return vectors


def products(columns: ByteColumns, packed: Packed, rows: Rows) -> Float32s:
    """(rows, columns) exact dot products. The rows are unpacked a few at a time, in the cache."""
    batches = (unpack(packed, batch) for batch in in_runs(rows, _BATCH_ROWS))
    return np.concatenate([columns.products(batch, np.arange(len(batch))) for batch in batches])


def paired_products(one: Packed, rows: Rows, other: Packed, other_rows: Rows) -> Float32s:
    """The exact dot product of each of `rows` with its one of `other_rows`."""
    if one.shape[1] != other.shape[1] or len(rows) != len(other_rows):
        raise ValueError("the two sides are of different sizes")
    sums = np.empty(len(rows), np.float32)
    _multiply(*_checked(one, rows), *_checked(other, other_rows), sums)
    return sums


def _checked(packed: Packed, rows: Rows) -> tuple[Packed, Rows]:
    """Read-only, as mapped files are, so that one compilation serves both."""
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(packed):
        raise IndexError("there are no such rows")
    view = packed.view()
    view.flags.writeable = False
    return view, rows.astype(np.int64)


@compiled(allocates=False)
def _unpack(packed: Packed, rows: Rows, vectors: NDArray[np.int8]) -> None:
    half = packed.shape[1]
    for row in range(len(rows)):
        source, low, high = packed[rows[row]], vectors[row], vectors[row, half:]
        for k in range(half):
            low[k], high[k] = 2 * (source[k] & 15) - MAX_LEVEL, 2 * (source[k] >> 4) - MAX_LEVEL


@compiled(allocates=False)
def _multiply(one: Packed, rows: Rows, other: Packed, other_rows: Rows, out: Float32s) -> None:
    for pair in range(len(out)):
        a, b, total = one[rows[pair]], other[other_rows[pair]], np.int32(0)
        for k in range(len(a)):
            low = np.int16((2 * (a[k] & 15) - MAX_LEVEL) * (2 * (b[k] & 15) - MAX_LEVEL))
            high = np.int16((2 * (a[k] >> 4) - MAX_LEVEL) * (2 * (b[k] >> 4) - MAX_LEVEL))
            total = np.int32(total + np.int16(low + high))
        out[pair] = total
