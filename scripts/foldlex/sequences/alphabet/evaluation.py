"""Cross-validation, in which nothing is learnt from the fold that is being judged."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.parallel import thread_map
from foldlex.sequences.alphabet.indexing import rewrite
from foldlex.sequences.alphabet.layout import LETTERS, Layout, lay_out
from foldlex.sequences.alphabet.readout import read_out
from foldlex.sequences.alphabet.recipe import Settings, learn_indexings
from foldlex.sequences.alphabet.sets import Sets
from foldlex.sequences.alphabet.tree import find_leaves, grow_tree


class Accuracy(NamedTuple):
    accuracy: float  # The mean of sensitivity and specificity.
    standard_error: float
    sensitivity: float
    specificity: float


def accuracy_of(called: NDArray[np.bool_], positive: NDArray[np.bool_]) -> Accuracy:
    right = called[positive], ~called[~positive]
    sensitivity, specificity = (float(side.mean()) for side in right)
    error = float(np.sqrt(sum(side.var() / len(side) for side in right))) / 2
    return Accuracy((sensitivity + specificity) / 2, error, sensitivity, specificity)


def held_out_calls(
    sets: Sets, folds: NDArray[np.intp], settings: Settings, threads: int | None = None
) -> NDArray[np.bool_]:
    """(22, n): whether each sequence is called positive when its fold is held out.

    The rows are the read-outs of `Learnt.indexings`, then the tree. The anchor, the indexings,
    the read-outs and the tree are all learnt anew for each fold.
    """
    layouts = {
        each.anchor: each for each in lay_out(sets.sequences, sets.positive, settings.anchor)
    }

    def judge(fold: int) -> NDArray[np.bool_]:
        held = folds == fold
        train, _, _, indexings = learn_indexings(
            [e.take(~held) for e in layouts.values()], settings
        )
        log_odds = read_out(train, layouts[train.anchor].take(held), indexings[1:])
        known, new = (rewrite(sets.take(rows).sequences, indexings[-1]) for rows in (~held, held))
        tree = grow_tree(known, train, indexings[-1].max() + 1, settings.depth)
        return np.vstack([log_odds.T > 0, find_leaves(tree, new)[1] > 0.5])

    calls = np.zeros((LETTERS + 2, len(folds)), bool)  # One symbol tells nothing: its row stays.
    used = np.flatnonzero(np.bincount(folds)).tolist()
    for fold, called in zip(used, thread_map(judge, used, threads), strict=True):
        calls[1:, folds == fold] = called
    return calls


def accuracy_of_length(layout: Layout) -> float:
    """The best balanced accuracy of a cut-off on length, which a tree may be using."""
    shares = [
        np.bincount(layout.lengths[side], minlength=layout.lengths.max() + 1).cumsum() / side.sum()
        for side in (layout.positive, ~layout.positive)
    ]
    return float(1 + abs(shares[0] - shares[1]).max()) / 2
