"""Map the chains of two complexes, and superpose the complexes for the highest TM-score.

From each seed, three steps are repeated while the score rises: align the chains that the
superposition lays on each other, choose the best one-to-one mapping, and superpose on it again.
The score is US-align's for oligomers (Zhang, Shine, Pyle and Zhang, 2022).
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, maximum, splat, total
from foldlex.align.complexes.complex import NONE, Complex, Links
from foldlex.align.complexes.seeds import seed_superpositions
from foldlex.align.geometric import Scratch, align_superposed
from foldlex.align.measures import tm_radius
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.core.types import Float32s, Float64s, Offsets, Rows

NEIGHBOURS = 3  # A chain is aligned with at most so many of the other complex,
MIN_OVERLAP_SHARE = 0.5  # which overlap it at least this well, beside the one that does best.
OVERLAP_RADIUS = 6.0  # Å
MIN_SEARCH_RADIUS = 3.0  # Å. With a smaller d0, a rough start finds no way up.
MAX_ROUNDS, FIT_ROUNDS = 8, 5
MIN_GAIN = 0.003  # In TM-score, for another round.
MAX_LAG = 0.1  # A seed is given up after a round that ends so far below the score to beat.
MAX_SEED_LAG = 0.3  # Nothing is tried if the best seed's estimate is so far below the floor.


class Mapped(NamedTuple):
    """A superposition of one complex onto another, and the residues that it pairs."""

    score: float  # The TM-score, by the length of the fixed complex.
    transform: Float32s  # (3, 4)
    partners: Rows  # (residues of the fixed complex,) each one's in the moving complex, or NONE


def map_chains(
    fixed: Complex, moving: Complex, links: Links, floor: float, work: Scratch
) -> Mapped | None:
    """The best superposition found of `moving` onto `fixed`, which is the smaller complex.

    What shows no promise of reaching the TM-score `floor` is not refined; None if nothing does.
    `work` has room for the longest chains.
    """
    length = len(fixed)
    d0 = float(tm_radius(np.array(length)))
    cutoff = 1.5 * length**0.3 + 3.5  # Å; as in TM-align, residues further apart are no pair.
    search_d0 = max(d0, MIN_SEARCH_RADIUS)
    seeds, estimate = seed_superpositions(fixed, moving, links, search_d0)
    if estimate / length < floor - MAX_SEED_LAG:
        return None
    best = Mapped(-1.0, seeds[0], np.full(length, NONE))
    for transform in seeds:
        score = 0.0
        for _ in range(MAX_ROUNDS):
            partners = _pair_residues(fixed, moving, transform, search_d0, cutoff, work)
            reached = superpose(fixed.ca, moving.ca, partners, d0, FIT_ROUNDS, transform) / length
            gain, score = reached - score, reached
            if score > best.score + 1e-6:
                best = Mapped(score, transform.copy(), partners)
            if gain < MIN_GAIN or score > 1 - MIN_GAIN or score < max(best.score, floor) - MAX_LAG:
                break
    return best


def _pair_residues(
    fixed: Complex, moving: Complex, transform: Float32s, d0: float, cutoff: float, work: Scratch
) -> Rows:
    """The residues' partners under the best mapping of chains for this superposition."""
    moved = moving.ca @ transform[:, :3].T + transform[:, 3]
    overlaps = np.empty((len(fixed.lengths), len(moving.lengths)))
    _overlaps(fixed.samples, moved, moving.offsets, overlaps)
    neighbours = np.argsort(-overlaps, axis=1)[:, :NEIGHBOURS].copy()
    scores, found = np.zeros(overlaps.shape), np.full((NEIGHBOURS, len(fixed)), NONE)
    chains = fixed.ca, fixed.offsets, moved, moving.offsets
    _align_neighbours(*chains, overlaps, neighbours, d0, cutoff, work, scores, found)

    partners = np.full(len(fixed), NONE)
    for row, column in zip(*linear_sum_assignment(scores, maximize=True), strict=True):
        if scores[row, column] > 0:
            residues = slice(fixed.offsets[row], fixed.offsets[row + 1])
            partners[residues] = found[neighbours[row].tolist().index(column), residues]
    return partners


@compiled()
def _overlaps(samples: Float32s, moved: Float32s, offsets: Offsets, out: Float64s) -> None:
    """For each two chains, how close the first's `samples` come to any residue of the second."""
    square = splat(OVERLAP_RADIUS**2)
    for row in range(len(samples)):
        x, y, z = load(samples[row], 0), load(samples[row], LANES), load(samples[row], 2 * LANES)
        for column in range(len(offsets) - 1):
            closest = splat(0)
            for j in range(offsets[column], offsets[column + 1], 2):
                dx, dy, dz = x - splat(moved[j, 0]), y - splat(moved[j, 1]), z - splat(moved[j, 2])
                closest = maximum(closest, square / fma(dx, dx, fma(dy, dy, fma(dz, dz, square))))
            out[row, column] = total(closest)


@compiled()
def _align_neighbours(
    fixed: Float32s,
    fixed_offsets: Offsets,
    moved: Float32s,
    moved_offsets: Offsets,
    overlaps: Float64s,
    neighbours: Rows,
    d0: float,
    cutoff: float,
    work: Scratch,
    scores: Float64s,
    found: Rows,
) -> None:
    """Align each fixed chain with its neighbours, as they lie.

    `scores` gets the TM-score sum of each two chains, and ``found[n]`` each fixed residue's partner
    in its chain's ``n``-th neighbour.
    """
    unmoved = np.zeros((3, 4), np.float32)
    unmoved[0, 0] = unmoved[1, 1] = unmoved[2, 2] = 1
    for row in range(len(neighbours)):
        for n in range(neighbours.shape[1]):
            column = neighbours[row, n]
            if overlaps[row, column] < MIN_OVERLAP_SHARE * overlaps[row, neighbours[row, 0]]:
                break
            top, left = fixed_offsets[row], moved_offsets[column]
            one, other = (
                fixed[top : fixed_offsets[row + 1]],
                moved[left : moved_offsets[column + 1]],
            )
            for cell in range(align_superposed(one, other, unmoved, d0, 0.0, work)[1]):
                i, j, square = work.path[cell, 0], work.path[cell, 1], 0.0
                for k in range(3):
                    square += (one[i, k] - other[j, k]) ** 2
                if square <= cutoff**2:
                    found[n, top + i] = left + j
                    scores[row, column] += 1 / (1 + square / d0**2)


@compiled()
def superpose(
    fixed: Float32s, moving: Float32s, partners: Rows, d0: float, rounds: int, transform: Float32s
) -> float:
    """Climb the TM-score of these partners from `transform`, in place; its sum over the pairs."""
    paired, count = np.zeros((PAIRED_ROWS, len(fixed) + LANES), np.float32), np.int64(0)
    for i in range(len(fixed)):
        if partners[i] == NONE:
            continue
        square = 0.0
        for k in range(3):
            paired[k, count], paired[3 + k, count] = moving[partners[i], k], fixed[i, k]
            gap = transform[k, 3] - fixed[i, k]
            for other in range(3):
                gap += transform[k, other] * moving[partners[i], other]
            square += gap * gap
        paired[PRESENT, count], paired[WEIGHT, count] = 1, 1 / (1 + square / d0**2) ** 2
        count += 1
    return fit(paired, count, rounds, d0, transform) if count else 0.0
