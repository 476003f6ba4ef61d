"""Dilated convolutions of width 3 over proteins laid end to end.

An array has a row for each step, then TILE spare rows of zeros. Its width is a multiple of 4, and
that of a result a multiple of LANES. Weights are (3 * inputs, outputs), tap by tap.
"""

from typing import Any

import numpy as np
from numba import types

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import (
    LANES,
    WIDE_REGISTERS,
    Typed,
    fma,
    intrinsic,
    load,
    splat,
    splat_at,
    store,
)
from foldlex.accel.tiles import (
    TILE_ROWS,
    add_float_products,
    emit_tile,
    pointers,
    store_tile,
    vector_at,
)
from foldlex.core.types import Float32s, Int32s, Rows

TILE = TILE_ROWS  # Rows convolved together.
_TILE_VECTORS = 3 if WIDE_REGISTERS else 1  # With 48 channels, two would leave one over.
_BLOCK = 96  # Rows that stay in the cache while the weights' gradient is summed over them.


@compiled()
def tap_rows(owners: Int32s, distance: int) -> Rows:
    """(3, rows): the row that each tap reads. One beyond its protein reads a spare row."""
    steps = len(owners)
    taps = np.full((3, steps + TILE), steps, np.int64)
    for row in range(steps):
        taps[1, row] = row
    for row in range(steps - distance):
        if owners[row] == owners[row + distance]:
            taps[0, row + distance], taps[2, row] = row, row + distance
    return taps


def convolve(
    x: Float32s, taps: Rows, weights: Float32s, bias: Float32s, floor: float, skip: Float32s | None
) -> Float32s:
    """The convolution of `x`, raised to at least `floor` (0 for a ReLU), plus `skip`."""
    if len(bias) % LANES or weights.size != 3 * x.shape[1] * len(bias):
        raise ValueError(f"cannot convolve {x.shape} with {weights.shape} and add {bias.shape}")
    out = aligned_empty(len(x), len(bias))
    added = bias[:0] if skip is None else skip.ravel()
    _convolve_into(out.ravel(), x.ravel(), taps, weights.ravel(), bias, floor, added)
    out[-TILE:] = 0
    return out


@compiled()
def _convolve_into(
    out: Float32s,
    x: Float32s,
    taps: Rows,
    weights: Float32s,
    bias: Float32s,
    floor: float,
    skip: Float32s,
) -> None:
    columns, size = len(bias), taps.shape[1]
    width = len(weights) // (3 * columns)
    for row in range(0, size - TILE, TILE):
        for left in range(0, columns, _TILE_VECTORS * LANES):
            _tile(out, x, taps, weights, bias, row, left, size, width, columns, floor)
        if len(skip):
            for k in range(row * columns, (row + TILE) * columns, LANES):
                store(out, k, load(out, k) + load(skip, k))


@intrinsic
def _tile(
    _: Any,
    out: Any,
    x: Any,
    taps: Any,
    weights: Any,
    bias: Any,
    row: Any,
    left: Any,
    size: Any,
    width: Any,
    columns: Any,
    floor: Any,
) -> Typed:
    """The tile of `_convolve_into` that starts at `row` and `left`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, x, taps, weights, bias = pointers(context, builder, signature.args[:5], args[:5])
        row, left, size, width, stride, floor = args[5:]
        number = row.type
        rows = [builder.add(row, number(k)) for k in range(TILE)]

        def emit_columns(columns: list[Any]) -> None:
            sums = [[vector_at(builder, bias, column) for column in columns]] * TILE
            for tap in map(number, range(3)):
                its_taps = builder.gep(taps, [builder.mul(tap, size)])
                its_weights = builder.gep(weights, [builder.mul(tap, builder.mul(width, stride))])
                sources = [builder.load(builder.gep(its_taps, [row])) for row in rows]
                inputs = [builder.gep(x, [builder.mul(source, width)]) for source in sources]
                factors = [builder.gep(its_weights, [column]) for column in columns]
                sums = emit_tile(builder, add_float_products, inputs, factors, stride, width, sums)
            store_tile(builder, sums, floor, out, rows, columns, stride)

        remaining = builder.sub(stride, left)
        for count in range(1, _TILE_VECTORS + 1):  # A narrower tile wastes no products.
            fits = ">=" if count == _TILE_VECTORS else "=="
            with builder.if_then(builder.icmp_signed(fits, remaining, number(count * LANES))):
                emit_columns([builder.add(left, number(k * LANES)) for k in range(count)])

    if any(array.dtype != types.float32 for array in (out, x, weights, bias)):
        raise TypeError("only float32 arrays are convolved")
    return types.none(out, x, taps, weights, bias, *[types.intp] * 5, types.float32), emit


@compiled()
def weight_gradient(x: Float32s, taps: Rows, by_sums: Float32s) -> Float32s:
    """A loss's gradient by a convolution's weights, given that by its sums over `x`."""
    (rows, width), columns = x.shape, by_sums.shape[1]
    out = np.zeros((3 * width, columns), np.float32)
    for top in range(0, rows, _BLOCK):
        for k in range(0, 3 * width, 4):
            tap, first = divmod(k, width)
            for left in range(0, columns, LANES):
                a = b = c = d = splat(0.0)
                for row in range(top, min(top + _BLOCK, rows)):
                    at, g = taps[tap, row] * width + first, load(by_sums, row * columns + left)
                    a, b = fma(splat_at(x, at), g, a), fma(splat_at(x, at + 1), g, b)
                    c, d = fma(splat_at(x, at + 2), g, c), fma(splat_at(x, at + 3), g, d)
                for offset, total in enumerate((a, b, c, d)):
                    at = (k + offset) * columns + left
                    store(out, at, load(out, at) + total)
    return out
