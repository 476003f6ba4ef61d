"""Data augmentation: the ways in which real files differ from clean domains, applied at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from foldlex.core.ragged import offsets_of
from foldlex.core.types import Floats, Mask, Rows
from foldlex.structures.traces import UNKNOWN, Traces, positions_in_chain

MAX_LENGTH = 300  # A longer chain is cropped to this many residues, before any flank is added.
CA_SPACING = 3.8  # Å between bonded Cα atoms.
CLASH_DISTANCE = 4.5  # Å


class Chain(NamedTuple):
    """One Cα trace, in a form that is easy to cut and join."""

    ca: Floats  # (residues, 3) in Å
    letters: NDArray[np.uint8]  # (residues,) the sequence, in ASCII
    segment: Rows  # (residues,) a number that changes at each chain break

    @classmethod
    def of(cls, traces: Traces, row: int) -> "Chain":
        """One chain of `traces`."""
        residues = slice(traces.offsets[row], traces.offsets[row + 1])
        segment = np.cumsum(traces.starts_segment[residues], dtype=np.int64)
        return cls(traces.ca[residues], traces.letters[residues], segment)

    def take(self, residues: slice | Mask) -> "Chain":
        """These residues."""
        return Chain(self.ca[residues], self.letters[residues], self.segment[residues])

    def backwards(self) -> "Chain":
        """The same trace, read from its C-terminus."""
        return self.take(slice(None, None, -1))

    def mirrored(self) -> "Chain":
        """The mirror image."""
        return self._replace(ca=-self.ca)

    def unfolded(self, rng: np.random.Generator) -> "Chain":
        """The same residues as a random coil."""
        steps = gaussian_filter1d(rng.normal(size=self.ca.shape), rng.uniform(0.4, 1.5), axis=0)
        steps *= CA_SPACING / np.linalg.norm(steps, axis=1, keepdims=True)
        return self._replace(ca=np.cumsum(steps, axis=0))

    def fragment(self, min_length: int, max_length: int, rng: np.random.Generator) -> "Chain":
        """A random stretch of a random length, or the whole chain if that is shorter."""
        length = min(int(rng.integers(min_length, max_length + 1)), len(self.ca))
        start = rng.integers(len(self.ca) - length + 1)
        return self.take(slice(start, start + length))


def as_traces(chains: Sequence[Chain]) -> Traces:
    """The chains end to end, as the encoder takes them."""
    offsets = offsets_of([len(chain.ca) for chain in chains])
    ca, letters, segment = map(np.concatenate, zip(*chains, strict=True))
    positions = positions_in_chain(offsets)
    starts_segment = (np.diff(segment, prepend=0) != 0) | (positions == 0)
    return Traces(offsets, ca.astype(np.float32), letters, starts_segment, positions)


def extended(chain: Chain, extension: Chain, rng: np.random.Generator, tries: int = 4) -> Chain:
    """`chain` with `extension` bonded to its end, in whichever random pose clashes least."""
    bonded = extension.ca - extension.ca[0] + np.array([CA_SPACING, 0, 0], np.float32)
    poses = bonded @ Rotation.random(tries, rng).as_matrix() + chain.ca[-1]
    squared_norms = np.square(poses).sum(axis=2)[..., None] + np.square(chain.ca).sum(axis=1)
    squared_distances = squared_norms - 2 * poses @ chain.ca.T
    clashes = (squared_distances < CLASH_DISTANCE**2).sum(axis=(1, 2))
    segment = extension.segment - extension.segment[0] + chain.segment[-1]
    return Chain(
        np.concatenate([chain.ca, poses[clashes.argmin()]]),
        np.concatenate([chain.letters, extension.letters]),
        np.concatenate([chain.segment, segment]),
    )


def augmented(chain: Chain, donor: Chain, rng: np.random.Generator) -> Chain:
    """A random variant of `chain`. It may gain a flank, which is cut from `donor`."""
    if rng.random() < 0.25:
        chain = _trimmed(chain, rng)
    chain = chain.fragment(MAX_LENGTH, MAX_LENGTH, rng)
    if rng.random() < 0.25 and len(chain.ca) > 50:
        chain = _with_gap(chain, rng)
    if rng.random() < 0.25:
        chain = _with_flank(chain, donor, rng)
    if rng.random() < 0.5:
        chain = _bent(chain, rng)
    if rng.random() < 0.35:
        chain = _noisy(chain, rng)
    return _with_hidden_letters(chain, rng)


def _trimmed(chain: Chain, rng: np.random.Generator) -> Chain:
    """Without up to a fifth at each end."""
    head, tail = rng.integers(len(chain.ca) // 5 + 1, size=2)
    return chain.take(slice(head, len(chain.ca) - tail))


def _with_gap(chain: Chain, rng: np.random.Generator) -> Chain:
    """Without 2 to 13 residues in a row, like a loop that was not resolved."""
    residue = np.arange(len(chain.ca))
    start = rng.integers(len(chain.ca))
    stop = start + rng.integers(2, 14)
    broken = chain._replace(segment=np.where(residue < start, chain.segment, chain.segment + 1))
    return broken.take((residue < start) | (residue >= stop))


def _with_flank(chain: Chain, donor: Chain, rng: np.random.Generator) -> Chain:
    """With a fragment of `donor`, folded or not, at one end."""
    flank = donor.fragment(15, 45, rng)
    at_c_terminus = rng.random() < 0.5
    if rng.random() < 0.3:
        flank = flank.unfolded(rng)
    if at_c_terminus:
        return extended(chain, flank, rng)
    return extended(chain.backwards(), flank.backwards(), rng).backwards()


def _bent(chain: Chain, rng: np.random.Generator) -> Chain:
    """With noise that is smooth along the chain."""
    noise = rng.normal(0, 2.5 * rng.random(), chain.ca.shape)
    return chain._replace(ca=chain.ca + gaussian_filter1d(noise, 4, axis=0))


def _noisy(chain: Chain, rng: np.random.Generator) -> Chain:
    return chain._replace(ca=chain.ca + rng.normal(0, 0.6 * rng.random(), chain.ca.shape))


def _with_hidden_letters(chain: Chain, rng: np.random.Generator) -> Chain:
    """With a tenth of the sequence unknown, or now and then all of it."""
    draws = rng.random(len(chain.ca))
    hidden_share = 1 if rng.random() < 0.15 else 0.1
    return chain._replace(letters=np.where(draws < hidden_share, np.uint8(UNKNOWN), chain.letters))
