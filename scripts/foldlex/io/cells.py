"""The rows of a table that may have no header, one at a time: it may have millions."""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.io.sheets import COMMENT, column_name, plain_text
from foldlex.io.tables import PARQUET_SUFFIXES, open_parquet, read_parquet
from foldlex.io.text import read_text

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"
Row: TypeAlias = tuple[int, list[Any]]

_ROWS_AT_A_TIME = 10_000


class Cells:
    """A text file, a Parquet file or a data frame. Column names come as a first row."""

    def __init__(self, source: TableSource) -> None:
        self._frame: pa.Table | None = None
        self.name, self.separator = "the data frame", ""
        if not isinstance(source, str | os.PathLike):
            is_matrix = set(source.index) == set(source.columns)
            frame = source.rename_axis("id").reset_index() if is_matrix else source
            try:
                self._frame = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
            except (ValueError, TypeError) as error:
                raise InputError(f"the data frame cannot be used: {error}") from error
        elif Path(source).suffix.lower() in PARQUET_SUFFIXES:
            self.name = str(source)
        else:
            self.name, self._text = str(source), read_text(Path(source))
            end = "".join(self._text[-100_000:].split("\n")[-20:])
            commonest = "\t" if "\t" in end else max(";,", key=end.count)
            self.separator = commonest if commonest in end else " "
            margin = rf"(?m)^{self.separator}"  # A sheet's empty first column.
            if not re.search(rf"(?m)^[^{self.separator}\r\n]", self._text):
                self._text = re.sub(margin, "", self._text)

    @property
    def is_text(self) -> bool:
        return bool(self.separator)

    def columns(self, places: list[int]) -> pa.Table:
        """Of a table that is not text. A Parquet file's other columns are not read."""
        if self._frame is not None:
            return self._frame.select(places)
        header = next(iter(self))[1]
        names = [header[place] for place in places]
        return read_parquet(Path(self.name), names).select(names)

    def __iter__(self) -> Iterator[Row]:
        """With their numbers; without comments, empty rows and titles."""
        if self.is_text:
            yield from self._lines()
        elif self._frame is not None:
            yield from _rows(self._frame.column_names, self._frame.to_batches(_ROWS_AT_A_TIME))
        else:
            with open_parquet(Path(self.name)) as file:
                yield from _rows(file.schema_arrow.names, file.iter_batches(_ROWS_AT_A_TIME))

    def _lines(self) -> Iterator[Row]:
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
        return InputError(f"{self.name}, {'line' if self.is_text else 'row'} {row}: {cause}")

    def number(self, cell: Any) -> float | None:
        """Between semicolons, a comma is a decimal mark."""
        try:
            return float(cell.replace(",", ".") if self.separator == ";" else cell)
        except (ValueError, TypeError):
            return None


def _rows(header: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[Row]:
    rows = (zip(*(c.to_pylist() for c in batch.columns), strict=True) for batch in batches)
    return enumerate(map(list, chain([header], chain.from_iterable(rows))))


def as_name(cell: Any) -> str:
    return "" if cell is None else plain_text(str(cell))


def as_heading(cell: Any) -> str:
    return column_name(as_name(cell))
