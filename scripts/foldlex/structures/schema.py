"""The tables that reading writes, and how chains are laid out in them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Offsets
from foldlex.io.columns import (
    CHUNK_ROWS,
    number_column,
    ragged_column,
    ragged_values,
    text_column,
    text_table,
)
from foldlex.io.tables import TableKind
from foldlex.structures.confidence import masked_residues
from foldlex.structures.members import Batch, Member
from foldlex.structures.residues import NO_INSERTION, Residues
from foldlex.structures.skips import Skip

STRUCTURES = TableKind(
    "structures",
    pa.schema(
        [
            ("id", pa.string()),
            ("file", pa.string()),
            ("chain", pa.string()),
            ("accession", pa.string()),
            ("length", pa.int32()),
            ("sequence", pa.string()),
            ("ca", pa.list_(pa.float32())),
            ("residue_numbers", pa.list_(pa.int32())),
            ("insertion_codes", pa.string()),  # One a residue; null where the chain has none.
            ("plddt", pa.list_(pa.float32())),  # 0-100; null unless the chain is a prediction.
            ("breaks", pa.list_(pa.int32())),  # 1-based positions not bonded to the one before.
            ("masked_share", pa.float32()),
        ]
    ),
)
SKIPPED = TableKind("skipped", pa.schema([(name, pa.string()) for name in Skip._fields]))


def skipped_table(skips: Sequence[Skip]) -> pa.Table:
    return text_table(skips, SKIPPED.schema)


def structures_table(batch: Batch) -> pa.Table:
    return pa.concat_tables(
        _chunk(batch.members[top : top + CHUNK_ROWS], batch.residues.between(top, top + CHUNK_ROWS))
        for top in range(0, max(len(batch.members), 1), CHUNK_ROWS)
    )


def _chunk(members: list[Member], residues: Residues) -> pa.Table:
    offsets, lengths = residues.offsets, residues.lengths

    def optional(values: NDArray[Any], present: NDArray[np.bool_]) -> pa.Array:
        valid = counts_of(present, offsets) > 0
        return ragged_column(values[np.repeat(valid, lengths)], offsets_of(lengths * valid), valid)

    break_counts = counts_of(residues.breaks, offsets)
    breaks = np.flatnonzero(residues.breaks) - np.repeat(offsets[:-1], break_counts) + 1
    masked = counts_of(masked_residues(residues.plddt, offsets), offsets)
    texts = ("id", "file", "chain", "accession")
    columns = [
        *(text_column([getattr(member, name) for member in members]) for name in texts),
        number_column(lengths.astype(np.int32)),
        ragged_column(residues.letters, offsets),
        ragged_column(residues.ca.reshape(-1), 3 * offsets),
        ragged_column(residues.numbers, offsets),
        optional(residues.insertion_codes, residues.insertion_codes != NO_INSERTION),
        optional(residues.plddt, ~np.isnan(residues.plddt)),
        ragged_column(breaks.astype(np.int32), offsets_of(break_counts)),
        number_column((masked / lengths).astype(np.float32)),
    ]
    return pa.Table.from_arrays(columns, schema=STRUCTURES.schema)


def by_residue(column: pa.ChunkedArray, offsets: Offsets, default: NDArray[Any]) -> NDArray[Any]:
    """A column of one value a residue, written over `default` for the chains that have it."""
    values, counts = ragged_values(column, default.dtype.type)
    if len(values):
        default[np.repeat(counts > 0, np.diff(offsets))] = values
    return default


def plddt_by_residue(table: pa.Table, offsets: Offsets) -> NDArray[np.float32]:
    return by_residue(table["plddt"], offsets, np.full(offsets[-1], np.nan, np.float32))


def breaks_by_residue(table: pa.Table, offsets: Offsets) -> NDArray[np.bool_]:
    positions, counts = ragged_values(table["breaks"], np.int32)
    inside = (positions > 1) & (positions <= np.repeat(np.diff(offsets), counts))
    breaks = np.zeros(offsets[-1], bool)
    breaks[(np.repeat(offsets[:-1], counts) + positions - 1)[inside]] = True
    return breaks
