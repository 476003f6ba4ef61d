"""How much of their interfaces two complexes share: the lDDT of the distances between chains.

It needs no superposition, so a large receptor does not hide where a small binder sits.
"""

from typing import NamedTuple

import numpy as np

from foldlex.align.complexes.complex import NONE, Complex
from foldlex.align.measures import LDDT_TOLERANCES
from foldlex.core.types import Float64s, Rows

MIN_CONTACTS = 30  # A chain with fewer only brushes the others, and has no interface to judge.


class InterfaceScores(NamedTuple):
    """From 0 to 1; NaN if there is no interface."""

    whole: float  # Over the contacts of both complexes.
    weakest: float  # The lowest of any one chain, over its own contacts.


def compare_interfaces(first: Complex, second: Complex, partners: Rows) -> InterfaceScores:
    """`partners` gives each residue of `first` its equivalent in `second`, or NONE.

    A contact whose residue has no partner is lost. But if one complex has more chains than the
    other, its chains without partners are left out, so that a part matches its whole.
    """
    paired = np.flatnonzero(partners != NONE)
    backward = np.full(len(second), NONE)
    backward[partners[paired]] = paired
    sides = _kept_by_chain(first, second, partners), _kept_by_chain(second, first, backward)
    kept, contacts = np.concatenate(sides, axis=1)
    if not contacts.any():
        return InterfaceScores(np.nan, np.nan)
    judged = contacts >= min(MIN_CONTACTS, contacts.max())
    return InterfaceScores(kept.sum() / contacts.sum(), (kept[judged] / contacts[judged]).min())


def _kept_by_chain(one: Complex, other: Complex, partners: Rows) -> Float64s:
    """(2, chains) how many of each chain's contacts `other` keeps, and how many it has."""
    residues, distances = one.contacts
    chains, count = one.chain_of[residues], len(one.lengths)
    counts = np.ones(len(distances), bool)
    if count > len(other.lengths):
        is_mapped = np.bincount(one.chain_of[partners != NONE], minlength=count) > 0
        counts = is_mapped[chains[0]] & is_mapped[chains[1]]
    left, right = partners[residues]
    gaps = other.ca.take(left, axis=0) - other.ca.take(right, axis=0)
    changes = np.abs(np.sqrt(np.einsum("nk,nk->n", gaps, gaps)) - distances)
    kept = np.mean([changes < tolerance for tolerance in LDDT_TOLERANCES], axis=0)
    kept *= (left != NONE) & (right != NONE)
    return np.array(
        [np.bincount(chains.ravel(), np.tile(weights, 2), count) for weights in (kept, counts)]
    )
