"""The residues of a structures table as their files name them."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Float32s, Rows
from foldlex.io.columns import number_column, ragged_column, ragged_values, text_column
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
        self.letters, self.lengths = ragged_values(table["sequence"], np.uint8)
        self.offsets = offsets_of(self.lengths)
        self.numbers = ragged_values(table["residue_numbers"], np.int32)[0]
        confident = ~masked_by_residue(table, self.offsets)
        self._confident = np.flatnonzero(confident)
        self._confident_offsets = offsets_of(counts_of(confident, self.offsets))

    def residues(self, chains: Indices, positions: Indices) -> Rows:
        """The indices of the residues at these positions among their chain's confident ones."""
        return self._confident[self._confident_offsets[chains] + positions]

    @cached_property
    def ca(self) -> Float32s:
        """(residues, 3), in Å."""
        return ragged_values(self._table["ca"], np.float32)[0].reshape(-1, 3)

    @cached_property
    def insertion_codes(self) -> NDArray[np.uint8]:
        """(residues,) ASCII, with a space for none."""
        none = np.full(self.offsets[-1], NO_INSERTION, np.uint8)
        return by_residue(self._table["insertion_codes"], self.offsets, none)

    def range_column(self, first: Indices, last: Indices) -> pa.Array:
        """Ranges as text such as ``27A..140``, which a spreadsheet does not take for a date."""
        parts = [self._names(first), self._names(last)]
        return pc.binary_join_element_wise(*parts, text_column([".."])[0])

    def _names(self, residues: Indices) -> pa.Array:
        codes = self.insertion_codes[residues]
        has_code = codes != NO_INSERTION
        numbers = number_column(self.numbers[residues]).cast(pa.string())
        suffixes = ragged_column(codes[has_code], offsets_of(has_code))
        return pc.binary_join_element_wise(numbers, suffixes, text_column([""])[0])
