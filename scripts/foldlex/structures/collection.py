"""Many protein chains, held as one Arrow table and seen as flat arrays."""

import logging
import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from foldlex.core.errors import InputError
from foldlex.core.ragged import counts_of, offsets_of
from foldlex.io.batches import BATCH_ROWS
from foldlex.io.columns import ragged_values, take_rows
from foldlex.io.tables import Provenance, table_writer, write_table
from foldlex.structures.confidence import CONFIDENT, masked_residues
from foldlex.structures.from_tables import COLUMNS, batch_from_table
from foldlex.structures.members import Batch
from foldlex.structures.schema import (
    SKIPPED,
    STRUCTURES,
    breaks_by_residue,
    plddt_by_residue,
    skipped_table,
    structures_table,
)
from foldlex.structures.skips import Cause, Skip, count_causes
from foldlex.structures.traces import Traces, build_traces

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

MOSTLY_MASKED = 0.5


@dataclass(frozen=True)
class Structures:
    """Protein chains, one a row of `table`, and the inputs that were left out."""

    table: pa.Table
    skipped: pa.Table

    def __len__(self) -> int:
        return self.table.num_rows

    def __repr__(self) -> str:
        return f"<Structures: {len(self):,} chains, {self.skipped.num_rows:,} skipped>"

    @cached_property
    def ids(self) -> list[str]:
        return self.table["id"].to_pylist()

    @classmethod
    def from_batch(cls, batch: Batch) -> "Structures":
        """Log what was left out; raise `InputError` if that was everything."""
        _report(batch.skips, len(batch.members))
        return cls(structures_table(batch), skipped_table(batch.skips))

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame") -> "Structures":
        """Chains from the columns `id`, `sequence` and `ca`, in the frame's order.

        Each `ca` is an (L, 3) or flat array in Å. The other columns of `table` are optional.
        """
        if not len(frame):
            raise InputError("the input holds no structures")
        frame = frame[[name for name in COLUMNS if name in frame]]
        try:
            if "ca" in frame:
                frame = frame.assign(ca=[_flat(ca) for ca in frame["ca"]])
            table = pa.Table.from_pandas(frame, preserve_index=False)
        except (ValueError, TypeError) as error:
            raise InputError(f"the data frame cannot be used: {error}") from error
        batch = batch_from_table(table, "the data frame", None).without_long_chains()
        if repeated := [k for k, n in Counter(m.id for m in batch.members).items() if n > 1]:
            raise InputError(f"the data frame has several rows with the id '{repeated[0]}'")
        return cls.from_batch(batch)

    def to_frame(self) -> "pd.DataFrame":
        return self.table.to_pandas()

    def take(self, rows: ArrayLike) -> "Structures":
        """The chains with these indices, or those flagged in a boolean array."""
        rows = np.asarray(rows)
        indices = np.arange(len(self))[rows if rows.size else slice(0)]
        return Structures(take_rows(self.table, indices), self.skipped)

    def require_length(self, minimum: int, *, quiet: bool = False) -> "Structures":
        """Move the chains with fewer than `minimum` unmasked residues to `skipped`.

        Unless `quiet`, logs them, and raises `InputError` if none is left.
        """
        lengths = ragged_values(self.table["sequence"], np.uint8)[1]
        offsets = offsets_of(lengths)
        masked = counts_of(masked_residues(plddt_by_residue(self.table, offsets), offsets), offsets)
        short = lengths - masked < minimum
        if not short.any():
            return self
        files = self.table["file"].to_pylist()
        skips = [
            Skip(self.ids[row], files[row], *_why_short(lengths[row], masked[row], minimum))
            for row in np.flatnonzero(short)
        ]
        if not quiet:
            _report(skips, len(self) - len(skips))
        skipped = pa.concat_tables([self.skipped, skipped_table(skips)])
        return Structures(self.take(~short).table, skipped)

    def failures(self) -> tuple[list[str], list[str]]:
        """The ids and causes of what was skipped, but for duplicates and what was not asked for."""
        meant = (Cause.DUPLICATE, Cause.EXCLUDED, Cause.OTHER_CHAIN, Cause.OTHER_FILE)
        ids, causes = (self.skipped[name].to_pylist() for name in ("id", "cause"))
        rows = [row for row, cause in enumerate(causes) if cause not in meant]
        return [ids[row] for row in rows], [causes[row] for row in rows]

    def traces(self) -> Traces:
        """The confident residues of every chain, in the order of `table`."""
        letters, lengths = ragged_values(self.table["sequence"], np.uint8)
        offsets = offsets_of(lengths)
        ca = ragged_values(self.table["ca"], np.float32)[0].reshape(-1, 3)
        masked = masked_residues(plddt_by_residue(self.table, offsets), offsets)
        breaks = breaks_by_residue(self.table, offsets)
        # Copies, so that callers may change the arrays and kernels see one kind of array.
        return build_traces(offsets, ca.copy(), letters.copy(), breaks, masked)

    def write(self, path: str | os.PathLike[str], provenance: Provenance | None = None) -> None:
        """Write the chains as Parquet, which `read_structures` reads back, or as TSV."""
        with table_writer(Path(path), STRUCTURES, provenance) as append:
            for start in range(0, len(self), BATCH_ROWS):
                append(self.table[start : start + BATCH_ROWS])

    def write_skipped(self, path: str | os.PathLike[str]) -> None:
        write_table(self.skipped, Path(path), SKIPPED)


def _flat(ca: ArrayLike) -> np.ndarray:
    array = np.asarray(ca, np.float32)
    if array.ndim != 1 and array.shape[1:] != (3,):
        raise ValueError(f"coordinates have the shape {array.shape}, not (residues, 3)")
    return array.ravel()


def _why_short(length: int, masked: int, minimum: int) -> tuple[str, str]:
    if masked == length or (length >= minimum and masked > MOSTLY_MASKED * length):
        detail = f"{masked} of {length} residues are masked for pLDDT under {CONFIDENT:g}"
        return Cause.DISORDERED.value, detail
    return Cause.TOO_SHORT.value, f"{length - masked} usable residues; {minimum} are needed"


def _report(skips: list[Skip], usable: int) -> None:
    if not usable and not skips:
        raise InputError("the input holds no structures")
    if not usable:
        examples = {skip.cause: f"\n  {skip.file or skip.id}: {skip.detail}" for skip in skips}
        raise InputError(
            f"no usable protein chain: {count_causes(skips)}{''.join(examples.values())}"
        )
    if skips:
        log.warning("Skipped %s", count_causes(skips))
