"""Tables as tab- or comma-separated text that is safe in a spreadsheet, and reads back unchanged.

Two things protect a text cell, and `foldlex.io.sheets` undoes both. An apostrophe goes before a
cell that a spreadsheet would run as a formula. Quotes go around a cell that holds a separator, or
that a reader would trim or take for a comment.
"""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foldlex.io.columns import text_column

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
# A cell that already has apostrophes before its formula gets one more, so that one can be removed.
FORMULA_START = r"'*(?:[=@\t\r]|[+-][^0-9]|[+-].*[^0-9A-Za-z_., -])"
COMMENT_START = r"#(?:\s|#|$)|```"  # "#12" may be an id; a code fence may have been copied along.
BATCH_ROWS = 16_384


class TsvWriter:
    """Writes a header if it has a `schema`, then rows. Lists are joined by commas."""

    def __init__(self, path: Path, schema: pa.Schema | None = None, separator: str = "\t") -> None:
        self._separator = separator
        self._other_separators = "" if separator == "\t" else "\t;"  # They would win over commas.
        self._needs_quotes = re.compile(
            rf'^(?:\s|{COMMENT_START})|\s$|["\r\n{separator}{self._other_separators}]'
        )
        self._file = path.open("wb")
        if schema is not None:
            self.write_table(pa.table([text_column([name]) for name in schema.names], schema.names))

    def write_table(self, table: pa.Table) -> None:
        """Append rows. Nulls become empty cells."""
        for batch in table.to_batches(max_chunksize=BATCH_ROWS):
            columns = [_as_cells(column) for column in batch.columns]
            self._file.write(self._plain_lines(columns) or self._quoted_lines(columns))

    def close(self) -> None:
        """Finish the file."""
        self._file.close()

    def _plain_lines(self, columns: list[pa.Array]) -> pa.Buffer | None:
        """The rows as Arrow writes them, which is quick; or None if some cell needs quotes."""
        texts = [column for column in columns if _is_text(column)]
        if not all(pc.utf8_trim_whitespace(column).equals(column) for column in texts):
            return None
        if _is_text(columns[0]) and any(
            pc.any(pc.starts_with(columns[0], start)).as_py() for start in ("#", "```")
        ):
            return None
        for separator in self._other_separators:
            if any(pc.any(pc.match_substring(column, separator)).as_py() for column in texts):
                return None
        sink = pa.BufferOutputStream()
        options = csv.WriteOptions(
            include_header=False, delimiter=self._separator, quoting_style="none"
        )
        try:
            csv.write_csv(pa.table(columns, list(map(str, range(len(columns))))), sink, options)
        except pa.ArrowInvalid:
            return None
        return sink.getvalue()

    def _quoted_lines(self, columns: list[pa.Array]) -> bytes:
        """Neither Arrow nor `csv` can quote just the cells that we choose."""
        cells = [map(self._quoted, column.cast(pa.string()).to_pylist()) for column in columns]
        lines = (f"{self._separator.join(row)}\n" for row in zip(*cells, strict=True))
        return "".join(lines).encode()

    def _quoted(self, cell: str | None) -> str:
        return quoted(cell) if cell and self._needs_quotes.search(cell) else cell or ""


def quoted(cell: str) -> str:
    """A cell in quotes, with its own quotes doubled."""
    return '"{}"'.format(cell.replace('"', '""'))


def _is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _as_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type) or pa.types.is_fixed_size_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), text_column([","])[0])
    if _is_text(column):
        return pc.replace_substring_regex(column, f"^({FORMULA_START})", r"'\1")
    return column
