"""Where a Cα trace is not bonded."""

import numpy as np
from numpy.typing import NDArray

from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Offsets

BOND = 3.8  # Å between bonded Cα atoms.
LONGEST_BOND = 4.7  # One missing residue leaves 5 Å or more.
LONGEST_BOND_ACROSS_GAP = 4.2  # Numbering alone proves nothing: many schemes skip numbers.
SPREADS, SPREADS_ACROSS_GAP = 7.0, 1.5
LARGEST_SPREAD = 1.0  # Å; keeps a chain that is mostly breaks from hiding them.
MAD_TO_SIGMA = 1.4826


def step_lengths(ca: NDArray[np.float32], offsets: Offsets) -> NDArray[np.float32]:
    """Each residue's distance from the one before, in Å; `BOND` for the first of a chain."""
    steps = np.empty(len(ca), np.float32)
    vectors = ca[1:] - ca[:-1]
    np.sqrt(np.einsum("ij,ij->i", vectors, vectors), out=steps[1:])
    steps[offsets[:-1][np.diff(offsets) > 0]] = BOND
    return steps


def find_breaks(
    ca: NDArray[np.float32], offsets: Offsets, numbers: NDArray[np.int32] | None = None
) -> NDArray[np.bool_]:
    """Which residues of the chains laid end to end in `ca` are not bonded to the one before.

    A step is judged against the spread of its own chain's steps, so that a noisy trace stays
    whole, and more strictly where the residue `numbers` jump.
    """
    steps = step_lengths(ca, offsets)
    suspects = np.flatnonzero(steps > LONGEST_BOND_ACROSS_GAP)
    chains, owner = np.unique(np.searchsorted(offsets, suspects, "right") - 1, return_inverse=True)
    spread = _spreads(steps, offsets[chains], np.diff(offsets)[chains])[owner]
    limit = np.maximum(LONGEST_BOND, BOND + SPREADS * spread)
    if numbers is not None:
        advance = numbers[suspects] - numbers[suspects - 1]
        across_gap = (advance > 1) | (advance < 0)
        limit[across_gap] = BOND + SPREADS_ACROSS_GAP * spread[across_gap]
    breaks = np.zeros(len(ca), bool)
    breaks[suspects[steps[suspects] > limit]] = True
    return breaks


def _spreads(
    steps: NDArray[np.float32], starts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> NDArray[np.float64]:
    """A robust standard deviation of each chain's steps about `BOND`."""
    deviations = np.minimum(
        MAD_TO_SIGMA * np.abs(steps[concat_ranges(starts, lengths)] - BOND), LARGEST_SPREAD
    )
    # Lifting each chain above the one before lets one sort find every median.
    lift = 2 * LARGEST_SPREAD * np.arange(len(starts))
    ordered = np.sort(deviations + np.repeat(lift, lengths))
    return ordered[offsets_of(lengths)[:-1] + (lengths - 1) // 2] - lift
