"""The earlier way to an indexing: change one letter's symbol at a time while that helps."""

import numpy as np
from numpy.typing import NDArray

from foldlex.sequences.alphabet.indexing import position_bins
from foldlex.sequences.alphabet.layout import LETTERS, Layout
from foldlex.sequences.alphabet.readout import sigmoid

RESTARTS = 10
RIDGE = 0.5
LEAST_GAIN = 1e-4  # In mean log loss.


def local_search(
    layout: Layout, symbols: int, seed: int = 0, start: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """The best indexing (20,) reached from ten random ones, or from `start` alone.

    An indexing is as good as the training loss of a logistic regression on its symbols' shares
    in each position bin and in the whole sequence.
    """
    shares = layout.shares()
    bins = position_bins(layout.window.shape[1])
    binned = [(bins / bins.sum(axis=1, keepdims=True)).astype(np.float32) @ shares[:, :-1]]
    by_letter = np.ascontiguousarray(np.concatenate([*binned, shares[:, -1:]], axis=1).T)
    random = np.random.default_rng(seed)
    starts = [random.permutation(LETTERS) % symbols for _ in range(RESTARTS)]
    found = (_descend(by_letter, layout, s) for s in (starts if start is None else [start]))
    return min(found, key=lambda result: result[0])[1]


def _descend(
    by_letter: NDArray[np.float32], layout: Layout, indexing: NDArray[np.intp]
) -> tuple[float, NDArray[np.intp]]:
    indexing, symbols = indexing.copy(), indexing.max() + 1
    weights, target = layout.balanced_weights(), layout.positive.astype(np.float32)
    # The shares of a bin add up to 1, which stands in for an intercept.
    by_symbol = np.array([by_letter[indexing == s].sum(axis=0) for s in range(symbols)])
    design = by_symbol.reshape(-1, len(target))
    loss, slopes = _refit(design, target, weights, np.zeros(len(design), np.float32), np.inf)
    letter = unchanged = 0
    while unchanged < LETTERS:
        unchanged += 1
        for new in range(symbols):
            old = indexing[letter]
            if new == old or np.count_nonzero(indexing == old) == 1:
                continue
            by_symbol[old] -= by_letter[letter]
            by_symbol[new] += by_letter[letter]
            tried = _refit(design, target, weights, slopes, loss - LEAST_GAIN)
            if tried[0] < loss - LEAST_GAIN:
                (loss, slopes), indexing[letter], unchanged = tried, new, 0
            else:
                by_symbol[old] += by_letter[letter]
                by_symbol[new] -= by_letter[letter]
        letter = (letter + 1) % LETTERS
    return loss, indexing


def _refit(
    design: NDArray[np.float32],
    target: NDArray[np.float32],
    weights: NDArray[np.float32],
    slopes: NDArray[np.float32],
    to_beat: float,
) -> tuple[float, NDArray[np.float32]]:
    """Newton's method from `slopes`, given up once it plainly will not reach `to_beat`."""
    ridge = RIDGE * np.eye(len(design), dtype=np.float32)
    for _ in range(20):
        margins = slopes @ design
        chance = sigmoid(margins)
        losses = np.maximum(margins, 0) - margins * target - np.log(np.maximum(chance, 1 - chance))
        loss = float(losses @ weights + RIDGE / 2 * slopes @ slopes) / len(target)
        gradient = design @ ((chance - target) * weights) + RIDGE * slopes
        scaled = design * np.sqrt(chance * (1 - chance) * weights)
        step = np.linalg.solve(scaled @ scaled.T + ridge, gradient)
        expected_gain = float(step @ gradient) / 2 / len(target)
        if expected_gain < LEAST_GAIN / 10 or loss - 2 * expected_gain > to_beat:
            break
        slopes = (slopes - step).astype(np.float32)
    return loss, slopes
