"""The user's own table about the structures."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foldlex.core.errors import InputError
from foldlex.io.sheets import Sheet, UnknownHeader, listed, read_sheet
from foldlex.report.columns import Column, Rows, picked
from foldlex.structures.labels import matching_rows

_ACCESSION_NAMES = ("accession", "entry", "uniprot", "uniprot_id", "protid")
_ID_NAMES = ("structure", "sid", "domain_id", *_ACCESSION_NAMES, "file", "domain", "name")
_NO_NUMBER = {"-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "nd", "n.d."}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
MOST_AS_CATEGORIES = 5  # A column of so few different numbers gets a colour for each.


@dataclass(frozen=True)
class Metadata:
    ids: list[str]
    columns: dict[str, list[str]]
    titles: dict[str, str]

    def rows_of(self, ids: Sequence[str], accessions: Sequence[str | None]) -> Rows:
        """Each structure's row or -1: by the table's ids, or else by its column of accessions."""
        rows = matching_rows(self.ids, ids, accessions)
        for name in filter(self.columns.__contains__, _ACCESSION_NAMES):
            rows = np.where(rows < 0, matching_rows(self.columns[name], ids, accessions), rows)
        return rows

    def to_columns(self, rows: Rows) -> list[Column]:
        """Those that have a value for some structure."""
        columns = (self._column(name, picked(cells, rows)) for name, cells in self.columns.items())
        return [column for column in columns if column.values]

    def _column(self, name: str, cells: list[str | None]) -> Column:
        """Among words, "none" or "NA" may be a value; a spreadsheet's #N/A never is."""
        is_scale = _as_numbers(list(set(filter(None, cells)))) is not None
        missing = _NO_NUMBER if is_scale else {"#n/a"}
        cells = [None if (cell or "").lower() in missing else cell for cell in cells]
        column = Column.of_text(name, self.titles[name], "Your metadata", cells)
        return replace(column, numbers=_as_numbers(column.values))


def read_metadata(
    path: Path, ids: Sequence[str] = (), accessions: Sequence[str | None] | None = None
) -> Metadata:
    """A row may be repeated, but an id may not have two different rows.

    The structures' `ids` and `accessions` tell the column of ids where its header does not.
    """
    try:
        sheet = read_sheet(path, {"id": _ID_NAMES})
    except UnknownHeader:
        sheet = read_sheet(path, {})
    key = _id_column(sheet, ids, accessions)
    others = {
        name: [cell.replace("\N{NO-BREAK SPACE}", " ") for cell in cells]
        for name, cells in sheet.columns.items()
        if name != key
    }
    if not others:
        raise InputError(f"{path} has no column besides the ids")
    first: dict[str, int] = {}
    for row, id_ in enumerate(sheet.columns[key]):
        earlier = first.setdefault(id_ or f"(blank, line {sheet.lines[row]})", row)
        if any(cells[earlier] != cells[row] for cells in others.values()):
            raise sheet.error(row, f"'{id_}' has other values on line {sheet.lines[earlier]}")
    rows = list(first.values())
    columns = {name: [cells[row] for row in rows] for name, cells in others.items()}
    return Metadata(list(first), columns, sheet.titles)


def _id_column(sheet: Sheet, ids: Sequence[str], accessions: Sequence[str | None] | None) -> str:
    def matches(cells: list[str]) -> int:
        return int(np.count_nonzero(matching_rows(cells, ids, accessions) >= 0))

    columns = sheet.columns
    if "id" in columns and matches(columns["id"]):
        return "id"
    counts = {name: matches(cells) for name, cells in columns.items()}
    if any(counts.values()):
        key = max(counts, key=counts.__getitem__)
        if matches([sheet.titles[key]]):
            raise InputError(f"{sheet.path} needs a header row above '{sheet.titles[key]}'")
        return key
    # Nothing matches, which the page will say of any column that can hold ids.
    rows = len(set(zip(*columns.values(), strict=True)))
    possible = (name for name, cells in columns.items() if 0 < rows == len(set(cells)))
    if fallback := "id" if "id" in columns else next(possible, None):
        return fallback
    raise InputError(f"{sheet.path}: no column holds ids; {listed(sheet.titles.values())}")


def _as_numbers(values: list[str]) -> list[float] | None:
    """A comma is a decimal mark, unless every comma could as well mark thousands.

    >>> _as_numbers(["1,5", "2", "3", "4", "5", "6", "NA"])
    [1.5, 2.0, 3.0, 4.0, 5.0, 6.0, nan]
    >>> _as_numbers(["1,500", "2", "3", "4", "5", "6"])
    """
    known = [value for value in values if value.lower() not in _NO_NUMBER]
    commas = [value for value in known if "," in value]
    if len(known) <= MOST_AS_CATEGORIES or not all(map(_NUMBER.fullmatch, known)):
        return None
    if commas and all(map(_THOUSANDS.fullmatch, commas)):
        return None
    return [math.nan if v.lower() in _NO_NUMBER else float(v.replace(",", ".")) for v in values]
