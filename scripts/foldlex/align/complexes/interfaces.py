"""How much of their interfaces two complexes share: the lDDT of the distances between chains.

It needs no superposition, so a large receptor does not hide where a small binder sits.
"""

from typing import NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.align.complexes.complex import NONE, Complex
from foldlex.align.measures import LDDT_TOLERANCES
from foldlex.core.types import Float32s, Float64s, Mask, Rows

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
    is_judged = np.ones(len(one.lengths), bool)
    if len(one.lengths) > len(other.lengths):
        is_judged = np.bincount(one.chain_of[partners != NONE], minlength=len(is_judged)) > 0
    counts = np.zeros((2, len(is_judged)))
    _count_kept(*one.contacts, one.chain_of, is_judged, partners, other.ca, counts)
    return counts


@compiled()
def _count_kept(
    contacts: Rows,
    distances: Float32s,
    chain_of: Rows,
    is_judged: Mask,
    partners: Rows,
    other: Float32s,
    out: Float64s,
) -> None:
    for n in range(len(distances)):
        first, second = contacts[0, n], contacts[1, n]
        if not (is_judged[chain_of[first]] and is_judged[chain_of[second]]):
            continue
        kept = square = 0.0
        if partners[first] != NONE and partners[second] != NONE:
            for k in range(3):
                square += (other[partners[first], k] - other[partners[second], k]) ** 2
            for tolerance in LDDT_TOLERANCES:
                kept += (abs(np.sqrt(square) - distances[n]) < tolerance) / len(LDDT_TOLERANCES)
        for chain in (chain_of[first], chain_of[second]):
            out[0, chain] += kept
            out[1, chain] += 1
