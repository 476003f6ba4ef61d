"""Fit the regressions that turn the networks' evidence into probabilities."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from foldlex.core.parallel import batches_of
from foldlex.core.types import Float32s, Float64s, Mask
from foldlex.sequences.annotated import HELIX, SIGNAL
from foldlex.sequences.fasta import Record
from foldlex.sequences.topology import decoding
from foldlex.sequences.topology.grammar import SITES
from foldlex.sequences.topology.model import Calibration, Networks
from foldlex.sequences.topology.prediction import BATCH_RESIDUES
from foldlex.sequences.topology.training.labelled import Labelled

# The shares that the probabilities assume, whatever the training files hold: of membrane proteins
# as in most proteomes, and of barrels among the rest as in a Gram-negative bacterium.
HELIX_PRIOR, BARREL_PRIOR = 0.25, 0.03
# A proteome also has about as many N-terminal helices as signal peptides, but databases are
# sure of far fewer. To make up for that, each may count up to so many times.
MAX_ANCHOR_WEIGHT = 3


class Observation(NamedTuple):
    """What networks that have not seen a protein make of it: the features of each regression."""

    protein: Labelled
    signal: Float64s
    site: tuple[Float64s, Mask] | None  # With the possible sites; None if it was screened out.
    helix: Float64s  # Given the true signal peptide, if that is known.
    barrel: float  # The barrel networks' score; not finite if there is none.


def observe(networks: Networks, proteins: Sequence[Labelled]) -> list[Observation]:
    """The networks' evidence about each of `proteins`."""
    observations = []
    for batch in batches_of(proteins, lambda protein: len(protein.sequence), BATCH_RESIDUES):
        packed = decoding.pack_sequences([Record(p.id, p.sequence) for p in batch])
        signals = decoding.signal_evidence(networks, packed)
        pairs = zip(signals.site_features, signals.possible, strict=True)
        sites = dict(zip(signals.candidates, pairs, strict=True))
        ends = np.array([p.signal_end if p.signal_end < SITES else 0 for p in batch])
        for k, (features, possible) in sites.items():
            if batch[k].has_signal is None and signals.features[k, 1] > 0:
                ends[k] = np.where(possible, features[..., 1], -np.inf).max(axis=0).argmax()
        ends[ends >= packed.lengths] = 0
        helices = decoding.helix_evidence(networks, packed, ends, ends).features
        barrels = np.full(len(batch), np.nan)
        if networks.barrels:
            barrels = decoding.barrel_features(networks.barrels, packed, np.zeros(len(batch)))[:, 0]
        observations += [
            Observation(protein, signals.features[k], sites.get(k), helices[k], barrels[k])
            for k, protein in enumerate(batch)
        ]
    return observations


def calibrate(observations: Sequence[Observation]) -> Calibration:
    """Fit the four regressions, each to the proteins whose answer is known."""
    known = [o for o in observations if o.protein.has_helix is not None]
    helical = np.array([o.protein.has_helix for o in known])
    # The networks can overrule a predicted label. A regression cannot, so it trusts them even less.
    trust = [1 / 3 if HELIX in o.protein.unproven else 1 for o in known]
    weights = _with_prior(_weights(known, HELIX) * trust, helical, HELIX_PRIOR)
    helix = _logistic_regression([o.helix for o in known], helical, weights)
    signal = _fit_signal(observations)
    return Calibration(signal, _fit_site(observations), helix, _fit_barrel(observations, signal))


def _fit_signal(observations: Sequence[Observation]) -> Float32s:
    known = [o for o in observations if o.protein.has_signal is not None]
    answers = np.array([o.protein.has_signal for o in known])
    anchored, weights = np.array([o.protein.anchored for o in known]), _weights(known, SIGNAL)
    if anchored.any():
        scarcity = weights[answers].sum() / weights[anchored].sum()
        weights[anchored] *= min(scarcity, MAX_ANCHOR_WEIGHT)
    return _logistic_regression([o.signal for o in known], answers, weights)


def _fit_site(observations: Sequence[Observation]) -> Float32s:
    known = [o for o in observations if o.site and 0 < o.protein.signal_end < SITES]
    start = np.array([0.25, 0.75, 0.2])
    if not known:
        return start.astype(np.float32)
    features, possible = map(np.array, zip(*(o.site for o in known), strict=True))
    ends, weights = [o.protein.signal_end for o in known], _weights(known, SIGNAL)

    def loss(coefficients: Float64s) -> float:
        sites = decoding.site_probabilities(features, possible, coefficients).sum(axis=1)
        return -np.average(np.log(sites[np.arange(len(ends)), ends] + 1e-4), weights=weights)

    return minimize(loss, start, bounds=[(0, 2), (0.1, 2), (0, 0.5)]).x.astype(np.float32)


def _fit_barrel(observations: Sequence[Observation], signal: Float32s) -> Float32s:
    known = [o for o in observations if o.protein.has_helix is False and np.isfinite(o.barrel)]
    answers = np.array([o.protein.barrel for o in known])
    if answers.all() or not answers.any():
        return np.array([1, 0, 0], np.float32)
    weights = _with_prior(_weights(known, HELIX), answers, BARREL_PRIOR)
    features = [(o.barrel, expit(o.signal @ signal), 1) for o in known]
    return _logistic_regression(features, answers, weights)


def _weights(observations: Sequence[Observation], label: str) -> Float64s:
    """Each cluster counts as one protein on average, and more if its `label` is proven."""
    keys = [(o.protein.file, o.protein.cluster) for o in observations]
    sizes = Counter(keys)
    shares = np.array([o.protein.weight(label) for o in observations]) / [sizes[k] for k in keys]
    return shares * len(sizes) / shares.sum()


def _with_prior(weights: Float64s, answers: Mask, prior: float) -> Float64s:
    """`weights`, scaled so that the true `answers` have the share `prior` of them."""
    share = np.average(answers, weights=weights)
    return weights * np.where(answers, prior / share, (1 - prior) / (1 - share))


def _logistic_regression(features: ArrayLike, answers: ArrayLike, weights: Float64s) -> Float32s:
    """The coefficients, the last of which is an intercept; the others have a unit normal prior."""
    rows, signs = np.array(features), np.where(answers, 1, -1)

    def loss(coefficients: Float64s) -> tuple[float, Float64s]:
        margins, slopes = signs * (rows @ coefficients), np.append(coefficients[:-1], 0)
        value = weights @ np.logaddexp(0, -margins) + slopes @ slopes / 2
        return value, slopes - (weights * signs * expit(-margins)) @ rows

    return minimize(loss, np.zeros(rows.shape[1]), jac=True).x.astype(np.float32)
