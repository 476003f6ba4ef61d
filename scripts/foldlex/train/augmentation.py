"""The ways in which real files differ from clean domains, applied at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from foldlex.core.ragged import offsets_of
from foldlex.structures.traces import UNKNOWN, Traces, positions_in_chain

LONGEST = 300


class Chain(NamedTuple):
    ca: NDArray[np.float32]
    letters: NDArray[np.uint8]
    segment: NDArray[np.int64]  # Changes at each break.

    @classmethod
    def of(cls, traces: Traces, row: int) -> "Chain":
        own = slice(traces.offsets[row], traces.offsets[row + 1])
        return cls(traces.ca[own], traces.letters[own], np.cumsum(traces.starts_segment[own]))

    def take(self, rows: slice | NDArray[np.bool_]) -> "Chain":
        return Chain(self.ca[rows], self.letters[rows], self.segment[rows])

    def backwards(self) -> "Chain":
        return self.take(slice(None, None, -1))

    def mirrored(self) -> "Chain":
        return self._replace(ca=-self.ca)

    def unfolded(self, rng: np.random.Generator) -> "Chain":
        """The same residues as a random coil."""
        steps = gaussian_filter1d(rng.normal(size=self.ca.shape), rng.uniform(0.4, 1.5), axis=0)
        steps *= 3.8 / np.linalg.norm(steps, axis=1, keepdims=True)
        return self._replace(ca=np.cumsum(steps, axis=0))

    def fragment(self, shortest: int, longest: int, rng: np.random.Generator) -> "Chain":
        length = min(int(rng.integers(shortest, longest + 1)), len(self.ca))
        start = rng.integers(len(self.ca) - length + 1)
        return self.take(slice(start, start + length))


def as_traces(chains: Sequence[Chain]) -> Traces:
    offsets = offsets_of([len(chain.ca) for chain in chains])
    ca, letters, segment = map(np.concatenate, zip(*chains, strict=True))
    positions = positions_in_chain(offsets)
    starts = (np.diff(segment, prepend=0) != 0) | (positions == 0)
    return Traces(offsets, ca.astype(np.float32), letters, starts, positions)


def varied(chain: Chain, stranger: Chain, rng: np.random.Generator) -> Chain:
    """`chain`, perhaps cropped, broken, bent, noisy, unsequenced or with part of `stranger` on."""
    if rng.random() < 0.25:
        cuts = rng.integers(len(chain.ca) // 5 + 1, size=2)
        chain = chain.take(slice(cuts[0], len(chain.ca) - cuts[1]))
    chain = chain.fragment(LONGEST, LONGEST, rng)
    if rng.random() < 0.25 and len(chain.ca) > 50:
        past_start = np.arange(len(chain.ca)) - rng.integers(len(chain.ca))
        chain = chain._replace(segment=chain.segment + (past_start >= 0))
        chain = chain.take((past_start < 0) | (past_start >= rng.integers(2, 14)))
    if rng.random() < 0.25:
        flank, at_end = stranger.fragment(15, 45, rng), rng.random() < 0.5
        flank = flank.unfolded(rng) if rng.random() < 0.3 else flank
        chain = (
            extended(chain, flank, rng)
            if at_end
            else extended(chain.backwards(), flank.backwards(), rng).backwards()
        )
    ca: np.ndarray = chain.ca
    if rng.random() < 0.5:
        ca = ca + gaussian_filter1d(rng.normal(0, 2.5 * rng.random(), ca.shape), 4, axis=0)
    if rng.random() < 0.35:
        ca = ca + rng.normal(0, 0.6 * rng.random(), ca.shape)
    hidden = rng.random(len(ca)) < (1 if rng.random() < 0.15 else 0.1)
    return Chain(ca, np.where(hidden, np.uint8(UNKNOWN), chain.letters), chain.segment)


def extended(chain: Chain, more: Chain, rng: np.random.Generator, tries: int = 4) -> Chain:
    """`more` bonded to the end of `chain`, turned at random so that few residues collide."""
    bonded = more.ca - more.ca[0] + np.array([3.8, 0, 0], np.float32)
    poses = bonded @ Rotation.random(tries, rng).as_matrix() + chain.ca[-1]
    squares = np.square(poses).sum(axis=2)[..., None] + np.square(chain.ca).sum(axis=1)
    collisions = (squares - 2 * poses @ chain.ca.T < 4.5**2).sum(axis=(1, 2))
    segment = more.segment - more.segment[0] + chain.segment[-1]
    ca = np.r_[chain.ca, poses[collisions.argmin()]]
    return Chain(ca, np.r_[chain.letters, more.letters], np.r_[chain.segment, segment])
