"""The labelled chains that a search model learns from, and the batches that are drawn from them."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import Mask, Rows
from foldlex.encoder.calibration import LEVELS
from foldlex.index.index import MIN_RESIDUES
from foldlex.structures.collection import Structures
from foldlex.structures.labels import UNKNOWN, Labels
from foldlex.structures.traces import Traces
from foldlex.train.augmentation import Chain, as_traces, augmented

MIN_FOLDS = 4

# A batch is full at this many chains or groups, or when it has room for fewer residues than this.
MAX_CHAINS, MAX_GROUPS, MIN_ROOM = 48, 12, 60
RELATIVES_PER_GROUP = 3
# How often a relative is drawn, by the levels that it shares. One of the same family teaches least.
# The last is for one of the same superfamily that may or may not be of the same family.
RELATIVE_WEIGHTS = np.array([0, 1, 1.5, 0.7, 1.1])
LOOKALIKE_SHARE = 0.6  # Of groups: these are chosen to resemble a chain that is already there.
BACKWARDS_SHARE = 0.35  # A fold read backwards is a new fold, and folds are what is scarce.
MIRROR_SHARE = 0.15


@dataclass(frozen=True)
class Examples:
    """Structures, each with its fold, superfamily and family."""

    structures: Structures
    groups: Rows  # (chains, 3) the numbers of its fold, superfamily and family (or UNKNOWN)

    @classmethod
    def labelled(cls, structures: Structures, labels: Labels, chosen: Mask) -> "Examples":
        """The structures whose row of `labels` is `chosen`.

        Where the labels stop short of a level, the level above stands in for it.
        """
        structures = structures.require_length(MIN_RESIDUES)
        rows = labels.rows_for(structures)
        kept = (rows >= 0) & chosen[rows]
        named = labels.informative_levels
        levels = [named[min(depth, len(named) - 1)] for depth in range(len(LEVELS))]
        groups = np.stack([labels.codes(level)[rows[kept]] for level in levels], axis=1)
        if (groups[:, 2] == UNKNOWN).all():
            groups[:, 2] = groups[:, 1]
        if (np.bincount(groups[:, 0]) > 1).sum() < MIN_FOLDS:
            raise InputError(f"training needs {MIN_FOLDS} folds with two structures or more")
        return cls(structures.take(kept), groups)

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: Rows) -> "Examples":
        """These examples."""
        return Examples(self.structures.take(rows), self.groups[rows])

    @cached_property
    def traces(self) -> Traces:
        """The chains' confident residues."""
        return self.structures.traces()

    @property
    def folds(self) -> Rows:
        """(chains,) the number of each one's fold."""
        return self.groups[:, 0]

    @property
    def superfamilies(self) -> Rows:
        """(chains,) the number of each one's superfamily."""
        return self.groups[:, 1]

    @cached_property
    def fold_sizes(self) -> Rows:
        """(chains,) how many examples are of each one's fold."""
        return np.bincount(self.folds)[self.folds]

    def shared_levels(self, one: Rows, other: Rows) -> Rows:
        """For each pair: 0 for different folds, 1 for a fold, 2 a superfamily, and 3 a family.

        A pair that `may_share_family` has 2.
        """
        is_shared = (self.groups[one] == self.groups[other]) & (self.groups[one] != UNKNOWN)
        return is_shared.sum(axis=-1)

    def are_known(self, one: Rows, other: Rows, level: int) -> Mask:
        """For each pair, whether both have a known group in this column of `groups`."""
        return (self.groups[one, level] != UNKNOWN) & (self.groups[other, level] != UNKNOWN)

    def may_share_family(self, one: Rows, other: Rows) -> Mask:
        """For each pair, whether it is of one superfamily, with a family that is unknown."""
        same_superfamily = self.superfamilies[one] == self.superfamilies[other]
        return same_superfamily & ~self.are_known(one, other, level=2)

    def halves(self) -> list[Rows]:
        """Two sets of rows with no fold in common, each with large and small folds."""
        by_size = np.argsort(-np.bincount(self.folds), kind="stable")
        rank = np.argsort(by_size)[self.folds]
        in_first = np.isin(rank % 4, (0, 3))  # The folds are dealt A B B A, the largest first.
        return [np.flatnonzero(in_first), np.flatnonzero(~in_first)]


class Form(IntEnum):
    """How a chain enters a batch."""

    PLAIN = 0
    BACKWARDS = 1
    MIRRORED = 2


class Batch(NamedTuple):
    """The augmented chains of one training step."""

    traces: Traces
    folds: Rows  # (chains,) each form of a fold counts as another fold
    superfamilies: Rows  # (chains,)
    originals: Rows  # (residues,) the residue that each is the mirror image of, or -1


class BatchSampler:
    """Draws batches: small groups of one fold, beside groups that they are mistaken for."""

    def __init__(self, examples: Examples, residues: int, rng: np.random.Generator) -> None:
        self._examples, self._residues, self._rng = examples, residues, rng
        self._chains = [Chain.of(examples.traces, row) for row in range(len(examples))]
        # Large folds and superfamilies are not to dominate, and a fold of one chain teaches little.
        fold_sizes = examples.fold_sizes
        superfamily_sizes = np.bincount(examples.superfamilies)[examples.superfamilies]
        weights = fold_sizes**-0.3 * superfamily_sizes**-0.2 * np.where(fold_sizes > 1, 1, 0.3)
        self._anchor_chances = weights / weights.sum()
        # (chains, k) each one's nearest chains of other folds, once the network can tell.
        self.lookalikes: Rows | None = None

    def draw(self) -> Batch:
        """The next batch, of no more residues than were asked for."""
        chains: list[Chain] = []
        sources: list[tuple[int, Form]] = []  # Each chain's example, and its form.
        room = self._residues
        for _ in range(MAX_GROUPS):
            for row, form, chain in self._draw_group(sources):
                if len(chain.ca) <= room and len(chains) < MAX_CHAINS:
                    chains.append(chain)
                    sources.append((row, form))
                    room -= len(chain.ca)
            if room < MIN_ROOM:
                break
        traces = as_traces(chains)
        rows, forms = np.array(sources).T
        # A mirror image comes just after its original, and is as long.
        is_mirrored = np.repeat(forms == Form.MIRRORED, traces.lengths)
        in_chain_before = np.arange(len(traces.ca)) - np.repeat(traces.lengths, traces.lengths)
        return Batch(
            traces,
            folds=len(Form) * self._examples.folds[rows] + forms,
            superfamilies=self._examples.superfamilies[rows],
            originals=np.where(is_mirrored, in_chain_before, -1),
        )

    def _draw_group(self, earlier: list[tuple[int, Form]]) -> list[tuple[int, Form, Chain]]:
        """An anchor and its relatives, all in one form, and perhaps the anchor's mirror image."""
        rng = self._rng
        if self.lookalikes is not None and earlier and rng.random() < LOOKALIKE_SHARE:
            resembled, its_form = earlier[rng.integers(len(earlier))]
            anchor = rng.choice(self.lookalikes[resembled])
            is_backwards = its_form == Form.BACKWARDS
        else:
            anchor = rng.choice(len(self._chains), p=self._anchor_chances)
            is_backwards = rng.random() < BACKWARDS_SHARE
        has_mirror_image = not is_backwards and rng.random() < MIRROR_SHARE

        rows = [anchor, *self._relatives(anchor)]
        group = [(row, Form.PLAIN, self._variant(row)) for row in rows]
        if is_backwards:
            return [(row, Form.BACKWARDS, chain.backwards()) for row, _, chain in group]
        if has_mirror_image:
            _, _, original = group[0]
            group.insert(1, (anchor, Form.MIRRORED, original.mirrored()))
        return group

    def _variant(self, row: int) -> Chain:
        donor = self._chains[self._rng.integers(len(self._chains))]
        return augmented(self._chains[row], donor, self._rng)

    def _relatives(self, anchor: int) -> list[int]:
        """A few others of the anchor's fold. If it is alone there, the anchor itself."""
        others = np.flatnonzero(self._examples.folds == self._examples.folds[anchor])
        others = others[others != anchor]
        if not len(others):
            return [anchor]
        kinds = self._examples.shared_levels(np.array([anchor]), others)
        kinds[self._examples.may_share_family(np.array([anchor]), others)] = len(LEVELS) + 1
        weights = RELATIVE_WEIGHTS[kinds] / np.bincount(kinds)[kinds]
        count = min(RELATIVES_PER_GROUP, len(others))
        return list(self._rng.choice(others, count, replace=False, p=weights / weights.sum()))
