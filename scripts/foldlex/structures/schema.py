"""The tables that reading writes, and the conversion between them and `Chains`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Float32s, Mask, Offsets
from foldlex.io.columns import (
    CHUNK_ROWS,
    is_valid,
    number_column,
    numbers_of,
    ragged_column,
    ragged_values,
    text_column,
    text_table,
)
from foldlex.io.mapped import Overflow, releasing
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import TableKind, check_table_path, side_table_path, side_tables
from foldlex.structures.chains import NO_INSERTION, ChainInfo, Chains, Origin, Residues
from foldlex.structures.confidence import Evidence, masked_residues
from foldlex.structures.naming import accession_in, structure_of
from foldlex.structures.settings import MIN_PLDDT
from foldlex.structures.skips import Cause, Skip
from foldlex.structures.traces import plain_letters, positions_in_chain

# The columns that every structures table has, whichever version wrote it.
BASE_STRUCTURES = TableKind(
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
STRUCTURES = TableKind(
    "structures",
    pa.schema(
        [
            *BASE_STRUCTURES.schema,
            ("structure", pa.string()),  # The id without its chain.
            ("min_plddt", pa.float32()),  # The threshold of masking; null without pLDDT.
            ("plddt_evidence", pa.string()),  # Why the B-factor column is or is not pLDDT.
            ("b_factors", pa.list_(pa.float32())),  # That column, where it is not pLDDT.
            ("cut_from", pa.string()),  # The id of a domain's whole chain; null if never cut.
        ]
    ),
)
SKIPPED = TableKind(
    "skipped", pa.schema([(name, pa.string()) for name in Skip._fields]), further=()
)

REQUIRED = ("id", "sequence", "ca")
INPUT_COLUMNS = [name for name in STRUCTURES.schema.names if name not in ("length", "masked_share")]
VALUES_PER_RESIDUE = {
    "ca": (3, np.float32),
    "residue_numbers": (1, np.int32),
    "insertion_codes": (1, np.uint8),
    "plddt": (1, np.float32),
    "b_factors": (1, np.float32),
}


def skipped_table(skips: Sequence[Skip]) -> pa.Table:
    """`skips` as a `SKIPPED` table."""
    return text_table(skips, SKIPPED.schema)


def checked_skipped_path(output: Path, skipped: Path | None, *other_outputs: Path | None) -> Path:
    """Where the table of skips goes, once it is clear that no output replaces a user's file."""
    implied = {} if skipped else side_tables(output, {"skipped": SKIPPED})
    check_outputs([output, skipped, *other_outputs], implied)
    check_table_path(skipped := skipped or side_table_path(output, "skipped"))
    return skipped


def skips_in(table: pa.Table) -> list[Skip]:
    """The rows of a `SKIPPED` table."""
    columns = [table[name].to_pylist() for name in Skip._fields]
    return [Skip(*row) for row in zip(*columns, strict=True)]


def up_to_date(table: pa.Table) -> pa.Table:
    """A structures table of foldlex 0.1 with the columns added since; any other as it is."""
    if "cut_from" in table.column_names:
        return table
    names = zip(*(table[name].to_pylist() for name in ("id", "chain", "file")), strict=True)
    has_plddt = is_valid(table["plddt"])
    added = {
        "structure": text_column([structure_of(*row) for row in names]),
        "min_plddt": number_column(np.full(len(table), MIN_PLDDT, np.float32), has_plddt),
        "plddt_evidence": text_column([Evidence.TABLE] * len(table)),
        "b_factors": pa.nulls(len(table), pa.list_(pa.float32())),
        "cut_from": pa.nulls(len(table), pa.string()),
    }
    for name, column in added.items():
        if name not in table.column_names:
            table = table.append_column(name, column)
    return table


def by_residue(column: pa.ChunkedArray, offsets: Offsets, default: NDArray[Any]) -> NDArray[Any]:
    """A column of one value a residue, written over `default` for the chains that have it."""
    values, counts = ragged_values(column, default.dtype.type)
    if len(values):
        default[np.repeat(counts > 0, np.diff(offsets))] = values
    return default


def plddt_by_residue(table: pa.Table, offsets: Offsets) -> Float32s:
    """The pLDDT of each residue of a structures table; NaN where there is none."""
    return by_residue(table["plddt"], offsets, np.full(offsets[-1], np.nan, np.float32))


def masked_by_residue(table: pa.Table, offsets: Offsets) -> Mask:
    """Which residues of a structures table are masked for low pLDDT."""
    thresholds = numbers_of(up_to_date(table)["min_plddt"])
    return masked_residues(plddt_by_residue(table, offsets), offsets, thresholds)


def breaks_by_residue(table: pa.Table, offsets: Offsets) -> Mask:
    """Which residues of a structures table are not bonded to the one before."""
    positions, counts = ragged_values(table["breaks"], np.int32)
    inside = (positions > 1) & (positions <= np.repeat(np.diff(offsets), counts))
    breaks = np.zeros(offsets[-1], bool)
    breaks[(np.repeat(offsets[:-1], counts) + positions - 1)[inside]] = True
    return breaks


def table_from_chains(chains: Chains) -> pa.Table:
    """`chains` as a `STRUCTURES` table."""
    chunks, overflow = [], Overflow()
    for top in releasing(range(0, max(len(chains), 1), CHUNK_ROWS)):
        residues = chains.residues.between(top, top + CHUNK_ROWS)
        chunks.append(_chunk(chains.info[top : top + CHUNK_ROWS], residues, overflow))
    return pa.concat_tables(chunks)


def _chunk(info: list[ChainInfo], residues: Residues, overflow: Overflow) -> pa.Table:
    """Most columns share the memory of `residues`; `overflow` keeps those that cannot."""
    offsets, lengths, values = residues.offsets, residues.lengths, residues.b_factors

    def where(chains: Mask, items: NDArray[Any]) -> pa.Array:
        kept = items if chains.all() else overflow.keep(items[np.repeat(chains, lengths)])
        return ragged_column(kept, offsets_of(np.where(chains, lengths, 0)), chains)

    thresholds = np.array([each.min_plddt for each in info], np.float32)  # None becomes NaN.
    has_plddt = ~np.isnan(thresholds)
    has_values = counts_of(np.isnan(values), offsets) < lengths
    has_codes = counts_of(residues.insertion_codes != NO_INSERTION, offsets) > 0
    break_counts = counts_of(residues.breaks, offsets)
    breaks = np.flatnonzero(residues.breaks) - np.repeat(offsets[:-1], break_counts) + 1
    masked = counts_of(masked_residues(values, offsets, thresholds), offsets)
    texts = ("id", "file", "chain", "accession", "structure", "plddt_evidence", "cut_from")
    columns = {
        **{name: text_column([getattr(each, name) for each in info]) for name in texts},
        "length": number_column(lengths.astype(np.int32)),
        "sequence": ragged_column(residues.letters, offsets),
        "ca": ragged_column(residues.ca.reshape(-1), 3 * offsets),
        "residue_numbers": ragged_column(residues.numbers, offsets),
        "insertion_codes": where(has_codes, residues.insertion_codes),
        "plddt": where(has_plddt, values),
        "breaks": ragged_column(breaks.astype(np.int32), offsets_of(break_counts)),
        "masked_share": number_column((masked / lengths).astype(np.float32)),
        "min_plddt": number_column(thresholds, has_plddt),
        "b_factors": where(has_values & ~has_plddt, values),
    }
    schema = STRUCTURES.schema
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)


def chains_from_table(table: pa.Table, name: str, path: str | None = None, top: int = 0) -> Chains:
    """The usable rows of any table with `id`, `sequence` and `ca`; the others are skipped.

    `name` and `path` are the table's, and `top` is the number of rows that came before these.
    Breaks are found for the rows that list none.
    """
    table = _typed(table, path or name)
    info = _chain_info(table, name, path, top)
    problems = _problems(table, info)
    skips = [info[row].skip(Cause.DAMAGED, problems[row]) for row in sorted(problems)]
    if problems:
        rows = np.setdiff1d(np.arange(len(info)), list(problems))
        table, info = table.take(number_column(rows)), [info[row] for row in rows]
    sequences, lengths = ragged_values(table["sequence"], np.uint8)
    offsets = offsets_of(lengths)
    plddt = _on_scale_of_100(plddt_by_residue(table, offsets), offsets)
    has_plddt = counts_of(np.isnan(plddt), offsets) < lengths
    for row in np.flatnonzero(has_plddt != is_valid(table["min_plddt"])).tolist():
        info[row] = info[row]._replace(min_plddt=MIN_PLDDT if has_plddt[row] else None)
    b_factors = by_residue(table["b_factors"], offsets, plddt.copy())
    residues = Residues(
        offsets,
        ragged_values(table["ca"], np.float32)[0].reshape(-1, 3),
        plain_letters(sequences.tobytes()),
        by_residue(table["residue_numbers"], offsets, positions_in_chain(offsets) + 1),
        by_residue(table["insertion_codes"], offsets, np.full(offsets[-1], NO_INSERTION, np.uint8)),
        np.where(np.repeat(has_plddt, lengths), plddt, b_factors),
        breaks_by_residue(table, offsets),
    )
    residues = residues.without_missing().with_breaks_found(~is_valid(table["breaks"]))
    faults = residues.faults()
    return Chains(info, residues, skips).drop(list(faults), Cause.DAMAGED, faults.__getitem__)


def chains_from_batches(tables: Iterable[pa.Table], name: str, path: str | None = None) -> Chains:
    """`chains_from_table` for a table that comes in batches, and need not fit in memory."""
    parts, top, overflow = [], 0, Overflow()
    for table in releasing(tables):
        parts.append(chains_from_table(table, name, path, top).kept_in(overflow))
        top += len(table)
    return Chains.concatenate(parts)


def _typed(table: pa.Table, label: str) -> pa.Table:
    """`table` with each input column in its declared type, null where it has no such column."""
    if missing := [name for name in REQUIRED if name not in table.column_names]:
        raise InputError(
            f"{label} has no column {', '.join(missing)}; it needs id, sequence and ca"
        )
    if twice := [name for name in INPUT_COLUMNS if table.column_names.count(name) > 1]:
        raise InputError(f"{label} has two columns named {twice[0]}")
    columns = []
    for name in INPUT_COLUMNS:
        wanted = STRUCTURES.schema.field(name).type
        column = table[name] if name in table.column_names else pa.nulls(len(table), wanted)
        try:
            columns.append(column if column.type == wanted else column.cast(wanted))
        except pa.ArrowException as error:
            if name in BASE_STRUCTURES.schema.names:
                raise InputError(
                    f"{label}: column {name} is {column.type}, not {wanted}"
                ) from error
            columns.append(pa.nulls(len(table), wanted))  # The user's column, with our name.
    return pa.Table.from_arrays(columns, names=INPUT_COLUMNS)


def _chain_info(table: pa.Table, name: str, path: str | None, top: int) -> list[ChainInfo]:
    names = ("id", "structure", "file", "chain", "accession", "min_plddt", "plddt_evidence")
    rows = zip(*(table[column].to_pylist() for column in (*names, "cut_from")), strict=True)
    info = []
    for row, cells in enumerate(rows, top):
        id_, structure, file, chain, accession, threshold, evidence, cut_from = cells
        id_ = id_ or ""
        origin = Origin(id_, f"{name}/{id_}", f"{path or name}/{id_}", row, in_table=True)
        info.append(
            ChainInfo(
                id_ or f"row {row + 1}",
                structure or structure_of(id_, chain, file),
                file or path,
                chain,
                accession or accession_in(id_),
                threshold,
                evidence or Evidence.TABLE,
                cut_from,
                origin,
            )
        )
    return info


def _problems(table: pa.Table, info: list[ChainInfo]) -> dict[int, str]:
    problems = {row: "no id" for row, each in enumerate(info) if not each.origin.name}
    lengths = ragged_values(table["sequence"], np.uint8)[1]
    for name, (width, dtype) in VALUES_PER_RESIDUE.items():
        counts = ragged_values(table[name], dtype)[1]
        wrong = (counts != width * lengths) & ((counts > 0) | (name in REQUIRED))
        for row in np.flatnonzero(wrong).tolist():
            problems.setdefault(row, f"{name} has {counts[row]} values for {lengths[row]} residues")
    return problems


def _on_scale_of_100(plddt: Float32s, offsets: Offsets) -> Float32s:
    """Fractions are scaled; a chain with nothing but 0 and 1 has flags, not pLDDT."""
    if not (plddt <= 1).any():
        return plddt
    fractions = counts_of((plddt > 0) & (plddt < 1), offsets) > 0
    scale = np.where(counts_of(plddt > 1, offsets) > 0, 1, np.where(fractions, 100, np.nan))
    return plddt * np.repeat(scale.astype(np.float32), np.diff(offsets))
