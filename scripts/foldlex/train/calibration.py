"""Fit what scores mean, from searches with folds that the network had not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from foldlex.align.matches import Matches
from foldlex.core.errors import InputError
from foldlex.core.types import Floats, Mask, Rows
from foldlex.encoder.calibration import (
    LEVELS,
    USUAL_LENGTH,
    Calibration,
    database_size,
    superfamily_evidence,
)
from foldlex.encoder.model import Model
from foldlex.encoder.parameters import Mode
from foldlex.index.index import Index
from foldlex.search.hits import member_matches
from foldlex.search.scores import PairScores
from foldlex.structures.collection import Structures
from foldlex.train.examples import Examples

KNOTS = np.linspace(0, 1, 201)  # The scores at which the curves are stored.
MIN_HITS = 10  # Both true and false ones.
MIN_TAIL_HITS = 30  # The highest false scores, to which the tail of their distribution is fitted.
MIN_LOG_COUNT = -200


class HeldOutHits(NamedTuple):
    """The hits of queries whose folds the model had not seen.

    Each query's hits are in order, best first, and its hit to itself is left out.
    """

    query: Rows  # (hits,) rows of the examples
    target: Rows
    matches: Matches

    @property
    def score(self) -> Floats:
        """(hits,) the search's score."""
        return self.matches["score"]

    @staticmethod
    def concatenate(parts: Iterable["HeldOutHits"]) -> "HeldOutHits":
        """The hits of `parts`, in turn."""
        return HeldOutHits(*map(np.concatenate, zip(*parts, strict=True)))


def cross_calibrate(examples: Examples, blind_models: Sequence[Model]) -> dict[Mode, Calibration]:
    """The calibration of each mode, from a model for each half of `examples` that never saw it."""
    aligned, profiled, unsequenced = [], [], []
    for model, half in zip(blind_models, examples.halves(), strict=True):
        index = Index.encode(examples.structures, model, threads=1)
        aligned.append(_search(index, half, "align"))
        profiled.append(_search(index, half, "profile"))
        # These are needed only for pairs of one fold, so the half alone is searched.
        bare = Index.encode(_without_sequences(examples.structures.take(half)), model, threads=1)
        query, target, matches = _search(bare, np.arange(len(half)), "align")
        unsequenced.append(HeldOutHits(half[query], half[target], matches))
    join = HeldOutHits.concatenate
    return {
        "align": calibrate(examples, join(aligned), join(unsequenced)),
        "profile": calibrate(examples, join(profiled), join(profiled)),
    }


def calibrate(examples: Examples, hits: HeldOutHits, unsequenced: HeldOutHits) -> Calibration:
    """Fit a calibration to the `hits` of every example against all the examples.

    `unsequenced` are hits between examples whose sequences were hidden. A hit is false if its two
    chains are of different folds.
    """
    shared = examples.shared_levels(hits.query, hits.target)
    is_false = shared == 0
    if min(is_false.sum(), (~is_false).sum()) < MIN_HITS:
        raise InputError("too few structures resemble one another to calibrate a model; add more")

    # A query's false scores depend on its length, so they are moved to those of a usual length.
    best_false = _best_scores(hits, is_false, len(examples))
    has_false = best_false > 0
    log_lengths = np.log(examples.traces.lengths / USUAL_LENGTH)
    slope = np.polyfit(log_lengths[has_false], best_false[has_false], 1)[0]
    false_scores = (hits.score - slope * log_lengths[hits.query])[is_false]
    unrelated_shares = 1 - examples.fold_sizes / len(examples)
    unrelated_pairs = unrelated_shares.sum() * database_size(examples.traces.lengths)

    # Pairs grow as the square of a fold's size; without these weights a few folds would decide.
    weights = examples.fold_sizes[hits.query] ** -0.5
    curves = []
    for level, name in enumerate(LEVELS):
        known = examples.are_known(hits.query, hits.target, level)
        if known.sum() < MIN_HITS:
            raise InputError(f"too few structures have a known {name} to calibrate a model")
        curves.append(_probabilities(hits.score[known], shared[known] > level, weights[known]))
    calibration = Calibration(
        scores=KNOTS,
        log_false_rate=_log_counts_above(false_scores) - np.log(unrelated_pairs),
        length_slope=np.asarray(slope),
        probabilities=np.array(curves),
        superfamily_weights=np.array(
            [_superfamily_weights(examples, hits), _superfamily_weights(examples, unsequenced)]
        ),
        label_weights=np.zeros((len(LEVELS), 3)),  # They are fitted next, and need the background.
        background=np.asarray(np.median(best_false[has_false])),
    )
    label_weights = [
        _label_weights(examples, hits, shared, level, calibration) for level in range(len(LEVELS))
    ]
    return calibration._replace(label_weights=np.array(label_weights))


def _without_sequences(structures: Structures) -> Structures:
    table = structures.table
    unknown = pc.binary_repeat("X", table["length"].cast(pa.int64()))
    table = table.set_column(table.schema.get_field_index("sequence"), "sequence", unknown)
    return replace(structures, table=table)


def _search(index: Index, held_out: Rows, mode: Mode) -> HeldOutHits:
    """The best match of each held-out member to each other member."""
    scores = PairScores(index, index, mode, index.model.ranking.min_cosine)
    parts = member_matches(scores, 1, keep=lambda matches: matches["copy"] == 0)
    query, target, matches = HeldOutHits.concatenate(HeldOutHits(*part[1:]) for part in parts)
    kept = np.flatnonzero(np.isin(query, held_out) & (query != target))
    kept = kept[np.argsort(-matches["score"][kept], kind="stable")]
    return HeldOutHits(query[kept], target[kept], matches[kept])


def _best_scores(hits: HeldOutHits, among: Mask, queries: int) -> Floats:
    """Each query's highest score `among` the hits, or 0."""
    best = np.zeros(queries)
    np.maximum.at(best, hits.query[among], hits.score[among])
    return best


def _log_counts_above(scores: Floats) -> Floats:
    """The logarithm of how many of `scores` reach each knot.

    The highest scores are too few to count, so an exponential tail in their odds is fitted instead.
    """

    def odds(score: Floats) -> Floats:
        return score / (1 - np.minimum(score, 0.99))

    ascending = np.sort(scores)
    counted = np.log(np.maximum(len(scores) - np.searchsorted(ascending, KNOTS), 1))
    tail = odds(ascending[-max(MIN_TAIL_HITS, len(scores) // 1000) :])
    mean_excess = max(tail.mean() - tail[0], 1e-3)
    fitted = np.log(len(tail)) - (odds(KNOTS) - tail[0]) / mean_excess
    return np.where(odds(KNOTS) > tail[0], np.maximum(fitted, MIN_LOG_COUNT), counted)


def _probabilities(score: Floats, truth: Mask, weights: Floats) -> Floats:
    """The probability of `truth` at each knot, by isotonic regression with its steps smoothed."""
    fit = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip").fit(score, truth, weights)
    steps = np.pad(fit.predict(KNOTS), 2, mode="edge")
    return np.convolve(steps, np.array([1, 2, 3, 2, 1]) / 9, "valid").clip(0, 1)


def _label_weights(
    examples: Examples, hits: HeldOutHits, shared: Rows, level: int, calibration: Calibration
) -> Floats:
    """The logistic regression for whether a query's best hit has its label at `level`.

    A real query may have any degree of novelty. So each query counts four times: with its fold,
    its superfamily, its family, or only itself taken out of the targets. A query or a
    best hit whose label at `level` is unknown can be neither right nor wrong, and is left out.
    """
    target_label = examples.groups[hits.target, level]
    is_known = examples.are_known(hits.query, hits.target, level)
    has_family = examples.are_known(hits.query, hits.query, level=2)
    may_share_family = examples.may_share_family(hits.query, hits.target)
    evidence, is_right = [], []
    for max_shared in range(len(LEVELS) + 1):
        is_present = shared <= max_shared
        if max_shared == 2:  # Only a known family can be taken out, with all that may be of it.
            is_present &= has_family & ~may_share_family
        best = np.flatnonzero(is_present)[np.unique(hits.query[is_present], return_index=True)[1]]
        best = best[is_known[best]]
        queries = hits.query[best]
        transferred = np.full(len(examples), -1)
        transferred[queries] = target_label[best]
        is_rival = is_present & is_known & (target_label != transferred[hits.query])
        rival_scores = _best_scores(hits, is_rival, len(examples))[queries]
        evidence.append(calibration.label_evidence(hits.score[best], rival_scores))
        is_right.append(shared[best] > level)
    return _logistic_fit(np.concatenate(evidence), np.concatenate(is_right))


def _superfamily_weights(examples: Examples, hits: HeldOutHits) -> Floats:
    """The logistic regression for whether two chains of one fold share a superfamily."""
    shared = examples.shared_levels(hits.query, hits.target)
    same_fold = shared > 0
    weights = examples.fold_sizes[hits.query[same_fold]] ** -0.25
    evidence = superfamily_evidence(hits.matches[same_fold])
    return _logistic_fit(evidence, shared[same_fold] > 1, weights)


def _logistic_fit(evidence: Floats, truth: Mask, weights: Floats | None = None) -> Floats:
    """A coefficient for each column of `evidence`, whose last column is all 1."""
    if truth.all() or not truth.any():  # Nothing can be learnt but the base rate.
        coefficients = np.zeros(evidence.shape[1])
        coefficients[-1] = np.log((truth.sum() + 1) / ((~truth).sum() + 1))
        return coefficients
    fit = LogisticRegression(C=1000, fit_intercept=False, max_iter=1000)
    return fit.fit(evidence, truth, weights).coef_[0]
