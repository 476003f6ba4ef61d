"""The residues of a structures table as their files name them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Float32s, Int32s, Offsets, Rows
from foldlex.io.columns import number_column, numbers_of, ragged_column, ragged_values, text_column
from foldlex.io.mapped import releasing
from foldlex.io.tables import BATCH_ROWS
from foldlex.structures.chains import NO_INSERTION
from foldlex.structures.schema import by_residue, masked_by_residue

Indices = NDArray[np.integer]


class Numbering:
    """Translates positions in `Traces` into the author's residue numbers.

    A residue is known by its index through all the chains of a structures table, masked residues
    included. `letters`, `numbers`, `insertion_codes` and `ca` have one entry for each.
    """

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self.lengths = numbers_of(table["length"]).astype(np.int64)
        self.offsets = offsets_of(self.lengths)
        # A large set has too many confident residues to list, so the gaps between them are listed.
        starts, sizes, counts, confident = [], [], [], 0
        for rows, offsets in self._batches():
            is_confident = ~masked_by_residue(rows, offsets)
            masked = np.flatnonzero(~is_confident)
            before, size = np.unique(masked - np.arange(len(masked)), return_counts=True)
            starts.append(confident + before)
            sizes.append(size)
            counts.append(counts_of(is_confident, offsets))
            confident += len(is_confident) - len(masked)
        self._gap_starts = np.concatenate(starts)  # Counted in confident residues.
        self._masked_before = offsets_of(np.concatenate(sizes))
        self._confident_offsets = offsets_of(np.concatenate(counts))

    def residues(self, chains: Indices, positions: Indices) -> Rows:
        """The indices of the residues at these positions among their chain's confident ones."""
        confident = self._confident_offsets[chains] + positions
        return (
            confident + self._masked_before[np.searchsorted(self._gap_starts, confident, "right")]
        )

    @cached_property
    def letters(self) -> NDArray[np.uint8]:
        """(residues,) ASCII."""
        return ragged_values(self._table["sequence"], np.uint8)[0]

    @cached_property
    def numbers(self) -> Int32s:
        """(residues,)"""
        return self._by_residue("residue_numbers", np.zeros(self.offsets[-1], np.int32))

    @cached_property
    def ca(self) -> Float32s:
        """(residues, 3), in Å."""
        return ragged_values(self._table["ca"], np.float32)[0].reshape(-1, 3)

    @cached_property
    def insertion_codes(self) -> NDArray[np.uint8]:
        """(residues,) ASCII, with a space for none."""
        return self._by_residue(
            "insertion_codes", np.full(self.offsets[-1], NO_INSERTION, np.uint8)
        )

    def range_column(self, first: Indices, last: Indices) -> pa.Array:
        """Ranges as text such as ``27A..140``, which a spreadsheet does not take for a date."""
        parts = [self._names(first), self._names(last)]
        return pc.binary_join_element_wise(*parts, text_column([".."])[0])

    def _batches(self) -> Iterator[tuple[pa.Table, Offsets]]:
        """Some rows at a time, with their residues' offsets among themselves."""
        for top in releasing(range(0, max(len(self._table), 1), BATCH_ROWS)):
            yield (
                self._table[top : top + BATCH_ROWS],
                offsets_of(self.lengths[top : top + BATCH_ROWS]),
            )

    def _by_residue(self, column: str, default: NDArray[Any]) -> NDArray[Any]:
        rest = default
        for rows, offsets in self._batches():
            own, rest = np.split(rest, offsets[-1:])
            by_residue(rows[column], offsets, own)
        return default

    def _names(self, residues: Indices) -> pa.Array:
        codes = self.insertion_codes[residues]
        has_code = codes != NO_INSERTION
        numbers = number_column(self.numbers[residues]).cast(pa.string())
        suffixes = ragged_column(codes[has_code], offsets_of(has_code))
        return pc.binary_join_element_wise(numbers, suffixes, text_column([""])[0])
