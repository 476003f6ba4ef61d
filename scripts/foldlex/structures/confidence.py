"""pLDDT: tell it from a B-factor, and mask the residues that a prediction is unsure of.

Predictors write their confidence, where high is good, into the column in which experiments have
B-factors, where high is bad. Files often do not say which they hold. ``benchmarks/plddt.py`` fits
the weights below, and measures how often the decision is wrong.
"""

import re
from dataclasses import replace
from enum import StrEnum
from math import dist, log, sqrt
from typing import Any, NamedTuple, TypeAlias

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

# The first two characters of the names of side chains' atoms, hydrogens aside.
SIDE_CHAIN_ATOMS = {bytes([element, level]) for element in b"CNOS" for level in b"BGDEZH"}
WATERS = {b"HOH", b"WAT", b"DOD"}
SAME_DISTANCE = 0.003  # Å; coordinates are rounded to 0.001.
MIN_REPEATS = 4  # Of amino acids in a sample, to judge its geometry.
CLEAR_SIGN = 2.5  # Standard deviations from chance, in a sign test.

MIN_RESIDUES = 20  # To judge by the Cα atoms' values alone.
CONTACT = 10.0  # Å
MAX_PROBES = 100  # Residues whose contacts are counted.
WEAK_TREND, STRONG_TREND = -0.2, -0.9  # Of `_burial_trend`.
TRIMMED_GAP = 6.0  # Å between Cα atoms; even a poor predictor leaves none so far apart.
# The log odds of pLDDT, by logistic regression on `profile_features`.
PROFILE_WEIGHTS = np.array([2.5, 1.9, 6.3, 4.2, 0.2, -2.7, 2.1, 9.2, 6.5])
PROFILE_INTERCEPT = -11.0
MIN_LOG_ODDS = 0.5  # Masking an experiment does more harm than leaving a prediction whole.
FRACTIONS_LOG_ODDS = 3.0  # No B-factor is under 1, although an ensemble's RMSD can be.
PER_RESIDUE_LOG_ODDS = -1.0  # Cryo-EM writes one value a residue too, and has no ideal geometry.
PER_ATOM_LOG_ODDS = -2.0  # Where a predictor gives a value for each atom, side chains mostly tell.

# A residue's name, and by their names its atoms' values and positions.
SampledResidue: TypeAlias = tuple[bytes, dict[bytes, tuple[float, list[float]]]]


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
    residues = _sampled_residues(sample)
    side_chains = _side_chain_sign(residues)
    if side_chains is not None and side_chains > CLEAR_SIGN:
        return False, Evidence.SIDE_CHAINS
    if side_chains is not None and side_chains < -CLEAR_SIGN:
        return True, claim or Evidence.SIDE_CHAINS
    if claim is None and _has_ideal_geometry(residues):
        claim = Evidence.IDEAL_GEOMETRY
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
    elif any(len(atoms) > 1 for _, atoms in residues):
        is_plddt = bool(log_odds + PER_RESIDUE_LOG_ODDS > MIN_LOG_ODDS)
        return is_plddt, Evidence.PER_RESIDUE if is_plddt else Evidence.PROFILE
    return bool(log_odds > MIN_LOG_ODDS), Evidence.PROFILE


def _masks_most(plddt: Float32s) -> bool:
    return 2 * int(np.count_nonzero(plddt < MIN_PLDDT)) >= len(plddt)


def _sampled_residues(sample: Atoms) -> list[SampledResidue]:
    """The residues of `sample` that have a Cα atom."""
    keys = zip(sample.numbers.tolist(), sample.residue_names.tolist(), strict=True)
    sites = zip(sample.b_factors.tolist(), sample.xyz.tolist(), strict=True)
    residues, last_key = [], None
    for key, name, site in zip(keys, sample.names.tolist(), sites, strict=True):
        if key != last_key:
            atoms: dict[bytes, tuple[float, list[float]]] = {}
            residues.append((key[1], atoms))
            last_key = key
        atoms[name] = site
    return [residue for residue in residues if b"CA" in residue[1]]


def _side_chain_sign(residues: list[SampledResidue]) -> float | None:
    """By how many standard deviations side chains tend to have higher values than their Cα.

    They move more and are harder to predict, so their B-factors are higher and their pLDDT is
    lower. None if the atoms of a residue share one value, as AlphaFold 2 writes them.
    """
    higher = lower = varied = 0
    for _, atoms in residues:
        centre = atoms[b"CA"][0]
        if (
            atoms.get(b"C", atoms[b"CA"])[0] != centre
            or atoms.get(b"CB", atoms[b"CA"])[0] != centre
        ):
            varied += 1
            outer = [site[0] for name, site in atoms.items() if name[:2] in SIDE_CHAIN_ATOMS]
            excess = sum(outer) - len(outer) * centre
            higher += excess > 0
            lower += excess < 0
    if 4 * varied <= len(residues):
        return None
    return (higher - lower) / sqrt(max(higher + lower, 1))


def _has_ideal_geometry(residues: list[SampledResidue]) -> bool:
    """Whether residues are rigid copies of one template an amino acid, joined by inexact bonds.

    That is how AlphaFold 2, ESMFold and their like build a chain. Refinement bends each residue a
    little, and programs that only turn torsion angles keep the peptide bonds exact as well.
    """
    widths: dict[bytes, float] = {}
    agreements, peptide_bonds, last_carbon = [], [], None
    for name, atoms in residues:
        if b"N" in atoms and b"C" in atoms:
            nitrogen, carbon = atoms[b"N"][1], atoms[b"C"][1]
            width = dist(nitrogen, carbon)
            if name in widths:
                agreements.append(abs(width - widths[name]) < SAME_DISTANCE)
            widths[name] = width
            if last_carbon and name != b"PRO" and (bond := dist(last_carbon, nitrogen)) < 2:
                peptide_bonds.append(bond)
            last_carbon = carbon
    return (
        len(agreements) >= MIN_REPEATS
        and sum(agreements) >= 0.9 * len(agreements)
        and max(peptide_bonds, default=0) - min(peptide_bonds, default=0) > 2 * SAME_DISTANCE
    )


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
    spread = max(values.std(), 1e-6)
    scores = (values - values.mean()) / spread
    steps = _distances(ca, 1)
    bonds = steps[(steps > 3.6) & (steps < 4.1)]
    stretch = bonds.mean() - BOND if len(bonds) else 0.0
    strained = np.count_nonzero((np.abs(steps - BOND) > 0.2) & (steps < 4.5)) / len(steps)
    return np.array(
        [
            _burial_trend(ca, values),  # pLDDT is highest in the core, and B-factors lowest.
            _correlation(_distances(ca, 4) < 7, values[2:-2]),  # The same holds for helices.
            np.median(values) / 100,
            values.max() / 100,
            spread / 20,
            np.clip((scores**3).mean(), -2, 2),  # pLDDT has a low tail, and B-factors a high one.
            np.abs(np.diff(scores)).mean(),
            np.clip(20 * stretch, 0, 1.2),  # Relaxing a model lengthens its steps to 3.85 Å.
            min(10 * strained, 1),  # An unsure predictor leaves steps of the wrong length.
        ]
    )


def _burial_trend(ca: Float32s, values: Float32s) -> float:
    """The correlation of values with the number of contacts, weighted up for a longer chain."""
    stride = -(-len(ca) // MAX_PROBES)
    centred = ca - ca[0]
    norms = np.einsum("ij,ij->i", centred, centred)
    squared = norms - 2 * centred[::stride] @ centred.T + norms[::stride, None]
    contacts = np.count_nonzero(squared < CONTACT**2, axis=1)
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
