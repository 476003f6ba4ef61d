"""The rows of a table that may have no header, one at a time: it may have millions."""

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from foldlex.errors import InputError
from foldlex.files.sheets import COMMENT, column_name, plain_text
from foldlex.files.tables import PARQUET_SUFFIXES, read_parquet
from foldlex.files.text import read_text

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"
Row: TypeAlias = tuple[int, list[Any]]


class Cells:
    """A text file, a Parquet file or a data frame. Column names come as a first row."""

    def __init__(self, source: TableSource) -> None:
        self.table: pa.Table | None = None
        self.name, self.separator = "the data frame", ""
        if not isinstance(source, str | os.PathLike):
            is_matrix = set(source.index) == set(source.columns)
            frame = source.rename_axis("id").reset_index() if is_matrix else source
            try:
                self.table = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
            except (ValueError, TypeError) as error:
                raise InputError(f"the data frame cannot be used: {error}") from error
        elif Path(source).suffix.lower() in PARQUET_SUFFIXES:
            self.name, self.table = str(source), read_parquet(Path(source))
        else:
            self.name, self._text = str(source), read_text(Path(source))
            end = "".join(self._text[-100_000:].split("\n")[-20:])
            commonest = "\t" if "\t" in end else max(";,", key=end.count)
            self.separator = commonest if commonest in end else " "
            margin = rf"(?m)^{self.separator}"  # A sheet's empty first column.
            if not re.search(rf"(?m)^[^{self.separator}\r\n]", self._text):
                self._text = re.sub(margin, "", self._text)

    def __iter__(self) -> Iterator[Row]:
        """With their numbers; without comments, empty rows and titles."""
        if self.table is not None:
            yield 0, self.table.column_names
            batches = (batch.columns for batch in self.table.to_batches(10_000))
            rows = (
                row for some in batches for row in zip(*(c.to_pylist() for c in some), strict=True)
            )
            yield from enumerate(map(list, rows), 1)
            return
        lines = (line[1].rstrip(" ") for line in re.finditer(r"([^\r\n]*)(\r\n?|\n|$)", self._text))
        reader, least = csv.reader(lines, delimiter=self.separator, skipinitialspace=True), 2
        try:
            for row in reader:
                if sum(map(bool, row)) >= least and not COMMENT.match(row[0]):
                    least = 1
                    yield reader.line_num, row
        except csv.Error as error:
            raise self.error(reader.line_num, str(error)) from error

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.name}, {'line' if self.table is None else 'row'} {row}: {cause}")

    def number(self, cell: Any) -> float | None:
        """Between semicolons, a comma is a decimal mark."""
        try:
            return float(cell.replace(",", ".") if self.separator == ";" else cell)
        except (ValueError, TypeError):
            return None


def as_name(cell: Any) -> str:
    return "" if cell is None else plain_text(str(cell))


def as_heading(cell: Any) -> str:
    return column_name(as_name(cell))
