"""Tables as tab- or comma-separated text that is safe to open in a spreadsheet."""

import io
from csv import writer
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foldlex.io.columns import text_column

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA_START = r"[=@\t\r]|[+-][^0-9]|[+-].*[^0-9A-Za-z_., -]"


class TsvWriter:
    """Writes any header, then rows. Lists are joined by commas; nulls are empty cells."""

    def __init__(self, path: Path, schema: pa.Schema | None = None, separator: str = "\t") -> None:
        self._separator = separator
        self._file = path.open("wb")
        if schema is not None:
            self.write_table(pa.table([text_column([name]) for name in schema.names], schema.names))

    def write_table(self, table: pa.Table) -> None:
        for batch in table.to_batches(max_chunksize=16_384):
            cells = pa.table([_cells(column) for column in batch.columns], names=table.column_names)
            self._file.write(_lines(cells, self._separator))

    def close(self) -> None:
        self._file.close()


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type) or pa.types.is_fixed_size_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), text_column([","])[0])
    elif pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = pc.replace_substring_regex(column, f"^({FORMULA_START})", r"'\1")
    return column


def _lines(cells: pa.Table, separator: str) -> pa.Buffer | bytes:
    sink = pa.BufferOutputStream()
    options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    try:
        csv.write_csv(cells, sink, options)
        return sink.getvalue()
    except pa.ArrowInvalid:  # Some cell needs quotes, and Arrow would put them on all text.
        text = io.StringIO()
        rows = zip(*(column.cast(pa.string()).to_pylist() for column in cells.columns), strict=True)
        writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
        return text.getvalue().encode()
