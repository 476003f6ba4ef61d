"""Pool the vectors of a span's residues into one profile.

The vectors are projected on fixed directions, and each projection is max- and min-pooled. Unlike
a mean, this notices a single telling residue, and is little moved by a tail or an insertion.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.byte_products import MAX_LEVEL
from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned, aligned_empty, dense, product_into
from foldlex.accel.simd import LANES, load, maximum, splat, store
from foldlex.core.types import Float32s, Int32s, Mask

_STEP = 0.375  # Between a profile's 16 levels, in standard deviations. It moves cosines least.
_BATCH_ROWS, _PANEL = 64, 64  # Residues and directions whose projections stay in cache together.


class Pooling(NamedTuple):
    """The directions to project on, and the partial whitening of the pooled values."""

    directions: Float32s  # (depth, size / 2)
    mean: Float32s  # (size,)
    common: Float32s  # (size, rank) the axes along which unrelated spans vary together
    damping: Float32s  # (rank, size) how much of each of those to take out


def max_pool(
    vectors: Float32s,
    directions: Float32s,
    edges: NDArray[np.integer],
    has_piece: Mask | None = None,
) -> Float32s:
    """(spans, size) the highest and lowest projections of each span, centred and of length 1.

    The residues are cut into pieces at the rows `edges`. `has_piece` is (spans, pieces); without
    it, each piece is a span.
    """
    depth, count = directions.shape
    of_spans = of_pieces = aligned_empty(len(edges) - 1, 2 * count)
    width = math.gcd(count, _PANEL)
    panels = aligned(directions.reshape(depth, -1, width).swapaxes(0, 1))
    scratch, zeros = aligned_empty(_BATCH_ROWS * width), np.zeros(width, np.float32)
    of_pieces.fill(-np.inf)
    _pool_pieces(vectors.ravel(), panels, edges.astype(np.int32), scratch, zeros, of_pieces)
    if has_piece is not None:
        of_spans = np.stack([of_pieces[pieces].max(axis=0) for pieces in has_piece])
    of_spans -= of_spans.mean(axis=1, keepdims=True)
    return _scaled_to(of_spans, 1)


def span_profiles(pooled: Float32s, pooling: Pooling) -> NDArray[np.int8]:
    """Pooled values, whitened, and rounded to the odd numbers that `accel.nibbles` packs."""
    centred = pooled - pooling.mean
    centred -= dense(dense(centred, pooling.common), pooling.damping)
    steps = np.floor(_scaled_to(centred, centred.shape[1] ** 0.5 / _STEP))
    return (2 * steps + 1).clip(-MAX_LEVEL, MAX_LEVEL).astype(np.int8)


def _scaled_to(rows: Float32s, length: float) -> Float32s:
    return rows * (length / np.sqrt(np.square(rows).sum(axis=1, keepdims=True) + 1e-12))


@compiled(allocates=False)
def _pool_pieces(
    vectors: Float32s,
    panels: Float32s,
    edges: Int32s,
    scratch: Float32s,
    zeros: Float32s,
    out: Float32s,
) -> None:
    """Raise each piece's row of `out` to its highest projections, then its lowest ones negated."""
    _, depth, width = panels.shape
    count = len(panels) * width
    for piece in range(len(out)):
        for row in range(edges[piece], edges[piece + 1], _BATCH_ROWS):
            rows, batch = min(_BATCH_ROWS, edges[piece + 1] - row), vectors[row * depth :]
            for panel in range(len(panels)):
                product_into(scratch, batch, panels[panel], zeros, rows, depth, width, -np.inf)
                for c in range(0, width, LANES):
                    at = 2 * piece * count + panel * width + c
                    highest, lowest_negated = load(out, at), load(out, at + count)
                    for r in range(rows):
                        along = load(scratch, r * width + c)
                        highest = maximum(highest, along)
                        lowest_negated = maximum(lowest_negated, splat(0) - along)
                    store(out, at, highest)
                    store(out, at + count, lowest_negated)
