"""Tell pLDDT from a B-factor, and mask the residues that a prediction is unsure of."""

from enum import Enum

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Offsets
from foldlex.structures.residues import is_located

CONFIDENT = 60.0  # pLDDT from which a residue is kept.
SMALLEST_ISLAND = 8  # Fewer confident residues in a row are masked with their surroundings.

FEWEST_TO_JUDGE = 20  # Residues needed to recognise pLDDT from its values alone.
VERY_CONFIDENT = 88.0
CONTACT = 10.0  # Å
UNFOLDED = 8.0  # Mean contacts: a lone helix has about 11, an unfolded ribbon about 6.
LONGEST_PEPTIDE = 40  # Shorter chains are often extended in crystals too.
PROBES = 200  # Residues whose contacts are counted.


class Method(Enum):
    """What a file's header says about the origin of its coordinates."""

    EXPERIMENT = "experiment"
    PREDICTION = "prediction"
    UNSTATED = "unstated"


def as_plddt(
    b_factors: NDArray[np.float32],
    ca: NDArray[np.float32],
    numbers: NDArray[np.int32],
    method: Method,
) -> NDArray[np.float32] | None:
    """The B-factor column on the scale 0-100 if it holds pLDDT, and otherwise None."""
    if method is Method.EXPERIMENT:
        return None
    low, high = b_factors.min(), b_factors.max()
    if not 0 <= low <= high <= 100 or high == 0:
        return None
    fractions = bool(high <= 1)
    if fractions:
        if np.all((b_factors == 0) | (b_factors == 1)):
            return None  # Design programs flag the fixed residues so.
        b_factors = b_factors * np.float32(100)
    if method is Method.PREDICTION or (
        low < high and _behaves_like_plddt(b_factors, ca, numbers, fractions)
    ):
        return b_factors
    return None


def _behaves_like_plddt(
    values: NDArray[np.float32],
    ca: NDArray[np.float32],
    numbers: NDArray[np.int32],
    fractions: bool,
) -> bool:
    """pLDDT is highest in a protein's core and has a low tail; B-factors are the reverse.

    A chain taken out of a large complex can show a weak trend of that kind too, so a weak trend
    counts only with a very confident core, or in a chain that looks predicted.
    """
    present = is_located(ca)
    values, ca = values[present], ca[present]
    if len(values) < FEWEST_TO_JUDGE or values.min() < 10:
        return False
    stride = -(-len(ca) // PROBES)
    contacts = _contact_counts(ca, stride)
    if contacts.mean() < UNFOLDED and len(values) > LONGEST_PEPTIDE:
        return True
    burial, probed = contacts - contacts.mean(), values[::stride] - values[::stride].mean()
    trend = burial @ probed / max(np.sqrt((burial @ burial) * (probed @ probed)), 1e-9)
    if fractions:
        return bool(trend > -0.3)  # No B-factor is so small; an ensemble's RMSD can be.
    if trend < -0.1:
        return False
    very_confident = values >= VERY_CONFIDENT
    return bool(
        trend > 0.55
        or (trend > 0.2 and very_confident.any())
        or very_confident.mean() > 0.5
        or _looks_predicted(values, numbers[present])
    )


def _looks_predicted(values: NDArray[np.float32], numbers: NDArray[np.int32]) -> bool:
    """A predictor writes every residue from 1 on and is unsure of both ends, where B is high."""
    is_whole = np.array_equal(numbers, np.arange(1, len(numbers) + 1))
    return is_whole and max(values[0], values[-1]) < np.median(values)


def _contact_counts(ca: NDArray[np.float32], stride: int) -> NDArray[np.int64]:
    centred = ca - ca[0]
    norms = np.einsum("ij,ij->i", centred, centred)
    squared = norms - 2 * centred[::stride] @ centred.T
    return (squared < CONTACT**2 - norms[::stride, None]).sum(axis=1) - 1


def masked_residues(plddt: NDArray[np.float32], offsets: Offsets) -> NDArray[np.bool_]:
    """Which residues to leave out, for chains laid end to end; NaN stands for no pLDDT."""
    masked = plddt < CONFIDENT
    if not masked.any():
        return masked
    edges = np.union1d(np.flatnonzero(masked[1:] != masked[:-1]) + 1, offsets)
    at_chain_end = np.isin(edges, offsets)
    whole_chain = at_chain_end[:-1] & at_chain_end[1:]
    lengths = np.diff(edges)
    return masked | np.repeat((lengths < SMALLEST_ISLAND) & ~whole_chain, lengths)
