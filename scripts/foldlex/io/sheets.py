"""The one reader of users' tables: text as people type or save it, Parquet and data frames.

`UserTable` finds a table's separator and header from its first lines, so a wrong file is refused
at once, whatever its size. `read_sheet` gives a table's columns by name, as text.
"""

import csv
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.csv

from foldlex.core.errors import InputError
from foldlex.io.decimals import is_number
from foldlex.io.outputs import Recogniser, head_of
from foldlex.io.tables import BATCH_ROWS, PARQUET_SUFFIXES, open_parquet
from foldlex.io.text import GZIP_MAGIC, check_size, read_start, read_text
from foldlex.io.tsv import COMMENT_START, FORMULA_START, quoted

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"
Wanted: TypeAlias = Mapping[str, Sequence[str]]  # Each column's name, and its other names.
HeaderTest: TypeAlias = Callable[[list[str]], bool]  # Takes a row's cells as column names.

SEPARATORS = "\t;, |"  # Of those that fit a table equally well, the first is taken.
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
HEADER_WITHIN = 50  # Lines in which the header is looked for, below any title or comments.
MAX_SHEET_BYTES = 1_000_000_000  # For `read_sheet`, which takes about ten times that in memory.
HEAD_BYTES, HEAD_ROWS = 2_000_000, 1_000  # How much of a table's start is read at first.

_SNIFFED_LINES = 200
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_COMMENT = re.compile(COMMENT_START)
_GUARD = re.compile(f"^'(?={FORMULA_START})")
_NEEDLESS_QUOTES = re.compile(r'(?m)(^|[\t;, |])"\w+"([\t;, |]|\r?$)')


class UnknownHeader(InputError):
    """No line of `table` names the required columns."""

    table = ""


class Row(NamedTuple):
    """A table's row as text. `number` is its last line in a text file, and else counts rows."""

    number: int
    cells: list[str]


class UserTable:
    """A table of any size, of which only the first rows have been read.

    `head` holds those rows. The first is the row that `is_header` accepts, if there is one, or
    else the first with two cells. Column names of Parquet and data frames count as a first row.
    Text cells are trimmed, and comments, empty rows and repeated headers are left out.
    """

    def __init__(
        self, source: TableSource, is_header: HeaderTest, max_bytes: int | None = None
    ) -> None:
        self.separator = ""  # Empty unless the table is text.
        self._max_bytes = max_bytes
        self._frame: Any = None
        if not isinstance(source, str | os.PathLike):
            self.name, self._frame = "the data frame", source
        else:
            self.name, self._path = str(source), Path(source)
            if self._path.suffix.lower() not in PARQUET_SUFFIXES:
                self._open_text(is_header)
                return
        self.head = list(islice(self._typed_rows(), HEAD_ROWS))
        self.is_short = len(self.head) < HEAD_ROWS  # Whether `head` is the whole table.
        self.has_header = is_header(self.names)

    @property
    def names(self) -> list[str]:
        """The first row's cells as column names."""
        return list(map(column_name, self.head[0].cells)) if self.head else []

    def rows(self) -> Iterator[Row]:
        """Every row, from the first of `head` on. The rest is read only when it is reached."""
        yield from self.head
        if self.is_short:
            return
        if self.separator:
            text = self._text if self._is_whole else read_text(self._path, self._max_bytes)
            rows = self._text_rows(text)
        else:
            rows = self._typed_rows()
        yield from islice(rows, len(self.head), None)

    def columns(
        self, types: Mapping[int, pa.DataType], skip: int, decimal_mark: str = "."
    ) -> pa.Table | None:
        """Some columns, by position, read at Arrow's speed and without the first `skip` rows.

        Text is not trimmed. Gives None for an irregular table, whose fault `rows` can name.
        """
        with suppress(pa.ArrowException, KeyError, TypeError, ValueError):
            if self.separator:
                return self._text_columns(types, skip, decimal_mark)
            if self._frame is not None:
                found = [pa.array(self._frame.iloc[:, n], from_pandas=True) for n in types]
            else:
                names = [self.head[0].cells[n] for n in types]
                with open_parquet(self._path) as file:
                    found = file.read(names).select(names).columns
            cast = [column.cast(kind) for column, kind in zip(found, types.values(), strict=True)]
            return pa.table(cast, list(map(str, types)))
        return None

    def error(self, number: int, cause: str) -> InputError:
        """An error that names the table and one of its rows."""
        return InputError(f"{self.name}, {'line' if self.separator else 'row'} {number}: {cause}")

    def _open_text(self, is_header: HeaderTest) -> None:
        path = self._path
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise InputError(f"{path} is a workbook; save the sheet as CSV or TSV")
        if path.is_file():
            self._text, self._is_whole = read_start(path, HEAD_BYTES)
        else:  # A pipe can be read only once.
            self._text, self._is_whole = read_text(path, self._max_bytes), True
        if self._text.count("\0") > len(self._text) / 50:  # Some exports leave a stray one.
            raise InputError(f"{path} is not a text table; save it as CSV or TSV, in UTF-8")
        if not self._is_whole:
            self._text = self._text[: max(map(self._text.rfind, "\r\n")) + 1]
        lines = list(islice(_lines_of(self._text), _SNIFFED_LINES))
        self.separator, self._first_line = _sniff(lines, is_header)
        self.has_header = self._first_line > 0
        # Some programs quote all text. Their quotes do not say that the spaces inside are meant.
        self._quotes_protect = not _NEEDLESS_QUOTES.search("".join(lines))
        self._margin = 0
        self.head = list(islice(self._text_rows(self._text, self._is_whole), HEAD_ROWS))
        self.is_short = self._is_whole and len(self.head) < HEAD_ROWS
        if not self.head and not self._is_whole:
            raise InputError(f"{path} does not start like a table: no line has several columns")
        check_size(path, path.stat().st_size, self._max_bytes)
        # A sheet may have empty columns on its left.
        filled = (next(n for n, cell in enumerate(row.cells) if cell) for row in self.head)
        self._margin = min(filled, default=0)
        self.head = [Row(number, cells[self._margin :]) for number, cells in self.head]

    def _text_rows(self, text: str, is_whole: bool = True) -> Iterator[Row]:
        first: list[str] | None = None
        first_name = ""
        for number, cells, source in self._records(text, is_whole):
            filled = len(cells) - cells.count("")
            if not filled or (number != self._first_line and self._is_comment(cells, source)):
                continue
            if first is None:
                if not self.has_header and filled < 2:
                    continue  # A title.
                first, first_name = list(map(column_name, cells)), cells[0].lstrip("# ").lower()
            elif (
                self.has_header
                and cells[0].lstrip("# ").lower() == first_name
                and list(map(column_name, cells)) == first
            ):
                continue  # Tables were joined, each with its header.
            if any(cells[: self._margin]):
                raise self.error(number, "a cell stands left of the table")
            yield Row(number, cells[self._margin :])

    def _records(self, text: str, is_whole: bool) -> Iterator[tuple[int, list[str], str]]:
        """Each record's last line, its cells, and the text that they came from."""
        skipped = max(0, self._first_line - 1)
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in islice(_lines_of(text), skipped, None):
                taken.append(line)
                yield line

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True)
        try:
            for cells in reader:
                number, source = skipped + reader.line_num, "".join(taken)
                if len(taken) > 1 and source.count('"') % 2:
                    if not is_whole:
                        return
                    raise self.error(number - len(taken) + 1, "a quotation mark is never closed")
                taken.clear()
                if '"' in source or "'" in source:
                    yield number, [self._plain(cell, source) for cell in cells], source
                else:
                    yield number, list(map(str.strip, cells)), source
        except csv.Error as error:
            raise self.error(skipped + reader.line_num, str(error)) from error

    def _plain(self, cell: str, source: str) -> str:
        trimmed = cell.strip()
        is_exact = trimmed != cell and self._quotes_protect and quoted(cell) in source
        return unguarded(cell if is_exact else trimmed)

    def _is_comment(self, cells: list[str], source: str) -> bool:
        if not _COMMENT.match(cells[0]):
            return False
        return not (source.startswith('"') and any(cells[1:]))

    def _text_columns(
        self, types: Mapping[int, pa.DataType], skip: int, decimal_mark: str
    ) -> pa.Table | None:
        path = self._path
        if len(self.head) <= skip or not path.is_file() or head_of(path).startswith(GZIP_MAGIC):
            return None
        if not all(map(is_plain, self.head[skip].cells)):
            return None  # The row may start on an earlier line.
        names = [str(n) for n in range(-self._margin, len(self.head[0].cells))]
        return pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=self.head[skip].number - 1),
            pyarrow.csv.ParseOptions(delimiter=self.separator),
            pyarrow.csv.ConvertOptions(
                include_columns=list(map(str, types)),
                column_types={str(n): kind for n, kind in types.items()},
                decimal_point=decimal_mark,
            ),
        )

    def _typed_rows(self) -> Iterator[Row]:
        """The rows of Parquet or a data frame, whose text is exact and so is not trimmed."""
        for number, values in enumerate(
            self._parquet_values() if self._frame is None else _frame_values(self._frame)
        ):
            yield Row(number, ["" if value is None else str(value) for value in values])

    def _parquet_values(self) -> Iterator[Sequence[Any]]:
        with open_parquet(self._path) as file:
            # Coordinates and other arrays are no cells, and would be most of the file.
            names = [field.name for field in file.schema_arrow if not _holds_arrays(field.type)]
            # A cell takes about as much memory as one of 8 bytes in a text file.
            check_size(self.name, 8 * file.metadata.num_rows * len(names), self._max_bytes)
            yield names
            for batch in file.iter_batches(BATCH_ROWS, columns=names):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


@dataclass(frozen=True)
class Sheet:
    """A table's columns of text, by lower-case name, and the line that each row is on."""

    path: str  # Or "the data frame".
    columns: dict[str, list[str]]
    lines: list[int]
    titles: dict[str, str]  # Each column's name as it was typed; empty for an unheaded table.
    separator: str  # Empty unless the table is text.

    def error(self, row: int, cause: str) -> InputError:
        """An error that names the table and the line of a row."""
        unit = "line" if self.separator else "row"
        return InputError(f"{self.path}, {unit} {self.lines[row]}: {cause}")


def read_sheet(
    source: TableSource,
    required: Wanted,
    optional: Wanted | None = None,
    *,
    unheaded: Callable[[list[str]], Sequence[str] | None] | None = None,
    guess: Callable[[list[str]], Wanted | None] | None = None,
    check: Callable[[Sheet], object] | None = None,
) -> Sheet:
    """Read a table of up to `MAX_SHEET_BYTES`, every cell as text.

    `required` and `optional` map a column's name to its other accepted names, best first. The
    header is the first line that names every required column. Other columns are kept.

    If there is no such line, `unheaded` may give names for the first row's cells, which makes
    that row data. Or `guess` may take that row as the header, by giving what to use in place of
    `required` for its names. Otherwise `UnknownHeader` is raised.

    `check` is called with the first rows of a long table, and may refuse it before it is read.
    """
    table = UserTable(source, lambda names: _names_all(names, required), MAX_SHEET_BYTES)
    titles, header = table.head[0].cells if table.head else [], table.names
    skip = 1
    if not table.has_header:
        if titles and unheaded and (given := unheaded(titles)):
            titles, header, skip = [], list(given), 0
        elif titles and guess and (guessed := guess(header)) is not None:
            required = guessed
        else:
            raise _unknown_header(table, required)
    for name, others in {**required, **(optional or {})}.items():
        if found := next((other for other in (name, *others) if other in header), None):
            if header.count(found) > 1:
                raise InputError(f"{table.name}: two columns are named '{found}'")
            header[header.index(found)] = name
    if check and not table.is_short:
        check(_sheet_of(table, header, titles, table.head[skip:]))
    return _sheet_of(table, header, titles, islice(table.rows(), skip, None))


def tree_of(table: Path) -> Recogniser:
    """A recogniser for the Newick tree that was written beside a table of the same ids."""

    def is_ours(tree: Path) -> bool:
        with suppress(InputError, OSError):
            ids = read_sheet(table, {"id": (), "level": (), "cluster": ()}).columns["id"]
            leaves = re.findall(r"[(,](?:'((?:[^']|'')*)'|([\w.-]+)):", read_text(tree))
            names = {bare or in_quotes.replace("''", "'") for in_quotes, bare in leaves}
            return names == set(ids) and table.with_stem(f"{table.stem}.patterns").exists()
        return False

    return is_ours


def listed(titles: Iterable[str]) -> str:
    """A table's column names, for the end of an error message."""
    names = [repr(title[:40]) for title in titles if title.strip()]
    return f"the columns found are {', '.join(names[:20])}" if names else "no columns were found"


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from running it."""
    return _GUARD.sub("", cell) if cell.startswith("'") else cell


def is_plain(cell: str) -> bool:
    """Whether a text cell needs no quotes to keep its spaces and lines, or to be no comment."""
    return cell == cell.strip() and not _COMMENT.match(cell) and not ("\n" in cell or "\r" in cell)


def column_name(cell: str) -> str:
    """A header's cell in the form in which names are compared.

    >>> column_name("# PDB ID")
    'pdb_id'
    """
    return re.sub(r"[\s-]+", "_", cell.strip().lstrip("#").strip().lower())


def _names_all(header: list[str], required: Wanted) -> bool:
    return bool(required) and all(
        not {name, *others}.isdisjoint(header) for name, others in required.items()
    )


def _unknown_header(table: UserTable, required: Wanted) -> UnknownHeader:
    names = " and ".join(
        f"'{name}'" + (f" (or {', '.join(others)})" if others else "")
        for name, others in required.items()
    )
    found = listed(table.head[0].cells if table.head else [])
    error = UnknownHeader(f"{table.name}: no header row names the columns {names}; {found}")
    error.table = table.name
    return error


def _sheet_of(table: UserTable, header: list[str], titles: list[str], rows: Iterable[Row]) -> Sheet:
    width, lines, kept = len(header), [], []
    for number, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                raise table.error(number, "more cells than the header has names")
            cells = [*cells, *[""] * width][:width]
        lines.append(number)
        kept.append(cells)
    columns = {name: [cells[n] for cells in kept] for n, name in enumerate(header) if name}
    return Sheet(
        table.name, columns, lines, dict(zip(header, titles, strict=False)), table.separator
    )


def _lines_of(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _sniff(lines: list[str], is_header: HeaderTest) -> tuple[str, int]:
    """The separator, and the number of the header's line or 0.

    A line that `is_header` accepts tells the separator. Without one, the separator is that which
    cuts the most lines into the same number of cells.
    """
    widths: Counter[tuple[str, int]] = Counter()
    for line in _lines_of(re.sub(r'"[^"]*"', "quoted", "".join(lines))):
        if not _COMMENT.match(line):
            for separator in _possible_separators(line):
                if (width := len(_split(line, separator))) > 1:
                    widths[separator, width] += 1
    best = min(widths, key=lambda key: (-widths[key], SEPARATORS.index(key[0])), default=("\t", 1))
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        # Beside another separator, a space is part of a name such as "PDB ID".
        others = SEPARATORS.replace(" ", "") if re.search(r"[\t;,|]", line) else SEPARATORS
        for separator in best[0] + ("" if _COMMENT.match(line) else others):
            if is_header(list(map(column_name, _split(line, separator)))):
                return separator, number
    return best[0], 0


def _possible_separators(line: str) -> str:
    if "\t" in line:
        return "\t"
    if ";" in line and all(is_number(cell) for cell in line.split(";") if "," in cell):
        return ";"  # Any commas are decimal marks.
    return ";,|" if re.search("[;,]", line) else " |"


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip("\r\n ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A cell is too long.
        return []


def _holds_arrays(kind: pa.DataType) -> bool:
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return True
    return pa.types.is_nested(kind) and "string" not in str(kind)


def _frame_values(frame: "pd.DataFrame") -> Iterator[Sequence[Any]]:
    yield list(frame.columns)
    for start in range(0, len(frame), BATCH_ROWS):
        part = frame.iloc[start : start + BATCH_ROWS]
        yield from part.astype(object).where(part.notna(), None).to_numpy().tolist()
