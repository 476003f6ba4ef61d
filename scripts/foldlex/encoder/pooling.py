"""From the profiles of residues to one profile for a span.

A span is described by how far its residues reach along many fixed directions, both ways. Unlike
a mean, this notices a single telling residue and is little moved by a tail or an insertion.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty, dense, product_into
from foldlex.accel.simd import LANES, load, maximum, splat, store
from foldlex.core.types import Float32s, Int32s

_ROWS = 8  # Residues projected at a time, so that their projections stay in cache.


class Pooling(NamedTuple):
    directions: Float32s  # (depth, size / 2)
    mean: Float32s  # (size,)
    common: Float32s  # (size, rank) the ways in which unrelated spans vary together ...
    damping: Float32s  # (rank, size) ... and how much of each to take out.


def max_pool(vectors: Float32s, directions: Float32s, edges: Int32s, pieces: Int32s) -> Float32s:
    """A centred unit vector for each run of `pieces`, which lie between rows `edges`."""
    depth, count = directions.shape
    of_pieces, of_spans = (aligned_empty(n, 2 * count) for n in (len(edges) - 1, len(pieces)))
    scratch, zeros = aligned_empty(_ROWS * count), np.zeros(count, np.float32)
    _reach(vectors.ravel(), directions.ravel(), depth, edges, scratch, zeros, of_pieces)
    for span, (first, stop) in zip(of_spans, pieces.tolist(), strict=True):
        np.maximum.reduce(of_pieces[first:stop], out=span)
    of_spans -= of_spans.mean(axis=1, keepdims=True)
    return _of_length(of_spans, 1)


def span_profiles(reach: Float32s, pooling: Pooling) -> NDArray[np.int8]:
    """Whitened, and in bytes: their dot products are whole numbers that float32 holds exactly."""
    centred = reach - pooling.mean
    centred -= dense(dense(centred, pooling.common), pooling.damping)
    scaled = _of_length(centred, 32 * centred.shape[1] ** 0.5)
    return np.rint(scaled).clip(-127, 127).astype(np.int8)


def _of_length(rows: Float32s, length: float) -> Float32s:
    return rows * (length / np.sqrt(np.square(rows).sum(axis=1, keepdims=True) + 1e-12))


@compiled()
def _reach(
    vectors: Float32s,
    directions: Float32s,
    depth: int,
    edges: Int32s,
    scratch: Float32s,
    zeros: Float32s,
    out: Float32s,
) -> None:
    count = len(zeros)
    for piece in range(len(out)):
        forwards, backwards = 2 * piece * count, (2 * piece + 1) * count
        for c in range(0, 2 * count, LANES):
            store(out, forwards + c, splat(-np.inf))
        for row in range(edges[piece], edges[piece + 1], _ROWS):
            rows = min(_ROWS, edges[piece + 1] - row)
            some = vectors[row * depth :]
            product_into(scratch, some, directions, zeros, rows, depth, count, -np.inf)
            for c in range(0, count, LANES):
                most, least = load(out, forwards + c), load(out, backwards + c)
                for r in range(rows):
                    along = load(scratch, r * count + c)
                    most, least = maximum(most, along), maximum(least, splat(0) - along)
                store(out, forwards + c, most)
                store(out, backwards + c, least)
