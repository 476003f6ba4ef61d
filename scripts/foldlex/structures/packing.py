"""Pack the columns of numbers in an index's table of members, without loss.

A value is stored as its step from that of the residue before, counted in the last decimal that
structure files have, in as few bytes as that takes. If it has further decimals, a second number
holds what is left. So a Cα position takes six bytes, and a residue's number mostly none.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.core.ragged import offsets_of
from foldlex.core.types import Int32s, Offsets
from foldlex.io.columns import is_valid, numbers_of, ragged_column, ragged_values
from foldlex.structures.schema import STRUCTURES, VALUES_PER_RESIDUE
from foldlex.structures.traces import positions_in_chain

Bytes = NDArray[np.uint8]

_MAX_BYTES = 10  # For a value: five for its step, and five for what is left.
_MAX_UNITS = 2**29


class _Decimals(NamedTuple):
    """Numbers that are mostly whole multiples of 1 / `scale`."""

    scale: int

    def split(self, values: NDArray[np.float32], _: Offsets) -> tuple[Int32s, Int32s]:
        """The nearest multiples, and what to add to their bits to get those of `values`."""
        bounded = np.fmax(
            np.fmin(values, np.float32(_MAX_UNITS / self.scale)), -_MAX_UNITS / self.scale
        )
        units = np.rint(bounded * np.float64(self.scale)).astype(np.int32)
        return units, values.view(np.int32) - self._bits(units)

    def join(self, units: Int32s, rests: Int32s, _: Offsets) -> NDArray[np.float32]:
        """The values that were split."""
        return (self._bits(units) + rests).view(np.float32)

    def _bits(self, units: Int32s) -> Int32s:
        return (units / self.scale).astype(np.float32).view(np.int32)


class _Counting(NamedTuple):
    """Whole numbers that mostly rise by one along a chain."""

    def split(self, values: Int32s, offsets: Offsets) -> tuple[Int32s, Int32s]:
        """Each number less its position in the chain, and nothing."""
        return values - positions_in_chain(offsets), np.zeros_like(values)

    def join(self, units: Int32s, _: Int32s, offsets: Offsets) -> Int32s:
        """The values that were split."""
        return units + positions_in_chain(offsets)


_COLUMNS: dict[str, _Decimals | _Counting] = {
    "ca": _Decimals(1000),
    "plddt": _Decimals(100),
    "b_factors": _Decimals(100),
    "residue_numbers": _Counting(),
}
PACKED_SCHEMA = pa.schema(
    field.with_type(pa.binary()) if field.name in _COLUMNS else field for field in STRUCTURES.schema
)


def packed(table: pa.Table) -> pa.Table:
    """A structures table with the schema `PACKED_SCHEMA`."""
    columns = {name: table[name] for name in PACKED_SCHEMA.names}
    for name, kind in _COLUMNS.items():
        width, dtype = VALUES_PER_RESIDUE[name]
        values, counts = ragged_values(table[name], dtype)
        offsets = offsets_of(counts)
        data, ends = np.empty(_MAX_BYTES * len(values), np.uint8), np.zeros_like(offsets)
        _write(*kind.split(values, offsets), offsets, width, data, ends)
        column = ragged_column(data[: ends[-1]], ends, counts > 0)
        columns[name] = column.view(pa.binary())
    return pa.Table.from_arrays(list(columns.values()), schema=PACKED_SCHEMA)


def unpacked(table: pa.Table) -> pa.Table:
    """The table that `packed` was given. That of an index of format 2 was never packed."""
    if table.schema != PACKED_SCHEMA:
        return table
    columns, lengths = (
        {name: table[name] for name in table.column_names},
        numbers_of(table["length"]),
    )
    for name, kind in _COLUMNS.items():
        width, has_values = VALUES_PER_RESIDUE[name][0], is_valid(table[name])
        data, sizes = ragged_values(table[name], np.uint8)
        offsets = offsets_of(width * lengths * has_values)
        units, rests = np.zeros((2, offsets[-1]), np.int32)
        _read(data.copy(), offsets_of(sizes), offsets, width, units, rests)
        columns[name] = ragged_column(kind.join(units, rests, offsets), offsets, has_values)
    return pa.Table.from_arrays(list(columns.values()), schema=STRUCTURES.schema)


@compiled(allocates=False)
def _write(
    units: Int32s, rests: Int32s, offsets: Offsets, width: int, data: Bytes, ends: Offsets
) -> None:
    """A step's lowest bit says whether a rest follows. Zeros at the end of a row are left out."""
    for row in range(len(offsets) - 1):
        at = end = ends[row]
        for k in range(offsets[row], offsets[row + 1]):
            before = units[k - width] if k - width >= offsets[row] else 0
            step = 2 * _unsigned(np.int64(units[k]) - before) + (rests[k] != 0)
            at = _write_number(step, data, at)
            if rests[k]:
                at = _write_number(_unsigned(np.int64(rests[k])), data, at)
            if step:
                end = at
        ends[row + 1] = end


@compiled(allocates=False)
def _read(
    data: Bytes, ends: Offsets, offsets: Offsets, width: int, units: Int32s, rests: Int32s
) -> None:
    for row in range(len(offsets) - 1):
        at, end = ends[row], ends[row + 1]
        for k in range(offsets[row], offsets[row + 1]):
            step, at = _read_number(data, at, end)
            units[k] = _signed(step >> 1) + (units[k - width] if k - width >= offsets[row] else 0)
            if step & 1:
                rest, at = _read_number(data, at, end)
                rests[k] = _signed(rest)


@compiled(allocates=False)
def _write_number(number: int, data: Bytes, at: int) -> int:
    """As LEB128: seven bits to a byte, whose top bit says that more follow. Returns the end."""
    while number >= 128:
        data[at], number, at = number & 127 | 128, number >> 7, at + 1
    data[at] = number
    return at + 1


@compiled(allocates=False)
def _read_number(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The number at `at`, and where the next one starts. From `end` on, all are 0."""
    number, shift = 0, 0
    while at < end:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            break
    return number, at


@compiled(allocates=False)
def _unsigned(number: int) -> int:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    return (number << 1) ^ (number >> 63)


@compiled(allocates=False)
def _signed(number: int) -> int:
    return (number >> 1) ^ -(number & 1)
