"""The networks' operations for NumPy arrays. A protein's result does not depend on the others."""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty, dense, narrow_product_into, product_into
from foldlex.accel.simd import LANES, load, splat, store
from foldlex.core.types import Float32s
from foldlex.sequences.topology.network import Operations

TILE = 32  # Rows gathered at a time: few enough to stay in the first cache.


@compiled()
def _convolve_into(
    out: Float32s,
    tile: Float32s,
    x: Float32s,
    owners: NDArray[np.int32],
    weights: Float32s,
    bias: Float32s,
    dilation: int,
    residual: bool,
) -> None:
    rows, columns = len(owners), len(bias)
    width = len(x) // rows
    for first in range(0, rows, TILE):
        count = min(TILE, rows - first)
        for row in range(first, first + count):
            for tap in range(3):
                source = row + (tap - 1) * dilation
                seen = 0 <= source < rows and owners[source] == owners[row]
                for k in range(0, width, LANES):
                    lanes = load(x, source * width + k) if seen else splat(0.0)
                    store(tile, (3 * (row - first) + tap) * width + k, lanes)
        own = out[first * columns :]
        if columns == LANES and count % 8 == 0:
            narrow_product_into(own, tile, weights, bias, count)
        else:
            product_into(own, tile, weights, bias, count, 3 * width, columns, 0.0)
        if residual:
            for k in range(first * columns, (first + count) * columns, LANES):
                store(out, k, load(out, k) + load(x, k))


def _convolve(
    x: Float32s,
    owners: NDArray[np.int32],
    weights: Float32s,
    bias: Float32s,
    dilation: int,
    add: bool,
) -> Float32s:
    out, tile = aligned_empty(len(x), len(bias)), aligned_empty(TILE * len(weights))
    _convolve_into(out.ravel(), tile, x.ravel(), owners, weights.ravel(), bias, dilation, add)
    return out


def _embed(table: Float32s, codes: NDArray[np.uint8]) -> Float32s:
    return np.concatenate([table, np.zeros_like(table[:1])]).take(codes, axis=0)


NUMPY = Operations(_embed, _convolve, dense)
