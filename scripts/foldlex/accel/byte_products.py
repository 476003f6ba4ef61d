"""Exact dot products of int8 vectors.

They use the processor's integer instructions (AVX-512 VNNI, or else AVX2), and float32 BLAS where
it has neither. All give the same numbers, as long as every sum stays under 2²⁴.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import Typed, has_feature, intrinsic
from foldlex.core.types import Float32s, Int32s, Rows

Bytes: TypeAlias = NDArray[np.int8]

_HAS_VNNI = has_feature("avx512vnni")
HAS_INTEGER_PRODUCTS = _HAS_VNNI or has_feature("avx2")

# Both instructions work on 32-bit words, which hold four int8 for VNNI and two int16 for AVX2.
_WORD_LANES = 16 if _HAS_VNNI else 8  # Words in a register.
_TILE_ROWS = 8 if _HAS_VNNI else 6  # The sums that stay in registers: this many rows ...
_PANEL = 2 * _WORD_LANES  # ... by this many columns.
_ROWS_IN_CACHE = 128 if _HAS_VNNI else 48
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
        if _HAS_VNNI and not self._blas:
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
    """The vectors as (panels, words, `_PANEL`), padded with vectors of zeros.

    VNNI needs one side unsigned, so 128 is added to each byte. The last column is then always
    padding, and its product is what that shift adds to the others.
    """
    count, depth = vectors.shape
    padded: NDArray[Any]
    if _HAS_VNNI:
        padded = np.full((count // _PANEL * _PANEL + _PANEL, depth), 128, np.uint8)
        padded[:count] ^= vectors.view(np.uint8)
    else:
        padded = np.zeros((-(-count // _PANEL) * _PANEL, depth), np.int16)
        padded[:count] = vectors
    words = padded.view(np.int32)
    panels = aligned_empty(len(words) // _PANEL, words.shape[1], _PANEL).view(np.int32)
    panels[...] = words.reshape(-1, _PANEL, words.shape[1]).swapaxes(1, 2)
    return panels


def _word_products(vectors: NDArray[np.integer], rows: Rows, panels: Int32s) -> Int32s:
    """(rows, padded columns) products of ``vectors[rows]``, which are read in place."""
    words = np.ascontiguousarray(vectors).view(np.int32).ravel()
    words.flags.writeable = False  # As mapped files are, so that one compilation serves both.
    starts = np.zeros(-(-len(rows) // _TILE_ROWS) * _TILE_ROWS, np.int64)
    starts[: len(rows)] = rows * panels.shape[1]
    sums = np.empty((len(starts), len(panels) * _PANEL), np.int32)
    _multiply(words, starts, panels, sums)
    return sums[: len(rows)]


def _add_products(builder: Any, sums: Any, column: Any, row: Any) -> Any:
    """Emit: to each lane of `sums`, add the dot product of the two words in that lane."""
    if _HAS_VNNI:
        name, operands = "llvm.x86.avx512.vpdpbusd.512", [sums, column, row]
    else:
        halves = ir.VectorType(ir.IntType(16), 2 * _WORD_LANES)
        name = "llvm.x86.avx2.pmadd.wd"
        operands = [builder.bitcast(column, halves), builder.bitcast(row, halves)]
    signature = ir.FunctionType(sums.type, [operand.type for operand in operands])
    result = builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)
    return result if _HAS_VNNI else builder.add(sums, result)


@intrinsic
def _tile(_: Any, words: Any, starts: Any, panel: Any, steps: Any, sums: Any, stride: Any) -> Typed:
    """`_TILE_ROWS` rows times one panel; the sums of row r go to ``sums[r * stride:]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        register, int64 = ir.VectorType(ir.IntType(32), _WORD_LANES), ir.IntType(64)
        zeros, offsets = ir.Constant(register, None), range(0, _PANEL, _WORD_LANES)
        words, starts, panel, sums = (
            context.make_array(signature.args[n])(context, builder, args[n]).data
            for n in (0, 1, 2, 4)
        )
        steps, stride = args[3], args[5]

        def address(data: Any, row: Any, stride: Any, column: int) -> Any:
            index = builder.add(builder.mul(row, stride), int64(column))
            return builder.bitcast(builder.gep(data, [index]), register.as_pointer())

        firsts = (builder.load(builder.gep(starts, [int64(r)])) for r in range(_TILE_ROWS))
        rows = [builder.gep(words, [first]) for first in firsts]
        totals = [[cgutils.alloca_once_value(builder, zeros) for _ in offsets] for _ in rows]
        with cgutils.for_range(builder, steps) as step:
            columns = [
                builder.load(address(panel, step.index, int64(_PANEL), offset), align=4)
                for offset in offsets
            ]
            for row, row_totals in zip(rows, totals, strict=True):
                word = builder.load(builder.gep(row, [step.index]))
                in_first_lane = builder.insert_element(zeros, word, int64(0))
                in_all_lanes = builder.shuffle_vector(in_first_lane, in_first_lane, zeros)
                for column, total in zip(columns, row_totals, strict=True):
                    added = _add_products(builder, builder.load(total), column, in_all_lanes)
                    builder.store(added, total)
        for r, row_totals in enumerate(totals):
            for offset, total in zip(offsets, row_totals, strict=True):
                builder.store(builder.load(total), address(sums, int64(r), stride, offset), align=4)

    return types.none(words, starts, panel, types.int64, sums, types.int64), emit


@compiled()
def _multiply(words: Int32s, starts: Rows, panels: Int32s, sums: Int32s) -> None:
    steps, stride = panels.shape[1], sums.shape[1]
    for first in range(0, len(starts), _ROWS_IN_CACHE):
        for p in range(len(panels)):
            for row in range(first, min(first + _ROWS_IN_CACHE, len(starts)), _TILE_ROWS):
                _tile(words, starts[row:], panels[p], steps, sums[row, p * _PANEL :], stride)
