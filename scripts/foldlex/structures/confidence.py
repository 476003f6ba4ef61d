"""pLDDT: tell it from a B-factor, and mask the residues that a prediction is unsure of.

Predictors write their confidence, where high is good, into the column in which experiments have
B-factors, where high is bad. Files often do not say which they hold. ``benchmarks/plddt.py`` fits
the weights below, and measures how often the decision is wrong.
"""

import re
from dataclasses import replace
from enum import StrEnum
from functools import cache
from itertools import groupby, pairwise
from math import log, sqrt
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.ragged import counts_of
from foldlex.core.types import Float32s, Float64s, Mask, Offsets
from foldlex.structures.atoms import Atoms, Method, Model
from foldlex.structures.chains import Chains, is_located
from foldlex.structures.settings import MIN_PLDDT, ReadSettings
from foldlex.structures.traces import BOND

MIN_ISLAND = 8  # Fewer confident residues in a row are masked with their surroundings.

PREDICTORS_NAME = re.compile(
    r"^AF-|^ranked_\d|relaxed_(rank|model)_\d|^fold_.*_model_\d|_model_0$|(alpha|colab|esm)fold",
    re.I,
)
LOWEST_PLDDT = 15.0  # Predictors hardly ever give less, whereas B-factors often are.
MAX_LOW_SHARE = 0.1  # Of the residues of a prediction that may be below that.
IMPOSSIBLE_PLDDT = 10.0  # Unless a file claims to be a prediction, one such value rules it out.

WATERS = {b"HOH", b"WAT", b"DOD"}
SAME_DISTANCE = 0.003  # Å; coordinates are rounded to 0.001.
MIN_REPEATS = 4  # Of amino acids in a sample, to judge its geometry.
HIGHER_SIDE_CHAINS, LOWER_SIDE_CHAINS = (
    1.5,
    -2.5,
)  # Standard deviations from chance, in a sign test.

MIN_RESIDUES = 20  # To judge by the Cα atoms' values alone.
CONTACT = 10.0  # Å
MAX_PROBES = 100  # Residues whose contacts are counted.
WEAK_TREND, STRONG_TREND = -0.2, -0.9  # Of `_burial_trend`.
TRIMMED_GAP = 6.0  # Å between Cα atoms; even a poor predictor leaves none so far apart.
# The log odds of pLDDT, by logistic regression on `profile_features`.
PROFILE_WEIGHTS = np.array([2.3, 2.0, 5.8, 5.0, 0.3, -2.8, 2.4, 9.6, 6.6])
PROFILE_INTERCEPT = -11.4
MIN_LOG_ODDS = 0.5  # Masking an experiment does more harm than leaving a prediction whole.
FRACTIONS_LOG_ODDS = 3.0  # No B-factor is under 1, although an ensemble's RMSD can be.
PER_RESIDUE_LOG_ODDS = -1.0  # Cryo-EM writes one value a residue too, and has no ideal geometry.
PER_ATOM_LOG_ODDS = -2.0  # Where a predictor gives a value for each atom, side chains mostly tell.


class Evidence(StrEnum):
    """The ground on which a B-factor column was, or was not, taken for pLDDT."""

    SETTING = "setting"
    TABLE = "table"
    HEADER = "header"
    FILE_NAME = "file name"
    NO_VALUES = "no values"
    CONSTANT = "constant values"
    RANGE = "range of values"
    SIDE_CHAINS = "side chains"
    IDEAL_GEOMETRY = "ideal geometry"
    ATOM_ORDER = "order of atoms"
    WATERS = "waters"
    PER_RESIDUE = "one value a residue"
    PROFILE = "trend along the chain"
    TOO_FEW = "too few residues"


class Verdict(NamedTuple):
    """What a model's B-factor column holds."""

    is_plddt: bool
    evidence: Evidence
    values: Float32s  # For each residue: pLDDT from 0 to 100, or the column as it is, or NaN.


def judge_b_factors(atoms: Atoms, model: Model, name: str) -> Verdict:
    """Decide on the B-factors of `atoms`, the protein Cα atoms of `model`, in a file of that name.

    The cheap and certain grounds come first, and other atoms are parsed only if those fail.
    """
    values = atoms.b_factors
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(high) or low == high == 0:
        return Verdict(False, Evidence.NO_VALUES, np.full_like(values, np.nan))
    if model.method is Method.EXPERIMENT:
        return Verdict(False, Evidence.HEADER, values)
    # Programs fill the column with a default, and design programs flag fixed residues with 1.
    if low == high or (high == 1 and np.isin(values, (0, 1)).all()):
        return Verdict(False, Evidence.CONSTANT, values)
    scaled = values * np.float32(100) if high <= 1 else values
    if (
        low < 0
        or high > 100
        or np.count_nonzero(scaled < LOWEST_PLDDT) > MAX_LOW_SHARE * len(values)
    ):
        return Verdict(False, Evidence.RANGE, values)
    claim = None
    if model.method is Method.PREDICTION:
        claim = Evidence.HEADER
    elif PREDICTORS_NAME.search(name):
        claim = Evidence.FILE_NAME
    elif np.fmin.reduce(scaled) < IMPOSSIBLE_PLDDT:
        return Verdict(False, Evidence.RANGE, values)
    # A prediction keeps its title and its name when it is refined, or prepared for molecular
    # replacement. So a claim is checked if it would have most of the residues masked.
    if claim and not _masks_most(scaled):
        return Verdict(True, claim, scaled)
    is_plddt, evidence = _weigh(atoms.xyz, scaled, model.sample(), claim, are_fractions=high <= 1)
    return Verdict(is_plddt, evidence, scaled if is_plddt else values)


def _weigh(
    ca: Float32s, values: Float32s, sample: Atoms, claim: Evidence | None, are_fractions: bool
) -> tuple[bool, Evidence]:
    """Decide on `values` that could be pLDDT, by a `sample` of all atoms and by the Cα trace."""
    side_chains = _side_chain_sign(sample)
    if side_chains is not None and side_chains > HIGHER_SIDE_CHAINS:
        return False, Evidence.SIDE_CHAINS
    if side_chains is not None and side_chains < LOWER_SIDE_CHAINS:
        return True, claim or Evidence.SIDE_CHAINS
    if claim is None and _has_ideal_geometry(sample):
        claim = Evidence.IDEAL_GEOMETRY
    if claim is None and side_chains is None and _has_alphafold_order(sample):
        claim = Evidence.ATOM_ORDER
    if claim and not _masks_most(values):
        return True, claim
    if claim is None and not WATERS.isdisjoint(sample.residue_names.tolist()):
        return False, Evidence.WATERS
    present = is_located(ca) & ~np.isnan(values)
    if np.count_nonzero(present) < MIN_RESIDUES:
        return claim is not None, claim or Evidence.TOO_FEW
    ca, values = ca[present], values[present]
    if claim:
        return (False, Evidence.PROFILE) if _is_converted(ca, values) else (True, claim)
    log_odds = PROFILE_INTERCEPT + profile_features(ca, values) @ PROFILE_WEIGHTS
    if are_fractions:
        log_odds += FRACTIONS_LOG_ODDS
    if side_chains is not None:
        log_odds += PER_ATOM_LOG_ODDS - side_chains
    elif np.count_nonzero(sample.names == b"N"):
        is_plddt = bool(log_odds + PER_RESIDUE_LOG_ODDS > MIN_LOG_ODDS)
        return is_plddt, Evidence.PER_RESIDUE if is_plddt else Evidence.PROFILE
    return bool(log_odds > MIN_LOG_ODDS), Evidence.PROFILE


def _masks_most(plddt: Float32s) -> bool:
    return 2 * int(np.count_nonzero(plddt < MIN_PLDDT)) >= len(plddt)


def _side_chain_sign(sample: Atoms) -> float | None:
    """By how many standard deviations side chains tend to have higher values than their Cα.

    They move more and are harder to predict, so their B-factors are higher and their pLDDT is
    lower. None if the atoms of a residue share one value, as AlphaFold 2 writes them.
    """
    values, starts_residue = sample.b_factors, sample.numbers[1:] != sample.numbers[:-1]
    changes = np.count_nonzero((values[1:] != values[:-1]) > starts_residue)
    if 4 * changes <= np.count_nonzero(starts_residue):
        return None
    residues = np.zeros(len(values), np.intp)
    np.add.accumulate(starts_residue, out=residues[1:], dtype=np.intp)
    is_ca = sample.names == b"CA"
    of_ca = np.full(residues[-1] + 1, np.nan)
    of_ca[residues[is_ca]] = values[is_ca]
    in_side_chain = np.frombuffer(bytes(map(_is_side_chain, sample.names.tolist())), bool)
    excess = np.bincount(residues, (values - of_ca[residues]) * in_side_chain)
    higher, lower = int(np.count_nonzero(excess > 1e-4)), int(np.count_nonzero(excess < -1e-4))
    return (higher - lower) / sqrt(max(higher + lower, 1))


@cache
def _is_side_chain(atom_name: bytes) -> bool:
    """Hydrogens aside. The second letter tells how far out an atom is, from β to η."""
    return re.match(rb"[CNOS][BGDEZH]", atom_name) is not None


def _has_ideal_geometry(sample: Atoms) -> bool:
    """Whether residues are rigid copies of one template an amino acid, joined by inexact bonds.

    That is how AlphaFold 2, ESMFold and their like build a chain. Refinement bends each residue a
    little, and programs that only turn torsion angles keep the peptide bonds exact as well.
    """
    rows = ((sample.names == b"C") | (sample.names == b"N")).nonzero()[0]
    distances = _distances(sample.xyz[rows], 1).tolist()
    numbers, residue_names = sample.numbers[rows].tolist(), sample.residue_names[rows].tolist()
    widths: dict[bytes, float] = {}  # From N to C, in the last residue of each name.
    agreements, peptide_bonds = [], []
    for (before, number), name, distance in zip(
        pairwise(numbers), residue_names[1:], distances, strict=True
    ):
        if number == before:
            if name in widths:
                agreements.append(abs(distance - widths[name]) < SAME_DISTANCE)
            widths[name] = distance
        elif distance < 2 and name != b"PRO":
            peptide_bonds.append(distance)
    return (
        len(agreements) >= MIN_REPEATS
        and sum(agreements) >= 0.9 * len(agreements)
        and max(peptide_bonds, default=0) - min(peptide_bonds, default=0) > 2 * SAME_DISTANCE
    )


def _has_alphafold_order(sample: Atoms) -> bool:
    """Whether a residue's atoms come as C, CB, O, which relaxing a model does not change.

    AlphaFold 2 and its like write them so. The PDB and refinement programs write C, O, CB, and
    simulation programs CB, C, O.
    """
    is_telling = (sample.names == b"C") | (sample.names == b"CB") | (sample.names == b"O")
    atoms = zip(sample.numbers[is_telling].tolist(), sample.names[is_telling].tolist(), strict=True)
    orders = [[name for _, name in residue] for _, residue in groupby(atoms, itemgetter(0))]
    complete = [order for order in orders if len(set(order)) == len(order) == 3]
    return len(complete) >= MIN_REPEATS and all(each == [b"C", b"CB", b"O"] for each in complete)


def _is_converted(ca: Float32s, values: Float32s) -> bool:
    """Whether a prediction's pLDDT was turned into B-factors, which are lowest in the core.

    A poor model can show a weak trend of that kind by chance. A weak one counts only if the model
    was also trimmed, or has a value that is too low for pLDDT.
    """
    trend = _burial_trend(ca, values)
    is_trimmed = np.count_nonzero(_distances(ca, 1) > TRIMMED_GAP) > 0
    return trend < (WEAK_TREND if is_trimmed or values.min() < LOWEST_PLDDT else STRONG_TREND)


def profile_features(ca: Float32s, values: Float32s) -> Float64s:
    """What `PROFILE_WEIGHTS` weighs, for (residues, 3) Cα positions and a value for each."""
    count = len(values)
    deviations = values - values.sum() / count
    spread = max(sqrt(deviations @ deviations / count), 1e-6)
    scores, ordered = deviations / spread, np.sort(values)
    steps = _distances(ca, 1)
    errors = steps - BOND
    bond_errors = errors[(errors > -0.2) & (errors < 0.3)]
    stretch = bond_errors.sum() / max(len(bond_errors), 1)
    strained = np.count_nonzero((np.abs(errors) > 0.2) & (steps < 4.5)) / len(steps)
    skew = (scores * scores) @ scores / count
    return np.array(
        [
            _burial_trend(ca, values),  # pLDDT is highest in the core, and B-factors lowest.
            _correlation(_distances(ca, 4) < 7, values[2:-2]),  # The same holds for helices.
            ordered[count // 2] / 100,
            ordered[-1] / 100,
            spread / 20,
            min(max(skew, -2), 2),  # pLDDT has a low tail, and B-factors a high one.
            np.abs(scores[1:] - scores[:-1]).sum() / (count - 1),
            min(max(20 * stretch, 0), 1.2),  # Relaxing a model lengthens its steps to 3.85 Å.
            min(10 * strained, 1),  # An unsure predictor leaves steps of the wrong length.
        ]
    )


def _burial_trend(ca: Float32s, values: Float32s) -> float:
    """The correlation of values with the number of contacts, weighted up for a longer chain."""
    stride = -(-len(ca) // MAX_PROBES)
    centred = ca - ca[0]
    norms = np.einsum("ij,ij->i", centred, centred)
    squared = norms - 2 * centred[::stride] @ centred.T + norms[::stride, None]
    contacts = (squared < CONTACT**2).sum(axis=1)
    return _correlation(contacts, values[::stride]) * log(min(len(ca), 200) / MIN_RESIDUES)


def _distances(ca: Float32s, separation: int) -> Float32s:
    vectors = ca[separation:] - ca[:-separation]
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _correlation(x: NDArray[Any], y: NDArray[Any]) -> float:
    x, y = x - x.sum() / len(x), y - y.sum() / len(y)
    return float(x @ y) / max(sqrt((x @ x) * (y @ y)), 1e-9)


def masked_residues(plddt: Float32s, offsets: Offsets, thresholds: Float32s) -> Mask:
    """Which residues to leave out, for chains laid end to end.

    `thresholds` has each chain's lowest pLDDT to keep. NaN, there or in `plddt`, masks nothing.
    """
    if np.isnan(thresholds).all():
        return np.zeros(len(plddt), bool)
    masked = plddt < np.repeat(thresholds, np.diff(offsets))
    if not masked.any():
        return masked
    edges = np.union1d(np.flatnonzero(masked[1:] != masked[:-1]) + 1, offsets)
    at_chain_end = np.isin(edges, offsets)
    whole_chain = at_chain_end[:-1] & at_chain_end[1:]
    lengths = np.diff(edges)
    return masked | np.repeat((lengths < MIN_ISLAND) & ~whole_chain, lengths)


def overruled(chains: Chains, settings: ReadSettings) -> Chains:
    """`chains` with the user's word on pLDDT and its threshold in place of what was found."""
    if settings.plddt == "auto" and settings.min_plddt is None:
        return chains
    residues, info = chains.residues, []
    values, offsets = residues.b_factors, residues.offsets
    has_values = counts_of(~np.isnan(values), offsets) > 0
    for each, has in zip(chains.info, has_values.tolist(), strict=True):
        if settings.plddt == "no":
            each = each._replace(min_plddt=None, plddt_evidence=Evidence.SETTING)
        elif settings.plddt == "yes" and not has:
            each = each._replace(plddt_evidence=Evidence.NO_VALUES)
        elif settings.plddt == "yes":
            threshold = MIN_PLDDT if each.min_plddt is None else each.min_plddt
            each = each._replace(min_plddt=threshold, plddt_evidence=Evidence.SETTING)
        if each.min_plddt is not None and settings.min_plddt is not None:
            each = each._replace(min_plddt=settings.min_plddt)
        info.append(each)
    if settings.plddt == "yes":
        scale = np.where(counts_of(values > 1, offsets) > 0, 1, 100).astype(np.float32)
        scaled = np.clip(values * np.repeat(scale, residues.lengths), 0, 100)
        residues = replace(residues, b_factors=scaled)
    return Chains(info, residues, chains.skips)
