"""Cross-validation, in which nothing is learnt from the fold that is being judged."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldlex.core.amino_acids import UNKNOWN, encode
from foldlex.core.parallel import thread_map
from foldlex.core.types import Mask, Rows
from foldlex.sequences.alphabet.indexing import learn_indexings, rewrite
from foldlex.sequences.alphabet.layout import LETTERS, Layout, lay_out
from foldlex.sequences.alphabet.readout import read_out
from foldlex.sequences.alphabet.sets import Sets
from foldlex.sequences.alphabet.settings import AlphabetSettings
from foldlex.sequences.alphabet.tree import find_leaves, grow_tree
from foldlex.sequences.segments import protein_of

logger = logging.getLogger(__name__)

FOLDS = 5
SHARED_STRETCH = 12  # Unrelated sequences almost never share this many residues in a row.


class Accuracy(NamedTuple):
    """How well held-out sequences are told apart."""

    accuracy: float  # The mean of sensitivity and specificity.
    standard_error: float
    sensitivity: float
    specificity: float


def accuracy_of(called: Mask, positive: Mask) -> Accuracy:
    """The balanced accuracy of the calls, given which sequences are truly positive."""
    right = called[positive], ~called[~positive]
    sensitivity, specificity = (float(side.mean()) for side in right)
    error = float(np.sqrt(sum(side.var() / len(side) for side in right))) / 2
    return Accuracy((sensitivity + specificity) / 2, error, sensitivity, specificity)


def held_out_calls(
    sets: Sets, folds: Rows, settings: AlphabetSettings, threads: int | None = None
) -> Mask:
    """(22, n): whether each sequence is called positive when its fold is held out.

    The rows are the read-outs of Ward's 20 indexings and of the chosen one, then the tree. The
    anchor, the indexings, the read-outs and the tree are all learnt anew for each fold.
    """
    layouts = {
        each.anchor: each for each in lay_out(sets.sequences, sets.positive, settings.anchor)
    }

    def judge(fold: int) -> Mask:
        held = folds == fold
        learnt = learn_indexings([layout.take(~held) for layout in layouts.values()], settings)
        train, test = learnt.layout, layouts[learnt.layout.anchor].take(held)
        log_odds = read_out(train, test, np.vstack([learnt.ward[1:], learnt.chosen]))
        train_texts = rewrite(sets.take(~held).sequences, learnt.chosen)
        tree = grow_tree(train_texts, train, learnt.chosen.max() + 1, settings.depth)
        _, shares = find_leaves(tree, rewrite(sets.take(held).sequences, learnt.chosen))
        return np.vstack([log_odds.T > 0, shares > 0.5])

    calls = np.zeros((LETTERS + 2, len(folds)), bool)  # With one symbol, nothing is called.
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


def draw_folds(sets: Sets, seed: int) -> Rows | None:
    """Each sequence's fold, or None if a set is from one protein, so that none can be held out.

    Segments of one protein share a fold, and so do sequences with a long stretch in common,
    such as overlapping windows and close homologues.
    """
    first_row: dict[str, int] = {}
    protein = np.array(
        [first_row.setdefault(protein_of(id_), row) for row, id_ in enumerate(sets.ids)]
    )
    group = _merged_groups(protein, _stretch_links(sets.sequences))
    sides = (sets.positive, ~sets.positive)
    if not np.array_equal(group, protein) and any(
        np.bincount(group[side]).max() > side.sum() / 2 for side in sides
    ):
        logger.warning(
            "Over half of a set is linked by shared stretches of %d residues. They cannot be held"
            " out together, so accuracy on unrelated sequences may be lower than shown.",
            SHARED_STRETCH,
        )
        group = protein
    group = np.unique(group, return_inverse=True)[1]
    has_positive, has_negative = (np.bincount(group, side) > 0 for side in sides)
    if min(has_positive.sum(), has_negative.sum()) < 2:
        return None
    # Dealt out in this order, the groups of each set go round the folds in turn.
    shuffle = np.random.default_rng(seed).random(len(has_positive))
    order = np.lexsort((shuffle, has_negative, ~has_positive))
    return (np.argsort(order) % FOLDS)[group]


def _stretch_links(sequences: Sequence[str]) -> Rows:
    """(2, pairs) of rows that link all the sequences which have a stretch in common."""
    codes = encode("X".join(sequences) + "X" * SHARED_STRETCH)
    owner = np.repeat(np.arange(len(sequences)), [len(sequence) + 1 for sequence in sequences])
    # The stretch that starts at each residue, as a number in base 20.
    word, known = np.zeros(len(owner), np.int64), np.ones(len(owner), bool)
    for offset in range(SHARED_STRETCH):
        letters = codes[offset : offset + len(owner)]
        word = word * UNKNOWN + letters
        known &= letters != UNKNOWN
    order = np.argsort(word[known])
    word, owner = word[known][order], owner[known][order]
    return np.array([owner[:-1], owner[1:]])[:, word[:-1] == word[1:]]


def _merged_groups(group: Rows, links: Rows) -> Rows:
    """Each row's group, named by its lowest row, once the groups of linked rows are merged.

    These are connected components, found without the time that SciPy takes to import.
    """
    group = group.copy()
    while (group[links[0]] != group[links[1]]).any():
        ends = group[links]
        np.minimum.at(group, ends.max(axis=0), ends.min(axis=0))
        while (group != group[group]).any():
            group = group[group]
    return group
