"""Fit what scores mean, from searches with folds that the network had not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from foldlex.align.matches import Matches
from foldlex.core.errors import InputError
from foldlex.core.types import Floats, Rows
from foldlex.encoder.calibration import (
    LEVELS,
    USUAL_LENGTH,
    Calibration,
    database_size,
    superfamily_evidence,
)
from foldlex.encoder.model import Model
from foldlex.encoder.parameters import MODES, Mode
from foldlex.index.index import Index
from foldlex.search.hits import member_matches
from foldlex.search.scores import PairScores
from foldlex.structures.collection import Structures
from foldlex.train.examples import Examples

KNOTS = np.linspace(0, 1, 201)
TAIL_HITS = 30  # Past this many false hits from the top, the rate is extrapolated.


class Trial(NamedTuple):
    """Hits of held-out queries, self hits left out; each query's best first."""

    query: Rows
    target: Rows
    matches: Matches

    @property
    def score(self) -> Floats:
        return self.matches["score"]

    @staticmethod
    def join(trials: Iterable["Trial"]) -> "Trial":
        return Trial(*map(np.concatenate, zip(*trials, strict=True)))


def cross_calibrate(examples: Examples, blind: Sequence[Model]) -> dict[Mode, Calibration]:
    """Each of the examples' halves is searched with the model that has not seen it."""
    trials: dict[Mode, list[Trial]] = {mode: [] for mode in MODES}
    unsequenced = []
    for model, half in zip(blind, examples.halves(), strict=True):
        index = Index.encode(examples.structures, model, threads=1)
        for mode in MODES:
            trials[mode].append(_trial(index, half, mode))
        bare = Index.encode(_without_sequences(examples.structures.take(half)), model, threads=1)
        query, target, matches = _trial(bare, np.arange(len(half)), "align")
        unsequenced.append(Trial(half[query], half[target], matches))
    aligned, profiled = (Trial.join(trials[mode]) for mode in MODES)
    return {
        "align": calibrate(examples, aligned, Trial.join(unsequenced)),
        "profile": calibrate(examples, profiled, profiled),
    }


def _without_sequences(structures: Structures) -> Structures:
    table = structures.table
    unknown = pc.binary_repeat("X", table["length"].cast(pa.int64()))
    table = table.set_column(table.schema.get_field_index("sequence"), "sequence", unknown)
    return replace(structures, table=table)


def _trial(index: Index, held_out: Rows, mode: Mode) -> Trial:
    scores = PairScores(index, index, mode, index.model.ranking.min_cosine)
    parts = member_matches(scores, 1, keep=lambda matches: matches["copy"] == 0)
    query, target, found = Trial.join(Trial(*part[1:]) for part in parts)
    kept = np.flatnonzero(np.isin(query, held_out) & (query != target))
    kept = kept[np.argsort(-found["score"][kept], kind="stable")]
    return Trial(query[kept], target[kept], found[kept])


def calibrate(examples: Examples, hits: Trial, unsequenced: Trial) -> Calibration:
    """Every example is a query in `hits`, and all the examples are its targets."""
    shared = examples.shared_levels(hits.query, hits.target)
    if min((shared == 0).sum(), (shared > 0).sum()) < 10:
        raise InputError("too few structures resemble one another to calibrate a model; add more")
    best_false = _best(hits, shared == 0, len(examples))
    known = best_false > 0
    log_lengths = np.log(examples.traces.lengths / USUAL_LENGTH)
    slope = np.polyfit(log_lengths[known], best_false[known], 1)[0]
    usual = (hits.score - slope * log_lengths[hits.query])[shared == 0]
    unrelated = (1 - examples.group_sizes(0) / len(examples)).sum() * database_size(
        examples.traces.lengths
    )

    # Pairs grow as the square of a fold's size; without this a few folds would decide.
    weights = examples.group_sizes(0)[hits.query] ** -0.5
    curves = Calibration(
        KNOTS,
        _log_tail_counts(usual) - np.log(unrelated),
        np.asarray(slope),
        np.array([_probabilities(hits.score, shared > k, weights) for k in range(len(LEVELS))]),
        np.array([_superfamily_weights(examples, some) for some in (hits, unsequenced)]),
        np.zeros((len(LEVELS), 3)),
        np.asarray(np.median(best_false[known])),
    )
    return curves._replace(label_weights=_label_weights(examples, hits, shared, curves))


def _best(hits: Trial, among: NDArray[np.bool_], queries: int) -> Floats:
    best = np.zeros(queries)
    np.maximum.at(best, hits.query[among], hits.score[among])
    return best


def _log_tail_counts(scores: Floats) -> Floats:
    """How many of `scores` pass each knot; far out, an exponential tail in the score's odds."""

    def odds(score: Floats) -> Floats:
        return score / (1 - np.minimum(score, 0.99))

    ascending = np.sort(scores)
    counts = len(scores) - np.searchsorted(ascending, KNOTS)
    tail = odds(ascending[-max(TAIL_HITS, len(scores) // 1000) :])
    beyond = np.log(len(tail)) - (odds(KNOTS) - tail[0]) / max(tail.mean() - tail[0], 1e-3)
    return np.where(odds(KNOTS) > tail[0], np.maximum(beyond, -200), np.log(np.maximum(counts, 1)))


def _probabilities(score: Floats, truth: NDArray[np.bool_], weights: Floats) -> Floats:
    fit = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip").fit(score, truth, weights)
    steps = np.pad(fit.predict(KNOTS), 2, mode="edge")
    return np.convolve(steps, np.array([1, 2, 3, 2, 1]) / 9, "valid").clip(0, 1)


def _label_weights(examples: Examples, hits: Trial, shared: Rows, curves: Calibration) -> Floats:
    """From each query's best hit when itself, its family, superfamily or fold is taken out."""
    weights = []
    for level in range(len(LEVELS)):
        evidence, right = [], []
        for most_shared in range(len(LEVELS) + 1):
            present = np.flatnonzero(shared <= most_shared)
            queries, first = np.unique(hits.query[present], return_index=True)
            best = present[first]
            label = np.full(len(examples), -1)
            label[queries] = examples.groups[hits.target[best], level]
            rivals = (shared <= most_shared) & (
                examples.groups[hits.target, level] != label[hits.query]
            )
            rival = _best(hits, rivals, len(examples))[queries]
            evidence.append(curves.label_evidence(hits.score[best], rival))
            right.append(shared[best] > level)
        weights.append(_logistic_fit(np.concatenate(evidence), np.concatenate(right)))
    return np.array(weights)


def _superfamily_weights(examples: Examples, hits: Trial) -> Floats:
    shared = examples.shared_levels(hits.query, hits.target)
    weights = examples.group_sizes(0)[hits.query[shared > 0]] ** -0.25
    return _logistic_fit(
        superfamily_evidence(hits.matches[shared > 0]), shared[shared > 0] > 1, weights
    )


def _logistic_fit(
    evidence: Floats, truth: NDArray[np.bool_], weights: Floats | None = None
) -> Floats:
    """The last column is 1. Where the labels never tell the cases apart, only it gets a weight."""
    if truth.all() or not truth.any():
        return np.eye(evidence.shape[1])[-1] * np.log((truth.sum() + 1) / ((~truth).sum() + 1))
    fit = LogisticRegression(C=1000, fit_intercept=False, max_iter=1000)
    return fit.fit(evidence, truth, weights).coef_[0]
