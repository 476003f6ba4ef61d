"""Labelled chains to learn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.types import Rows
from foldlex.encoder.calibration import LEVELS
from foldlex.index.index import MIN_RESIDUES
from foldlex.structures.collection import Structures
from foldlex.structures.labels import Labels
from foldlex.structures.traces import Traces

FEWEST_FOLDS = 4


@dataclass(frozen=True)
class Examples:
    structures: Structures
    groups: Rows  # (chains, 3) numbers for fold, superfamily and family

    @classmethod
    def labelled(
        cls, structures: Structures, labels: Labels, chosen: NDArray[np.bool_]
    ) -> "Examples":
        """The structures whose row of `labels` is `chosen`.

        Where the labels stop short of a level, the level above stands in for it.
        """
        structures = structures.require_length(MIN_RESIDUES)
        rows = labels.rows_for(structures)
        kept = (rows >= 0) & chosen[rows]
        named = labels.informative_levels
        levels = [named[min(k, len(named) - 1)] for k in range(len(LEVELS))]
        groups = np.stack([labels.codes(level)[rows[kept]] for level in levels], axis=1)
        if (np.bincount(groups[:, 0]) > 1).sum() < FEWEST_FOLDS:
            raise InputError(f"training needs {FEWEST_FOLDS} folds with two structures or more")
        return cls(structures.take(kept), groups)

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: Rows) -> "Examples":
        return Examples(self.structures.take(rows), self.groups[rows])

    @cached_property
    def traces(self) -> Traces:
        return self.structures.traces()

    @property
    def folds(self) -> Rows:
        return self.groups[:, 0]

    def group_sizes(self, level: int) -> Rows:
        return np.bincount(self.groups[:, level])[self.groups[:, level]]

    def shared_levels(self, one: Rows, other: Rows) -> Rows:
        """0 for different folds, up to 3 for one family."""
        return (self.groups[one] == self.groups[other]).sum(axis=-1)

    def halves(self) -> list[Rows]:
        """Two sets with no fold in common, each with large and small folds."""
        by_size = np.argsort(-np.bincount(self.folds), kind="stable")
        half = (np.argsort(by_size)[self.folds] + 1) // 2 % 2
        return [np.flatnonzero(half == k) for k in (0, 1)]
