"""Fit what scores mean, from searches with folds that the network had not seen."""

from collections.abc import Sequence

import numpy as np
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression, Ridge

from foldlex.core.errors import InputError
from foldlex.core.types import Floats, Mask
from foldlex.encoder.calibration import (
    LEVELS,
    QUERY_LENGTH,
    Calibration,
    domain_counts,
    label_support,
    query_kind,
    superfamily_evidence,
)
from foldlex.encoder.model import Model
from foldlex.encoder.traits import TRAITS
from foldlex.train.examples import Examples
from foldlex.train.trials import QUERIES_PER_FOLD, HeldOutHits, Trials, run_trials

KNOTS = np.linspace(0, 1, 201)  # The scores at which the curves are stored.
MIN_HITS = 10  # Both true and false ones.
MIN_TAIL_HITS = 30  # The highest false scores, to which the tail of their distribution is fitted.
MIN_LOG_COUNT = -200
DESIGN_SHARE = 0.25  # The weight of a design, against that of the relative that it looks like.
# Propellers of different folds look alike, but a set that is split by fold may hold only one kind.
MIN_LARGE_SHEETS_SHIFT = 0.15


def cross_calibrate(examples: Examples, blind_models: Sequence[Model]) -> dict[str, Calibration]:
    """Each kind of search's calibration, from a model for each half that never saw that half."""
    halves = zip(blind_models, examples.halves(), strict=True)
    trials = [run_trials(examples, half, model) for model, half in halves]
    return {
        name: calibrate(examples, Trials.concatenate([half[name] for half in trials]))
        for name in trials[0]
    }


def calibrate(examples: Examples, trials: Trials) -> Calibration:
    """Fit a calibration. A hit is false if its two chains are of different folds."""
    false_hits, hits = trials.by_novelty[0], trials.by_novelty[-1]
    shared = examples.shared_levels(hits.query, hits.target)
    if min(len(false_hits.query), (shared > 0).sum()) < MIN_HITS:
        raise InputError("too few structures resemble one another to calibrate a model; add more")

    curves = []
    for level, name in enumerate(LEVELS):
        known = examples.are_known(hits.query, hits.target, level)
        if known.sum() < MIN_HITS:
            raise InputError(f"too few structures have a known {name} to calibrate a model")
        curves.append(_probabilities(hits.evidence[known], shared[known] > level))
    best_false = _best_support(false_hits, false_hits.query >= 0, len(examples))[:, 0]
    kind_weights, log_false_rate = _false_rates(examples, trials, best_false)
    has_letters = ~np.isnan(hits.matches["identity"])
    sequenced = hits.take(has_letters) if (has_letters & (shared > 0)).sum() >= MIN_HITS else hits
    calibration = Calibration(
        scores=KNOTS,
        log_false_rate=log_false_rate,
        kind_weights=kind_weights,
        probabilities=np.array(curves),
        superfamily_weights=np.array(
            [_superfamily_weights(examples, each) for each in (sequenced, trials.unsequenced)]
        ),
        label_weights=np.zeros(0),  # They are fitted next, and need the background.
        background=np.asarray(np.median(best_false[best_false > 0])),
        size=np.asarray(domain_counts(examples.traces.lengths).sum()),
    )
    label_weights = [
        _label_weights(examples, trials, level, calibration) for level in range(len(LEVELS))
    ]
    return calibration._replace(label_weights=np.array(label_weights))


def _false_rates(examples: Examples, trials: Trials, best_false: Floats) -> tuple[Floats, Floats]:
    """The weights of a query's traits, and the log of the false rate for a usual query."""
    kinds, has_false = query_kind(trials.traits), best_false[trials.queries] > 0
    fit = Ridge(alpha=10).fit(kinds[has_false], best_false[trials.queries][has_false])
    large_sheets = TRAITS.index("large_sheets")
    fit.coef_[large_sheets] = max(fit.coef_[large_sheets], MIN_LARGE_SHEETS_SHIFT)
    shifts = np.zeros(len(examples))
    shifts[trials.queries] = kinds @ fit.coef_

    found, missed = trials.by_novelty[0], trials.filtered_out
    scores = np.concatenate([hits.evidence - shifts[hits.query] for hits in (found, missed)])
    weights = np.repeat([1, 1 / trials.sampled_share], [len(found.query), len(missed.query)])
    counts = domain_counts(examples.traces.lengths)
    unrelated = counts.sum() - np.bincount(examples.folds, counts)[examples.folds]
    pairs = domain_counts(examples.traces.lengths, QUERY_LENGTH) * unrelated
    log_rate = _log_counts_above(scores, weights) - np.log(pairs[trials.queries].sum())
    return fit.coef_, np.minimum(log_rate, 0)


def _best_support(hits: HeldOutHits, among: Mask, queries: int) -> Floats:
    """(queries, 3) each one's highest `label_support` `among` the hits, or 0."""
    best = np.zeros((3, queries))
    for column, values in zip(best, label_support(hits.matches[among]).T, strict=True):
        np.maximum.at(column, hits.query[among], values)
    return best.T


def _log_counts_above(scores: Floats, weights: Floats) -> Floats:
    """The logarithm of the weight of the `scores` that reach each knot. All reach the first.

    The highest scores are too few to count, so an exponential tail in their odds is fitted instead.
    """

    def odds(score: Floats) -> Floats:
        return score / (1 - np.minimum(score, 0.99))

    order = np.argsort(scores)
    ascending, above = scores[order].clip(0), np.cumsum(weights[order][::-1])[::-1]
    counted = np.log(np.append(above, 1)[np.searchsorted(ascending, KNOTS)])
    tail = odds(ascending[-max(MIN_TAIL_HITS, len(scores) // 1000) :])
    mean_excess = max(tail.mean() - tail[0], 1e-3)
    fitted = np.log(above[-len(tail)]) - (odds(KNOTS) - tail[0]) / mean_excess
    return np.where(odds(KNOTS) > tail[0], np.maximum(fitted, MIN_LOG_COUNT), counted)


def _probabilities(score: Floats, truth: Mask) -> Floats:
    """The probability of `truth` at each knot, by isotonic regression with its steps smoothed."""
    fit = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip").fit(score, truth)
    steps = np.pad(fit.predict(KNOTS), 2, mode="edge")
    return np.convolve(steps, np.array([1, 2, 3, 2, 1]) / 9, "valid").clip(0, 1)


def _label_weights(
    examples: Examples, trials: Trials, level: int, calibration: Calibration
) -> Floats:
    """The logistic regression for whether a query's best hit has its label at `level`.

    A real query may have any degree of novelty, so each query counts once at each degree. A query
    or a best hit whose label at `level` is unknown can be neither right nor wrong, and is left out.
    """
    evidence, is_right, weights = [], [], []
    for hits in trials.by_novelty:
        target_label = examples.groups[hits.target, level]
        is_known = examples.are_known(hits.query, hits.target, level)
        best = np.unique(hits.query, return_index=True)[1]
        best = best[is_known[best]]
        queries = hits.query[best]
        transferred = np.full(len(examples), -1)
        transferred[queries] = target_label[best]
        is_rival = is_known & (target_label != transferred[hits.query])
        sides = target_label == transferred[hits.query], is_rival
        label, rival = (_best_support(hits, side, len(examples))[queries] for side in sides)
        evidence.append(calibration.label_evidence(label, rival))
        is_right.append(examples.shared_levels(queries, hits.target[best]) > level)
        # Only a few of each fold were asked, but a user's proteins are mostly of common folds.
        weights.append(np.maximum(examples.fold_sizes[queries] / QUERIES_PER_FOLD, 1))
    return _logistic_fit(
        np.concatenate(evidence), np.concatenate(is_right), np.concatenate(weights)
    )


def _superfamily_weights(examples: Examples, hits: HeldOutHits) -> Floats:
    """The logistic regression for whether two chains of one fold share a superfamily.

    The examples hold no designs, whose shape may be a relative's though their sequence is not. So
    each pair of relatives is there again as a false one, with the sequences of an unrelated pair.
    """
    shared = examples.shared_levels(hits.query, hits.target)
    related, unrelated = np.flatnonzero(shared > 1), np.flatnonzero(shared == 1)
    rows = np.concatenate([related, unrelated, related])
    designs = slice(len(related) + len(unrelated), None)
    matches, roots = hits.matches[rows], np.sqrt(hits.matches["aligned"] + 20)
    chance = np.resize((hits.matches["substitution"] / roots)[unrelated], len(related))
    matches["substitution"][designs] = np.random.default_rng(0).permutation(chance) * roots[related]
    # Without these weights a few large folds would decide.
    weights = examples.fold_sizes[hits.query[rows]] ** -0.5
    weights[designs] *= DESIGN_SHARE
    evidence = superfamily_evidence(matches, hits.traits[rows])
    return _logistic_fit(evidence, np.arange(len(rows)) < len(related), weights)


def _logistic_fit(evidence: Floats, truth: Mask, weights: Floats | None = None) -> Floats:
    """A coefficient for each column of `evidence`, one of which is all 1."""
    if truth.all() or not truth.any():  # Nothing can be learnt but the base rate.
        return (evidence == 1).all(axis=0) * np.log((truth.sum() + 1) / ((~truth).sum() + 1))
    fit = LogisticRegression(C=1000, fit_intercept=False, max_iter=1000)
    return fit.fit(evidence, truth, weights).coef_[0]
