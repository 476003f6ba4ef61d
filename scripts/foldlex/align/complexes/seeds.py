"""Superpositions of two complexes to start from.

Each linked pair of chains proposes one: that which lays the one chain on the other. It is judged,
and improved, by where it puts all the other linked pairs, of which a few residues each are enough.
So the work grows with the number of pairs of chains, and not with the number of mappings.
"""

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, splat, store, total
from foldlex.align.complexes.complex import NONE, SAMPLE_POINTS, Complex, Links
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.core.types import Float32s, Float64s, Rows

MAX_JUDGING_CHAINS = 24  # Of the first complex.
MAX_PROPOSALS = 200  # Or one for each chain of the second complex, if those are more.
MAX_SEEDS = 3
MIN_SHARE_OF_BEST = 0.8
SAME_SCORE = 0.005  # Proposals that differ by a smaller share are taken for symmetry mates.
FIT_ROUNDS, JOINT_FITS = 3, 2
CHAIN_RADIUS = 4.0  # Å; the d0 with which a single pair of chains is superposed.


def seed_superpositions(
    fixed: Complex, moving: Complex, links: Links, d0: float
) -> tuple[Float32s, float]:
    """(seeds, 3, 4) the most promising transforms of `moving` onto `fixed`, best first.

    With them comes an estimate of the first one's TM-score, times the length of `fixed`.
    """
    judges = _judging_chains(fixed)
    row, column = np.nonzero(links.between[judges] != NONE)
    link = links.between[judges[row], column]
    starts = links.offsets[link]
    counts = links.offsets[link + 1] - starts
    cells = links.path[starts[:, None] + (counts[:, None] * SAMPLE_POINTS).astype(np.int64)]
    samples = np.ones((len(link), PAIRED_ROWS, LANES), np.float32)
    samples[:, :3] = moving.ca[moving.offsets[column, None] + cells[..., 1]].swapaxes(1, 2)
    samples[:, 3:6] = fixed.ca[fixed.offsets[judges[row], None] + cells[..., 0]].swapaxes(1, 2)

    proposals = min(len(link), max(MAX_PROPOSALS, len(moving.lengths)))
    transforms, scores = np.empty((proposals, 3, 4), np.float32), np.empty(proposals)
    chains = np.column_stack([row, column])
    _judge(
        samples, chains, counts / LANES, len(judges), len(moving.lengths), d0, transforms, scores
    )

    chosen: list[int] = []
    best = float(scores.max())
    for proposal in np.argsort(-scores.round(3), kind="stable").tolist():
        if len(chosen) == MAX_SEEDS or scores[proposal] < MIN_SHARE_OF_BEST * best:
            break
        if not chosen or scores[proposal] < (1 - SAME_SCORE) * scores[chosen[-1]]:
            chosen.append(proposal)
    return transforms[chosen], best * len(fixed) / fixed.lengths[judges].sum()


def _judging_chains(chains: Complex) -> Rows:
    """Long chains that lie far apart. Without its ends, a filament would fit in any register."""
    if len(chains.lengths) <= MAX_JUDGING_CHAINS:
        return np.argsort(-chains.lengths, kind="stable")
    chosen, apart = [int(chains.lengths.argmax())], np.full(len(chains.lengths), np.inf)
    while len(chosen) < MAX_JUDGING_CHAINS:
        distances = np.linalg.norm(chains.centres - chains.centres[chosen[-1]], axis=1)
        apart = np.minimum(apart, distances)
        chosen.append(int((apart * chains.lengths).argmax()))
    return np.array(chosen)


@compiled()
def _judge(
    samples: Float32s,
    chains: Rows,
    weights: Float64s,
    rows: int,
    columns: int,
    d0: float,
    transforms: Float32s,
    scores: Float64s,
) -> None:
    """Fill in the transform and the estimated TM-score sum of each of the first links' proposals.

    `samples` (links, 8, 16) are paired points as `fit` takes them, and each stands for `weights`
    residues. `chains` (links, 2) are each link's row and column.
    """
    width = rows * LANES
    joint = np.zeros((PAIRED_ROWS, width), np.float32)
    fits, best_of_row = np.empty(len(samples)), np.empty(rows, np.int64)
    best_of_column = np.empty(columns, np.int64)
    for proposal in range(len(scores)):
        transform = transforms[proposal]
        store(samples[proposal], WEIGHT * LANES, splat(1))
        fit(samples[proposal], np.int64(LANES), np.int64(FIT_ROUNDS), CHAIN_RADIUS, transform)
        for turn in range(JOINT_FITS + 1):
            best_of_row.fill(NONE)
            best_of_column.fill(NONE)
            for link in range(len(samples)):
                fits[link] = weights[link] * total(_closeness(samples[link], transform, d0))
                row, column = chains[link, 0], chains[link, 1]
                if best_of_row[row] == NONE or fits[link] > fits[best_of_row[row]]:
                    best_of_row[row] = link
                if best_of_column[column] == NONE or fits[link] > fits[best_of_column[column]]:
                    best_of_column[column] = link

            # Chains that are each other's best partner are taken as mapped.
            scores[proposal], count = 0.0, 0
            for row in range(rows):
                link = best_of_row[row]
                if link != NONE and best_of_column[chains[link, 1]] == link:
                    scores[proposal] += fits[link]
                    for k in range(PRESENT):
                        store(joint, k * width + count, load(samples[link], k * LANES))
                    close = _closeness(samples[link], transform, d0)
                    store(joint, PRESENT * width + count, splat(np.sqrt(weights[link])))
                    store(joint, WEIGHT * width + count, close * close * splat(weights[link]))
                    count += LANES
            if turn < JOINT_FITS:
                fit(joint, count, np.int64(FIT_ROUNDS), d0, transform)


@compiled()
def _closeness(sample: Float32s, transform: Float32s, d0: float):  # type: ignore[no-untyped-def]
    spread = splat(0)
    for axis in range(3):
        gap = splat(transform[axis, 3]) - load(sample, (3 + axis) * LANES)
        for other in range(3):
            gap = fma(splat(transform[axis, other]), load(sample, other * LANES), gap)
        spread = fma(gap, gap, spread)
    return splat(d0 * d0) / (spread + splat(d0 * d0))
