"""The alignment of two complexes, with all its measures."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from foldlex.align.complexes.complex import NONE, Complex, Links
from foldlex.align.complexes.interfaces import compare_interfaces
from foldlex.align.complexes.mapping import FIT_ROUNDS, Mapped, map_chains, superpose
from foldlex.align.geometric import Scratch
from foldlex.align.measures import tm_radius
from foldlex.align.tm_align import inverse
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.structures.traces import UNKNOWN

HOMOLOGOUS = 0.3  # Linked chains of this identity are equivalent wherever they lie.
AGREEING = 0.8  # So are those whose link superposes at least this well, beside the best possible.


class ComplexAlignment(NamedTuple):
    """Two complexes, superposed. An axis of two has the query's value, then the target's."""

    transform: Float32s  # (3, 4) moves the target onto the query
    tm: Float64s  # (2,) by each one's length
    confident_tm: Float64s  # (2,) the same, as if the masked residues were not there
    aligned: int  # Pairs of residues.
    confident_aligned: int  # Of two confident ones.
    rmsd: float  # Of all pairs, after a least-squares fit.
    identity: float  # Among the equivalent residues that are known; NaN if there are none.
    interface: float
    weakest_interface: float
    mapping: Rows  # (mapped, 2) chains
    chain_tm: Float64s  # (mapped, 2) of each two chains as they lie, by each one's length

    def swapped(self) -> "ComplexAlignment":
        """The same with query and target exchanged."""
        order = np.argsort(self.mapping[:, 1])
        return self._replace(
            transform=inverse(self.transform),
            tm=self.tm[::-1],
            confident_tm=self.confident_tm[::-1],
            mapping=self.mapping[order, ::-1],
            chain_tm=self.chain_tm[order, ::-1],
        )


def align_complexes(
    fixed: Complex, moving: Complex, links: Links, min_tm: float, work: Scratch
) -> ComplexAlignment | None:
    """Superpose `moving`, the target, on `fixed`, the query, which must not be the longer.

    Returns None if no TM-score reaches `min_tm`. `work` has room for the longest chains.
    """
    lengths = np.array([len(fixed), len(moving)])
    confident_lengths = np.array([fixed.confident.sum(), moving.confident.sum()]).clip(min=1)
    # Masked residues seldom superpose, so a lower score may yet be enough without them.
    floor = min_tm * confident_lengths.min() / lengths[0]
    mapped = map_chains(fixed, moving, links, floor, work)
    if mapped is None or mapped.score < floor:
        return None
    residues = np.flatnonzero(mapped.partners != NONE)
    pairs = np.column_stack([residues, mapped.partners[residues]])
    squares = _squared_distances(fixed, moving, pairs, mapped.transform)
    tm = confident_tm = _closeness(squares[:, None], lengths).sum(axis=0) / lengths
    if (confident_lengths < lengths).any():
        confident_tm = _confident_tm(fixed, moving, mapped, confident_lengths)
    if max(*tm, *confident_tm) < min_tm:
        return None

    chains = np.column_stack([fixed.chain_of[pairs[:, 0]], moving.chain_of[pairs[:, 1]]])
    partner_chains = np.full(len(fixed.lengths), NONE)
    partner_chains[chains[:, 0]] = chains[:, 1]
    _map_displaced_chains(fixed, moving, links, mapped.transform, partner_chains)
    has_partner = np.flatnonzero(partner_chains != NONE)
    mapping = np.column_stack([has_partner, partner_chains[has_partner]])
    chain_tm = np.empty(mapping.shape)
    for side, each in enumerate((fixed, moving)):
        shares = _closeness(squares, each.lengths[chains[:, side]]) / each.lengths[chains[:, side]]
        chain_tm[:, side] = np.bincount(chains[:, side], shares, len(each.lengths))[
            mapping[:, side]
        ]

    equivalents = _equivalent_residues(fixed, moving, links, mapped, mapping)
    return ComplexAlignment(
        mapped.transform,
        tm,
        confident_tm,
        len(pairs),
        int(np.sum(fixed.confident[pairs[:, 0]] & moving.confident[pairs[:, 1]])),
        _rmsd(fixed, moving, mapped, pairs),
        _identity(fixed, moving, equivalents),
        *compare_interfaces(fixed, moving, equivalents),
        mapping,
        chain_tm,
    )


def _squared_distances(
    fixed: Complex, moving: Complex, pairs: Rows, transform: Float32s
) -> Float32s:
    moved = moving.ca.take(pairs[:, 1], axis=0) @ transform[:, :3].T + transform[:, 3]
    gaps = moved - fixed.ca.take(pairs[:, 0], axis=0)
    return np.einsum("nk,nk->n", gaps, gaps)


def _closeness(squares: Float32s, lengths: Rows) -> Float64s:
    """The terms of a TM-score that is normalised by `lengths`."""
    return 1 / (1 + squares / tm_radius(lengths) ** 2)


def _confident_tm(fixed: Complex, moving: Complex, mapped: Mapped, lengths: Rows) -> Float64s:
    partners = np.where(fixed.confident & moving.confident[mapped.partners], mapped.partners, NONE)
    sums = [
        superpose(fixed.ca, moving.ca, partners, d0, FIT_ROUNDS, mapped.transform.copy())
        for d0 in tm_radius(lengths).tolist()
    ]
    return np.array(sums) / lengths


def _rmsd(fixed: Complex, moving: Complex, mapped: Mapped, pairs: Rows) -> float:
    if not len(pairs):
        return np.nan
    transform = mapped.transform.copy()
    superpose(fixed.ca, moving.ca, mapped.partners, 1e6, 1, transform)  # All weigh the same.
    return float(np.sqrt(_squared_distances(fixed, moving, pairs, transform).mean()))


def _identity(fixed: Complex, moving: Complex, partners: Rows) -> float:
    one, other = fixed.letters, moving.letters[partners]
    known = (partners != NONE) & (one != UNKNOWN) & (other != UNKNOWN)
    return float(np.mean(one[known] == other[known])) if known.any() else np.nan


def _map_displaced_chains(
    fixed: Complex, moving: Complex, links: Links, transform: Float32s, partner_chains: Rows
) -> None:
    """Give homologous chains that lie too far apart to be aligned each other, the nearest first."""
    rows = np.flatnonzero(partner_chains == NONE)
    if not len(rows):
        return
    columns = np.setdiff1d(np.arange(len(moving.lengths)), partner_chains)
    link = links.between[rows[:, None], columns]
    is_homologous = (link != NONE) & (links.identity[link] >= HOMOLOGOUS)
    moved = moving.centres[columns] @ transform[:, :3].T + transform[:, 3]
    nearness = is_homologous / (1 + cdist(fixed.centres[rows], moved))
    i, j = linear_sum_assignment(nearness, maximize=True)
    partner_chains[rows[i]] = np.where(is_homologous[i, j], columns[j], NONE)


def _equivalent_residues(
    fixed: Complex, moving: Complex, links: Links, mapped: Mapped, mapping: Rows
) -> Rows:
    """Partners for the identity and the interfaces.

    The TM-score's d0 is so wide for a complex that its pairs are often out of register. So two
    mapped chains take their link's pairs, unless that describes some other way of laying them.
    """
    partners, length = mapped.partners.copy(), np.array(len(fixed))
    for row, column in mapping.tolist():
        if (link := links.between[row, column]) == NONE:
            continue
        cells = links.path[links.offsets[link] : links.offsets[link + 1]]
        pairs = cells + np.array([fixed.offsets[row], moving.offsets[column]])
        start, stop = fixed.offsets[row : row + 2]
        if links.identity[link] < HOMOLOGOUS:
            residues = start + np.flatnonzero(partners[start:stop] != NONE)
            linked, best = (
                _closeness(_squared_distances(fixed, moving, each, mapped.transform), length).sum()
                for each in (pairs, np.column_stack([residues, partners[residues]]))
            )
            if linked < AGREEING * best:
                continue
        # Pairs beyond the link's ends stay, unless they cross it.
        (first, first_partner), (last, last_partner) = pairs[0], pairs[-1]
        before, after = partners[start:first], partners[last + 1 : stop]
        before[before >= first_partner] = after[after <= last_partner] = NONE
        partners[first : last + 1] = NONE
        partners[pairs[:, 0]] = pairs[:, 1]
    return partners
