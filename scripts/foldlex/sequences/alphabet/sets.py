"""The two sets of an experiment, without repeats and without sequences that are in both."""

import logging
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import Mask
from foldlex.sequences.fasta import Record

logger = logging.getLogger(__name__)


class Sets(NamedTuple):
    """Distinct sequences, positives first."""

    ids: list[str]
    sequences: list[str]
    positive: Mask

    def take(self, rows: Mask) -> Self:
        """Some of the sequences."""
        ids, sequences = list(compress(self.ids, rows)), list(compress(self.sequences, rows))
        return type(self)(ids, sequences, self.positive[rows])

    def sample(self, size: int, seed: int) -> Self:
        """At most `size` of each set, drawn at random."""
        random, rows = np.random.default_rng(seed), np.zeros(len(self.ids), bool)
        for members in (self.positive, ~self.positive):
            rows[random.permutation(np.flatnonzero(members))[:size]] = True
        return self.take(rows)


class LeftOut(NamedTuple):
    """A sequence that is not learnt from, and why: a row of left_out.parquet."""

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
    kept: dict[str, str] = {}  # The id of each sequence.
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
