"""A float32 matrix product for thin matrices.

Unlike BLAS it gives a row the same bits whatever rows are beside it, and other kernels can
call it.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, Typed, intrinsic
from foldlex.accel.tiles import (
    TILE_COLUMNS,
    TILE_ROWS,
    TILE_VECTORS,
    add_float_products,
    clamped,
    emit_tile,
    pointers,
    store_tile,
    vector_at,
)
from foldlex.core.types import Float32s


@compiled(allocates=False)
def product_into(
    out: Float32s,
    x: Float32s,
    weights: Float32s,
    bias: Float32s,
    rows: int,
    depth: int,
    columns: int,
    floor: float,
) -> None:
    """``out = max(x @ weights + bias, floor)`` on flat arrays; `columns` is a multiple of 16.

    Every tile adds in the same order, so its shape changes no result.
    """
    for row in range(0, rows, TILE_ROWS):
        for column in range(0, columns, TILE_COLUMNS):
            _tile(out, x, weights, bias, row, column, rows, depth, columns, floor)


@intrinsic
def _tile(
    _: Any,
    out: Any,
    x: Any,
    weights: Any,
    bias: Any,
    row: Any,
    column: Any,
    rows: Any,
    depth: Any,
    columns: Any,
    floor: Any,
) -> Typed:
    """The tile of `product_into` that starts at `row` and `column`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, x, weights, bias = pointers(context, builder, signature.args[:4], args[:4])
        row, column, row_count, depth, stride, floor = args[4:]
        rows = clamped(builder, row, TILE_ROWS, 1, row_count)
        columns = clamped(builder, column, TILE_VECTORS, LANES, stride)
        sums = emit_tile(
            builder,
            add_float_products,
            [builder.gep(x, [builder.mul(row, depth)]) for row in rows],
            [builder.gep(weights, [column]) for column in columns],
            stride,
            depth,
            [[vector_at(builder, bias, column) for column in columns]] * len(rows),
        )
        store_tile(builder, sums, floor, out, rows, columns, stride)

    if any(array.dtype != types.float32 for array in (out, x, weights, bias)):
        raise TypeError("only float32 arrays are multiplied")
    return types.none(out, x, weights, bias, *[types.intp] * 5, types.float32), emit


def aligned_empty(*shape: int) -> Float32s:
    """An uninitialised float32 array that starts on a cache line, so no load straddles two."""
    size = math.prod(shape)
    raw = np.empty(size + LANES, np.float32)
    start = -raw.ctypes.data % (4 * LANES) // 4
    return raw[start : start + size].reshape(shape)


def aligned(array: NDArray[np.floating]) -> Float32s:
    """A float32 copy of `array` that starts on a cache line."""
    copy = aligned_empty(*array.shape)
    copy[...] = array
    return copy


def dense(
    x: Float32s, weights: Float32s, bias: Float32s | None = None, relu: bool = False
) -> Float32s:
    """``x @ weights + bias`` over the last axis of `x`, then ReLU if asked.

    `weights` is (depth, columns) with columns a multiple of 16, best from `aligned`.
    """
    depth, columns = weights.shape
    bias = np.zeros(columns, np.float32) if bias is None else bias
    if columns % LANES or x.shape[-1] != depth or bias.shape != (columns,):
        raise ValueError(f"cannot multiply {x.shape} by {weights.shape} and add {bias.shape}")
    out = aligned_empty(*x.shape[:-1], columns)
    floor = 0.0 if relu else -np.inf
    rows = x.size // depth
    product_into(out.ravel(), x.ravel(), weights.ravel(), bias.ravel(), rows, depth, columns, floor)
    return out
