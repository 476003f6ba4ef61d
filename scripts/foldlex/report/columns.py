"""Properties of the structures, to colour the map by and to export, and their join by id."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from foldlex.core.types import Rows
from foldlex.io.columns import text_column
from foldlex.results.summary.joins import positions_in


@dataclass(frozen=True)
class Column:
    """One property of every structure, stored as its distinct values and a code for each row.

    Structure ``s`` has the value ``values[codes[s]]``, or none if its code is -1.
    """

    name: str  # In an exported table.
    title: str
    group: str  # Its heading in the menu.
    values: list[str]
    codes: Rows
    numbers: list[float] | None = None  # The values as numbers, if a colour scale suits them.
    captions: list[str] = field(default_factory=list)  # For a legend, if not the values.

    @classmethod
    def of_text(cls, name: str, title: str, group: str, cells: Sequence[str | None]) -> Self:
        """A column of categories, the commonest first. An empty cell has no value."""
        counts = Counter(filter(None, cells))
        values = sorted(counts, key=lambda value: (-counts[value], value))
        return cls(name, title, group, values, Ids(values).rows_of(cells))

    @classmethod
    def of_numbers(cls, name: str, title: str, group: str, cells: np.ndarray) -> Self:
        """A column of numbers, in rising order. NaN is no value."""
        known, codes = ~np.isnan(cells), np.full(len(cells), -1)
        numbers, codes[known] = np.unique(cells[known], return_inverse=True)
        return cls(name, title, group, [f"{x:g}" for x in numbers], codes, numbers.tolist())

    def cells(self) -> list[str | None]:
        """Each structure's value."""
        return picked(self.values, self.codes)

    @property
    def counts(self) -> Rows:
        """How many structures have each value."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))


@dataclass(frozen=True)
class Ids:
    """A list of distinct names, in which a name's row can be looked up."""

    names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _column(self) -> pa.Array:
        return text_column(self.names)

    def rows_of(self, ids: "Sequence[str | None] | pa.Array | pa.ChunkedArray") -> Rows:
        """The row of each of `ids`, or -1 for one that is not here."""
        column = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else text_column(ids)
        return positions_in(self._column, column)

    def reorder(
        self, ids: "Sequence[str] | pa.ChunkedArray", values: np.ndarray, missing: float
    ) -> np.ndarray:
        """`values`, which belong to `ids`, in the order of the names; `missing` fills the rest."""
        rows = self.rows_of(ids)
        result = np.full((len(self), *values.shape[1:]), missing, values.dtype)
        result[rows[rows >= 0]] = values[rows >= 0]
        return result


def picked(cells: Sequence[str | None], rows: Rows) -> list[str | None]:
    """The cells in these rows, with None for the row -1."""
    return [cells[row] if row >= 0 else None for row in rows.tolist()]


def picked_numbers(values: np.ndarray, rows: Rows, missing: float) -> np.ndarray:
    """The values in these rows, with `missing` for the row -1."""
    result = np.full(len(rows), missing, np.result_type(values, missing))
    result[rows >= 0] = values[rows[rows >= 0]]
    return result
