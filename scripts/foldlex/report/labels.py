"""The structures' labels at each level, as columns: their own, or those from a reference."""

from collections.abc import Sequence
from dataclasses import replace

from foldlex.core.types import Rows
from foldlex.report.columns import Column, picked
from foldlex.structures.labels import Labels, class_names

WHOLE = "label"  # Stands for the narrowest level, whatever that is.
_JOIN = " + "  # Between the labels of a chain's domains.


def own_label_columns(labels: Labels, rows: Rows) -> dict[str, Column]:
    """A column for each level, from broad to narrow. `rows` is each structure's row, or -1."""
    columns = {
        level: Column.of_text(
            f"label_{level}", f"{labels.scheme} {level}", "Labels", picked(cells, rows)
        )
        for level, cells in list(labels.levels.items())[:-1]
    }
    columns[WHOLE] = Column.of_text("label", "Label", "Labels", picked(labels.known_labels, rows))
    return {level: _named(column, labels) for level, column in columns.items()}


def transferred_label_columns(
    of_domains: Sequence[Sequence[str]], reference: Labels | None
) -> dict[str, Column]:
    """A column for each level, from broad to narrow, given the labels of each chain's domains.

    A label that stops short of a level is left out there, and one that repeats counts once.
    """
    cells: dict[str, list[str]] = {}
    for level, codes in list(reference.levels.items())[:-1] if reference else ():
        depth = codes[0].count(".") + 1
        cells[level] = [_JOIN.join(_cut(labels, depth)) for labels in of_domains]
    cells[WHOLE] = [_JOIN.join(labels) for labels in of_domains]
    columns = {
        level: Column.of_text(f"transferred_{level}", f"Transferred {level}", "Reference", texts)
        for level, texts in cells.items()
    }
    return {level: _named(column, reference) for level, column in columns.items()}


def _cut(codes: Sequence[str], depth: int) -> list[str]:
    """The different codes of `depth` parts that these start with.

    >>> _cut(["b.1.2.1", "a.4", "b.1.2.3"], 3)
    ['b.1.2']
    """
    split = (code.split(".") for code in codes)
    return list(dict.fromkeys(".".join(parts[:depth]) for parts in split if len(parts) >= depth))


def _named(column: Column, labels: Labels | None) -> Column:
    """The column with captions such as "a.1: Globin-like"."""
    if labels is None:
        return column

    def caption(code: str) -> str:
        name = labels.name_of(code)
        return f"{code}: {name}" if name else class_names([code], labels.scheme)[0]

    captions = [_JOIN.join(map(caption, value.split(_JOIN))) for value in column.values]
    return replace(column, captions=captions) if captions != column.values else column
