"""Read the queries, targets and scores of any table of hits."""

import re
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from foldlex.core.errors import InputError
from foldlex.io.columns import number_column, text_column
from foldlex.io.pair_tables import M8_COLUMNS, SCORES, read_pairs
from foldlex.io.sheets import plain_text
from foldlex.io.tables import PARQUET_SUFFIXES, read_parquet

LONGEST_HEADER = 100_000
_TWELVE_CELLS = re.compile(rb"([^\t]+\t){2}([-+.\deE]+\s+){9}[-+.\deE]+\s*")


def read_hits(path: Path, score: str | None = None) -> pa.Table:
    """`query`, `target` and one score, from Parquet or from any text that `read_pairs` takes."""
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return read_parquet(path, wanted_columns(pq.read_schema(path).names, score))
        with path.open("rb") as file:
            first = file.readline(LONGEST_HEADER)
        if _TWELVE_CELLS.fullmatch(first):
            return _read_tabs(path, list(M8_COLUMNS), score, header_rows=0)
        if first.startswith(b"query\ttarget\t") and b"\r" not in first.rstrip():
            with suppress(pa.ArrowInvalid):  # Then it was edited by hand.
                return _read_tabs(path, first.decode().rstrip().split("\t"), score, header_rows=1)
    except (pa.ArrowException, InputError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from error
    pairs = read_pairs(path, [score] if score else ())
    ids = text_column(pairs.ids)
    sides = (ids.take(number_column(side)) for side in (pairs.first, pairs.second))
    return pa.table(
        [*sides, number_column(pairs.values[:, 0])], ["query", "target", *pairs.columns]
    )


def wanted_columns(names: list[str], score: str | None) -> list[str]:
    score = score or next((name for name in SCORES if name in names), None)
    if score in (None, "query", "target") or not {"query", "target", score} <= set(names):
        raise InputError(
            f"hits need the columns query, target and {score or 'a score (name it)'}; "
            f"found {', '.join(names[:20])}"
        )
    return ["query", "target", str(score)]


def _read_tabs(path: Path, names: list[str], score: str | None, header_rows: int) -> pa.Table:
    """Tables as programs write them run to millions of rows, too many to read one by one."""
    wanted = wanted_columns(names, score)
    types = dict(zip(wanted, (pa.string(), pa.string(), pa.float64()), strict=True))
    table = csv.read_csv(
        path,
        csv.ReadOptions(column_names=names, skip_rows=header_rows),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(include_columns=wanted, column_types=types),
    )
    for side in (0, 1):
        ids = pc.dictionary_encode(table[side].combine_chunks())
        plain = text_column([plain_text(id_) for id_ in ids.dictionary.to_pylist()])
        table = table.set_column(side, wanted[side], plain.take(ids.indices))
    return table
