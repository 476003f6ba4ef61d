"""Measures of given alignments. `align.tm_align` finds the alignment with the best TM-score.

Alignment ``a`` pairs the rows ``offsets[a]:offsets[a + 1]`` of two (n, 3) arrays of points.
"""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, maximum, splat, total, where_greater
from foldlex.accel.simd import square_root as root
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.core.types import Float32s, Float64s, Offsets

LDDT_RADIUS = 15.0
LDDT_TOLERANCES = (0.5, 1.0, 2.0, 4.0)


def tm_radius(lengths: NDArray[np.integer]) -> Float64s:
    """The TM-score's d0, in Å, for chains of these lengths."""
    return np.where(lengths > 21, 1.24 * np.cbrt(lengths - 15.0) - 1.8, 0.5)


@compiled()
def rmsd(fixed: Float32s, moving: Float32s, offsets: Offsets) -> Float32s:
    """The RMSD of each alignment, in Å, after a least-squares fit of all its pairs."""
    transform, out = np.empty((3, 4), np.float32), np.empty(len(offsets) - 1, np.float32)
    for pair in range(len(out)):
        paired, count = _paired(fixed, moving, offsets[pair], offsets[pair + 1])
        fit(paired, count, 1, 1.0, transform)
        squares = 0.0
        for n in range(count):
            for k in range(3):
                gap = np.float64(transform[k, 3] - paired[3 + k, n])
                for other in range(3):
                    gap += transform[k, other] * paired[other, n]
                squares += gap * gap
        out[pair] = np.sqrt(squares / count) if count else np.nan
    return out


@compiled()
def lddt(fixed: Float32s, moving: Float32s, offsets: Offsets) -> Float32s:
    """The lDDT among each alignment's pairs, with the fixed points as the reference."""
    out = np.empty(len(offsets) - 1, np.float32)
    for pair in range(len(out)):
        paired, count = _paired(fixed, moving, offsets[pair], offsets[pair + 1])
        out[pair] = _lddt(paired, count)
    return out


@compiled()
def _paired(fixed: Float32s, moving: Float32s, start: int, stop: int) -> tuple[Float32s, int]:
    """These pairs of points as `fit` takes them, and their number."""
    count = stop - start
    paired = np.zeros((PAIRED_ROWS, (count // LANES + 2) * LANES), np.float32)
    for n in range(count):
        for k in range(3):
            paired[k, n], paired[3 + k, n] = moving[start + n, k], fixed[start + n, k]
        paired[PRESENT, n] = paired[WEIGHT, n] = 1
    return paired, count


@compiled()
def best_superposition(fixed: Float32s, moving: Float32s, d0: float) -> Float32s:
    """The (3, 4) transform that gives one alignment its best TM-score, without changing its pairs.

    The score has several peaks, so climb from the whole and from ever shorter stretches.
    """
    paired, count = _paired(fixed, moving, 0, len(fixed))
    transform, best, highest = np.empty((3, 4), np.float32), np.zeros((3, 4), np.float32), 0.0
    for parts in (1, 2, 4, 8, 16):
        size = max(count // parts, min(count, 4))
        for first in range(0, count - size + 1, max(size // 2, 2)):
            for n in range(count):
                paired[WEIGHT, n] = first <= n < first + size
            reached = fit(paired, count, 4, d0, transform)
            if reached > 0.9 * highest:
                reached = fit(paired, count, 12, d0, transform)
            if reached > highest:
                highest, best, transform = reached, transform, best
        if highest > 0.8 * count:
            break  # No other peak can hold more of the pairs.
    return best


@compiled()
def _lddt(paired: Float32s, count: int) -> float:
    width, zero = paired.shape[1], splat(0)
    near = kept = 0.0
    for i in range(count - 1):
        counted = preserved = zero
        for j in range(i + 1, count, LANES):
            moved = reference = zero
            for k in range(3):
                gap = load(paired, k * width + j) - splat(paired[k, i])
                moved = fma(gap, gap, moved)
                gap = load(paired, (3 + k) * width + j) - splat(paired[3 + k, i])
                reference = fma(gap, gap, reference)
            present = load(paired, PRESENT * width + j)
            counts = where_greater(splat(LDDT_RADIUS**2), reference, present, zero)
            change = root(moved) - root(reference)
            for tolerance in LDDT_TOLERANCES:
                within = where_greater(
                    splat(tolerance), maximum(change, zero - change), counts, zero
                )
                preserved = preserved + within
            counted = counted + counts
        near, kept = near + total(counted), kept + total(preserved)
    return kept / (len(LDDT_TOLERANCES) * near) if near else np.nan
