"""Training examples for the domain parser: known chains, varied anew each time they are drawn."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldlex.core.types import Float32s, Mask, Rows
from foldlex.domains.features import (
    BLOCK_SIZE,
    Blocks,
    Features,
    block_starts,
    describe,
    find_contacts,
)
from foldlex.domains.parser import MIN_DOMAIN_LENGTH, NO_DOMAIN

# The chains in a batch, by its number of blocks. JAX compiles once for each shape.
BATCH_SHAPES = {24: 4, 36: 3, 52: 2, 72: 1, 96: 1}
MAX_BLOCKS = max(BATCH_SHAPES)
# How often each kind of chain is drawn, by (coarse, of several domains).
SHARES = {(False, True): 0.2, (False, False): 0.14, (True, True): 0.5, (True, False): 0.16}
# CATH's chains are few enough to be learnt by heart, so this share of the coarse ones stand in for
# them. CATH nearly always has SCOPe's boundaries too, but may have more within a longer domain.
STAND_IN_SHARE, MAX_UNDIVIDED_LENGTH = 0.6, 150
CHIMERA_SHARE = 0.07
MAX_BEAD_LENGTH = 200  # Of a chain that goes into a chimera.
RESIDUES_PER_GAP = 400
CLASH = 4.0  # Å between Cα atoms.


class Chain(NamedTuple):
    """A trace with its true domains."""

    ca: Float32s
    starts_segment: Mask
    labels: Rows  # From 0, or NO_DOMAIN.
    coarse: bool  # Whether the boundaries are SCOPe's kind, not CATH's.

    @property
    def domains(self) -> Rows:
        """The labels that are in use."""
        return np.unique(self.labels[self.labels != NO_DOMAIN])

    def keep(self, kept: Mask) -> "Chain":
        """These residues, with a break wherever others were taken out."""
        starts = self.starts_segment | ~np.roll(kept, 1)
        return Chain(self.ca[kept], starts[kept], self.labels[kept], self.coarse)


class _Example(NamedTuple):
    """One chain of a batch."""

    blocks: Blocks
    labels: Rows
    coarse: bool
    stands_in: bool  # Whether a coarse chain is given as one of CATH's.


class Batch(NamedTuple):
    """The network's input for N chains of up to B blocks, and the answer that it should give."""

    features: Features
    coarse: Float32s  # (N, 1, 1)
    same: Float32s  # (N, B, B) the share of the two blocks' residue pairs that are in one domain
    importance: Float32s  # (N, B, B), summing to 1 for each chain, less what is not known


def random_batches(chains: list[Chain], rng: np.random.Generator) -> Iterator[Batch]:
    """An endless supply of batches, each of a shape in `BATCH_SHAPES`."""
    pools: dict[tuple[bool, bool], list[Chain]] = {}
    for chain in chains:
        pools.setdefault((chain.coarse, len(chain.domains) > 1), []).append(chain)
    kinds, shares = list(pools), np.array([SHARES[kind] for kind in pools])
    beads = [chain for chain in chains if _is_bead(chain)]
    waiting: dict[int, list[_Example]] = defaultdict(list)
    while True:
        if beads and rng.random() < CHIMERA_SHARE:
            chain = chimera(beads, rng)
        else:
            pool = pools[kinds[rng.choice(len(kinds), p=shares / shares.sum())]]
            chain = pool[rng.integers(len(pool))]
        blocks, labels = _in_blocks(varied(chain, rng), rng)
        size = min(size for size in BATCH_SHAPES if size >= blocks.starts_block.sum())
        is_telling = len(chain.domains) > 1 or len(chain.ca) <= MAX_UNDIVIDED_LENGTH
        stands_in = chain.coarse and is_telling and rng.random() < STAND_IN_SHARE
        waiting[size].append(_Example(blocks, labels, chain.coarse and not stands_in, stands_in))
        if len(waiting[size]) == BATCH_SHAPES[size]:
            yield _batch(waiting.pop(size), size)


def _is_bead(chain: Chain) -> bool:
    """A long SCOPe domain may be two of CATH's, so only the short ones go into chimeras."""
    return len(chain.ca) <= (MAX_BEAD_LENGTH // 2 if chain.coarse else MAX_BEAD_LENGTH)


def chimera(beads: list[Chain], rng: np.random.Generator) -> Chain:
    """Small chains in a row, as in a long predicted protein; often they are copies of one."""
    parts = [beads[row] for row in rng.integers(len(beads), size=rng.integers(2, 8))]
    if rng.random() < 0.4:
        parts = [parts[0]] * len(parts)
    ca, starts, labels, _ = parts[0]
    for part in parts[1:]:
        if len(ca) + len(part.ca) > MAX_BLOCKS * BLOCK_SIZE:
            break
        is_bonded = rng.random() < 0.6
        placed = _placed_after(ca, part.ca, 3.8 if is_bonded else rng.uniform(6, 30), rng)
        renumbered = np.where(part.labels == NO_DOMAIN, NO_DOMAIN, part.labels + labels.max() + 1)
        ca, labels = np.concatenate([ca, placed]), np.concatenate([labels, renumbered])
        starts = np.concatenate([starts, [not is_bonded], part.starts_segment[1:]])
    return Chain(ca, starts, labels, coarse=False)


def _placed_after(
    ca: Float32s, part: Float32s, distance: float, rng: np.random.Generator
) -> Float32s:
    """`part` with its first residue at `distance` from the last of `ca`, turned to clash least."""
    turns = Rotation.from_quat(rng.normal(size=(12, 4))).as_matrix()
    poses = (
        (part - part[0]) @ turns
        + ca[-1]
        + distance * Rotation.from_quat(rng.normal(size=(12, 4))).apply([1, 0, 0])[:, None]
    )
    nearest = KDTree(ca).query(poses[:, 1::2], distance_upper_bound=CLASH)[0]
    return poses[np.isfinite(nearest).sum(axis=1).argmin()].astype(np.float32)


def varied(chain: Chain, rng: np.random.Generator) -> Chain:
    """`chain` with perhaps a domain, its ends or some loops missing, reversed, and with noise."""
    length, domains = len(chain.ca), chain.domains
    kept = np.ones(length, bool)
    if len(domains) > 1 and rng.random() < (0.3 if len(domains) > 2 else 0.15):
        kept = ~np.isin(chain.labels, [rng.choice(domains), NO_DOMAIN])
    if rng.random() < 0.5:
        kept[: rng.integers(6)] = kept[length - rng.integers(6) :] = False
    for start in rng.integers(length, size=rng.poisson(length / RESIDUES_PER_GAP)):
        kept[start : start + rng.integers(2, 10)] = False
    ca, starts, labels, coarse = chain.keep(kept) if kept.sum() >= MIN_DOMAIN_LENGTH else chain
    if rng.random() < 0.3:
        ca, starts, labels = ca[::-1], np.roll(starts, -1)[::-1].copy(), labels[::-1]
    stretched = ca @ (np.eye(3) + rng.normal(0, 0.02, (3, 3)))
    ca = (stretched + rng.normal(0, rng.uniform(0, 0.3), ca.shape)).astype(np.float32)
    return Chain(ca, starts, labels, coarse)


def _in_blocks(chain: Chain, rng: np.random.Generator) -> tuple[Blocks, Rows]:
    """A chain in blocks at a random phase, cropped to the largest batch's size, and its labels."""
    starts_block = np.roll(
        block_starts(chain.starts_segment) & ~chain.starts_segment, rng.integers(-2, 3)
    )
    starts_block |= chain.starts_segment
    block = np.cumsum(starts_block) - 1
    first = rng.integers(max(block[-1] + 1 - MAX_BLOCKS, 0) + 1)
    kept = (block >= first) & (block < first + MAX_BLOCKS)
    ca, starts_segment, labels, _ = chain.keep(kept)
    return Blocks(ca, np.arange(len(ca)) == 0, starts_segment, starts_block[kept]), labels


def _batch(chains: list[_Example], size: int) -> Batch:
    parts, labels, coarse, stands_in = zip(*chains, strict=True)
    blocks = Blocks(*map(np.concatenate, zip(*parts, strict=True)))
    # Labels are shifted by one, so that the first column counts the residues in no domain.
    columns = np.concatenate(labels) - NO_DOMAIN
    members = np.zeros((len(chains), size, columns.max() + 1), np.float32)
    np.add.at(members, (*blocks.positions(), columns), 1)
    members = members[..., 1:]
    labelled = members.sum(axis=2, keepdims=True)
    shares = members / np.maximum(labelled, 1)
    # Overlap is a share of a domain's size, so the pairs of a small domain count for more.
    rarity = 1 / (shares @ members.sum(axis=1)[..., None] + 1)
    importance = labelled * labelled.mT * (rarity + rarity.mT)
    importance /= importance.sum(axis=(1, 2), keepdims=True) + 1e-9
    is_long = members.sum(axis=1, keepdims=True) > MAX_UNDIVIDED_LENGTH
    unknown = shares * (is_long & np.array(stands_in)[:, None, None])
    importance *= np.maximum(1 - unknown @ unknown.mT, 0)
    features = describe(blocks, find_contacts(blocks), size)
    return Batch(
        features, np.array(coarse, np.float32)[:, None, None], shares @ shares.mT, importance
    )
