"""Read a user's similarities: a table of pairs, or a labelled square matrix."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.io.cells import Cells, Row, TableSource, as_heading, as_name

SCORES = ("score", "cosine", "bits", "evalue")  # The first that a table has is the default.
LOWER_IS_BETTER = ("evalue", "e_value", "euclidean", "distance", "rmsd", "rank")
M8_COLUMNS = (
    "query", "target", "fident", "alnlen", "mismatch", "gapopen",
    "qstart", "qend", "tstart", "tend", "evalue", "bits",
)  # fmt: skip
_LARGEST = float(np.finfo(np.float32).max)
_ABSENT = ("", "na", "nan", "n/a", "#n/a", "-")  # In a matrix.
_LABELS = "a matrix needs the same labels down and across"
_SIDES = (("query", "qseqid", "source"), ("target", "sseqid", "subject"))


class PairTable(NamedTuple):
    ids: list[str]  # Ascending.
    first: NDArray[np.int32]
    second: NDArray[np.int32]
    values: NDArray[np.float64]  # (pairs, columns)
    columns: list[str]


def read_pairs(source: TableSource, scores: Sequence[str] | None = ()) -> PairTable:
    """The columns named in `scores`, or the usual one. With None, only an E-value, if any."""
    cells = Cells(source)
    rows = iter(cells)
    top = list(islice(rows, 2))
    if not top:
        raise InputError(f"{cells.name} holds no similarities")
    if _is_matrix(cells, top):
        if scores:
            raise InputError(f"{cells.name} is a matrix, so it has no column of scores to choose")
        return _matrix(cells, top[0][1], chain(top[1:], rows))
    number, first = top[0]
    header = [as_heading(cell).replace("e_value", "evalue") for cell in first]
    width = max(n for n, name in enumerate(header, 1) if name)
    if cells.is_text and width > 2 and cells.number(first[2]) is not None:
        if width not in (3, len(M8_COLUMNS)):
            raise cells.error(number, f"pairs with no header have 3 cells or BLAST's 12; {_LABELS}")
        header = ["query", "target", "score"] if width == 3 else list(M8_COLUMNS)
    else:
        top = top[1:]
    places = _places(header[:width], scores, cells, number)
    found = None
    if not cells.is_text:
        with suppress(pa.ArrowException, KeyError):  # Reading row by row will name the fault.
            found = _at_once(cells.columns(places))
    names, first_ids, second_ids, values = found or _by_row(cells, chain(top, rows), places, width)
    if not len(first_ids):
        raise InputError(f"{cells.name} holds no similarities")
    if (
        len(first_ids) <= width
        and all(cells.number(name) is not None for name in names)
        and not all(map(str.isdigit, names))
    ):
        raise cells.error(number, f"scores stand where ids should; {_LABELS}")
    if cells.is_text and {as_name(first[n]) for n in places[:2]} <= set(names):
        for place in places[2:]:
            _score(cells, number, first[place])  # Not a header after all, but a faulty pair.
    return _in_order(names, first_ids, second_ids, values, [header[n] for n in places[2:]])


def _places(header: list[str], scores: Sequence[str] | None, cells: Cells, row: int) -> list[int]:
    named = [[header.index(name) for name in names if name in header] for names in _SIDES]
    sides = [places[0] for places in named] if all(named) else [0, 1]
    others = [name for n, name in enumerate(header) if n not in sides]
    if scores is None:
        return sides + [n for n, name in enumerate(header) if name == "evalue"]
    usual = others if len(others) == 1 else [name for name in SCORES if name in others][:1]
    wanted = [as_heading(name).replace("e_value", "evalue") for name in scores] or usual
    if not wanted or any(others.count(name) != 1 for name in wanted):
        found = ", ".join(others[:20]) or "none"
        raise cells.error(row, f"pairs need two ids and a score (name one of: {found}); {_LABELS}")
    return sides + [header.index(name) for name in wanted]


def _at_once(table: pa.Table) -> tuple | None:
    ids = pa.chunked_array(
        [chunk for n in (0, 1) for chunk in table[n].cast("string").chunks], "string"
    )
    ids = ids.dictionary_encode().combine_chunks()
    numbers = [pc.cast(column, pa.float64()).combine_chunks() for column in table.columns[2:]]
    if not len(ids) or any(column.null_count for column in (ids, *numbers)):
        return None
    names = list(map(as_name, ids.dictionary.to_pylist()))
    values = np.reshape([np.from_dlpack(column) for column in numbers], (-1, len(table))).T
    if not all(names) or not (abs(values) <= _LARGEST).all():
        return None
    return names, *np.from_dlpack(ids.indices).reshape(2, -1), values


def _by_row(cells: Cells, rows: Iterator[Row], places: list[int], width: int) -> tuple:
    known: dict[Any, int] = {}
    ends, values = array("i"), array("d")
    for number, row in rows:
        if len(row) <= max(places) or any(row[width:]):
            raise cells.error(number, f"{len(row)} cells, where the first row has {width}")
        for place in places[:2]:
            if row[place] not in known:
                if not as_name(row[place]):
                    raise cells.error(number, "an id is missing")
                known[row[place]] = len(known)
            ends.append(known[row[place]])
        for place in places[2:]:
            values.append(_score(cells, number, row[place]))
    scores = np.reshape(values, (len(ends) // 2, len(places) - 2))
    return list(map(as_name, known)), *np.reshape(ends, (-1, 2)).T, scores


def _score(cells: Cells, row: int, cell: Any) -> float:
    value = cells.number(cell)
    if value is None or not abs(value) <= _LARGEST:
        shown = f"'{cell}' is not a finite number" if as_name(cell) else "a score is missing"
        raise cells.error(row, shown)
    return value


def _is_matrix(cells: Cells, top: list[Row]) -> bool:
    """The first row's label heads a column, and numbers follow it."""
    if len(top) < 2 or len(top[1][1]) < 2:
        return False
    header, row = ([as_name(cell) for cell in row] for _, row in top)
    if row[0] not in header or (cells.number(row[1]) is None and row[1].lower() not in _ABSENT):
        return False
    # Pairs of numbered items can look like that too, but their first cell is a number.
    return (row[0] in header[1:] and cells.number(header[0]) is None) or len(row) == len(header) + 1


def _matrix(cells: Cells, header: list[Any], rows: Iterator[Row]) -> PairTable:
    first = next(rows)
    names = [as_name(cell) for cell in header[len(first[1]) <= len(header) :]]
    while not names[-1]:
        names.pop()
    unread = {name: n for n, name in enumerate(names)}
    if len(unread) < len(names) or "" in unread:
        raise InputError(f"{cells.name}: each column of a matrix needs a name of its own")
    matrix = np.full((len(names), len(names)), np.nan, np.float32)
    for number, row in chain([first], rows):
        if (name := as_name(row[0])) not in unread:
            raise cells.error(number, f"'{name}' heads no column, or has a row already")
        if len(row) <= len(names) or any(row[len(names) + 1 :]):
            raise cells.error(number, f"{len(row) - 1} scores for {len(names)} columns")
        matrix[unread.pop(name)] = [
            np.nan
            if cell is None
            or cell != cell
            or (isinstance(cell, str) and cell.strip().lower() in _ABSENT)
            else _score(cells, number, cell)
            for cell in row[1 : len(names) + 1]
        ]
    if unread:
        raise InputError(f"{cells.name}: the matrix has no row for '{next(iter(unread))}'")
    down, across = np.nonzero(~np.isnan(matrix))
    return _in_order(names, down, across, matrix[down, across, None].astype(float), ["score"])


def _in_order(
    names: list[str], first: np.ndarray, second: np.ndarray, values: np.ndarray, columns: list[str]
) -> PairTable:
    rank = {name: n for n, name in enumerate(sorted(set(names)))}
    renumbered = np.array([rank[name] for name in names], np.int32)
    return PairTable(list(rank), renumbered[first], renumbered[second], values, columns)
