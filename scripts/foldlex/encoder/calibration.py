"""What a score means: E-values, probabilities, and the confidence of a transferred label."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.logistic import sigmoid
from foldlex.core.types import Floats
from foldlex.encoder.spans import span_lengths

LEVELS = ("fold", "superfamily", "family")
USUAL_LENGTH = 150
# Above 1, the E-value is the mean number of false hits to this power. A few queries hold most false
# hits: where the mean is 30, the median query has 10.
MEDIAN_POWER = 0.68
MAX_CAPPING = 7  # The largest factor by which a query's own hits can lower an E-value.
DOMAIN_LENGTH = 250  # A longer target counts as more than one.


class Calibration(NamedTuple):
    """What scores mean: curves over `scores`, fitted on folds that the network had not seen."""

    scores: Floats  # (knots,) ascending
    log_false_rate: Floats  # (knots,) of unrelated pairs above the score, for a usual query
    length_slope: Floats  # () how much higher a query's false hits score, for each e-fold length
    probabilities: Floats  # (levels, knots) that a pair with this score shares the level
    superfamily_weights: Floats  # (2, 5) logistic within a fold: with sequences, and without
    label_weights: Floats  # (levels, 3) logistic in the best hit's score, its lead, and 1
    background: Floats  # () the score that a rival label is taken to reach at least

    def false_rate(self, score: Floats, query_length: NDArray[np.integer]) -> Floats:
        """The share of domains of other folds that score as high, on average over queries."""
        usual = score - self.length_slope * np.log(query_length / USUAL_LENGTH)
        return np.exp(np.interp(usual, self.scores, self.log_false_rate))

    def evalue(self, score: Floats, query_length: NDArray[np.integer], targets: float) -> Floats:
        """False hits among `targets` domains: the mean up to 1, and the median query's at 10."""
        mean = targets * self.false_rate(score, query_length)
        return np.minimum(mean, mean**MEDIAN_POWER)

    def probability(self, score: Floats, level: str) -> Floats:
        """The probability that a pair with this score shares `level`."""
        return np.interp(score, self.scores, self.probabilities[LEVELS.index(level)])

    def superfamily_probability(self, matches: NDArray[np.void]) -> Floats:
        """The probability of one superfamily, from size and sequence as well as the score."""
        weights = self.superfamily_weights[np.isnan(matches["identity"]).astype(np.intp)]
        odds = (superfamily_evidence(matches) * weights).sum(axis=1)
        return self.probability(matches["score"], "fold") * sigmoid(odds)

    def label_evidence(self, score: Floats, rival: Floats) -> Floats:
        """(n, 3) the best hit's score, its lead over the best hit with another label, and 1."""
        return np.c_[score, score - np.maximum(rival, self.background), np.ones(len(score))]

    def label_confidence(self, score: Floats, rival: Floats, level: str) -> Floats:
        """The probability that the best hit's label is right at `level`."""
        odds = self.label_evidence(score, rival) @ self.label_weights[LEVELS.index(level)]
        return sigmoid(odds)


def superfamily_evidence(matches: NDArray[np.void]) -> Floats:
    """(n, 5): the score's log-odds, shortness, likeness of sequence, the cosine, and 1.

    Large barrels and propellers of different superfamilies look as alike as relatives do. So
    length counts only against short spans, and without sequences only the score counts.
    """
    score, sequenced = matches["score"].clip(0.01, 0.99), ~np.isnan(matches["identity"])
    log_length = np.log(span_lengths(matches["span"]) / USUAL_LENGTH).mean(axis=1)
    # A short alignment has like sequences by chance.
    letters = matches["substitution"] / (matches["aligned"] + 20)
    further = np.c_[np.minimum(log_length, 0), letters, matches["cosine"]] * sequenced[:, None]
    return np.c_[np.log(score / (1 - score)), further, np.ones(len(matches))]


def cap_evalues(evalues: Floats, false_so_far: Floats) -> Floats:
    """Cap each E-value at one more than the false hits expected among the query's better hits.

    The fitted rate is that of a usual query, and far too high for one that is like nothing else.
    """
    return np.clip(1 + false_so_far, evalues / MAX_CAPPING, evalues)


def database_size(lengths: NDArray[np.integer]) -> float:
    """The size of a database for E-values: one for every 250 residues, and at least one a chain."""
    return float(np.maximum(lengths / DOMAIN_LENGTH, 1).sum())
