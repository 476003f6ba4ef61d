"""What the domain parser is told about a chain: its contacts, summed over short blocks.

Only Cα positions are used, so a backbone without a sequence is parsed like any other chain.
Several chains are described at once, padded to the same number of blocks. In the shapes below,
N is the number of chains and B that number of blocks.
"""

from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.core.types import Float32s, Floats, Mask, Offsets, Rows

BLOCK_SIZE = 6  # Residues.
MIN_SEPARATION = 3  # Residues that are closer in the chain touch in any conformation.
SIDE_CHAIN_LENGTH = 2.0  # Å from Cα to the point that stands for the side chain.
FULL_CONTACT, NO_CONTACT = 6.0, 9.5  # Å between side chains; a contact fades out in between.
PAIRED_STRANDS = 6.0  # Å between the Cα atoms of neighbouring strands, at most.
DISTANCE_STEPS = (7, 11, 16, 23, 32)  # Å between the centres of blocks.
WALK_DOUBLINGS = 6  # Random walks of 2, 4, ... 64 steps.
TIGHTEST_CUT = 3.0  # Tighter interfaces are not told apart.
BLOCK_FEATURES = 13
PAIR_FEATURES = 11 + WALK_DOUBLINGS + len(DISTANCE_STEPS)
FIRST_GUESS = 14  # The plane of pair features that the network starts from: walks of 16 steps.


class Blocks(NamedTuple):
    """Chains laid end to end, in bonded segments and those in blocks. Each array is by residue."""

    ca: Float32s  # (residues, 3), in Å
    starts_chain: Mask
    starts_segment: Mask
    starts_block: Mask

    def take(self, kept: Mask) -> "Blocks":
        """The flagged residues, which are whole chains or their first blocks."""
        return Blocks._make(array[kept] for array in self)

    def positions(self) -> tuple[Rows, Rows]:
        """Each residue's chain, and the number of its block within that chain."""
        chain, block = np.cumsum(self.starts_chain) - 1, np.cumsum(self.starts_block)
        return chain, block - block[self.starts_chain][chain]


class Contacts(NamedTuple):
    """The pairs of residues that touch within a chain, each listed once, by `first`."""

    first: Rows
    second: Rows  # At least MIN_SEPARATION after `first`.
    strength: Float32s  # Above 0, and at most 1.


class Features(NamedTuple):
    """The network's input."""

    blocks: Float32s  # (N, B, BLOCK_FEATURES)
    pairs: Float32s  # (N, PAIR_FEATURES, B, B), symmetric
    contacts: Float32s  # (N, B, B) summed strengths
    sheets: Float32s  # (N, B, B) residue pairs that face each other on neighbouring β-strands
    squares: Float32s  # (N, B, B) squared distances between centres, in units of 10 Å
    sizes: Float32s  # (N, B) in units of BLOCK_SIZE residues; 0 for padding


def run_offsets(starts: Mask) -> Offsets:
    """The offsets of the runs that begin at each flag."""
    return np.append(np.flatnonzero(starts), len(starts))


def block_starts(starts_segment: Mask) -> Mask:
    """Divide each bonded segment evenly into blocks of about `BLOCK_SIZE` residues.

    >>> np.flatnonzero(block_starts(np.isin(np.arange(16), [0, 13]))).tolist()
    [0, 6, 13]
    """
    offsets = run_offsets(starts_segment)
    lengths = np.diff(offsets)
    counts = np.maximum((lengths + BLOCK_SIZE // 2) // BLOCK_SIZE, 1)
    segment = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(segment)) - (np.cumsum(counts) - counts)[segment]
    starts = np.zeros(len(starts_segment), bool)
    starts[offsets[segment] + rank * lengths[segment] // counts[segment]] = True
    return starts


def find_contacts(blocks: Blocks) -> Contacts:
    """The contacts between side chains, whose positions are guessed from the bend of the trace."""
    ca = blocks.ca
    outward = np.zeros_like(ca)
    outward[1:-1] = 2 * ca[1:-1] - ca[:-2] - ca[2:]
    outward[~_is_inner(blocks.starts_segment, 1)] = 0
    outward /= np.sqrt(_squared_lengths(outward) + 0.5)[:, None]
    side_chains = np.ascontiguousarray((ca + SIDE_CHAIN_LENGTH * outward).T)
    offsets = run_offsets(blocks.starts_chain)
    capacity = (np.diff(offsets) ** 2).sum() // 2 + 1
    pairs, squares = np.empty((2, capacity), np.int64), np.empty(capacity, np.float32)
    count = _close_pairs(side_chains, offsets, np.empty(len(ca), np.float32), pairs, squares)
    fade = (NO_CONTACT - np.sqrt(squares[:count])) / (NO_CONTACT - FULL_CONTACT)
    return Contacts(pairs[0, :count], pairs[1, :count], np.minimum(fade, 1))


@compiled(allocates=False)
def _close_pairs(
    points: Float32s, offsets: Offsets, scratch: Float32s, pairs: Rows, squares: Float32s
) -> int:
    """Fill `pairs` and `squares` from (3, residues) `points`, and return how many there are."""
    count = 0
    for chain in range(len(offsets) - 1):
        stop = offsets[chain + 1]
        for i in range(offsets[chain], stop - MIN_SEPARATION):
            start = i + MIN_SEPARATION
            x, y, z = points[0, start:stop], points[1, start:stop], points[2, start:stop]
            x0, y0, z0 = points[0, i], points[1, i], points[2, i]
            for j in range(stop - start):
                dx, dy, dz = x[j] - x0, y[j] - y0, z[j] - z0
                scratch[j] = dx * dx + dy * dy + dz * dz
            for j in range(stop - start):
                if scratch[j] < NO_CONTACT**2:
                    pairs[0, count], pairs[1, count], squares[count] = i, start + j, scratch[j]
                    count += 1
    return count


def _squared_lengths(vectors: Float32s) -> Float32s:
    return vectors[..., 0] ** 2 + vectors[..., 1] ** 2 + vectors[..., 2] ** 2


def _distances(ca: Float32s, first: Rows, second: Rows) -> Float32s:
    return np.sqrt(_squared_lengths(ca.take(first, axis=0) - ca.take(second, axis=0)))


def _is_inner(starts_segment: Mask, reach: int) -> Mask:
    """Which residues have `reach` bonded residues on either side."""
    segment = np.cumsum(starts_segment)
    inner = np.zeros(len(segment), bool)
    inner[reach:-reach] = segment[: -2 * reach] == segment[2 * reach :]
    return inner


def secondary_structure(ca: Float32s, starts_segment: Mask) -> tuple[Mask, Mask]:
    """Which residues are helical, and which are extended."""
    helical, extended = np.zeros((2, len(ca)), bool)
    inner = np.flatnonzero(_is_inner(starts_segment, 2))
    span = _distances(ca, inner - 2, inner + 2)
    helical[inner] = (span < 7) & (_distances(ca, inner - 1, inner + 2) < 6)
    extended[inner] = (span > 11.5) & (span < 15)
    return helical, extended


def _bridges(blocks: Blocks, contacts: Contacts) -> tuple[Rows, Rows]:
    """The contacts at which two straight stretches run side by side, in either direction."""
    ca, is_straight = blocks.ca, _is_inner(blocks.starts_segment, 1)
    is_straight[1:-1] &= _squared_lengths(ca[2:] - ca[:-2]) > 5.9**2
    both = is_straight[contacts.first] & is_straight[contacts.second]
    i, j = contacts.first[both], contacts.second[both]
    close = _distances(ca, i, j) < PAIRED_STRANDS
    i, j = i[close], j[close]
    parallel = np.maximum(_distances(ca, i - 1, j - 1), _distances(ca, i + 1, j + 1))
    antiparallel = np.maximum(_distances(ca, i - 1, j + 1), _distances(ca, i + 1, j - 1))
    paired = np.minimum(parallel, antiparallel) < PAIRED_STRANDS + 0.5
    return i[paired], j[paired]


def describe(blocks: Blocks, contacts: Contacts, size: int) -> Features:
    """The features of each chain's blocks and of their pairs, padded to `size` blocks."""
    chain, block = blocks.positions()
    count, slot = chain[-1] + 1, chain * size + block
    offsets = run_offsets(blocks.starts_block)
    first, last = offsets[:-1], offsets[1:] - 1

    def padded(values: np.ndarray) -> Float32s:
        """(N, B, ...) from a value for each block."""
        result = np.zeros((count * size, *values.shape[1:]), np.float32)
        result[slot[first]] = values
        return result.reshape(count, size, *values.shape[1:])

    def block_means(values: np.ndarray) -> Float32s:
        return padded((np.add.reduceat(values, first, dtype=float).T / np.diff(offsets)).T)

    def pair_sums(i: Rows, j: Rows, weights: Float32s | None = None) -> Float32s:
        sums = np.bincount(slot[i] * size + block[j], weights, count * size * size)
        upper = sums.astype(np.float32).reshape(count, size, size)
        return upper + upper.mT

    lengths, bonded = padded(np.diff(offsets)), padded(~blocks.starts_segment[first])
    touching, sheets = pair_sums(*contacts), pair_sums(*_bridges(blocks, contacts))
    squares = sum(
        (x[:, None] - x[..., None]) ** 2 for x in np.moveaxis(block_means(blocks.ca), 2, 0)
    )
    directions = padded(blocks.ca[last] - blocks.ca[first])
    rank = np.arange(size)

    pairs = np.empty((count, PAIR_FEATURES, size, size), np.float32)
    pairs[:, 0] = np.log1p(abs(rank - rank[:, None])) / 1.5 - 1.5
    bonds = np.eye(size, k=1, dtype=np.float32) * bonded[:, None]  # Each block to the one before.
    pairs[:, 1] = bonds + bonds.mT
    unit = directions / np.sqrt(_squared_lengths(directions) + 4)[..., None]
    pairs[:, 2] = unit @ unit.mT.copy()
    pairs[:, 3], pairs[:, 4], pairs[:, 5] = abs(pairs[:, 2]), np.sqrt(touching) / 2, np.sqrt(sheets)
    pairs[:, 6:8] = 2 * np.sqrt(loosest_cuts(touching, lengths)) - 2
    _walk_similarities(sheets, pairs[:, 8:11])
    _walk_similarities(touching + 2 * sheets + 2 * pairs[:, 1], pairs[:, 11 : 11 + WALK_DOUBLINGS])
    for plane, step in enumerate(DISTANCE_STEPS, 11 + WALK_DOUBLINGS):
        pairs[:, plane] = 2 * step**4 / (step**4 + squares * squares)

    present, per_residue = np.sign(lengths), 1 / np.maximum(lengths, 1)
    from_end = np.minimum(rank, present.sum(axis=1, keepdims=True) - 1 - rank)
    columns: list[Floats] = [
        lengths / BLOCK_SIZE - 1,
        1 - bonded,
        1 - np.roll(bonded, -1, axis=1),
        np.sqrt(_squared_lengths(directions)) * per_residue - 2,
        *map(block_means, secondary_structure(blocks.ca, blocks.starts_segment)),
        touching.sum(axis=1) * per_residue / 2 - 2,
        touching[:, rank, rank] * per_residue,
        sheets.sum(axis=1) * per_residue,
        *(np.log((present[:, None] @ pairs[:, k])[:, 0] / 10 + 0.1) for k in (-3, -2)),  # Burial.
        np.log(lengths.sum(axis=1, keepdims=True) / 200) * present,
        np.exp(-abs(from_end) / 3),
    ]
    by_block = np.stack(columns, axis=2, dtype=np.float32)
    sizes = (lengths / BLOCK_SIZE).astype(np.float32)
    return Features(by_block, pairs, touching, sheets, np.divide(squares, 100), sizes)


def _walk_similarities(weights: Float32s, out: Float32s) -> None:
    """Fill (N, K, B, B) `out` with the cosines between where random walks from two blocks end.

    The walks have K lengths, up to the longest. They rarely cross the interface of two domains.
    """
    rank, stride = np.arange(weights.shape[1]), WALK_DOUBLINGS // out.shape[1]
    kernel = weights + 1e-9  # Keeps the products clear of subnormal numbers, which are slow.
    kernel[:, rank, rank] += weights.sum(axis=1) / 4 + 0.5
    scale = 1 / np.sqrt(kernel.sum(axis=1, keepdims=True))
    kernel *= scale * scale.mT
    for plane in range(out.shape[1]):
        for _ in range(stride):
            kernel = kernel @ kernel
        scale = np.sqrt(2 / kernel[:, None, rank, rank])
        np.multiply(kernel * scale, scale.mT, out=out[:, plane])


def loosest_cuts(touching: Float32s, lengths: Float32s) -> Float32s:
    """(N, 2, B, B): for each pair of blocks, the loosest interface that parts them.

    The first plane allows one cut of the chain, and the second two, which take a stretch out.
    An interface is its contacts, plus a constant, over the surfaces of the two parts.
    """
    count, size = lengths.shape
    # Rows and columns are now the places before, between and after the blocks.
    sums = np.zeros((count, size + 1, size + 1), np.float32)
    sums[:, 1:, 1:] = touching.cumsum(axis=1).cumsum(axis=2)
    residues = np.zeros((count, size + 1, 1), np.float32)
    residues[:, 1:, 0] = lengths.cumsum(axis=1)
    corners, inside = sums.diagonal(axis1=1, axis2=2)[..., None], abs(residues - residues.mT)
    leaving = abs(sums[:, :, -1:] - sums[:, :, -1:].mT) - (corners + corners.mT - sums - sums.mT)
    areas = (inside * (residues[:, -1:] - inside) + 1e-3) ** 0.43
    stretches = np.minimum((leaving + 15) / areas, TIGHTEST_CUT)
    # With one cut between blocks a and b, the other lies at or before a, or after b.
    before = np.minimum.accumulate(stretches, axis=1)
    after = np.minimum.accumulate(stretches[:, ::-1], axis=1)[:, ::-1].copy()
    cuts = np.full((count, 2, size, size), TIGHTEST_CUT, np.float32)
    _loosest_between(before, after, cuts)
    return np.minimum(cuts, cuts.mT)


@compiled(allocates=False)
def _loosest_between(before: Float32s, after: Float32s, cuts: Float32s) -> None:
    """Fill the upper triangles of `cuts` with running minima over the places between two blocks."""
    for chain in range(len(cuts)):
        one, two = cuts[chain, 0], cuts[chain, 1]
        for a in range(len(one)):
            for b in range(a + 1, len(one)):
                one[a, b] = min(one[a, b - 1], before[chain, 0, b])
                two[a, b] = min(two[a, b - 1], before[chain, a, b])
        for b in range(len(one)):
            loosest = one[b, b]
            for a in range(b - 1, -1, -1):
                loosest = min(loosest, after[chain, b + 1, a + 1])
                two[a, b] = min(two[a, b], loosest)
