"""Training examples for the domain parser: known chains, varied anew each time they are drawn."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldlex.core.types import Float32s, Mask, Rows
from foldlex.domains.features import BLOCK_SIZE, Features, block_offsets, describe, find_contacts
from foldlex.domains.parser import MIN_DOMAIN_LENGTH, NO_DOMAIN

PADDED_BLOCKS = (24, 40, 56, 72, 96)  # JAX compiles once for each; longer chains are cropped.
# How often each kind of chain is drawn, by (coarse, of several domains).
SHARES = {(False, True): 0.35, (False, False): 0.2, (True, True): 0.3, (True, False): 0.15}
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


class Example(NamedTuple):
    """The network's input and the answer that it should give, padded to B blocks."""

    features: Features
    coarse: np.float32
    same: Float32s  # (B, B) the share of the two blocks' residue pairs that are in one domain
    importance: Float32s  # (B, B), summing to 1


class Examples:
    """An endless random supply of examples."""

    def __init__(self, chains: list[Chain], rng: np.random.Generator) -> None:
        pools: dict[tuple[bool, bool], list[Chain]] = {}
        for chain in chains:
            pools.setdefault((chain.coarse, len(chain.domains) > 1), []).append(chain)
        self._pools = list(pools.values())
        self._shares = np.array([SHARES[kind] for kind in pools])
        self._shares /= self._shares.sum()
        self._beads = [chain for chain in chains if _is_bead(chain)]
        self._rng = rng

    def draw(self) -> Example:
        """The next example."""
        rng = self._rng
        if self._beads and rng.random() < CHIMERA_SHARE:
            chain = chimera(self._beads, rng)
        else:
            pool = self._pools[rng.choice(len(self._pools), p=self._shares)]
            chain = pool[rng.integers(len(pool))]
        return _example(varied(chain, rng), rng)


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
        if len(ca) + len(part.ca) > PADDED_BLOCKS[-1] * BLOCK_SIZE:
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


def _example(chain: Chain, rng: np.random.Generator) -> Example:
    offsets = block_offsets(chain.starts_segment)
    is_movable = ~np.append(chain.starts_segment, True)[offsets]
    offsets = np.unique(np.where(is_movable, offsets + rng.integers(-2, 3), offsets))
    if (excess := len(offsets) - 1 - PADDED_BLOCKS[-1]) > 0:
        offsets = offsets[rng.integers(excess + 1) :][: PADDED_BLOCKS[-1] + 1]
        residues = np.arange(len(chain.ca))
        chain = chain.keep((residues >= offsets[0]) & (residues < offsets[-1]))
        offsets = offsets - offsets[0]
    ca, starts, labels, coarse = chain
    features = describe(ca, starts, find_contacts(ca, starts), offsets)

    inside = labels[:, None] == chain.domains
    members = np.add.reduceat(inside, offsets[:-1], dtype=np.float32)
    labelled = members.sum(axis=1)
    shares = members / np.maximum(labelled, 1)[:, None]
    # Overlap is a share of a domain's size, so the pairs of a small domain count for more.
    rarity = 1 / (shares @ members.sum(axis=0) + 1)
    importance = np.outer(labelled, labelled) * (rarity[:, None] + rarity)
    importance /= importance.sum() + 1e-9

    size = next(size for size in PADDED_BLOCKS if size >= len(members))

    def padded(array: Float32s, *axes: int) -> Float32s:
        shape = [size if axis in axes else extent for axis, extent in enumerate(array.shape)]
        result = np.zeros(shape, np.float32)
        result[tuple(map(slice, array.shape))] = array
        return result

    features = Features(
        padded(features.blocks, 0),
        padded(features.pairs, 1, 2),
        padded(features.contacts, 0, 1),
        padded(features.sheets, 0, 1),
        padded(features.centres, 0),
        padded(features.sizes, 0),
    )
    same = shares @ shares.T
    return Example(features, np.float32(coarse), padded(same, 0, 1), padded(importance, 0, 1))
