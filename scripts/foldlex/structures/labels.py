"""Tables that label structures: SCOPe or CATH codes, or the user's own names."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import Mask, Rows
from foldlex.io.sheets import Sheet, Wanted, column_name, read_sheet
from foldlex.structures.listing import SUFFIX_IN_AN_ID

if TYPE_CHECKING:
    from foldlex.structures.collection import Structures

log = logging.getLogger(__name__)

COLUMNS = {
    "id": ("sid", "domain", "domain_id", "structure", "name", "accession", "entry", "file"),
    "label": ("sccs", "scop", "scope", "cath", "cath_code", "cath_id", "family", "superfamily",
              "fold", "group", "class", "annotation"),
}  # fmt: skip
UNKNOWN = -1  # Among `Labels.codes`: the id's group at this level is not known.
_NO_LABEL = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null"}

# Each scheme's codes, and how many of a code's parts name each level.
_HIERARCHIES = {
    "SCOPe": (
        re.compile(r"[a-l](\.\d+){1,3}", re.IGNORECASE),
        {"class": 1, "fold": 2, "superfamily": 3, "family": 4},
    ),
    "CATH": (  # The architecture numbers tell these codes from EC numbers.
        re.compile(r"[1-6]\.(\d{1,2}[05]|102)(\.\d+){1,7}"),
        {"class": 1, "fold": 3, "superfamily": 4, "family": 5},
    ),
}
_SCOPE_CLASSES = ("all α", "all β", "α/β", "α+β", "multi-domain", "membrane", "small")
_CLASS_NAMES = {
    "SCOPe": dict(zip("abcdefg", _SCOPE_CLASSES, strict=True)),
    "CATH": {"1": "mainly α", "2": "mainly β", "3": "α and β", "4": "little structure"},
}


@dataclass(frozen=True)
class Labels:
    """One label for each id.

    `levels` runs from broad to narrow: class, fold, superfamily and family, as far as every
    SCOPe or CATH code goes, or the single level "label" for other names. SCOPe gives the family
    number 0 to domains that it has placed only in a superfamily, so that number is no family.
    """

    ids: list[str]
    labels: list[str]
    scheme: str  # "SCOPe", "CATH" or "flat"
    levels: dict[str, list[str]]
    columns: dict[str, list[str]] = field(default_factory=dict)  # All of the table's, as text.
    names: Mapping[str, str] = field(default_factory=dict)  # By code, at any level.
    zero_is_a_family: bool = False

    @classmethod
    def from_mapping(cls, labels: Mapping[str, str]) -> "Labels":
        """From a dict, or a pandas series indexed by id.

        >>> Labels.from_mapping({"d1dlwa_": "a.1.1.1"}).levels["fold"]
        ['a.1']
        """
        pairs = [(str(id_), str(label).strip()) for id_, label in labels.items()]
        return _from_columns({"id": [i for i, _ in pairs], "label": [x for _, x in pairs]})

    def __len__(self) -> int:
        return len(self.ids)

    def codes(self, level: str) -> Rows:
        """A number for each id, equal where the ids share `level`, or -1 where that is unknown.

        >>> labels = Labels.from_mapping({"x": "a.1.1.0", "y": "a.1.1.0", "z": "a.1.1.2"})
        >>> labels.codes("family").tolist(), labels.as_written().codes("family").tolist()
        ([-1, -1, 0], [0, 0, 1])
        """
        cells = np.array(self.levels[level])
        is_known = np.array([not self._is_no_family(cell) for cell in self.levels[level]], bool)
        codes = np.full(len(self), UNKNOWN)
        codes[is_known] = np.unique(cells[is_known], return_inverse=True)[1]
        return codes

    def as_written(self) -> "Labels":
        """These labels with SCOPe's families numbered 0 taken as real, as some papers take them."""
        return replace(self, zero_is_a_family=True)

    def name_of(self, code: str) -> str | None:
        """The name of a code at any level, such as "Globin-like" for "a.1".

        A family or superfamily that has no name goes by that of the level above it.
        """
        if self.scheme in _HIERARCHIES:
            fold_parts = _HIERARCHIES[self.scheme][1]["fold"]
            while code not in self.names and code.count(".") >= fold_parts:
                code = code.rpartition(".")[0]
        return self.names.get(code)

    @property
    def known_labels(self) -> list[str]:
        """`labels`, with a family that is unknown cut back to its superfamily."""
        return [x.rpartition(".")[0] if self._is_no_family(x) else x for x in self.labels]

    def _is_no_family(self, code: str) -> bool:
        if self.scheme != "SCOPe" or self.zero_is_a_family:
            return False
        return code.endswith(".0") and code.count(".") == 3

    def rows_of(self, ids: Sequence[str], accessions: Sequence[str | None] | None = None) -> Rows:
        """The row that labels each of `ids`, as in `matching_rows`."""
        return matching_rows(self.ids, ids, accessions)

    def rows_for(self, structures: "Structures") -> Rows:
        """The row that labels each structure, or -1. Warns of what has no match, on each side."""
        rows = self.rows_of(structures.ids, structures.table["accession"].to_pylist())
        self.report_unmatched(rows)
        if len(unlabelled := np.flatnonzero(rows < 0)):
            example = structures.ids[unlabelled[0]]
            log.warning(
                "Left out %s structures with no label, such as %s", f"{len(unlabelled):,}", example
            )
        return rows

    def meets(self, where: Mapping[str, str]) -> Mask:
        """Which rows have these values in these columns or levels, whatever their letter case."""
        meets = np.ones(len(self), bool)
        columns = {**self.columns, **self.levels}
        for name, value in where.items():
            if name.lower() not in columns:
                raise InputError(f"the labels have no column '{name}', only {', '.join(columns)}")
            meets &= [cell.casefold() == str(value).casefold() for cell in columns[name.lower()]]
            if not meets.any():
                raise InputError(f"no labelled id is left with {name}={value}")
        return meets

    @property
    def informative_levels(self) -> list[str]:
        """The levels below the class, if there are any."""
        return [level for level in self.levels if level != "class"] or ["class"]

    def report_unmatched(self, rows: Rows, what: str = "structures") -> None:
        """Say which labelled ids are not among `rows`; it is an error if none is."""
        unmatched = _rows_not_in(rows, len(self))
        examples = ", ".join(self.ids[row] for row in unmatched[:3])
        if len(unmatched) == len(self):
            raise InputError(f"no labelled id (such as {examples}) matches any of the {what}")
        if len(unmatched):
            log.warning(
                f"{len(unmatched):,} of {len(self):,} labelled ids match none of the {what}, "
                f"such as {examples}"
            )


def matching_rows(
    names: Sequence[str], ids: Sequence[str], accessions: Sequence[str | None] | None = None
) -> Rows:
    """Which of `names` stands for each of `ids` (all different), or -1.

    An id that is not there as it stands may match apart from letter case and a file suffix,
    if only one does, or by its accession.
    """
    exact = {id_: row for row, id_ in enumerate(names)}
    rows = np.array([exact.get(id_, -1) for id_ in ids], np.int64)
    missing = np.flatnonzero(rows < 0).tolist()
    if missing:
        spare = _rows_not_in(rows, len(names)).tolist()
        loose = _by_unique_key(names, spare)
        for key, index in _by_unique_key(ids, missing).items():
            accession = _loosely(accessions[index] or "") if accessions else ""
            rows[index] = loose.get(key, loose.get(accession, -1))
    return rows


def class_names(codes: list[str], scheme: str) -> list[str]:
    """Captions for class codes. Other codes stay as they are.

    >>> class_names(["a", "a.1"], "SCOPe")
    ['a: all α', 'a.1']
    """
    known = _CLASS_NAMES.get(scheme, {})
    return [f"{code}: {known[code]}" if code in known else code for code in codes]


LabelSource: TypeAlias = Labels | Mapping[str, str] | str | os.PathLike[str]


def as_labels(source: LabelSource) -> Labels:
    """Labels from a table's path, or from a dict or series by id."""
    if isinstance(source, str | os.PathLike):
        return read_labels(Path(source))
    if hasattr(source, "columns") and not isinstance(source, Labels):
        raise InputError("give a data frame's labels as a series: frame.set_index('id')['label']")
    return source if isinstance(source, Labels) else Labels.from_mapping(source)


def read_labels(path: Path | str) -> Labels:
    """Read a table with an id and a label column; rows without a label are left out.

    The optional column `label_name` names the labels, and `fold_name` and so on their levels.
    """
    sheet = read_sheet(path, COLUMNS, guess=_columns_by_words, check=_check_first_rows)
    with _naming_the_line(sheet):
        labels = _from_columns(sheet.columns)
    return replace(labels, names=_names_in(labels, column_name(sheet.titles["label"])))


def _names_in(labels: Labels, label_title: str) -> dict[str, str]:
    """The first name that the table gives each code. `label_title` heads the labels' column."""
    named = {"label": labels.labels, label_title: labels.labels, **labels.levels}
    names: dict[str, str] = {}
    for title, codes in named.items():
        for code, name in zip(codes, labels.columns.get(f"{title}_name", ()), strict=False):
            if name.lower() not in _NO_LABEL and not labels._is_no_family(code):
                names.setdefault(code, name)
    return names


def _columns_by_words(names: list[str]) -> Wanted | None:
    """For headers such as "PDB ID" and "Protein family", if only one column can be the label."""
    names = [name for name in names if name]
    known = {"label", *COLUMNS["label"]}
    labels = [name for name in names if name in known]
    labels = labels or [name for name in names if known & set(re.split(r"[\W_]", name))]
    if len(labels) != 1 or len(names) < 2:
        return None
    names.remove(labels[0])
    ids = [name for name in names if name in ("id", *COLUMNS["id"]) or name.endswith("_id")]
    return {"id": (ids or names)[:1], "label": labels}


def _check_first_rows(sheet: Sheet) -> None:
    with _naming_the_line(sheet):
        _labelled_rows(sheet.columns["id"], one_spelling_each(sheet.columns["label"]))


@contextmanager
def _naming_the_line(sheet: Sheet) -> Iterator[None]:
    try:
        yield
    except _RowError as error:
        raise sheet.error(error.row, str(error)) from None
    except InputError as error:
        raise InputError(f"{sheet.path}: {error}") from None


class _RowError(InputError):
    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def one_spelling_each(labels: list[str]) -> list[str]:
    """Make "Kinase" and "kinase" one label, as it was first spelt."""
    first: dict[str, str] = {}
    spellings = {
        label: first.setdefault(_folded(label), label.strip()) for label in dict.fromkeys(labels)
    }
    return [spellings[label] for label in labels]


def _labelled_rows(ids: list[str], labels: list[str]) -> list[int]:
    """The first row of each id that has a label."""
    first_row: dict[str, int] = {}
    for row, (id_, label) in enumerate(zip(ids, labels, strict=True)):
        if label.lower() in _NO_LABEL:
            continue
        if not id_:
            raise _RowError(row, f"the label '{label}' has no id")
        if (earlier := labels[first_row.setdefault(id_, row)]) != label:
            raise _RowError(row, f"'{id_}' is labelled both '{earlier}' and '{label}'")
    return list(first_row.values())


def _from_columns(columns: dict[str, list[str]]) -> Labels:
    labels = one_spelling_each(columns["label"])
    columns = {**columns, "label": labels}
    rows = _labelled_rows(columns["id"], labels)
    if not rows:
        raise InputError("no row has a label")
    scheme = _scheme_of(labels, rows)
    kept = {name: [cells[row] for row in rows] for name, cells in columns.items()}
    if scheme == "flat":
        names = kept["label"]
        return Labels(kept["id"], names, scheme, {"label": names}, kept)
    codes = [label.lower() for label in kept["label"]]
    parts = [code.split(".") for code in codes]
    depth = min(map(len, parts))
    if depth < max(map(len, parts)):
        shortest = min(codes, key=lambda code: code.count("."))
        log.warning("Every label is cut to %d parts, as many as '%s' has", depth, shortest)
    levels = {
        level: [".".join(code[:count]) for code in parts]
        for level, count in _HIERARCHIES[scheme][1].items()
        if count <= depth
    }
    return Labels(kept["id"], codes, scheme, levels, kept)


def _scheme_of(labels: list[str], rows: list[int]) -> str:
    for scheme, (pattern, _) in _HIERARCHIES.items():
        odd = [row for row in rows if not pattern.fullmatch(labels[row])]
        if not odd:
            return scheme
        if 2 * len(odd) < len(rows):
            cause = f"'{labels[odd[0]]}' is not a {scheme} code like the others; fix or empty it"
            raise _RowError(odd[0], cause)
    return "flat"


def _rows_not_in(rows: Rows, count: int) -> Rows:
    is_left = np.ones(count, bool)
    is_left[rows[rows >= 0]] = False
    return np.flatnonzero(is_left)


def _loosely(id_: str) -> str:
    return _folded(SUFFIX_IN_AN_ID.sub("", id_))


def _folded(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing or how an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _by_unique_key(ids: Sequence[str], indices: list[int]) -> dict[str, int]:
    """Those of `indices` whose ids differ from all the others even loosely, by their loose form."""
    keys = [_loosely(ids[index]) for index in indices]
    counts = Counter(keys)
    return {
        key: index for key, index in zip(keys, indices, strict=True) if key and counts[key] == 1
    }
