"""A user's scores between items: a table of pairs, BLAST's 12 columns, or a square matrix."""

import logging
import os
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldlex.core.errors import InputError
from foldlex.core.types import Float64s, Int32s
from foldlex.io.columns import numbers_of
from foldlex.io.decimals import AmbiguousNumber, decimal_mark, is_number, parse_number
from foldlex.io.score_directions import Direction, names_significance, score_direction
from foldlex.io.sheets import Row, TableSource, UserTable, column_name, is_plain, unguarded

log = logging.getLogger(__name__)

SCORES = ("score", "cosine", "bits", "evalue")  # The first that a table has is the default.
M8_COLUMNS = (
    "query", "target", "fident", "alnlen", "mismatch", "gapopen",
    "qstart", "qend", "tstart", "tend", "evalue", "bits",
)  # fmt: skip
_ID_COLUMNS = (("query", "qseqid", "source"), ("target", "sseqid", "subject"))
_MAX_SCORE = float(np.finfo(np.float32).max)
_ABSENT = frozenset(("", "na", "nan", "n/a", "#n/a", "-"))
_MATRIX_RULE = "a matrix needs the same labels down and across"
_SAMPLED_CELLS = 20_000  # From which the decimal mark is told.


class PairTable(NamedTuple):
    """Pair ``p`` joins ``ids[first[p]]`` and ``ids[second[p]]``, with the scores ``values[p]``."""

    ids: list[str]  # Ascending.
    first: Int32s
    second: Int32s
    values: Float64s  # (pairs, columns)
    columns: list[str]  # The name is empty where no header gave one.
    titles: list[str]  # The same as the user typed them, for messages.

    def direction(self, column: int, stated: bool | None, options: tuple[str, str]) -> Direction:
        """Which way a column runs, as in `score_direction`."""
        name, title, values = self.columns[column], self.titles[column], self.values[:, column]
        return score_direction(name, title, values, self.first, self.second, stated, options)


class _Pairs(NamedTuple):
    """As read: `names` are in no order, and may repeat."""

    names: list[str]
    first: np.ndarray
    second: np.ndarray
    values: Float64s


def read_pairs(
    source: TableSource,
    scores: Sequence[str] | None = (),
    skip_empty: bool = False,
    with_evalue: bool = False,
    unless: str | None = None,
) -> PairTable:
    """Read the columns named in `scores`, or the usual one; with None, only an E-value, if any.

    A pair with an empty cell is an error that names its row, unless `skip_empty` is set.
    `with_evalue` adds the column "evalue", if there is one. If there is a column named `unless`,
    the rows in which that is true are left out.
    """
    table = UserTable(_with_row_labels(source), _names_both_ids)
    if _is_matrix(table):
        if scores:
            raise InputError(f"{table.name} is a matrix, so it has no column of scores to choose")
        return _sorted_by_id(_read_matrix(table), [""], [""])
    if not table.head:
        raise InputError(f"{table.name} holds no similarities")
    header, header_rows = _header(table)
    wanted = _wanted_columns(table, header, scores)
    if with_evalue and "evalue" in header and header.index("evalue") not in wanted:
        wanted.append(header.index("evalue"))
    mark = _decimal_mark(table, header_rows, wanted[2:])
    flag = header.index(unless) if unless in header else None
    pairs = _read_at_once(table, header_rows, wanted, flag, mark)
    if pairs is not None and skip_empty:
        pairs = _without_empty(pairs)
    if pairs is None or not all(pairs.names) or not (abs(pairs.values) <= _MAX_SCORE).all():
        pairs = _read_by_row(table, header_rows, wanted, flag, len(header), mark, skip_empty)
    if not len(pairs.first):
        raise InputError(f"{table.name} holds no similarities")
    _check_first_row(table, pairs, wanted, len(header), mark)
    typed = {_score_name(cell): cell.strip() for cell in table.head[0][1]}
    columns = [header[n] for n in wanted[2:]]
    return _sorted_by_id(pairs, columns, [typed.get(name, name) for name in columns])


def _names_both_ids(names: list[str]) -> bool:
    """A row with a number is a pair, even if its items are called "query" and "target"."""
    has_ids = all(not set(accepted).isdisjoint(names) for accepted in _ID_COLUMNS)
    return has_ids and not any(is_number(name.replace("_", "-")) for name in names)


def _with_row_labels(source: TableSource) -> TableSource:
    """A data frame that is a matrix has its rows' labels in its index, not in a column."""
    if isinstance(source, str | os.PathLike) or source.select_dtypes(exclude="number").shape[1]:
        return source
    is_square = len(source.index) == len(source.columns) and set(source.index) == set(
        source.columns
    )
    if is_square or source.index.inferred_type == "string":
        return source.rename_axis(index="", columns=None).reset_index()
    return source


def _header(table: UserTable) -> tuple[list[str], int]:
    """The columns' names, and how many rows (0 or 1) the header takes."""
    number, cells = table.head[0]
    width = max((n for n, cell in enumerate(cells, 1) if cell), default=0)
    if not table.has_header and width > 2 and is_number(cells[2]):
        if width not in (3, len(M8_COLUMNS)):
            raise table.error(
                number, f"pairs with no header have 3 cells or BLAST's 12; {_MATRIX_RULE}"
            )
        # A data frame without names has numbers in their place.
        header_rows = 0 if table.separator else 1
        return ["query", "target", ""] if width == 3 else list(M8_COLUMNS), header_rows
    return list(map(_score_name, cells[:width])), 1


def _score_name(title: str) -> str:
    return column_name(title).replace("e_value", "evalue")


def _wanted_columns(table: UserTable, header: list[str], scores: Sequence[str] | None) -> list[int]:
    """The positions of the two ids, and then of the scores."""
    ids = [0, 1]
    if table.has_header:
        ids = [
            next(header.index(name) for name in names if name in header) for names in _ID_COLUMNS
        ]
    others = {n: name for n, name in enumerate(header) if n not in ids}
    if scores is None and len(header) > 1:
        return ids + [n for n, name in others.items() if names_significance(name)][:1]
    names = list(others.values())
    if names == [""] and list(scores or ()) == ["score"]:
        return ids + list(others)
    usual = names if len(names) == 1 else [name for name in SCORES if name in names][:1]
    chosen = list(map(_score_name, scores or ())) or usual
    if not chosen or any(names.count(name) != 1 for name in chosen):
        found = ", ".join(filter(None, names[:20])) or "none"
        if scores:
            asked = ", ".join(name for name in chosen if names.count(name) != 1)
            raise InputError(f"{table.name} has no one column '{asked}'; its scores are {found}")
        raise table.error(
            table.head[0].number,
            f"pairs need two ids and a score (name one of: {found}); {_MATRIX_RULE}",
        )
    return ids + [header.index(name) for name in chosen]


def _decimal_mark(table: UserTable, header_rows: int, columns: Sequence[int]) -> str | None:
    if not table.separator:
        return "."
    rows = table.head[header_rows:]
    cells = (row.cells[n] for row in rows for n in columns if n < len(row.cells))
    return decimal_mark(islice(cells, _SAMPLED_CELLS), table.separator)


def _read_at_once(
    table: UserTable, header_rows: int, wanted: list[int], flag: int | None, mark: str | None
) -> _Pairs | None:
    """Tables as programs write them run to millions of rows, too many to read one by one.

    An empty id comes out as "", and an empty score as NaN. Gives None for an irregular table.
    """
    types = dict.fromkeys(wanted[:2], pa.string()) | dict.fromkeys(wanted[2:], pa.float64())
    if table.is_short or mark is None or len(types) < len(wanted):
        return None
    flags = {} if flag is None else {flag: pa.bool_()}
    if (columns := table.columns(types | flags, header_rows, mark)) is None:
        return None
    if flags:
        is_left_out = columns.columns[-1].fill_null(False)
        columns = columns.filter(pc.invert(is_left_out)).select(range(len(wanted)))
    both = pa.chunked_array([*columns[0].chunks, *columns[1].chunks], pa.string())
    ids = both.dictionary_encode("encode").combine_chunks()
    names = [name or "" for name in ids.dictionary.to_pylist()]
    if table.separator:
        if not all(map(is_plain, names)):
            return None
        names = list(map(unguarded, names))
    values = np.empty((columns.num_rows, len(wanted) - 2))
    for n, column in enumerate(columns.columns[2:]):
        values[:, n] = numbers_of(column)
    first, second = numbers_of(ids.indices).reshape(2, -1)
    return _Pairs(names, first, second, values)


def _without_empty(pairs: _Pairs) -> _Pairs:
    has_name = np.array([bool(name) for name in pairs.names])
    if has_name.all() and not np.isnan(pairs.values).any():
        return pairs
    kept = has_name[pairs.first] & has_name[pairs.second] & ~np.isnan(pairs.values).any(axis=1)
    _report_empty(int(np.sum(~kept)))
    renumbered = np.cumsum(has_name) - 1
    first, second = renumbered[pairs.first[kept]], renumbered[pairs.second[kept]]
    return _Pairs(list(filter(None, pairs.names)), first, second, pairs.values[kept])


def _report_empty(count: int) -> None:
    if count:
        log.warning("Passed over %s pairs with an empty cell", f"{count:,}")


def _read_by_row(
    table: UserTable,
    header_rows: int,
    wanted: list[int],
    flag: int | None,
    width: int,
    mark: str | None,
    skip_empty: bool,
) -> _Pairs:
    numbers: dict[str, int] = {}
    ends, values, skipped = array("i"), array("d"), 0
    last = max(wanted)
    for number, cells in islice(table.rows(), header_rows, None):
        if len(cells) <= last or any(cells[width:]):
            raise table.error(number, f"{len(cells)} cells, where the first row has {width}")
        if flag is not None and flag < len(cells) and cells[flag].lower() in ("true", "1"):
            continue
        first, second, *scores = (cells[n] for n in wanted)
        if skip_empty and (not first or not second or any(map(_is_absent, scores))):
            skipped += 1
            continue
        if not first or not second:
            raise table.error(number, "an id is missing")
        ends.append(numbers.setdefault(first, len(numbers)))
        ends.append(numbers.setdefault(second, len(numbers)))
        for cell in scores:
            values.append(_score(table, number, cell, mark))
    _report_empty(skipped)
    firsts, seconds = np.reshape(ends, (-1, 2)).T
    return _Pairs(
        list(numbers), firsts, seconds, np.reshape(values, (len(firsts), len(wanted) - 2))
    )


def _is_absent(cell: str) -> bool:
    return cell.lower() in _ABSENT


def _score(table: UserTable, row: int, cell: str, mark: str | None) -> float:
    try:
        value = _number(cell, mark)
    except AmbiguousNumber as error:
        raise table.error(row, str(error)) from None
    if value is None or not abs(value) <= _MAX_SCORE:
        raise table.error(row, f"'{cell}' is not a finite number" if cell else "a score is missing")
    return value


def _number(cell: str, mark: str | None) -> float | None:
    """`parse_number`, but quick for the usual cell."""
    try:
        if mark == "." and "_" not in cell:
            return float(cell)
        if mark == "," and "." not in cell and "_" not in cell:
            return float(cell.replace(",", "."))
    except ValueError:
        pass
    return parse_number(cell, mark)


def _check_first_row(
    table: UserTable, pairs: _Pairs, wanted: list[int], width: int, mark: str | None
) -> None:
    """Refuse a first row that was taken for a header of unknown names, but is something else."""
    if table.has_header:
        return
    number, cells = table.head[0]
    names = pairs.names
    if (
        len(pairs.first) <= width
        and all(map(is_number, names))
        and not all(map(str.isdigit, names))
    ):
        raise table.error(number, f"scores stand where ids should; {_MATRIX_RULE}")
    if table.separator and {cells[n] for n in wanted[:2]} <= set(names):
        for n in wanted[2:]:
            _score(table, number, cells[n], mark)  # It is a pair, whose score may be faulty.


def _is_matrix(table: UserTable) -> bool:
    """Whether the second row is a label and numbers, below a row of labels."""
    if len(table.head) < 2:
        return False
    header, row = table.head[0].cells, table.head[1].cells
    labels = {each.cells[0] for each in table.head[1:]}
    shared = [label for label in labels.intersection(header[1:]) if label and not is_number(label)]
    if len(shared) > 1 and not table.has_header:
        return True  # Whatever its cells are; reading it will name a faulty one.
    if len(row) < 2 or not all(is_number(cell) or _is_absent(cell) for cell in row[1:20]):
        return False
    if table.has_header:  # Unless two of the items are called "query" and "target".
        return len(labels.intersection(header)) > 1
    if len(row) == len(header) + 1 and row[-1] and not labels.isdisjoint(header):
        return True  # R leaves out the corner.
    if is_number(header[0]):
        return False  # Pairs of numbered items.
    is_square = len(labels) == len(table.head) - 1 >= len(header) - 1
    return not labels.isdisjoint(header[1:]) or (
        not is_number(row[0]) and (not header[0] or (is_square and not is_number(header[-1])))
    )


def _read_matrix(table: UserTable) -> _Pairs:
    header, first_row = table.head[0].cells, table.head[1].cells
    names = header[1:] if len(first_row) <= len(header) or not header[0] else header[:]
    while names and not names[-1]:
        names.pop()
    unread = {name: n for n, name in enumerate(names)}
    if len(unread) < len(names) or "" in unread:
        twice = next((name for n, name in enumerate(names) if name and unread[name] != n), None)
        fault = f"two columns are named '{twice}'" if twice else "a column has no name"
        raise InputError(f"{table.name}: {fault}; {_MATRIX_RULE}")
    mark = _decimal_mark(table, 1, range(1, len(names) + 1))
    rows: dict[int, np.ndarray] = {}
    for position, row in enumerate(islice(table.rows(), 1, None)):
        label = row.cells[0]
        if label not in unread:
            raise table.error(row.number, _label_fault(label, names, unread, position))
        if len(row.cells) <= len(names) or any(row.cells[len(names) + 1 :]):
            raise table.error(row.number, f"{len(row.cells) - 1} scores for {len(names)} columns")
        rows[unread.pop(label)] = _matrix_row(table, row, len(names), mark).astype(np.float32)
    if unread:
        raise InputError(f"{table.name}: the matrix has no row for '{next(iter(unread))}'")
    matrix = np.array([rows.pop(n) for n in range(len(names))])
    down, across = np.nonzero(~np.isnan(matrix))
    return _Pairs(names, down, across, matrix[down, across, None].astype(np.float64))


def _label_fault(label: str, names: list[str], unread: Iterable[str], position: int) -> str:
    if label in names:
        return f"'{label}' has a row already"
    fault = f"'{label}' heads no column"
    if position < len(names) and names[position] in unread:
        fault += f", and the column in its place is '{names[position]}'"
    return f"{fault}; {_MATRIX_RULE}"


def _matrix_row(table: UserTable, row: Row, width: int, mark: str | None) -> Float64s:
    """The scores of one row, with NaN for absent pairs."""
    cells = row.cells[1 : width + 1]
    if mark == ".":
        with suppress(ValueError):
            values = np.array(cells, np.float64)
            if not (abs(values) > _MAX_SCORE).any():
                return values
    return np.array(
        [np.nan if _is_absent(cell) else _score(table, row.number, cell, mark) for cell in cells]
    )


def _sorted_by_id(pairs: _Pairs, columns: list[str], titles: list[str]) -> PairTable:
    rank = {name: n for n, name in enumerate(sorted(set(pairs.names)))}
    renumbered = np.array([rank[name] for name in pairs.names], np.int32)
    first, second = renumbered[pairs.first], renumbered[pairs.second]
    return PairTable(list(rank), first, second, pairs.values, columns, titles)
