"""Dilated convolutions of width 3 over proteins laid end to end.

An array has a row for each step, then TILE spare rows of zeros. Its width is a multiple of 4, and
that of a result a multiple of LANES. Weights are (3 * inputs, outputs), tap by tap.
"""

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty
from foldlex.accel.simd import LANES, fma, load, maximum, splat, splat_at, store
from foldlex.core.types import Float32s, Int32s, Rows

TILE = 6  # Rows convolved together: their sums just fill the registers of AVX2.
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
    columns = len(bias)
    width = len(weights) // (3 * columns)
    for row in range(0, taps.shape[1] - TILE, TILE):
        for left in range(0, columns, LANES):
            a = b = c = d = e = f = load(bias, left)
            at = left
            for tap in range(3):
                s0, s1 = taps[tap, row] * width, taps[tap, row + 1] * width
                s2, s3 = taps[tap, row + 2] * width, taps[tap, row + 3] * width
                s4, s5 = taps[tap, row + 4] * width, taps[tap, row + 5] * width
                for first in range(0, width, 4):
                    for offset in range(4):  # A fixed count, which the compiler unrolls.
                        k, w = first + offset, load(weights, at)
                        at += columns
                        a, b = fma(splat_at(x, s0 + k), w, a), fma(splat_at(x, s1 + k), w, b)
                        c, d = fma(splat_at(x, s2 + k), w, c), fma(splat_at(x, s3 + k), w, d)
                        e, f = fma(splat_at(x, s4 + k), w, e), fma(splat_at(x, s5 + k), w, f)
            for k, total in enumerate((a, b, c, d, e, f)):
                store(out, (row + k) * columns + left, maximum(total, splat(floor)))
        if len(skip):
            for k in range(row * columns, (row + TILE) * columns, LANES):
                store(out, k, load(out, k) + load(skip, k))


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
