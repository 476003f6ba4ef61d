"""Disjoint sets of positive and negative sequences, and their division into folds."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from foldlex.core.amino_acids import UNKNOWN, encode
from foldlex.core.errors import InputError
from foldlex.sequences.fasta import Record
from foldlex.sequences.segments import protein_of

logger = logging.getLogger(__name__)

FOLDS = 5
SHARED_STRETCH = 12  # Unrelated sequences almost never share this many residues in a row.


class Sets(NamedTuple):
    """Distinct sequences, positives first."""

    ids: list[str]
    sequences: list[str]
    positive: NDArray[np.bool_]

    def take(self, rows: NDArray[np.bool_]) -> Self:
        chosen = np.flatnonzero(rows).tolist()
        ids, sequences = ([column[row] for row in chosen] for column in self[:2])
        return type(self)(ids, sequences, self.positive[rows])

    def sample(self, most: int, seed: int) -> Self:
        """At most `most` of each set, drawn at random."""
        random, rows = np.random.default_rng(seed), np.zeros(len(self.ids), bool)
        for members in (self.positive, ~self.positive):
            rows[random.permutation(np.flatnonzero(members))[:most]] = True
        return self.take(rows)


class LeftOut(NamedTuple):
    id: str
    set: str
    cause: str
    detail: str
    sequence: str


def disjoint_sets(
    positives: Iterable[Record], negatives: Iterable[Record]
) -> tuple[Sets, list[LeftOut]]:
    """The sets without repeats or sequences that are in both, and the records left out."""
    given = {"positives": list(positives), "negatives": list(negatives)}
    in_both = set.intersection(*({sequence for _, sequence in part} for part in given.values()))
    kept: dict[str, str] = {}
    left_out: list[LeftOut] = []
    sizes: list[int] = []
    for side, records in given.items():
        for name, sequence in records:
            if sequence in in_both:
                left_out.append(
                    LeftOut(name, side, "in both sets", "is positive and negative", sequence)
                )
            elif sequence in kept:
                left_out.append(
                    LeftOut(name, side, "duplicate", f"repeats {kept[sequence]}", sequence)
                )
            else:
                kept[sequence] = name
        sizes.append(len(kept) - sum(sizes))
        if not sizes[-1]:
            cause = "every one of them is also in the other set" if records else "none was given"
            raise InputError(f"there are no {side} to learn from: {cause}")
    if in_both:
        names = list(dict.fromkeys(entry.id for entry in left_out if entry.sequence in in_both))
        shown = ", ".join(names[:4]) + (", …" if len(names) > 4 else "")
        logger.warning("Sequences left out as they are in both sets: %d (%s).", len(in_both), shown)
    if repeats := sum(entry.sequence not in in_both for entry in left_out):
        logger.info("Repeats of a sequence within its set, counted once: %d.", repeats)
    return Sets(list(kept.values()), list(kept), np.arange(len(kept)) < sizes[0]), left_out


def draw_folds(sets: Sets, seed: int) -> NDArray[np.intp] | None:
    """Each sequence's fold, or None if a set is from one protein, so that none can be held out.

    Segments of one protein share a fold, and so do sequences with a long stretch in common,
    such as overlapping windows and close homologues.
    """
    first: dict[str, int] = {}
    protein = np.array([first.setdefault(protein_of(n), row) for row, n in enumerate(sets.ids)])
    group = _joined(protein, _sharing_a_stretch(sets.sequences))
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
    chance = np.random.default_rng(seed).random(len(has_positive))
    order = np.lexsort((chance, has_negative, ~has_positive))
    return (np.argsort(order) % FOLDS)[group]


def _sharing_a_stretch(sequences: Sequence[str]) -> NDArray[np.intp]:
    """(2, pairs) of rows that link all the sequences which have a stretch in common."""
    codes = encode("X".join(sequences) + "X" * SHARED_STRETCH)
    owner = np.repeat(np.arange(len(sequences)), [len(sequence) + 1 for sequence in sequences])
    word, known = np.zeros(len(owner), np.int64), np.ones(len(owner), bool)
    for offset in range(SHARED_STRETCH):
        letters = codes[offset : offset + len(owner)]
        word = word * UNKNOWN + letters
        known &= letters != UNKNOWN
    order = np.argsort(word[known])
    word, owner = word[known][order], owner[known][order]
    return np.array([owner[:-1], owner[1:]])[:, word[:-1] == word[1:]]


def _joined(group: NDArray[np.intp], links: NDArray[np.intp]) -> NDArray[np.intp]:
    """`group` (each row's lowest fellow member) once the groups of linked rows are merged."""
    group = group.copy()
    while (group[links[0]] != group[links[1]]).any():
        ends = group[links]
        np.minimum.at(group, ends.max(axis=0), ends.min(axis=0))
        while (group != group[group]).any():
            group = group[group]
    return group
