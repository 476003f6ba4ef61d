"""Batches of chains: small groups of relatives, beside groups that they are mistaken for."""

from typing import NamedTuple

import numpy as np

from foldlex.core.types import Rows
from foldlex.structures.traces import Traces
from foldlex.train.augmentation import Chain, as_traces, varied
from foldlex.train.examples import Examples

PLAIN, BACKWARDS, MIRRORED = range(3)
MOST_CHAINS = 48
MATES = 3
MATE_WEIGHTS = np.array([0, 1, 1.5, 0.7])  # By levels shared: close relatives teach little.
LOOKALIKE_SHARE = 0.6
BACKWARDS_SHARE = 0.35  # A fold read backwards is a new fold, and folds are what is scarce.
MIRROR_SHARE = 0.15


class Batch(NamedTuple):
    traces: Traces
    folds: Rows  # (chains,) a backward or mirrored chain has a fold of its own
    superfamilies: Rows
    originals: Rows  # (residues,) the row that each is the mirror image of, or -1


class Batches:
    def __init__(self, examples: Examples, residues: int, rng: np.random.Generator) -> None:
        self._examples, self._residues, self._rng = examples, residues, rng
        self._chains = [Chain.of(examples.traces, row) for row in range(len(examples))]
        fold_sizes = examples.group_sizes(0)
        weights = (
            fold_sizes**-0.3 * examples.group_sizes(1) ** -0.2 * np.where(fold_sizes > 1, 1, 0.3)
        )
        self._chances = weights / weights.sum()
        self.lookalikes: Rows | None = None  # (chains, k) the nearest in other folds

    def draw(self) -> Batch:
        rng, groups = self._rng, self._examples.groups
        chains: list[Chain] = []
        kinds: list[tuple[int, int]] = []  # Each chain's row, and the form that it takes.
        room = self._residues
        for _ in range(12):
            if self.lookalikes is not None and kinds and rng.random() < LOOKALIKE_SHARE:
                near, form = kinds[rng.integers(len(kinds))]
                anchor, form = rng.choice(self.lookalikes[near]), form % MIRRORED
            else:
                anchor = rng.choice(len(groups), p=self._chances)
                form = BACKWARDS if rng.random() < BACKWARDS_SHARE else PLAIN
            mirror = form == PLAIN and rng.random() < MIRROR_SHARE
            for row in self._relatives(anchor):
                chain = varied(self._chains[row], self._chains[rng.integers(len(groups))], rng)
                forms = {PLAIN: chain, BACKWARDS: chain.backwards(), MIRRORED: chain.mirrored()}
                for taken in (form, MIRRORED) if mirror else (form,):
                    if len(chain.ca) <= room and len(chains) < MOST_CHAINS:
                        chains.append(forms[taken])
                        kinds.append((row, taken))
                        room -= len(chain.ca)
                mirror = False
            if room < 60:
                break
        traces, (rows, form_of) = as_traces(chains), np.array(kinds).T
        # A mirror image comes just after its original.
        back = np.repeat(traces.lengths * (form_of == MIRRORED), traces.lengths)
        originals = np.where(back > 0, np.arange(len(back)) - back, -1)
        return Batch(traces, 3 * groups[rows, 0] + form_of, groups[rows, 1], originals)

    def _relatives(self, anchor: int) -> list[int]:
        """`anchor` and some of its fold; one that is alone there is paired with itself."""
        others = np.flatnonzero(self._examples.folds == self._examples.folds[anchor])
        others = others[others != anchor]
        if not len(others):
            return [anchor, anchor]
        shared = self._examples.shared_levels(np.array([anchor]), others)
        weights = MATE_WEIGHTS[shared] / np.bincount(shared)[shared]
        count = min(MATES, len(others))
        return [anchor, *self._rng.choice(others, count, replace=False, p=weights / weights.sum())]
