"""Measures of an alignment: TM-score, RMSD and lDDT."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, maximum, splat, total, where_greater
from foldlex.accel.simd import square_root as root
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.core.types import Float32s

LDDT_RADIUS = 15.0
LDDT_TOLERANCES = (0.5, 1.0, 2.0, 4.0)


class Measures(NamedTuple):
    """How well the aligned Cα atoms of each of some alignments agree."""

    tm: Float32s  # (alignments, 2) normalised by each of the two lengths
    rmsd: Float32s  # (alignments,) after a least-squares fit of all pairs
    lddt: Float32s  # (alignments,) among the pairs, with the fixed points as the reference
    transform: Float32s  # (alignments, 3, 4) that gives the first TM-score


def measure_alignments(
    fixed: Float32s, moving: Float32s, offsets: NDArray[np.int64], lengths: NDArray[np.integer]
) -> Measures:
    """Measure each alignment ``offsets[a]:offsets[a + 1]`` of the paired (n, 3) coordinates.

    `lengths` (alignments, 2) normalise the TM-score (Zhang and Skolnick, 2004), whose d0 follows
    TM-align.
    """
    alignments = len(lengths)
    shapes = (alignments, 2), (alignments,), (alignments,), (alignments, 3, 4)
    out = Measures(*(np.zeros(shape, np.float32) for shape in shapes))
    _measure(fixed, moving, offsets, tm_radius(lengths), out)
    out.tm[...] /= lengths
    return out


def tm_radius(lengths: NDArray[np.integer]) -> NDArray[np.float64]:
    """The TM-score's d0, in Å, for chains of these lengths."""
    return np.where(lengths > 21, 1.24 * np.cbrt(lengths - 15.0) - 1.8, 0.5)


@compiled()
def _measure(
    fixed: Float32s, moving: Float32s, offsets: NDArray[np.int64], d0: np.ndarray, out: Measures
) -> None:
    transform = np.empty((3, 4), np.float32)
    for pair in range(len(d0)):
        start, count = offsets[pair], offsets[pair + 1] - offsets[pair]
        paired = np.zeros((PAIRED_ROWS, (count // LANES + 2) * LANES), np.float32)
        for n in range(count):
            for k in range(3):
                paired[k, n], paired[3 + k, n] = moving[start + n, k], fixed[start + n, k]
            paired[PRESENT, n] = paired[WEIGHT, n] = 1
        fit(paired, count, 1, 1.0, transform)
        squares = 0.0
        for n in range(count):
            for k in range(3):
                gap = np.float64(transform[k, 3] - paired[3 + k, n])
                for other in range(3):
                    gap += transform[k, other] * paired[other, n]
                squares += gap * gap
        out.rmsd[pair], out.lddt[pair] = np.sqrt(squares / count), _lddt(paired, count)

        # The score has several peaks, so climb from the whole and from ever shorter stretches.
        for side in range(2):
            for parts in (1, 2, 4, 8, 16):
                size = max(count // parts, min(count, 4))
                for first in range(0, count - size + 1, max(size // 2, 2)):
                    for n in range(count):
                        paired[WEIGHT, n] = first <= n < first + size
                    reached = fit(paired, count, 4, d0[pair, side], transform)
                    if reached > 0.9 * out.tm[pair, side]:
                        reached = fit(paired, count, 12, d0[pair, side], transform)
                    if reached > out.tm[pair, side]:
                        out.tm[pair, side] = reached
                        for k in range(12 if side == 0 else 0):
                            out.transform[pair, k // 4, k % 4] = transform[k // 4, k % 4]
                if out.tm[pair, side] > 0.8 * count:
                    break  # No other peak can hold more of the pairs.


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
