"""Measures of an alignment: TM-score, RMSD and lDDT."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, maximum, splat, total, where_greater
from foldlex.accel.simd import square_root as root
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.core.types import Float32s, Float64s, Offsets

LDDT_RADIUS = 15.0
LDDT_TOLERANCES = (0.5, 1.0, 2.0, 4.0)


class Measures(NamedTuple):
    """How well the aligned Cα atoms of each of some alignments agree."""

    tm: Float32s  # (alignments, 2) normalised by each of the two lengths
    rmsd: Float32s  # (alignments,) after a least-squares fit of all pairs
    lddt: Float32s  # (alignments,) among the pairs, with the fixed points as the reference
    transform: Float32s  # (alignments, 3, 4) that gives the first TM-score


def measure_alignments(
    fixed: Float32s, moving: Float32s, offsets: Offsets, lengths: NDArray[np.integer]
) -> Measures:
    """Measure each alignment ``offsets[a]:offsets[a + 1]`` of the paired (n, 3) coordinates.

    `lengths` (alignments, 2) normalise the TM-score (Zhang and Skolnick, 2004), whose d0 follows
    TM-align.
    """
    tm = np.zeros((len(lengths), 2), np.float32)
    transform = np.zeros((len(lengths), 3, 4), np.float32)
    _superpose_for_tm(fixed, moving, offsets, tm_radius(lengths), tm, transform)
    tm /= lengths
    return Measures(tm, rmsd(fixed, moving, offsets), lddt(fixed, moving, offsets), transform)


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
def _superpose_for_tm(
    fixed: Float32s, moving: Float32s, offsets: Offsets, d0: Float64s, sums: Float32s, out: Float32s
) -> None:
    """The score has several peaks, so climb from the whole and from ever shorter stretches."""
    transform = np.empty((3, 4), np.float32)
    for pair in range(len(d0)):
        paired, count = _paired(fixed, moving, offsets[pair], offsets[pair + 1])
        for side in range(2):
            for parts in (1, 2, 4, 8, 16):
                size = max(count // parts, min(count, 4))
                for first in range(0, count - size + 1, max(size // 2, 2)):
                    for n in range(count):
                        paired[WEIGHT, n] = first <= n < first + size
                    reached = fit(paired, count, 4, d0[pair, side], transform)
                    if reached > 0.9 * sums[pair, side]:
                        reached = fit(paired, count, 12, d0[pair, side], transform)
                    if reached > sums[pair, side]:
                        sums[pair, side] = reached
                        for k in range(12 if side == 0 else 0):
                            out[pair, k // 4, k % 4] = transform[k // 4, k % 4]
                if sums[pair, side] > 0.8 * count:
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
