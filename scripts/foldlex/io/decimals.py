"""Numbers as people write them: with a decimal point or comma, and with thousands grouped."""

import re
from collections.abc import Iterable

_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ \u00a0\u2009\u202f'’](?=\d{3}(?!\d))")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)  # Such as 23.800 or 1,500.
_OTHER_MARK = {".": ",", ",": "."}
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}


class AmbiguousNumber(ValueError):
    """A number's point or comma may be a decimal mark, or may group thousands."""

    def __init__(self, cell: str) -> None:
        whole, decimal = re.sub("[.,]", "", cell), cell.replace(",", ".").rstrip("0").rstrip(".")
        super().__init__(
            f"'{cell}' is ambiguous: it may mean {whole} or {decimal}; "
            "save the numbers with one decimal mark, and without thousands separators"
        )


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return parse_number(cell, ".") is not None


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells use beyond doubt.

    >>> marks_shown(["1,5", "23.800", "12 050", "word"])
    {','}
    """
    fitting = (_fitting_marks(_tidy(cell)) for cell in set(cells))
    return {marks[0] for marks in fitting if len(marks) == 1}


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark of these cells from one table, or None if that cannot be told.

    Where no cell shows it, it is a point. Semicolons are the separator where it is a comma, but
    are used elsewhere too, so between them only a comma is trusted.
    """
    cells = set(cells)
    if shown := marks_shown(cells):
        return shown.pop() if len(shown) == 1 else None
    used = {mark for cell in cells if _EITHER_WAY.fullmatch(cell) for mark in ".," if mark in cell}
    usual = "," if separator == ";" else "."
    return usual if used <= {usual} else None


def parse_number(cell: str, mark: str | None) -> float | None:
    """The value of a cell, or None if it is no finite number.

    `mark` settles a cell that could be read both ways. Without it, that raises `AmbiguousNumber`.

    >>> [parse_number(cell, ",") for cell in ("23.800", "12 050", "1.234,5", "0.9", "high")]
    [23800.0, 12050.0, 1234.5, 0.9, None]
    """
    text = _tidy(cell)
    if not (marks := _fitting_marks(text)):
        return None
    if mark is None and _EITHER_WAY.fullmatch(text):
        raise AmbiguousNumber(text)
    chosen = mark if mark in marks else marks[0]
    return float(text.replace(_OTHER_MARK[chosen], "").replace(chosen, "."))


def _tidy(cell: str) -> str:
    return _SPACED_THOUSANDS.sub("", cell.strip()).replace("\N{MINUS SIGN}", "-")


def _fitting_marks(text: str) -> list[str]:
    marks = [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
    if len(marks) == 2 and "e" in text.lower():  # 1.234e-5 has no thousands.
        return [mark for mark in marks if mark in text] or marks
    return marks
