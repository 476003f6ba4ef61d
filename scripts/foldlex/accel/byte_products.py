"""Exact dot products of int8 vectors.

They use the processor's integer instructions (VNNI, or else AVX2), and float32 BLAS where
it has neither. All give the same numbers, as long as every sum stays under 2²⁴.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import types
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import INTEGERS, LANES, Typed, intrinsic
from foldlex.accel.tiles import (
    HAS_INTEGER_PRODUCTS,
    HAS_VNNI,
    TILE_COLUMNS,
    TILE_ROWS,
    TO_UNSIGNED,
    add_byte_products,
    emit_tile,
    pointers,
    store_vector,
)
from foldlex.core.types import Float32s, Int32s, Rows

Bytes: TypeAlias = NDArray[np.int8]

_ROWS_IN_CACHE = (16 if HAS_VNNI else 8) * TILE_ROWS
_BATCH_ROWS = 480  # Rows that are widened to int16 or float32 at once.


class ByteColumns:
    """(count, depth) int8 `vectors`, laid out once as the columns of many matrix products.

    `blas` forces the portable way of multiplying.
    """

    def __init__(self, vectors: Bytes, blas: bool = not HAS_INTEGER_PRODUCTS) -> None:
        self.count, self.depth = vectors.shape
        self._blas = blas or self.depth % 4 != 0
        self._columns: NDArray[Any]
        self._columns = vectors.astype(np.float32).T if self._blas else _panels(vectors)

    def products(self, vectors: Bytes, rows: Rows) -> Float32s:
        """(rows, count) dot products of ``vectors[rows]`` with each column."""
        if vectors.shape[1] != self.depth or ((rows < 0) | (rows >= len(vectors))).any():
            raise ValueError("the vectors are of another size, or have no such rows")
        products = np.empty((len(rows), self.count), np.float32)
        if HAS_VNNI and not self._blas:
            sums = _word_products(vectors, rows, self._columns)
            return np.subtract(sums[:, : self.count], sums[:, -1:], products, casting="unsafe")
        for first in range(0, len(rows), _BATCH_ROWS):
            part = slice(first, first + _BATCH_ROWS)
            batch = vectors[rows[part]]
            if self._blas:
                products[part] = batch.astype(np.float32) @ self._columns
            else:
                sums = _word_products(batch.astype(np.int16), np.arange(len(batch)), self._columns)
                products[part] = sums[:, : self.count]
        return products


def int8_norms(vectors: Bytes) -> Float32s:
    """Each row's Euclidean norm, but at least 1, so that it is safe to divide by."""
    squares = np.einsum("nd,nd->n", vectors, vectors, dtype=np.int32)
    return np.sqrt(np.maximum(squares, 1), dtype=np.float32)


def _panels(vectors: Bytes) -> Int32s:
    """The vectors as (panels, words, `TILE_COLUMNS`), padded with vectors of zeros.

    VNNI needs one side unsigned, so 128 is added to each byte. The last column is then always
    padding, and its product is what that shift adds to the others.
    """
    words = _as_words(vectors if HAS_VNNI else vectors.astype(np.int16))
    count = (len(vectors) + HAS_VNNI + TILE_COLUMNS - 1) // TILE_COLUMNS
    panels = aligned_empty(count, words.shape[1], TILE_COLUMNS).view(np.int32)
    _transpose(words, panels)
    return panels


def _as_words(vectors: NDArray[np.integer]) -> Int32s:
    words = np.ascontiguousarray(vectors).view(np.int32)
    words.flags.writeable = False  # As mapped files are, so that one compilation serves both.
    return words


@compiled(allocates=False)
def _transpose(words: Int32s, panels: Int32s) -> None:
    for panel in range(len(panels)):
        first = panel * TILE_COLUMNS
        for k in range(words.shape[1]):
            for column in range(TILE_COLUMNS):
                word = words[np.uintp(first + column), k] if first + column < len(words) else 0
                panels[panel, k, column] = word ^ TO_UNSIGNED


def _word_products(vectors: NDArray[np.integer], rows: Rows, panels: Int32s) -> Int32s:
    """(rows, padded columns) products of ``vectors[rows]``, which are read in place."""
    words = _as_words(vectors)
    starts = np.zeros(-(-len(rows) // TILE_ROWS) * TILE_ROWS, np.int64)
    starts[: len(rows)] = rows * panels.shape[1]
    sums = np.empty((len(starts), len(panels) * TILE_COLUMNS), np.int32)
    _multiply(words, starts, panels, sums)
    return sums[: len(rows)]


@intrinsic
def _tile(_: Any, words: Any, starts: Any, panel: Any, sums: Any, steps: Any, stride: Any) -> Typed:
    """`TILE_ROWS` rows times one panel; the sums of row r go to ``sums[r * stride:]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words, starts, panel, sums = pointers(context, builder, signature.args[:4], args[:4])
        steps, stride = args[4:]
        index, offsets = steps.type, range(0, TILE_COLUMNS, LANES)
        firsts = [builder.load(builder.gep(starts, [index(row)])) for row in range(TILE_ROWS)]
        totals = emit_tile(
            builder,
            add_byte_products,
            [builder.gep(words, [first]) for first in firsts],
            [builder.gep(panel, [index(offset)]) for offset in offsets],
            index(TILE_COLUMNS),
            steps,
            [[INTEGERS(None)] * len(offsets)] * TILE_ROWS,
        )
        for row, row_totals in enumerate(totals):
            for offset, total in zip(offsets, row_totals, strict=True):
                at = builder.add(builder.mul(index(row), stride), index(offset))
                store_vector(builder, total, sums, at)

    return types.none(words, starts, panel, sums, types.int64, types.int64), emit


@compiled(allocates=False)
def _multiply(words: Int32s, starts: Rows, panels: Int32s, sums: Int32s) -> None:
    steps, stride = panels.shape[1], sums.shape[1]
    for first in range(0, len(starts), _ROWS_IN_CACHE):
        for p in range(len(panels)):
            for row in range(first, min(first + _ROWS_IN_CACHE, len(starts)), TILE_ROWS):
                _tile(words, starts[row:], panels[p], sums[row, p * TILE_COLUMNS :], steps, stride)
