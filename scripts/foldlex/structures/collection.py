"""`Structures`: many protein chains in one Arrow table."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from foldlex.core.errors import InputError
from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Mask, Offsets, PathLike, Rows
from foldlex.core.wording import counted
from foldlex.io.columns import is_valid, ragged_values, take_rows
from foldlex.io.mapped import releasing
from foldlex.io.tables import BATCH_ROWS, Provenance, table_writer, write_table
from foldlex.structures import limits
from foldlex.structures.chains import Chains
from foldlex.structures.schema import (
    INPUT_COLUMNS,
    SKIPPED,
    STRUCTURES,
    breaks_by_residue,
    chains_from_table,
    masked_by_residue,
    skipped_table,
    skips_in,
    table_from_chains,
    up_to_date,
)
from foldlex.structures.skips import INTENDED, Cause, Skip, count_causes
from foldlex.structures.traces import Traces, build_traces

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

MOSTLY_MASKED = 0.5  # The share of masked residues above which a chain counts as disordered.


@dataclass(frozen=True)
class Structures:
    """Protein chains, one a row of `table`, and the inputs that were left out, in `skipped`.

    A table that an earlier foldlex wrote gains the columns that it lacks. The residues of a large
    set are mapped from a file, and take memory only as far as they are used: see `batches`.
    """

    table: pa.Table
    skipped: pa.Table

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", up_to_date(self.table))

    def __len__(self) -> int:
        return self.table.num_rows

    def __repr__(self) -> str:
        return f"<Structures: {counted(len(self), 'chain')}, {self.skipped.num_rows:,} skipped>"

    @cached_property
    def ids(self) -> list[str]:
        """The id of each chain."""
        return self.cells("id")

    def cells(self, column: str) -> list[Any]:
        """One column of `table`, as a list."""
        return [cell for batch in self.batches() for cell in batch.table[column].to_pylist()]

    @cached_property
    def lengths(self) -> Rows:
        """The number of residues in each chain, masked or not."""
        sequences = (batch.table["sequence"] for batch in self.batches())
        return np.concatenate([ragged_values(column, np.uint8)[1] for column in sequences])

    @property
    def offsets(self) -> Offsets:
        """Chain ``c`` is residues ``offsets[c]:offsets[c + 1]`` of all chains laid end to end."""
        return offsets_of(self.lengths)

    @property
    def is_cut(self) -> bool:
        """Whether the chains have been cut into domains."""
        return bool(is_valid(self.table["cut_from"]).any())

    @property
    def count_in_words(self) -> str:
        """Such as "3 chains", or "5 domains" once they are cut."""
        return counted(len(self), "domain" if self.is_cut else "chain")

    @classmethod
    def from_chains(cls, chains: Chains) -> "Structures":
        """The table of `chains`, and that of their skips."""
        return cls(table_from_chains(chains), skipped_table(chains.skips))

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame") -> "Structures":
        """Chains from the columns `id`, `sequence` and `ca`, in the frame's order.

        Each `ca` is an (L, 3) or flat array in Å. The other columns of `table` are optional.
        """
        return cls.from_chains(chains_from_frame(frame)).checked()

    def to_frame(self) -> "pd.DataFrame":
        """A data frame with a row for each chain."""
        return self.table.to_pandas()

    def take(self, rows: ArrayLike) -> "Structures":
        """The chains with these indices, or those flagged in a boolean array."""
        rows = np.asarray(rows)
        indices = np.arange(len(self))[rows] if rows.size else np.empty(0, np.int64)
        return Structures(take_rows(self.table, indices), self.skipped)

    def batches(self) -> Iterator["Structures"]:
        """Consecutive chains, a few thousand at a time and without `skipped`; at least once."""
        for top in releasing(range(0, max(len(self), 1), BATCH_ROWS)):
            yield Structures(self.table[top : top + BATCH_ROWS], self.skipped[:0])

    def skip(self, unwanted: Mask, why: Callable[[int], tuple[Cause, str]]) -> "Structures":
        """Move the flagged chains to `skipped`; `why` gives the cause and detail for a row."""
        if not unwanted.any():
            return self
        files, skips = self.cells("file"), []
        for row in np.flatnonzero(unwanted).tolist():
            cause, detail = why(row)
            skips.append(Skip(self.ids[row], files[row], cause.value, detail))
        skipped = pa.concat_tables([self.skipped, skipped_table(skips)])
        return Structures(self.take(~unwanted).table, skipped)

    def checked(self) -> "Structures":
        """The last step of reading: skip the chains that are too long, and log all skips.

        Raises `InputError` if no chain is left.
        """
        lengths, limit = self.lengths, limits.MAX_CHAIN_LENGTH
        kept = self.skip(
            lengths > limit,
            lambda row: (Cause.TOO_LONG, f"{lengths[row]:,} residues; the limit is {limit:,}"),
        )
        _report(skips_in(kept.skipped), len(kept))
        return kept

    def require_length(self, minimum: int, *, quiet: bool = False) -> "Structures":
        """Move the chains with fewer than `minimum` unmasked residues to `skipped`.

        Unless `quiet`, logs them, and raises `InputError` if none is left.
        """
        lengths = self.lengths
        masked_counts = np.concatenate([batch._masked_counts() for batch in self.batches()])

        def why(row: int) -> tuple[Cause, str]:
            length, masked = lengths[row], masked_counts[row]
            if masked == length or (length >= minimum and masked > MOSTLY_MASKED * length):
                threshold = self.table["min_plddt"][row].as_py()
                detail = f"{masked} of {length} residues are masked for pLDDT under {threshold:g}"
                return Cause.DISORDERED, detail
            return Cause.TOO_SHORT, f"{length - masked} usable residues; {minimum} are needed"

        kept = self.skip(lengths - masked_counts < minimum, why)
        if kept is not self and not quiet:
            _report(skips_in(kept.skipped[len(self.skipped) :]), len(kept))
        return kept

    def _masked_counts(self) -> Rows:
        offsets = self.offsets
        return counts_of(masked_by_residue(self.table, offsets), offsets)

    def failures(self) -> tuple[list[str], list[str]]:
        """The ids and causes of what was skipped, but for what was left out on purpose."""
        failed = [skip for skip in skips_in(self.skipped) if skip.cause not in INTENDED]
        return [skip.id for skip in failed], [skip.cause for skip in failed]

    def traces(self) -> Traces:
        """The confident residues of every chain, in the order of `table`."""
        offsets = self.offsets
        letters = ragged_values(self.table["sequence"], np.uint8)[0]
        ca = ragged_values(self.table["ca"], np.float32)[0].reshape(-1, 3)
        masked = masked_by_residue(self.table, offsets)
        breaks = breaks_by_residue(self.table, offsets)
        # Copies, so that callers may change the arrays and kernels see one kind of array.
        return build_traces(offsets, ca.copy(), letters.copy(), breaks, masked)

    def write(self, path: PathLike, provenance: Provenance | None = None) -> None:
        """Write the chains as Parquet, which `read_structures` reads back, or as TSV."""
        with table_writer(Path(path), STRUCTURES, provenance) as append:
            for batch in self.batches():
                append(batch.table)

    def write_skipped(self, path: PathLike) -> None:
        """Write the table of what was left out."""
        write_table(self.skipped, Path(path), SKIPPED)


def chains_from_frame(frame: "pd.DataFrame") -> Chains:
    """The rows of a data frame, as `Structures.from_frame` describes it."""
    if not len(frame):
        raise InputError("the input holds no structures")
    frame = frame[[name for name in INPUT_COLUMNS if name in frame]]
    if "structure" in frame and frame["structure"].map(type).ne(str).any():
        frame = frame.drop(columns="structure")  # Such as a column of parsed structures.
    try:
        if "ca" in frame:
            frame = frame.assign(ca=[_flat(ca) for ca in frame["ca"]])
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"the data frame cannot be used: {error}") from error
    chains = chains_from_table(table, "the data frame")
    for id_, count in Counter(info.id for info in chains.info).items():
        if count > 1:
            raise InputError(f"the data frame has several rows with the id '{id_}'")
    return chains


def _flat(ca: ArrayLike) -> np.ndarray:
    array = np.asarray(ca, np.float32)
    if array.ndim != 1 and array.shape[1:] != (3,):
        raise ValueError(f"coordinates have the shape {array.shape}, not (residues, 3)")
    return array.ravel()


def _report(skips: Sequence[Skip], usable: int) -> None:
    if not usable and not skips:
        raise InputError("the input holds no structures")
    if not usable:
        examples = {skip.cause: f"\n  {skip.file or skip.id}: {skip.detail}" for skip in skips}
        raise InputError(
            f"no usable protein chain: {count_causes(skips)}{''.join(examples.values())}"
        )
    if skips:
        log.warning("Skipped %s", count_causes(skips))
