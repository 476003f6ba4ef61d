"""The read-out: a logistic regression that measures how much an indexing keeps of the sets."""

import numpy as np

from foldlex.core.logistic import sigmoid
from foldlex.core.types import Float32s, Float64s, Mask, Rows
from foldlex.sequences.alphabet.layout import LETTERS, Layout

# The weights' prior: near positions are alike, each may differ, and so may the composition.
SMOOTH_VARIANCE = 0.03
SMOOTH_RANGE = 8.0  # Positions.
POSITION_VARIANCE = 0.02
COMPOSITION_VARIANCE = 20.0
TOLERANCE = 1e-3  # Of the gradient's first length.
MAX_STEPS = 200


def read_out(train: Layout, test: Layout, indexings: Rows) -> Float32s:
    """(n test, m) log-odds of being positive, from one model for each of (m, 20) `indexings`.

    Each is a class-balanced ridge logistic regression on the symbol at each anchored position
    and on the symbols' shares in the whole sequence.
    """
    # Features times a root of the prior's covariance turn that prior into a plain ridge.
    root = np.linalg.cholesky(prior_covariance(train.window.shape[1])).T.astype(np.float32)
    train_features, test_features = (
        (root @ part.shares()).reshape(len(part.positive), -1) for part in (train, test)
    )
    weights = train.balanced_weights()
    centre = weights @ train_features / len(train_features)
    train_features -= centre
    slopes, intercepts = _fit(train_features, train.positive, weights, indexings)
    return (test_features - centre) @ slopes.T + intercepts


def prior_covariance(width: int) -> Float64s:
    """(width + 1, width + 1) covariance of one symbol's weights: positions, then composition."""
    apart = abs(np.arange(width)[:, None] - np.arange(width))
    covariance = np.diag([POSITION_VARIANCE] * width + [COMPOSITION_VARIANCE])
    covariance[:width, :width] += SMOOTH_VARIANCE * np.exp(-apart / SMOOTH_RANGE)
    return covariance


def _fit(
    features: Float32s,
    positive: Mask,
    weights: Float32s,
    indexings: Rows,
) -> tuple[Float32s, Float32s]:
    """Conjugate gradients for all indexings at once, so that they share two matrix products.

    A model is a weight for each slot and symbol; a last slot holds the intercept.
    """
    models, slots = len(indexings), features.shape[1] // LETTERS
    to_symbols = np.eye(LETTERS, dtype=np.float32)[indexings]
    target = positive.astype(np.float32)

    def by_letter(model: Float32s) -> Float32s:
        return (model[:, :-1] @ to_symbols.swapaxes(1, 2)).reshape(models, -1)

    def dot(a: Float32s, b: Float32s) -> Float32s:
        return np.einsum("msl,msl->m", a, b)

    model = np.zeros((models, slots + 1, LETTERS), np.float32)
    direction, previous = model.copy(), model.copy()
    margins = np.zeros((models, len(features)), np.float32)
    for step in range(MAX_STEPS):
        probability = sigmoid(margins)
        errors = (probability - target) * weights
        gradient = model.copy()
        gradient[:, :-1] += (errors @ features).reshape(models, slots, LETTERS) @ to_symbols
        gradient[:, -1, 0] += errors.sum(axis=1)
        if step == 0:
            converged_below = TOLERANCE**2 * np.maximum(dot(gradient, gradient), 1)
        if (dot(gradient, gradient) <= converged_below).all():
            break
        # Polak and Ribière's direction, and one Newton step along it.
        beta = np.maximum(dot(gradient, gradient - previous), 0) / (dot(previous, previous) + 1e-9)
        direction, previous = beta[:, None, None] * direction - gradient, gradient
        change = by_letter(direction) @ features.T + direction[:, -1, :1]
        curvature = (probability * (1 - probability) * change**2) @ weights + dot(
            direction, direction
        )
        length = -dot(gradient, direction) / (curvature + 1e-20)
        model += length[:, None, None] * direction
        margins += length[:, None] * change
    return by_letter(model), model[:, -1, 0]
