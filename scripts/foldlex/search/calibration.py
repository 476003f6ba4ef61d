"""What a score means: E-values, probabilities, and the confidence of a transferred label."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

LEVELS = ("fold", "superfamily", "family")
USUAL_LENGTH = 150
DOMAIN_LENGTH = 250  # A longer target counts as more than one.


class Calibration(NamedTuple):
    """Curves over `scores`, fitted on folds that the network had not seen."""

    scores: Floats  # (knots,) ascending
    log_false_rate: Floats  # (knots,) of unrelated pairs above the score, for a usual query
    length_slope: Floats  # () how much higher a query's false hits score, for each e-fold length
    probabilities: Floats  # (levels, knots) that a pair with this score shares the level
    label_weights: Floats  # (levels, 3) logistic in the best hit's score, its lead, and 1
    background: Floats  # () the score that a rival label is taken to reach at least

    def evalue(self, score: Floats, query_length: NDArray[np.integer], targets: float) -> Floats:
        """How many of `targets` domains of other folds are expected to score as high."""
        usual = score - self.length_slope * np.log(query_length / USUAL_LENGTH)
        return targets * np.exp(np.interp(usual, self.scores, self.log_false_rate))

    def probability(self, score: Floats, level: str) -> Floats:
        return np.interp(score, self.scores, self.probabilities[LEVELS.index(level)])

    def label_evidence(self, score: Floats, rival: Floats) -> Floats:
        """(n, 3), from the best hit's score and the best of any hit with another label."""
        return np.c_[score, score - np.maximum(rival, self.background), np.ones(len(score))]

    def label_confidence(self, score: Floats, rival: Floats, level: str) -> Floats:
        odds = self.label_evidence(score, rival) @ self.label_weights[LEVELS.index(level)]
        return 1 / (1 + np.exp(-odds))


def domain_count(lengths: NDArray[np.integer]) -> float:
    """The size of a database, as E-values count it."""
    return float(np.maximum(lengths / DOMAIN_LENGTH, 1).sum())
