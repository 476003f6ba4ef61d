"""Read chains from a Parquet table or a data frame that has `id`, `sequence` and `ca`."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Offsets
from foldlex.io.batches import BATCH_ROWS
from foldlex.io.columns import is_valid, number_column, ragged_values
from foldlex.io.tables import open_parquet
from foldlex.structures.listing import InputFile
from foldlex.structures.members import Batch, Member, Source, accession_in
from foldlex.structures.residues import NO_INSERTION, Residues
from foldlex.structures.schema import STRUCTURES, breaks_by_residue, by_residue, plddt_by_residue
from foldlex.structures.skips import Cause
from foldlex.structures.traces import plain_letters, positions_in_chain

REQUIRED = ("id", "sequence", "ca")
COLUMNS = [name for name in STRUCTURES.schema.names if name not in ("length", "masked_share")]
VALUES_A_RESIDUE = {
    "ca": (3, np.float32),
    "residue_numbers": (1, np.int32),
    "insertion_codes": (1, np.uint8),
    "plddt": (1, np.float32),
}


def read_structure_table(file: InputFile) -> Batch:
    if file.path.endswith(".pack"):  # An index's members.
        from foldlex.io.packed_tables import PackedTable
        from foldlex.io.packs import Pack

        members = PackedTable(Pack(Path(file.path)), "structures").whole()
        return batch_from_table(members, file.relative, file.path)
    batches, top = [], 0
    with open_parquet(Path(file.path)) as parquet:
        names = [name for name in COLUMNS if name in parquet.schema_arrow.names]
        for rows in parquet.iter_batches(BATCH_ROWS, columns=names):
            batches.append(
                batch_from_table(pa.Table.from_batches([rows]), file.relative, file.path, top)
            )
            top += len(rows)
    if not batches:
        return batch_from_table(
            pa.Table.from_batches([], STRUCTURES.schema), file.relative, file.path
        )
    return Batch.concatenate(batches)


def batch_from_table(table: pa.Table, relative: str, path: str | None, top: int = 0) -> Batch:
    """The usable rows of `table`, with breaks found for those that list none."""
    table = _typed(table, path or relative)
    members = _members(table, relative, path, top)
    problems = _problems(table, members)
    skips = [members[row].skip(Cause.DAMAGED, problems[row]) for row in sorted(problems)]
    if problems:
        rows = np.setdiff1d(np.arange(len(members)), list(problems))
        table, members = table.take(number_column(rows)), [members[row] for row in rows]
    sequences, lengths = ragged_values(table["sequence"], np.uint8)
    offsets = offsets_of(lengths)
    residues = Residues(
        offsets,
        ragged_values(table["ca"], np.float32)[0].reshape(-1, 3),
        plain_letters(sequences.tobytes()),
        by_residue(table["residue_numbers"], offsets, positions_in_chain(offsets) + 1),
        by_residue(table["insertion_codes"], offsets, np.full(offsets[-1], NO_INSERTION, np.uint8)),
        _on_scale_of_100(plddt_by_residue(table, offsets), offsets),
        breaks_by_residue(table, offsets),
    )
    residues = residues.without_missing().with_breaks_found(~is_valid(table["breaks"]))
    return Batch(members, residues, skips).without_bad_coordinates()


def _typed(table: pa.Table, label: str) -> pa.Table:
    """`table` with each of `COLUMNS` in its declared type, null where it has no such column."""
    if missing := [name for name in REQUIRED if name not in table.column_names]:
        raise InputError(
            f"{label} has no column {', '.join(missing)}; it needs id, sequence and ca"
        )
    if twice := [name for name in COLUMNS if table.column_names.count(name) > 1]:
        raise InputError(f"{label} has two columns named {twice[0]}")
    columns = []
    for name in COLUMNS:
        wanted = STRUCTURES.schema.field(name).type
        column = table[name] if name in table.column_names else pa.nulls(len(table), wanted)
        try:
            columns.append(column if column.type == wanted else column.cast(wanted))
        except pa.ArrowException as error:
            raise InputError(f"{label}: column {name} is {column.type}, not {wanted}") from error
    return pa.Table.from_arrays(columns, names=COLUMNS)


def _members(table: pa.Table, relative: str, path: str | None, top: int) -> list[Member]:
    texts = (table[name].to_pylist() for name in ("id", "file", "chain", "accession"))
    return [
        Member(
            name or f"row {row + 1}",
            file or path,
            chain,
            accession or accession_in(name or ""),
            Source(
                name or "", f"{relative}/{name}", f"{path or relative}/{name}", row, in_table=True
            ),
            name or "",
        )
        for row, (name, file, chain, accession) in enumerate(zip(*texts, strict=True), top)
    ]


def _problems(table: pa.Table, members: list[Member]) -> dict[int, str]:
    problems = {row: "no id" for row, member in enumerate(members) if not member.source.name}
    lengths = ragged_values(table["sequence"], np.uint8)[1]
    for name, (width, dtype) in VALUES_A_RESIDUE.items():
        counts = ragged_values(table[name], dtype)[1]
        wrong = (counts != width * lengths) & ((counts > 0) | (name in REQUIRED))
        for row in np.flatnonzero(wrong).tolist():
            problems.setdefault(row, f"{name} has {counts[row]} values for {lengths[row]} residues")
    return problems


def _on_scale_of_100(plddt: NDArray[np.float32], offsets: Offsets) -> NDArray[np.float32]:
    """Fractions are scaled; a chain with nothing but 0 and 1 has flags, not pLDDT."""
    if not (plddt <= 1).any():
        return plddt
    fractions = counts_of((plddt > 0) & (plddt < 1), offsets) > 0
    scale = np.where(counts_of(plddt > 1, offsets) > 0, 1, np.where(fractions, 100, np.nan))
    return plddt * np.repeat(scale.astype(np.float32), np.diff(offsets))
