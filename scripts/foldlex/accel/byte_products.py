"""Exact dot products of int8 vectors with values from -15 to 15.

They use the processor's integer instructions (VNNI, or else AVX2), and float32 BLAS where
it has neither. All give the same numbers, as long as every sum stays under 2²⁴.
"""

from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import FLOATS, INTEGERS, LANES, Typed, broadcast, intrinsic
from foldlex.accel.tiles import (
    HAS_INTEGER_PRODUCTS,
    TILE_COLUMNS,
    TILE_ROWS,
    clamped,
    emit_byte_tile,
    pointers,
    store_vector,
    unsigned,
    vector_at,
)
from foldlex.core.types import Float32s, Int32s, Rows

Bytes: TypeAlias = NDArray[np.int8]

MAX_LEVEL = 15
_BLOCK_WORDS = 32  # AVX2 can add up the products of so many in 16 bits.
_ROWS_IN_CACHE = 16 * TILE_ROWS
_BATCH_ROWS = 480  # Rows that are widened to float32 at once.


class ByteColumns:
    """(count, depth) int8 `vectors`, laid out once as the columns of many matrix products.

    `blas` forces the portable way of multiplying.
    """

    def __init__(self, vectors: Bytes, blas: bool = not HAS_INTEGER_PRODUCTS) -> None:
        if not -MAX_LEVEL <= vectors.min(initial=0) <= vectors.max(initial=0) <= MAX_LEVEL:
            raise ValueError(f"the vectors have values beyond {MAX_LEVEL}")
        self.count, self.depth = vectors.shape
        self._blas = blas or self.depth % 4 != 0
        self._columns: NDArray[Any]
        self._columns = vectors.astype(np.float32).T if self._blas else _panels(vectors)

    def products(self, vectors: Bytes, rows: Rows, lower: bool = False) -> Float32s:
        """(rows, count) dot products of ``vectors[rows]`` with each column.

        With `lower`, those above the diagonal may be left unset.
        """
        if vectors.shape[1] != self.depth or ((rows < 0) | (rows >= len(vectors))).any():
            raise ValueError("the vectors are of another size, or have no such rows")
        if not self._blas:
            return np.ascontiguousarray(
                _word_products(vectors, rows, self._columns, lower)[:, : self.count]
            )
        products = np.empty((len(rows), self.count), np.float32)
        for first in range(0, len(rows), _BATCH_ROWS):
            part = slice(first, first + _BATCH_ROWS)
            products[part] = vectors[rows[part]].astype(np.float32) @ self._columns
        return products


def int8_norms(vectors: Bytes) -> Float32s:
    """Each row's Euclidean norm, but at least 1, so that it is safe to divide by."""
    squares = np.einsum("nd,nd->n", vectors, vectors, dtype=np.int32)
    return np.sqrt(np.maximum(squares, 1), dtype=np.float32)


def _panels(vectors: Bytes) -> Int32s:
    """The vectors as (panels, words, `TILE_COLUMNS`), padded by repeating the last."""
    words = _as_words(vectors)
    count = -(-len(vectors) // TILE_COLUMNS)
    panels = aligned_empty(count, words.shape[1], TILE_COLUMNS).view(np.int32)
    _transpose(words, panels)
    return panels


def _as_words(vectors: Bytes) -> Int32s:
    words = np.ascontiguousarray(vectors).view(np.int32)
    words.flags.writeable = False  # As mapped files are, so that one compilation serves both.
    return words


@compiled(allocates=False)
def _transpose(words: Int32s, panels: Int32s) -> None:
    steps = words.shape[1]
    whole = steps - steps % LANES
    for first in range(0, len(panels) * TILE_COLUMNS, LANES):
        panel, left = panels[first // TILE_COLUMNS], first % TILE_COLUMNS
        for step in range(0, whole, LANES):
            _transpose_block(words, panel, first, step, left, len(words), steps)
        for step in range(whole, steps):
            for k in range(LANES):
                row = first + k if first + k < len(words) else len(words) - 1
                panel[step, left + k] = unsigned(words[row, step], MAX_LEVEL)


@intrinsic
def _transpose_block(
    _: Any, words: Any, panel: Any, first: Any, step: Any, left: Any, count: Any, steps: Any
) -> Typed:
    """``panel[step:, left:][:16, :16] = words[first:, step:][:16, :16].T``, made `unsigned`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words, panel = pointers(context, builder, signature.args[:2], args[:2])
        first, step, left, count, steps = args[2:]
        block = [
            vector_at(builder, words, builder.add(builder.mul(row, steps), step), INTEGERS)
            for row in clamped(builder, first, LANES, 1, count)
        ]
        # Riffling the two halves of the rows together four times transposes them.
        half = LANES // 2
        riffles = [[low + k // 2 + k % 2 * LANES for k in range(LANES)] for low in (0, half)]
        for _ in range(4):
            block = [
                builder.shuffle_vector(block[row], block[half + row], INTEGERS(picks))
                for row in range(half)
                for picks in riffles
            ]
        offsets = ir.VectorType(ir.IntType(8), 4 * LANES)([MAX_LEVEL] * 4 * LANES)
        for k, vector in enumerate(block):
            at = builder.mul(builder.add(step, step.type(k)), step.type(TILE_COLUMNS))
            values = builder.bitcast(vector, offsets.type)
            store_vector(builder, builder.add(values, offsets), panel, builder.add(at, left))

    return types.none(words, panel, *[types.intp] * 5), emit


def _word_products(vectors: Bytes, rows: Rows, panels: Int32s, lower: bool) -> Float32s:
    """(rows, padded columns) products of ``vectors[rows]``, which are read in place."""
    words = _as_words(vectors)
    starts = np.zeros(-(-len(rows) // TILE_ROWS) * TILE_ROWS, np.int64)
    starts[: len(rows)] = rows * panels.shape[1]
    sums = np.empty((len(starts), len(panels) * TILE_COLUMNS), np.float32)
    _multiply(words, starts, np.zeros(len(starts), np.int32), panels, lower, sums)
    return sums[: len(rows)]


@compiled(allocates=False)
def _multiply(
    words: Int32s, starts: Rows, excess: Int32s, panels: Int32s, lower: bool, sums: Float32s
) -> None:
    """The columns are `MAX_LEVEL` too high. `excess` is room for what that adds to each row."""
    steps, stride = panels.shape[1], sums.shape[1]
    for first in range(0, len(starts), _ROWS_IN_CACHE):
        stop = min(first + _ROWS_IN_CACHE, len(starts))
        for row in range(first, stop):
            excess[row] = MAX_LEVEL * _sum_bytes(words, starts[row], steps)
        for p in range(len(panels)):
            for row in range(first, stop, TILE_ROWS):
                if lower and row + TILE_ROWS <= p * TILE_COLUMNS:
                    continue
                out = sums[row, p * TILE_COLUMNS :]
                _tile(words, starts[row:], excess[row:], panels[p], out, steps, stride)


@intrinsic
def _sum_bytes(_: Any, words: Any, start: Any, steps: Any) -> Typed:
    """The sum of the signed bytes in ``words.flat[start : start + steps]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (words,) = pointers(context, builder, signature.args[:1], args[:1])
        start, steps = args[1:]
        data = builder.bitcast(builder.gep(words, [start]), cgutils.int8_t.as_pointer())
        total = cgutils.alloca_once_value(builder, cgutils.int32_t(0))
        with cgutils.for_range(builder, builder.mul(steps, steps.type(4))) as byte:
            value = builder.sext(builder.load(builder.gep(data, [byte.index])), cgutils.int32_t)
            builder.store(builder.add(builder.load(total), value), total)
        return builder.load(total)

    return types.int32(words, types.intp, types.intp), emit


@intrinsic
def _tile(
    _: Any, words: Any, starts: Any, excess: Any, panel: Any, sums: Any, steps: Any, stride: Any
) -> Typed:
    """`TILE_ROWS` rows times one panel; the sums of row r go to ``sums[r * stride:]``."""
    arrays = words, starts, excess, panel, sums

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words, starts, excess, panel, sums = pointers(context, builder, arrays, args[:5])
        steps, stride = args[5:]
        index, offsets = steps.type, range(0, TILE_COLUMNS, LANES)

        def by_row(values: Any) -> list[Any]:
            return [builder.load(builder.gep(values, [index(row)])) for row in range(TILE_ROWS)]

        rows = [builder.gep(words, [first]) for first in by_row(starts)]
        totals = [
            [
                cgutils.alloca_once_value(builder, broadcast(builder, builder.neg(each)))
                for _ in offsets
            ]
            for each in by_row(excess)
        ]
        block = index(_BLOCK_WORDS)
        with cgutils.for_range_slice(builder, index(0), steps, block) as (first, _):
            left, down = builder.sub(steps, first), builder.mul(first, index(TILE_COLUMNS))
            added = emit_byte_tile(
                builder,
                [builder.gep(row, [first]) for row in rows],
                [builder.gep(panel, [builder.add(down, index(offset))]) for offset in offsets],
                index(TILE_COLUMNS),
                builder.select(builder.icmp_signed("<", left, block), left, block),
                [[builder.load(total) for total in row] for row in totals],
            )
            for total, value in zip(chain(*totals), chain(*added), strict=True):
                builder.store(value, total)
        for row, row_totals in enumerate(totals):
            for offset, total in zip(offsets, map(builder.load, row_totals), strict=True):
                at = builder.add(builder.mul(index(row), stride), index(offset))
                store_vector(builder, builder.sitofp(total, FLOATS), sums, at)

    return types.none(*arrays, types.intp, types.intp), emit
