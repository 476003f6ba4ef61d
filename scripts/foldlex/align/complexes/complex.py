"""What aligning two complexes starts from: their residues, and alignments of their chains."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from foldlex.accel.simd import LANES
from foldlex.core.ragged import counts_of
from foldlex.core.types import Float32s, Float64s, Int32s, Mask, Offsets, Rows

NONE = -1  # In place of a residue, a chain or a link.
CONTACT_RADIUS = 12.0  # Å between Cα atoms whose side chains may touch.
SAMPLE_POINTS = (np.arange(LANES) + 0.5) / LANES  # Shares of the way along a chain or a path.


@dataclass(frozen=True)
class Complex:
    """The chains of one structure, end to end, with their masked residues too."""

    offsets: Offsets  # (chains + 1,)
    ca: Float32s  # (residues, 3) in Å
    letters: NDArray[np.uint8]  # (residues,) ASCII
    confident: Mask  # (residues,)

    def __len__(self) -> int:
        return len(self.ca)

    @cached_property
    def lengths(self) -> Rows:
        """(chains,) in residues."""
        return np.diff(self.offsets)

    @cached_property
    def chain_of(self) -> Rows:
        """(residues,) each one's chain."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def centres(self) -> Float64s:
        """(chains, 3) the mean position of each."""
        return np.add.reduceat(self.ca, self.offsets[:-1], dtype=float) / self.lengths[:, None]

    @cached_property
    def samples(self) -> Float32s:
        """(chains, 3, 16) the positions of evenly spaced residues."""
        residues = self.offsets[:-1, None] + (self.lengths[:, None] * SAMPLE_POINTS).astype(int)
        return self.ca[residues].swapaxes(1, 2).copy()

    @cached_property
    def confident_lengths(self) -> Rows:
        """(chains,) in confident residues."""
        return counts_of(self.confident, self.offsets)

    @cached_property
    def contacts(self) -> tuple[Rows, Float32s]:
        """The residues of different chains that touch (2, contacts), and their distances.

        Masked residues may lie anywhere, and so count only in a chain that has no others.
        """
        residues = np.flatnonzero(self.confident | (self.confident_lengths == 0)[self.chain_of])
        near = KDTree(self.ca[residues]).query_pairs(CONTACT_RADIUS, output_type="ndarray")
        chains = self.chain_of[residues]
        pairs = residues[near[chains[near[:, 0]] != chains[near[:, 1]]]].T.copy()
        return pairs, np.linalg.norm(self.ca[pairs[0]] - self.ca[pairs[1]], axis=1)


class Links(NamedTuple):
    """Alignments of single chains of two complexes, each made without regard to the other chains.

    Copies of a chain share their links. Link ``k`` aligns ``path[offsets[k]:offsets[k + 1]]``.
    """

    between: Rows  # (chains of the first, chains of the second) their link, or NONE
    offsets: Offsets  # (links + 1,)
    path: Int32s  # (cells, 2) residues, each counted within its chain
    identity: Float64s  # (links,) the share of the shorter chain that is paired with its like

    def swapped(self) -> "Links":
        """The same links, from the second complex to the first."""
        return self._replace(between=self.between.T, path=self.path[:, ::-1])
