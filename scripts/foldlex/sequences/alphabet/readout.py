"""The logistic read-out that measures what an indexing keeps."""

import numpy as np
from numpy.typing import NDArray

from foldlex.sequences.alphabet.layout import LETTERS, Layout

# The weights' prior: near positions are alike, each may differ, and so may the composition.
SMOOTH_VARIANCE, SMOOTH_RANGE, OWN_VARIANCE, COMPOSITION_VARIANCE = 0.03, 8.0, 0.02, 20.0
TOLERANCE = 1e-3  # Of the gradient's first length.
MOST_STEPS = 200


def read_out(train: Layout, test: Layout, indexings: NDArray[np.intp]) -> NDArray[np.float32]:
    """(n test, m) log-odds of being positive, from one model for each of (m, 20) `indexings`.

    Each is a class-balanced ridge logistic regression on the symbol at each anchored position
    and on the symbols' shares in the whole sequence.
    """
    root = np.linalg.cholesky(prior_covariance(train.window.shape[1])).T.astype(np.float32)
    known, new = ((root @ part.shares()).reshape(len(part.positive), -1) for part in (train, test))
    weights = train.balanced_weights()
    centre = weights @ known / len(known)
    known -= centre
    slopes, intercepts = _fit(known, train.positive, weights, indexings)
    return (new - centre) @ slopes.T + intercepts


def prior_covariance(width: int) -> NDArray[np.float64]:
    """(width + 1, width + 1) covariance of one symbol's weights: positions, then composition."""
    apart = abs(np.arange(width)[:, None] - np.arange(width))
    covariance = np.diag([OWN_VARIANCE] * width + [COMPOSITION_VARIANCE])
    covariance[:width, :width] += SMOOTH_VARIANCE * np.exp(-apart / SMOOTH_RANGE)
    return covariance


def _fit(
    features: NDArray[np.float32],
    positive: NDArray[np.bool_],
    weights: NDArray[np.float32],
    indexings: NDArray[np.intp],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Conjugate gradients for all indexings at once, so that they share two matrix products.

    A model is a weight for each slot and symbol; a last slot holds the intercept.
    """
    models, slots = len(indexings), features.shape[1] // LETTERS
    to_symbols = np.eye(LETTERS, dtype=np.float32)[indexings]
    target = positive.astype(np.float32)

    def by_letter(model: NDArray[np.float32]) -> NDArray[np.float32]:
        return (model[:, :-1] @ to_symbols.swapaxes(1, 2)).reshape(models, -1)

    def dot(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.einsum("msl,msl->m", a, b)

    model = np.zeros((models, slots + 1, LETTERS), np.float32)
    direction, previous = model.copy(), model.copy()
    margins = np.zeros((models, len(features)), np.float32)
    for step in range(MOST_STEPS):
        chance = sigmoid(margins)
        errors = (chance - target) * weights
        gradient = model.copy()
        gradient[:, :-1] += (errors @ features).reshape(models, slots, LETTERS) @ to_symbols
        gradient[:, -1, 0] += errors.sum(axis=1)
        if step == 0:
            enough = TOLERANCE**2 * np.maximum(dot(gradient, gradient), 1)
        if (dot(gradient, gradient) <= enough).all():
            break
        kept = np.maximum(dot(gradient, gradient - previous), 0) / (dot(previous, previous) + 1e-9)
        direction, previous = kept[:, None, None] * direction - gradient, gradient
        change = by_letter(direction) @ features.T + direction[:, -1, :1]
        curvature = (chance * (1 - chance) * change**2) @ weights + dot(direction, direction)
        length = -dot(gradient, direction) / (curvature + 1e-20)
        model += length[:, None, None] * direction
        margins += length[:, None] * change
    return by_letter(model), model[:, -1, 0]


def sigmoid(log_odds: NDArray[np.float32]) -> NDArray[np.float32]:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
