"""What the domain parser is told about a chain: its contacts, summed over short blocks.

Only Cα positions are used, so a backbone without a sequence is parsed like any other chain.
"""

from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.types import Float32s, Mask, Offsets, Rows

BLOCK_SIZE = 6  # Residues.
MIN_SEPARATION = 3  # Residues that are closer in the chain touch in any conformation.
SIDE_CHAIN_LENGTH = 2.0  # Å from Cα to the point that stands for the side chain.
FULL_CONTACT, NO_CONTACT = 6.0, 9.5  # Å between side chains; a contact fades out in between.
PAIRED_STRANDS = 6.0  # Å between the Cα atoms of neighbouring strands, at most.
DISTANCE_STEPS = np.array([7, 11, 16, 23, 32], np.float32)  # Å between the centres of blocks.
WALK_DOUBLINGS = 6  # Random walks of 2, 4, ... 64 steps.
BLOCK_FEATURES = 13
PAIR_FEATURES = 11 + len(DISTANCE_STEPS) + WALK_DOUBLINGS
FIRST_GUESS = 14  # The plane of pair features that the network starts from: walks of 16 steps.


class Contacts(NamedTuple):
    """The pairs of residues that touch, each listed once."""

    first: Rows
    second: Rows  # At least MIN_SEPARATION after `first`.
    strength: Float32s  # Above 0, and at most 1.
    in_sheet: Mask  # Whether the two face each other on neighbouring β-strands.


class Features(NamedTuple):
    """The network's input for a chain of B blocks."""

    blocks: Float32s  # (B, BLOCK_FEATURES)
    pairs: Float32s  # (PAIR_FEATURES, B, B), symmetric
    contacts: Float32s  # (B, B) summed strengths
    sheets: Float32s  # (B, B) residue pairs of neighbouring strands
    centres: Float32s  # (B, 3) in units of 10 Å
    sizes: Float32s  # (B,) in units of BLOCK_SIZE residues; 0 for padding


def block_offsets(starts_segment: Mask) -> Offsets:
    """Divide each bonded segment evenly into blocks of about `BLOCK_SIZE` residues.

    >>> block_offsets(np.isin(np.arange(16), [0, 13])).tolist()
    [0, 6, 13, 16]
    """
    starts = np.flatnonzero(starts_segment)
    lengths = np.diff(starts, append=len(starts_segment))
    counts = np.maximum((lengths + BLOCK_SIZE // 2) // BLOCK_SIZE, 1)
    segment = np.repeat(np.arange(len(starts)), counts)
    rank = np.arange(len(segment)) - (np.cumsum(counts) - counts)[segment]
    offsets = starts[segment] + rank * lengths[segment] // counts[segment]
    return np.append(offsets, len(starts_segment))


def find_contacts(ca: Float32s, starts_segment: Mask) -> Contacts:
    """The contacts within one trace of (L, 3) Cα positions in Å."""
    outward = np.zeros_like(ca)
    outward[1:-1] = 2 * ca[1:-1] - ca[:-2] - ca[2:]
    outward[starts_segment] = outward[np.roll(starts_segment, -1)] = 0
    outward /= np.sqrt((outward**2).sum(axis=1, keepdims=True) + np.float32(0.5))
    side_chains = ca + np.float32(SIDE_CHAIN_LENGTH) * outward
    return Contacts(*_contacts(ca, np.ascontiguousarray(side_chains.T)))


@compiled()
def _distance(ca: Float32s, i: int, j: int) -> float:
    """Between two residues; infinite if either lies beyond an end of the chain."""
    if min(i, j) < 0 or max(i, j) >= len(ca):
        return np.inf
    x, y, z = ca[i, 0] - ca[j, 0], ca[i, 1] - ca[j, 1], ca[i, 2] - ca[j, 2]
    return np.sqrt(x * x + y * y + z * z)


@compiled()
def _is_bridge(ca: Float32s, i: int, j: int) -> bool:
    """Whether two extended stretches run side by side through `i` and `j`, in either direction."""
    if _distance(ca, i, j) > PAIRED_STRANDS:
        return False
    if min(_distance(ca, i - 1, i + 1), _distance(ca, j - 1, j + 1)) < 5.9:
        return False
    parallel = max(_distance(ca, i - 1, j - 1), _distance(ca, i + 1, j + 1))
    antiparallel = max(_distance(ca, i - 1, j + 1), _distance(ca, i + 1, j - 1))
    return min(parallel, antiparallel) < PAIRED_STRANDS + 0.5


@compiled()
def _contacts(ca: Float32s, side_chains: Float32s) -> tuple[Rows, Rows, Float32s, Mask]:
    length = len(ca)
    capacity = length * length // 2
    first, second = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    strength, in_sheet = np.empty(capacity, np.float32), np.empty(capacity, np.bool_)
    x, y, z = side_chains[0], side_chains[1], side_chains[2]
    squares = np.empty(length, np.float32)
    count = 0
    for i in range(length):
        for j in range(length):
            squares[j] = (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2 + (z[j] - z[i]) ** 2
        for j in range(i + MIN_SEPARATION, length):
            if squares[j] < NO_CONTACT**2:
                fade = (NO_CONTACT - np.sqrt(squares[j])) / (NO_CONTACT - FULL_CONTACT)
                first[count], second[count] = i, j
                strength[count], in_sheet[count] = min(fade, 1.0), _is_bridge(ca, i, j)
                count += 1
    return first[:count], second[:count], strength[:count], in_sheet[:count]


def describe(ca: Float32s, starts_segment: Mask, contacts: Contacts, offsets: Offsets) -> Features:
    """The features of the blocks ``offsets[b]:offsets[b + 1]`` of one trace, and of their pairs."""
    count = len(offsets) - 1
    sizes = np.diff(offsets).astype(np.float32)
    touching, sheets = _sum_by_block(contacts, np.repeat(np.arange(count), np.diff(offsets)))
    centres = np.add.reduceat(ca - ca[0], offsets[:-1]) / sizes[:, None]
    directions = ca[offsets[1:] - 1] - ca[offsets[:-1]]
    bonded = ~starts_segment[offsets[:-1]]  # To the block before.

    pairs = np.empty((PAIR_FEATURES, count, count), np.float32)
    _describe_geometry(pairs, centres, directions, bonded)
    pairs[4], pairs[5] = np.sqrt(touching) / 2, np.sqrt(sheets)
    pairs[6], pairs[7] = _loosest_cuts(touching, sizes)
    bonds = np.diag(bonded[1:].astype(np.float32), 1)
    walks = _walk_similarities(touching + 2 * sheets + 2 * (bonds + bonds.T))
    pairs[8:11] = _walk_similarities(sheets)[1::2]
    pairs[11 : 11 + WALK_DOUBLINGS] = walks

    blocks = np.stack(
        [
            sizes / BLOCK_SIZE - 1,
            ~bonded,
            ~np.roll(bonded, -1),
            np.sqrt((directions**2).sum(axis=1)) / sizes - 2,
            *_secondary_structure(ca, offsets).T,
            touching.sum(axis=1) / sizes / 2 - 2,
            np.diagonal(touching) / sizes,
            sheets.sum(axis=1) / sizes,
            *np.log(pairs[-3:-1].sum(axis=2) / 10 + 0.1),
            np.full(count, np.log(len(ca) / 200)),
            np.exp(-np.minimum(np.arange(count), np.arange(count)[::-1]) / 3),
        ],
        axis=1,
        dtype=np.float32,
    )
    centres /= 10
    sizes /= BLOCK_SIZE
    return Features(blocks, pairs, touching, sheets, centres, sizes)


@compiled()
def _sum_by_block(contacts: Contacts, block: Rows) -> tuple[Float32s, Float32s]:
    count = block[-1] + 1
    touching, sheets = np.zeros((count, count), np.float32), np.zeros((count, count), np.float32)
    for k in range(len(contacts.first)):
        a, b = block[contacts.first[k]], block[contacts.second[k]]
        touching[a, b] += contacts.strength[k]
        touching[b, a] += contacts.strength[k]
        sheets[a, b] += contacts.in_sheet[k]
        sheets[b, a] += contacts.in_sheet[k]
    return touching, sheets


@compiled()
def _secondary_structure(ca: Float32s, offsets: Offsets) -> Float32s:
    """(B, 2): the shares of each block's residues that are helical, and that are extended."""
    shares = np.zeros((len(offsets) - 1, 2), np.float32)
    for block in range(len(shares)):
        share = 1 / (offsets[block + 1] - offsets[block])
        for i in range(offsets[block], offsets[block + 1]):
            span = _distance(ca, i - 2, i + 2)
            if span < 7 and _distance(ca, i - 1, i + 2) < 6:
                shares[block, 0] += share
            elif 11.5 < span < 15:
                shares[block, 1] += share
    return shares


@compiled()
def _describe_geometry(
    pairs: Float32s, centres: Float32s, directions: Float32s, bonded: Mask
) -> None:
    """Fill the first four planes of `pairs`, and the last with steps of distance."""
    count, first_step = len(centres), PAIR_FEATURES - len(DISTANCE_STEPS)
    lengths = np.sqrt((directions**2).sum(axis=1) + np.float32(4))
    separations = np.log(np.arange(count) + 1.0) / 1.5 - 1.5
    squares = np.empty(count, np.float32)
    for a in range(count):
        for b in range(count):
            square = cosine = np.float32(0)
            for axis in range(3):
                square += (centres[a, axis] - centres[b, axis]) ** 2
                cosine += directions[a, axis] * directions[b, axis]
            squares[b] = square
            pairs[0, a, b] = separations[abs(a - b)]
            pairs[1, a, b] = abs(a - b) == 1 and bonded[max(a, b)]
            pairs[2, a, b] = cosine / (lengths[a] * lengths[b])
            pairs[3, a, b] = abs(pairs[2, a, b])
        for k in range(len(DISTANCE_STEPS)):
            scale = np.float32(1) / DISTANCE_STEPS[k] ** 2
            for b in range(count):
                pairs[first_step + k, a, b] = np.float32(2) / (
                    np.float32(1) + (squares[b] * scale) ** 2
                )


def _walk_similarities(weights: Float32s) -> Float32s:
    """(WALK_DOUBLINGS, B, B): the cosine between where random walks from two blocks end.

    Walks rarely cross the thin interface between two domains.
    """
    weights = weights + np.diag(weights.sum(axis=1) / 4 + np.float32(0.5))
    scale = weights.sum(axis=1) ** np.float32(-0.5)
    # The floor keeps the products clear of subnormal numbers, which are slow.
    kernel = weights * scale * scale[:, None] + np.float32(1e-9)
    similarities = np.empty((WALK_DOUBLINGS, *weights.shape), np.float32)
    for doubling in range(WALK_DOUBLINGS):
        kernel = kernel @ kernel
        scale = np.diagonal(kernel) ** np.float32(-0.5)
        similarities[doubling] = kernel * (2 * scale) * scale[:, None]
    return similarities


@compiled()
def _loosest_cuts(touching: Float32s, sizes: Float32s) -> tuple[Float32s, Float32s]:
    """For each pair of blocks, the loosest interface that parts them.

    The first array allows one cut of the chain, and the second two, which take a stretch out.
    An interface is its contacts over the surfaces of the two parts, much as in PDP (Alexandrov
    and Shindyalov 2003).
    """
    count = len(sizes)
    sums = np.zeros((count + 1, count + 1))  # Of touching[:a, :b].
    residues = np.zeros(count + 1, np.int64)
    for a in range(count):
        residues[a + 1] = residues[a] + int(sizes[a])
        for b in range(count):
            sums[a + 1, b + 1] = touching[a, b] + sums[a, b + 1] + sums[a + 1, b] - sums[a, b]
    surface = np.arange(residues[count] + 1) ** 0.43 + 1e-3

    tightest = np.float32(3)
    stretch = np.full((count + 1, count + 1), tightest)  # Blocks start:stop against the others.
    for start in range(count):
        for stop in range(start + 1, count + 1):
            inside = sums[stop, stop] - 2 * sums[start, stop] + sums[start, start]
            leaving = sums[stop, count] - sums[start, count] - inside
            size = residues[stop] - residues[start]
            area = surface[size] * surface[residues[count] - size]
            stretch[start, stop] = stretch[stop, start] = min((leaving + 15) / area, tightest)

    # With one cut between blocks a and b, the other lies at or before a, or after b.
    one, two = np.full((count, count), tightest), np.full((count, count), tightest)
    before, after = stretch.copy(), stretch.copy()
    for other in range(1, count + 1):
        for cut in range(count + 1):
            before[other, cut] = min(before[other, cut], before[other - 1, cut])
            last = count - other
            after[last, cut] = min(after[last, cut], after[last + 1, cut])
    for a in range(count):
        single = double = tightest
        for b in range(a + 1, count):
            single, double = min(single, stretch[0, b]), min(double, before[a, b])
            one[a, b] = one[b, a] = single
            two[a, b] = double
    for b in range(count):
        double = tightest
        for a in range(b - 1, -1, -1):
            double = min(double, after[b + 1, a + 1])
            two[a, b] = two[b, a] = min(two[a, b], double)
    return 2 * np.sqrt(one) - 2, 2 * np.sqrt(two) - 2
