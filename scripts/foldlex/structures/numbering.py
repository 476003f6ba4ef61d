"""From a residue's place among the confident ones back to what the file calls it."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldlex.core.ragged import counts_of, offsets_of
from foldlex.io.columns import number_column, ragged_column, ragged_values, text_column
from foldlex.structures.confidence import masked_residues
from foldlex.structures.residues import NO_INSERTION
from foldlex.structures.schema import by_residue, plddt_by_residue

Rows = NDArray[np.integer]


class Numbering:
    """Residues are numbered through all the chains of a structures table, masked ones too."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self.letters, self.lengths = ragged_values(table["sequence"], np.uint8)
        self.offsets = offsets_of(self.lengths)
        self.numbers = ragged_values(table["residue_numbers"], np.int32)[0]
        confident = ~masked_residues(plddt_by_residue(table, self.offsets), self.offsets)
        self._confident = np.flatnonzero(confident)
        self._confident_offsets = offsets_of(counts_of(confident, self.offsets))

    def residues(self, chains: Rows, places: Rows) -> Rows:
        """The residues that have these places among their chain's confident ones."""
        return self._confident[self._confident_offsets[chains] + places]

    @cached_property
    def ca(self) -> NDArray[np.float32]:
        return ragged_values(self._table["ca"], np.float32)[0].reshape(-1, 3)

    @cached_property
    def insertion_codes(self) -> NDArray[np.uint8]:
        none = np.full(self.offsets[-1], NO_INSERTION, np.uint8)
        return by_residue(self._table["insertion_codes"], self.offsets, none)

    def range_column(self, first: Rows, last: Rows) -> pa.Array:
        """Text such as ``27A..140``, which a spreadsheet does not take for a date."""
        parts = [self._names(first), self._names(last)]
        return pc.binary_join_element_wise(*parts, text_column([".."])[0])

    def _names(self, residues: Rows) -> pa.Array:
        codes = self.insertion_codes[residues]
        has_code = codes != NO_INSERTION
        numbers = number_column(self.numbers[residues]).cast(pa.string())
        suffixes = ragged_column(codes[has_code], offsets_of(has_code))
        return pc.binary_join_element_wise(numbers, suffixes, text_column([""])[0])
