"""The domain parser's costliest step: updating its network's state for each pair of blocks."""

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty, product_into
from foldlex.accel.simd import LANES, fma, load, maximum, splat, splat_at, store
from foldlex.core.types import Float32s

LEAK = 0.15  # With a plain ReLU, training switches off the few units of the later rounds for good.


def next_pairs(
    of_pairs: Float32s,
    pairs: Float32s,
    of_figures: Float32s,
    figures: Float32s,
    factors: Float32s,
    terms: Float32s,
) -> Float32s:
    """(N, width, B · B) a leaky ReLU of the weighted `pairs` and `figures`, and of f·f + t + t.

    `pairs` and `figures` are (N, depth, B · B), and their weights (depth, width). `factors` and
    `terms` are (N, width, B), for the two blocks of each pair. B is a multiple of 4.
    """
    count, width, size = factors.shape
    if size % 4:
        raise ValueError(f"cannot take {size} blocks")
    # The last vector of a row overhangs it, and so every array has room for one more.
    by_block = np.zeros((2, factors.size + LANES), np.float32)
    by_block[0, :-LANES], by_block[1, :-LANES] = factors.ravel(), terms.ravel()
    sums, out = (aligned_empty(n * width * size**2 + LANES) for n in (2, count))
    sums.fill(0)
    inputs = (
        np.ascontiguousarray(array, np.float32)
        for array in (of_pairs.T, pairs, of_figures.T, figures)
    )
    _update(*inputs, by_block, size, np.zeros(size**2, np.float32), sums, out)
    return out[:-LANES].reshape(count, width, -1)


@compiled(allocates=False)
def _update(
    of_pairs: Float32s,
    pairs: Float32s,
    of_figures: Float32s,
    figures: Float32s,
    by_block: Float32s,
    size: int,
    zeros: Float32s,
    sums: Float32s,
    out: Float32s,
) -> None:
    width, area, terms = len(of_pairs), size * size, by_block.shape[1]
    second = width * area
    for chain in range(len(pairs)):
        for weights, inputs, at in ((of_pairs, pairs, 0), (of_figures, figures, second)):
            depth = weights.shape[1]
            product_into(sums[at:], weights, inputs[chain], zeros, width, depth, area, -np.inf)
        for unit in range(width):
            first = (chain * width + unit) * size
            for a in range(size):
                factor, term = splat_at(by_block, first + a), splat_at(by_block, terms + first + a)
                for b in range(0, size, LANES):
                    at = unit * area + a * size + b
                    both = term + load(by_block, terms + first + b)
                    both = fma(factor, load(by_block, first + b), both)
                    value = load(sums, at) + load(sums, second + at) + both
                    store(out, chain * second + at, maximum(value, value * splat(LEAK)))
