"""The user's own table about the structures, whose columns colour the report's map."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import Rows
from foldlex.io.decimals import AmbiguousNumber, decimal_mark, is_number, marks_shown, parse_number
from foldlex.io.sheets import Sheet, listed, read_sheet
from foldlex.report.columns import Column, Ids, picked, picked_numbers
from foldlex.structures.labels import matching_rows

log = logging.getLogger(__name__)

_ACCESSION_NAMES = ("accession", "entry", "uniprot", "uniprot_id", "protid")
_ID_NAMES = ("structure", "sid", "domain_id", *_ACCESSION_NAMES, "file", "domain", "name")
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_NO_NUMBER = {"-", "?", "na", "n/a", "nan", "none", "null", "nd", "n.d.", *_SPREADSHEET_ERRORS}
MAX_CATEGORY_NUMBERS = 5  # A column of so few different numbers gets a colour for each.
_SAMPLED_ROWS = 1_000  # From which the table's decimal mark is told.
# A header whose last word says that whole numbers under it are names, and measure nothing.
_ID_HEADER = re.compile(
    r"(?<![a-z])"
    r"((tax|gene|pm)?ids?|identifier|accession|code|taxon|taxonomy|organism|species|entrez|gi"
    r"|pubmed|cluster|group|batch|plate)"
    r"([\W_]+(no|number))?\W*$"
)
_PERCENTAGE = re.compile(r"%|percent|pct")  # As in "% id", which is an identity.
_AS_TEXT = "The metadata's column '%s' is shown as text: %s"

_Cells = Sequence[str | None]


@dataclass(frozen=True)
class Names:
    """What a row of the user's may call each structure."""

    ids: Sequence[str] = ()
    accessions: _Cells | None = None
    wholes: Sequence[_Cells] = ()  # Ids of what it is a part of: its chain, then its complex.
    files: _Cells = ()  # Paths.

    def own_rows(self, cells: Sequence[str]) -> Rows:
        """Which of `cells` is each structure's own id or accession, or -1."""
        return matching_rows(cells, self.ids, self.accessions)

    def shared_rows(self, cells: Sequence[str]) -> Iterator[Rows]:
        """Likewise for each name that structures may share, the narrowest first.

        A file is named by the end of its path, with as many folders as a cell has.
        """
        depths = sorted({cell.count("/") + 1 for cell in cells}, reverse=True)
        paths = [(path or "").split("/") for path in self.files]
        ends = (["/".join(path[-depth:]) for path in paths] for depth in depths if paths)
        for names in chain(self.wholes, ends):
            distinct = Ids(list(dict.fromkeys(filter(None, names))))
            yield picked_numbers(matching_rows(cells, distinct.names), distinct.rows_of(names), -1)


@dataclass(frozen=True)
class Metadata:
    """A row for each id, with every other column as text."""

    ids: list[str]
    columns: dict[str, list[str]]
    titles: dict[str, str]  # Each column's name as it was typed.
    separator: str = ""  # Empty unless the table was text.

    def matches(self, names: Names) -> Rows:
        """(ways, structures) rows or -1: by id, by a column of accessions, then by file."""
        accessions = [self.columns[name] for name in _ACCESSION_NAMES if name in self.columns]
        own = map(names.own_rows, [self.ids, *accessions])
        return np.stack([*own, *names.shared_rows(self.ids)])

    def rows_of(self, names: Names) -> Rows:
        """Each structure's row or -1. A row for a chain comes before one for its whole file."""
        matches = self.matches(names)
        return matches[np.argmax(matches >= 0, axis=0), np.arange(len(names.ids))]

    def to_columns(self, rows: Rows) -> list[Column]:
        """The columns that have a value for some structure, given each structure's row."""
        columns = (self._column(name, picked(cells, rows)) for name, cells in self.columns.items())
        return [column for column in columns if column.values]

    def _column(self, name: str, cells: list[str | None]) -> Column:
        """Among words, "none" or "NA" may be a value; a spreadsheet's error never is."""
        numbers = self._numbers(name, set(filter(None, cells)))
        missing = _NO_NUMBER if numbers else _SPREADSHEET_ERRORS
        cells = [None if (cell or "").lower() in missing else cell for cell in cells]
        column = Column.of_text(name, self.titles[name], "Your metadata", cells)
        if not numbers:
            return column
        if _are_ids(column.title, numbers):  # pandas writes 9606.0, and a spreadsheet 9,606.
            ids = [cell if not cell or cell.isdigit() else f"{numbers[cell]:.0f}" for cell in cells]
            return Column.of_text(name, column.title, column.group, ids)
        return replace(column, numbers=[numbers[value] for value in column.values])

    def _numbers(self, name: str, values: set[str]) -> dict[str, float]:
        """The number of each value; empty unless the column is to be drawn on a scale."""
        known = [value for value in values if value.lower() not in _NO_NUMBER]
        words = sorted(value for value in known if not is_number(value))
        if len(known) - len(words) <= MAX_CATEGORY_NUMBERS:
            return {}
        if words:
            if 2 * len(words) < len(known):
                log.warning(_AS_TEXT, self.titles[name], f"'{words[0]}' is no number")
            return {}
        mark = self._decimal_mark(name)
        try:
            numbers = {value: parse_number(value, mark) for value in sorted(known)}
        except AmbiguousNumber as error:
            log.warning(_AS_TEXT, self.titles[name], error)
            return {}
        finite = {text: x for text, x in numbers.items() if x is not None and math.isfinite(x)}
        return finite if len(finite) == len(numbers) else {}

    def _decimal_mark(self, name: str) -> str | None:
        """A column's own cells tell its mark. If they do not, the other columns may."""
        cells = self.columns[name]
        if not self.separator:
            return decimal_mark(cells, "")
        if shown := marks_shown(cells):
            return shown.pop() if len(shown) == 1 else None
        usual = decimal_mark(cells, self.separator)
        samples = (column[:_SAMPLED_ROWS] for column in self.columns.values())
        elsewhere = marks_shown(chain.from_iterable(samples))
        if self.separator == ";" and len(elsewhere) == 1:
            return elsewhere.pop()
        # Between tabs, "1,2" in another column may be a list, so it only casts doubt.
        return None if elsewhere == {","} and self.separator != "," else usual


def _are_ids(title: str, numbers: dict[str, float]) -> bool:
    """Whether a column's numbers are names, as its header or a leading zero may show.

    >>> [_are_ids(title, {"9606": 9606.0}) for title in ("Organism (ID)", "GeneID", "Year", "% id")]
    [True, True, False, False]
    """
    if not all(number >= 0 and number.is_integer() for number in numbers.values()):
        return False
    if any(re.match(r"0\d\d", text) for text in numbers):
        return True
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()
    return bool(_ID_HEADER.search(words)) and not _PERCENTAGE.search(words)


def read_metadata(path: Path, names: Names | None = None) -> Metadata:
    """Read a table of metadata. A row may be repeated, but an id may not have two different rows.

    The structures' `names` tell the column of ids where its header does not.
    """
    known = names or Names()

    def check_first_rows(sheet: Sheet) -> None:
        _refuse_other_text(sheet)
        named = sheet.columns.get("id")
        is_settled = named and (not known.ids or _own_matches(named, known))
        # Otherwise further rows may show which column holds the ids, so any that could will do.
        if is_settled or not _possible_id_columns(sheet):
            _metadata_of(sheet, _id_column(sheet, known))

    sheet = read_sheet(path, {"id": _ID_NAMES}, guess=lambda _: {}, check=check_first_rows)
    _refuse_other_text(sheet)
    return _metadata_of(sheet, _id_column(sheet, known))


def _refuse_other_text(sheet: Sheet) -> None:
    """Prose and FASTA can be cut into cells too, so such a table must name its column of ids."""
    titles = list(sheet.titles.values())
    if "id" not in sheet.columns and (sheet.separator == " " or titles[0].startswith(">")):
        raise InputError(f"{sheet.path}: no column holds ids; {listed(titles)}")


def _metadata_of(sheet: Sheet, key: str) -> Metadata:
    others = {
        name: [cell.replace("\N{NO-BREAK SPACE}", " ") for cell in cells]
        for name, cells in sheet.columns.items()
        if name != key
    }
    if not others:
        raise InputError(f"{sheet.path} has no column besides the ids")
    first: dict[str, int] = {}
    for row, id_ in enumerate(sheet.columns[key]):
        earlier = first.setdefault(id_ or f"(blank, line {sheet.lines[row]})", row)
        if any(cells[earlier] != cells[row] for cells in others.values()):
            raise sheet.error(row, f"'{id_}' has other values on line {sheet.lines[earlier]}")
    rows = list(first.values())
    columns = {name: [cells[row] for row in rows] for name, cells in others.items()}
    return Metadata(list(first), columns, sheet.titles, sheet.separator)


def _own_matches(cells: list[str], names: Names) -> int:
    return int(np.count_nonzero(names.own_rows(cells) >= 0))


def _shared_matches(cells: list[str], names: Names) -> int:
    return max((int(np.count_nonzero(rows >= 0)) for rows in names.shared_rows(cells)), default=0)


def _id_column(sheet: Sheet, names: Names) -> str:
    """A column that names single structures is preferred to one that names their files."""
    columns = sheet.columns
    for matches in (_own_matches, _shared_matches):
        if "id" in columns and matches(columns["id"], names):
            return "id"
        counts = {name: matches(cells, names) for name, cells in columns.items()}
        if any(counts.values()):
            key = max(counts, key=counts.__getitem__)
            if matches([sheet.titles[key]], names):
                raise InputError(f"{sheet.path} needs a header row above '{sheet.titles[key]}'")
            return key
    # Nothing matches, which the page will say of any column that can hold ids.
    if possible := ["id"] if "id" in columns else _possible_id_columns(sheet):
        return possible[0]
    raise InputError(f"{sheet.path}: no column holds ids; {listed(sheet.titles.values())}")


def _possible_id_columns(sheet: Sheet) -> list[str]:
    """The columns that tell all different rows apart, and do not hold measurements."""
    rows = len(set(zip(*sheet.columns.values(), strict=True)))
    return [
        name
        for name, cells in sheet.columns.items()
        if 0 < rows == len(set(cells))
        and not (all(map(is_number, cells)) and not all(map(str.isdigit, cells)))
    ]
