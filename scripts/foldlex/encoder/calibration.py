"""What a hit's evidence means: E-values, probabilities, and the confidence of a transferred label.

The evidence is the pair's score, plus what its neighbours add.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.logistic import sigmoid
from foldlex.core.types import Float32s, Floats
from foldlex.encoder.spans import span_lengths
from foldlex.encoder.traits import TRAITS

LEVELS = ("fold", "superfamily", "family")
USUAL_LENGTH = 150
DOMAIN_LENGTH = 250  # A longer target counts as more than one.
QUERY_LENGTH = 500  # The same for a query, whose domains are discounted for being only its parts.
CLOSE_LEAD = 0.015  # In score. A label that leads its rival by this has odds of e at most.
FEW_TARGETS = 200  # Among no more than these, a false hit has hardly any neighbours.


class Calibration(NamedTuple):
    """Curves over the evidence `scores`, fitted on folds that the network had not seen."""

    scores: Floats  # (knots,) ascending
    log_false_rate: Floats  # (knots,) of unrelated pairs above the score, for a usual query
    kind_weights: Floats  # (TRAITS,) how much higher a query's false hits score, for each trait
    probabilities: Floats  # (levels, knots) that a pair with this score shares the level
    superfamily_weights: Floats  # (2, features) logistic within a fold: with sequences, and without
    label_weights: Floats  # (levels, features) logistic in the `label_evidence`
    background: Floats  # () the score that a rival label is taken to reach at least
    size: Floats  # () of the database that was searched

    def towards(self, large: "Calibration", size: float) -> "Calibration":
        """That of a search with neighbours, between this one without any and the `large` one.

        The larger the database, the more neighbours a false hit has too, and the higher the best
        false hit scores.
        """
        span = math.log(max(float(large.size), 2 * FEW_TARGETS) / FEW_TARGETS)
        share = min(math.log(max(size, FEW_TARGETS) / FEW_TARGETS) / span, 1)
        blend = Calibration(*(a + share * (b - a) for a, b in zip(self, large, strict=True)))
        return blend._replace(background=blend.background * np.interp(share, (0, 1), (0.55, 1)))

    def shift(self, traits: Floats) -> Floats:
        """How much higher than a usual query's the false hits of each of these chains score."""
        return (query_kind(traits) * self.kind_weights).sum(axis=1)

    def false_rate(self, score: Floats) -> Floats:
        """The share of domains of other folds that score as high, for a usual query."""
        return np.exp(np.interp(score, self.scores, self.log_false_rate))

    def probability(self, score: Floats, level: str) -> Floats:
        """The probability that a pair with this score shares `level`."""
        return np.interp(score, self.scores, self.probabilities[LEVELS.index(level)])

    def superfamily_probability(self, matches: NDArray[np.void], traits: Floats) -> Floats:
        """The probability of one superfamily, from the sequences and `traits` too."""
        weights = self.superfamily_weights[np.isnan(matches["identity"]).astype(np.intp)]
        odds = (superfamily_evidence(matches, traits) * weights).sum(axis=1)
        return self.probability(evidence_of(matches), "fold") * sigmoid(odds)

    def label_evidence(self, label: Floats, rival: Floats) -> Floats:
        """(n, features) from the best `label_support` of a label's hits, and of the others."""
        lead = label[:, :2] - np.maximum(rival[:, :2], self.background)
        return np.c_[label[:, 0], lead[:, 0], np.ones(len(label)), label[:, 1:], lead[:, 1]]

    def label_confidence(self, label: Floats, rival: Floats, level: str) -> Floats:
        """The probability that the best hit's label is right at `level`."""
        odds = self.label_evidence(label, rival) @ self.label_weights[LEVELS.index(level)]
        # The fit has seen few strong hits with a rival just as strong, which is a toss-up.
        lead = (label - rival)[:, :2].max(axis=1)
        return sigmoid(np.minimum(odds, lead / CLOSE_LEAD))


def evidence_of(matches: NDArray[np.void]) -> Float32s:
    """All that speaks for each match, on the scale of its score."""
    return matches["score"] + matches["neighbours"]


def label_support(matches: NDArray[np.void]) -> Floats:
    """(matches, 3) what each hit gives its label: its evidence, its own score and its cosine."""
    return np.c_[evidence_of(matches), matches["score"], matches["cosine"]]


def query_kind(traits: Floats) -> Floats:
    """(chains, TRAITS) their traits, kept within the range of the domains that weigh them."""
    return traits.clip(-1.2, 1.2)


def superfamily_evidence(matches: NDArray[np.void], traits: Floats) -> Floats:
    """(matches, features) what tells a superfamily from the rest of its fold.

    `traits` are the means of the two spans'. They matter because propellers, or helical bundles,
    of different superfamilies look as alike as relatives do.
    """
    score, sequenced = matches["score"].clip(0.01, 0.99), ~np.isnan(matches["identity"])
    log_length = np.log(span_lengths(matches["span"]) / USUAL_LENGTH).mean(axis=1)
    large_sheets = traits[:, TRAITS.index("large_sheets")]
    # The blades of a propeller repeat one likeness, which is not to count six times.
    letters = matches["substitution"] * sequenced / (1 + 1.5 * large_sheets)
    count = matches["aligned"] + 20  # A short alignment has like sequences by chance.
    features = (
        np.log(score / (1 - score)),
        np.minimum(log_length, 0),
        letters / count,
        matches["cosine"] * sequenced,
        np.ones(len(matches)),
        letters / np.sqrt(count),
        log_length.clip(0, 0.8),
        large_sheets,
        traits[:, TRAITS.index("helix")].clip(0.1, 0.35),
    )
    return np.stack(features, axis=1)


def domain_counts(lengths: NDArray[np.integer], unit: int = DOMAIN_LENGTH) -> Floats:
    """How many domains each chain counts as for E-values: one for each `unit`, and at least 1."""
    return np.maximum(lengths / unit, 1)
