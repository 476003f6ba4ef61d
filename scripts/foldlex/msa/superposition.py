"""Move the members of a multiple alignment onto one of them."""

from collections.abc import Sequence

import numpy as np

from foldlex.align.measures import best_superposition, tm_radius
from foldlex.core.types import Float64s, Rows
from foldlex.msa.evidence import WholeChain

ENOUGH_COLUMNS = 20  # A member that shares fewer with the query may be placed by way of another.
MIN_COLUMNS = 3  # One that shares fewer with any other stays where it is.


def superpose_members(
    chains: Sequence[WholeChain], columns: Sequence[Rows], shared: Rows, query: int
) -> Float64s:
    """(members, 3, 4) the rotation and shift that give each the best TM-score on its columns.

    `shared` (members, members) counts the columns in which both have a confident residue.
    """
    transforms = np.tile(np.eye(4), (len(chains), 1, 1))
    # For each member that waits, the placed one with which it shares the most.
    waiting, partners = np.arange(len(chains)) != query, np.full(len(chains), query)
    most = shared[query].copy()
    while waiting.any():
        member = int(np.where(waiting, most, -1).argmax())
        onto, waiting[member] = partners[member], False
        if most[member] >= MIN_COLUMNS:
            step = _best_transform(chains[onto], columns[onto], chains[member], columns[member])
            transforms[member] = transforms[onto] @ step
        is_better = (shared[member] > most) & (shared[query] < ENOUGH_COLUMNS)
        partners[is_better], most[is_better] = member, shared[member, is_better]
    return transforms[:, :3]


def _best_transform(
    fixed: WholeChain, in_fixed: Rows, moving: WholeChain, in_moving: Rows
) -> Float64s:
    """(4, 4) from the confident residues that share a column."""
    _, a, b = np.intersect1d(in_fixed, in_moving, assume_unique=True, return_indices=True)
    both = fixed.confident[a] & moving.confident[b]
    d0 = float(tm_radius(both.sum()))
    return np.vstack([best_superposition(fixed.ca[a[both]], moving.ca[b[both]], d0), [0, 0, 0, 1]])
