"""Tables that people type, or save from a spreadsheet."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from foldlex.core.errors import InputError
from foldlex.io.tables import PARQUET_SUFFIXES, read_parquet
from foldlex.io.text import read_text
from foldlex.io.tsv import FORMULA_START

if TYPE_CHECKING:
    import pandas as pd

SEPARATORS = "\t,;| "
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
HEADER_WITHIN = 50  # Lines in which the header is looked for, below any title or comments.
COMMENT = re.compile(r"#(\s|#|$)|```")  # "#12" may be an id; a code fence was copied along.
_GUARD = re.compile(f"^'(?={FORMULA_START})")

TableSource: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"
Wanted = Mapping[str, Sequence[str]]


class UnknownHeader(InputError):
    """No line names the required columns."""


@dataclass(frozen=True)
class Sheet:
    """Columns of text by lower-case name, and the line of the file that each row is on."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]
    titles: dict[str, str]  # Each column's name as it was typed.

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")


def read_sheet(path: Path, required: Wanted, optional: Wanted | None = None) -> Sheet:
    """Read a headed text table or a Parquet file, every cell as trimmed text.

    `required` and `optional` map a column's name to its other accepted names, best first.
    The header is the first line that names every required column, which also tells the
    separator. If none is required, it is the first line as wide as most. Other columns are kept.
    """
    if path.suffix.lower() in PARQUET_SUFFIXES:
        table = read_parquet(path)
        values = zip(*(column.to_pylist() for column in table.columns), strict=True)
        titles = table.column_names
        rows = {n: ["" if v is None else str(v) for v in row] for n, row in enumerate(values, 1)}
    else:
        titles, rows = _read_delimited(path, required)
    header = list(map(column_name, titles))
    if not _names_all(header, required):
        names = " and ".join(
            f"'{name}'" + (f" (or {', '.join(others)})" if others else "")
            for name, others in required.items()
        )
        raise UnknownHeader(f"{path}: no header row names the columns {names}; {listed(titles)}")
    for name, others in {**required, **(optional or {})}.items():
        if found := next((other for other in (name, *others) if other in header), None):
            if header.count(found) > 1:
                raise InputError(f"{path}: two columns are named '{found}'")
            header[header.index(found)] = name
    columns = {
        name: [row[i] if i < len(row) else "" for row in rows.values()]
        for i, name in enumerate(header)
        if name
    }
    return Sheet(path, columns, list(rows), dict(zip(header, map(plain_text, titles), strict=True)))


def listed(titles: Iterable[str]) -> str:
    """For an error's end."""
    names = [repr(title[:40]) for title in titles if title.strip()]
    return f"the columns found are {', '.join(names[:20])}" if names else "no columns were found"


def plain_text(cell: str) -> str:
    """Trimmed, and without the apostrophe that keeps a spreadsheet from running it."""
    return _GUARD.sub("", cell.strip())


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lstrip("#").strip().lower())


def _names_all(header: list[str], required: Wanted) -> bool:
    return all({name, *others} & set(header) for name, others in required.items())


def _read_delimited(path: Path, required: Wanted) -> tuple[list[str], dict[int, list[str]]]:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"{path} is a workbook; save the sheet as CSV or TSV")
    lines = io.StringIO(read_text(path), newline=None).readlines()
    split = []
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        # Beside another separator, a space is part of a name such as "PDB ID".
        for separator in SEPARATORS[:-1] if set(SEPARATORS[:-1]) & set(line) else SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:  # A cell too long for a name.
                continue
            header = [column_name(cell) for cell in cells]
            if required and _names_all(header, required):
                return cells, _read_rows(path, lines, number, separator, header)
            if separator != " " and sum(map(bool, header)) > 1 and not COMMENT.match(line):
                split.append((number, separator, cells))
    if not split:
        return [], {}
    widths = Counter((separator, len(cells)) for _, separator, cells in split)
    # Commas lose a tie, since titles and decimals have them too.
    number, separator, cells = max(split, key=lambda x: (widths[x[1], len(x[2])], x[1] != ","))
    header = list(map(column_name, cells))
    return cells, {} if required else _read_rows(path, lines, number, separator, header)


def _read_rows(
    path: Path, lines: list[str], header_line: int, separator: str, header: list[str]
) -> dict[int, list[str]]:
    reader = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True)
    rows, line = {}, header_line
    try:
        for cells in reader:
            row = [plain_text(cell) for cell in cells]
            first, line = line + 1, header_line + reader.line_num
            if "".join(lines[first - 1 : line]).count('"') % 2 and line > first:
                raise InputError(f"{path}, line {first}: a quotation mark is never closed")
            if not any(row) or COMMENT.match(row[0]) or list(map(column_name, row)) == header:
                continue
            if any(row[len(header) :]):
                raise InputError(f"{path}, line {line}: more cells than the header has names")
            rows[line] = row
    except csv.Error as error:
        raise InputError(f"{path}, line {header_line + reader.line_num}: {error}") from error
    return rows
