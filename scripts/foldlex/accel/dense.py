"""A float32 matrix product for thin matrices.

Unlike BLAS it gives a row the same bits whatever rows are beside it, and other kernels can
call it.
"""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, WIDE_REGISTERS, fma, load, maximum, splat, splat_at, store
from foldlex.core.types import Float32s


@compiled()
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

    The sums of a tile of `out` stay in registers. Every tile adds in the same order, so its shape
    changes no result. One that overhangs the edge repeats the last row or vector.
    """
    if WIDE_REGISTERS:
        _by_tiles_of_4_by_32(out, x, weights, bias, rows, depth, columns, floor)
    else:
        _by_tiles_of_6_by_16(out, x, weights, bias, rows, depth, columns, floor)


@compiled(inline="always")
def _by_tiles_of_4_by_32(
    out: Float32s,
    x: Float32s,
    weights: Float32s,
    bias: Float32s,
    rows: int,
    depth: int,
    columns: int,
    floor: float,
) -> None:
    low = splat(floor)
    for row in range(0, rows, 4):
        r0, r1, r2, r3 = row, min(row + 1, rows - 1), min(row + 2, rows - 1), min(row + 3, rows - 1)
        for left in range(0, columns, 2 * LANES):
            right = min(left + LANES, columns - LANES)
            a0 = a1 = a2 = a3 = load(bias, left)
            b0 = b1 = b2 = b3 = load(bias, right)
            for k in range(depth):
                a, b = load(weights, k * columns + left), load(weights, k * columns + right)
                x0, x1 = splat_at(x, r0 * depth + k), splat_at(x, r1 * depth + k)
                x2, x3 = splat_at(x, r2 * depth + k), splat_at(x, r3 * depth + k)
                a0, b0, a1, b1 = fma(x0, a, a0), fma(x0, b, b0), fma(x1, a, a1), fma(x1, b, b1)
                a2, b2, a3, b3 = fma(x2, a, a2), fma(x2, b, b2), fma(x3, a, a3), fma(x3, b, b3)
            store(out, r0 * columns + left, maximum(a0, low))
            store(out, r0 * columns + right, maximum(b0, low))
            store(out, r1 * columns + left, maximum(a1, low))
            store(out, r1 * columns + right, maximum(b1, low))
            store(out, r2 * columns + left, maximum(a2, low))
            store(out, r2 * columns + right, maximum(b2, low))
            store(out, r3 * columns + left, maximum(a3, low))
            store(out, r3 * columns + right, maximum(b3, low))


@compiled(inline="always")
def _by_tiles_of_6_by_16(
    out: Float32s,
    x: Float32s,
    weights: Float32s,
    bias: Float32s,
    rows: int,
    depth: int,
    columns: int,
    floor: float,
) -> None:
    low, last = splat(floor), rows - 1
    for r0 in range(0, rows, 6):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        for left in range(0, columns, LANES):
            a0 = a1 = a2 = a3 = a4 = a5 = load(bias, left)
            for k in range(depth):
                w = load(weights, k * columns + left)
                a0 = fma(splat_at(x, r0 * depth + k), w, a0)
                a1 = fma(splat_at(x, r1 * depth + k), w, a1)
                a2 = fma(splat_at(x, r2 * depth + k), w, a2)
                a3 = fma(splat_at(x, r3 * depth + k), w, a3)
                a4 = fma(splat_at(x, r4 * depth + k), w, a4)
                a5 = fma(splat_at(x, r5 * depth + k), w, a5)
            store(out, r0 * columns + left, maximum(a0, low))
            store(out, r1 * columns + left, maximum(a1, low))
            store(out, r2 * columns + left, maximum(a2, low))
            store(out, r3 * columns + left, maximum(a3, low))
            store(out, r4 * columns + left, maximum(a4, low))
            store(out, r5 * columns + left, maximum(a5, low))


def aligned_empty(*shape: int) -> Float32s:
    """An uninitialised float32 array that starts on a cache line, so no load straddles two."""
    size = int(np.prod(shape))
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
