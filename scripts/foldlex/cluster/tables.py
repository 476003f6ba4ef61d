"""`Clustering`, the result of every method: its tables, and how they are made and written."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.cluster.levels import NONE, Level, parent_clusters, take_or
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import PathLike, Rows
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import number_column, text_column
from foldlex.io.outputs import check_outputs
from foldlex.io.sheets import tree_of
from foldlex.io.tables import (
    Provenance,
    TableKind,
    check_table_path,
    side_table_path,
    side_tables,
    write_table,
)
from foldlex.structures.schema import SKIPPED

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_TEXT, _COUNT, _REAL = pa.string(), pa.int32(), pa.float32()
_CLUSTER = [("level", _TEXT), ("cluster", _COUNT), ("size", _COUNT), ("representative", _TEXT)]
_NEXT = [("next_cluster", _COUNT), ("next_representative", _TEXT), ("next_score", _REAL)]

CLUSTERS = TableKind("clusters", pa.schema([("id", _TEXT), *_CLUSTER, ("score", _REAL), *_NEXT]))
SIDE_TABLES = {
    "summary": TableKind(
        "cluster summary",
        pa.schema([*_CLUSTER, ("parent", _COUNT)]),
        further=("linked", "mean_score", "intensity*", "explained"),
    ),
    "levels": TableKind(
        "cluster levels",
        pa.schema(
            [("level", _TEXT), ("clusters", _COUNT), ("singletons", _COUNT), ("nested", _REAL)]
        ),
        further=("shift*", "scatter", "explained", "unexplained", "best_cluster", "spectral_bound"),
    ),
    "patterns": TableKind(
        "cluster patterns",
        pa.schema([("cluster", _COUNT), ("pattern", _COUNT), ("excess", _REAL), ("share", _REAL)]),
        further=(),
    ),
    "architectures": TableKind(
        "architectures",
        pa.schema(
            [
                *((name, _TEXT) for name in ("structure", "level", "architecture")),
                ("size", _COUNT),
                ("domains", _TEXT),
            ]
        ),
        further=(),
    ),
    "skipped": SKIPPED,
}
TREE_SUFFIX = ".nwk"


@dataclass(frozen=True)
class Clustering:
    """The result of any clustering, as the data frames `members`, `summary` and `levels`.

    Clusters of structures or profiles also have `skipped`, those of profiles `patterns`, and
    those of the domains of chains `architectures`. A hierarchy has its tree as `newick`.
    """

    table: pa.Table  # The members.
    sides: dict[str, pa.Table]  # By their names in SIDE_TABLES.
    provenance: Provenance = field(default_factory=dict)
    newick: str | None = None

    @cached_property
    def members(self) -> "pd.DataFrame":
        """A row for each id at each level."""
        return self.table.to_pandas()

    @property
    def summary(self) -> "pd.DataFrame":
        """A row for each cluster."""
        return self._side("summary")

    @property
    def levels(self) -> "pd.DataFrame":
        """A row for each level."""
        return self._side("levels")

    @property
    def patterns(self) -> "pd.DataFrame":
        """The LFF patterns that mark each cluster of profiles."""
        return self._side("patterns")

    @property
    def architectures(self) -> "pd.DataFrame":
        """A row for each chain at each level, with the clusters of its domains in order."""
        return self._side("architectures")

    @property
    def skipped(self) -> "pd.DataFrame":
        """The inputs that were left out, and why."""
        return self._side("skipped")

    def __repr__(self) -> str:
        levels = self.sides["levels"].to_pylist()
        counts = ", ".join(f"{level['level']} {level['clusters']:,}" for level in levels)
        return f"<Clustering: {counts}>"

    def write(self, path: PathLike) -> None:
        """Write the members to `path` (.parquet, .tsv or .csv), and the other tables beside it."""
        path = Path(path)
        check_clustering_outputs(path, self.sides, tree=self.newick is not None)
        for name, table in self.sides.items():
            write_table(table, side_table_path(path, name), SIDE_TABLES[name], self.provenance)
        earlier = side_table_path(path, "architectures")
        if "architectures" not in self.sides and _are_architectures(earlier):
            earlier.unlink()  # Its numbers are those of other clusters.
        if self.newick is not None:
            with atomic_path(path.with_suffix(TREE_SUFFIX)) as partial:
                partial.write_text(self.newick + "\n", "utf-8")
        write_table(self.table, path, CLUSTERS, self.provenance)
        for level in self.sides["levels"].to_pylist():
            log.info("%s: %s", level.pop("level"), _describe(level))
        log.info("Wrote %s", path)

    def _side(self, name: str) -> "pd.DataFrame":
        if name not in self.sides:
            raise AttributeError(f"this clustering has no {name!r}")
        return self.sides[name].to_pandas()


def check_clustering_outputs(path: Path, sides: Iterable[str] = (), tree: bool = False) -> None:
    """Raise `InputError` if writing a clustering to `path` would replace a file of the user's.

    Every clustering has a summary and a table of levels. `sides` names its other side tables, and
    `tree` says whether it has a Newick tree.
    """
    check_table_path(path)
    implied = side_tables(path, {name: SIDE_TABLES[name] for name in ("summary", "levels", *sides)})
    if tree:
        implied[path.with_suffix(TREE_SUFFIX)] = tree_of(path)
    check_outputs([path], implied)


def tabulate(
    levels: Sequence[Level], ids: Sequence[str], item_of: Rows | None = None
) -> Clustering:
    """The tables of `levels`, which run from fine to coarse.

    `ids` are in ascending order. `item_of` gives each id's item, so that several ids may be one
    item; by default each id is the item of its own position.
    """
    item_ids = _ItemIds(ids, np.arange(len(ids)) if item_of is None else item_of)
    named = [_NamedLevel(level, item_ids) for level in levels]
    members, summaries, level_rows = [], [], []
    for level, coarser in zip(named, [*named[1:], None], strict=True):
        parents = level.parent_numbers(coarser) if coarser else None
        members.append(level.member_table())
        summaries.append(level.summary_table(parents))
        level_rows.append(level.level_row(parents))
    sides = {
        "summary": SIDE_TABLES["summary"].conform(pa.concat_tables(summaries)),
        "levels": SIDE_TABLES["levels"].conform(pa.concat_tables(level_rows)),
    }
    return Clustering(CLUSTERS.conform(pa.concat_tables(members)), sides)


def cluster_numbers(sizes: Rows, representatives: Rows) -> Rows:
    """The number that each cluster has in the tables: from 1, by size and then representative."""
    return np.argsort(np.lexsort((representatives, -sizes))) + 1


def take_names(names: pa.Array, rows: Rows) -> pa.Array:
    """``names[rows]``, with a null wherever a row is `NONE`."""
    return names.take(number_column(rows, rows != NONE))


def level_table(level: str, columns: Mapping[str, "np.ndarray | pa.Array"]) -> pa.Table:
    """A table of `columns` and the name of their `level`. NaN and `NONE` become nulls."""

    def as_column(values: "np.ndarray | pa.Array") -> pa.Array:
        if not isinstance(values, np.ndarray):
            return values
        if values.dtype.kind == "f":
            return number_column(values.astype(np.float32), ~np.isnan(values))
        return number_column(values, values != NONE)

    table = pa.table({name: as_column(values) for name, values in columns.items()})
    return table.append_column("level", pa.repeat(text_column([level])[0], table.num_rows))


class _ItemIds:
    """The ids of each item, as rows of `names`."""

    def __init__(self, ids: Sequence[str], item_of: Rows) -> None:
        self.names = text_column(ids)
        self.counts = np.bincount(item_of)  # (items,)
        self._by_item = np.argsort(item_of, kind="stable")
        self._starts = offsets_of(self.counts)

    def first_of(self, items: Rows) -> Rows:
        return self._by_item[self._starts[items]]

    def all_of(self, items: Rows) -> Rows:
        return self._by_item[concat_ranges(self._starts[items], self.counts[items])]


class _NamedLevel:
    """A level as the tables show it: with ids for its items, and its clusters numbered by size."""

    def __init__(self, level: Level, ids: _ItemIds) -> None:
        self.level, self.ids = level, ids
        self.sizes = np.bincount(level.cluster, ids.counts[level.item]).astype(np.int64)
        self.representative_ids = ids.first_of(level.representatives)
        self.numbers = cluster_numbers(self.sizes, self.representative_ids)

    def parent_numbers(self, coarser: "_NamedLevel") -> Rows:
        return take_or(coarser.numbers, parent_clusters(self.level, coarser.level))

    def member_table(self) -> pa.Table:
        """A row for each id: by cluster, with the representative first and then by score."""
        level, names = self.level, self.ids.names
        id_ = self.ids.all_of(level.item)
        row = np.repeat(np.arange(len(level.item)), self.ids.counts[level.item])
        cluster = level.cluster[row]
        is_representative = id_ == self.representative_ids[cluster]
        order = np.lexsort((id_, -level.score[row], ~is_representative, self.numbers[cluster]))
        id_, row, cluster = id_[order], row[order], cluster[order]

        next_cluster = level.next_cluster[row]
        next_representative = take_or(self.representative_ids, next_cluster)
        columns = {
            "id": take_names(names, id_),
            "cluster": self.numbers[cluster],
            "size": self.sizes[cluster],
            "representative": take_names(names, self.representative_ids[cluster]),
            "score": level.score[row],
            "next_cluster": take_or(self.numbers, next_cluster),
            "next_representative": take_names(names, next_representative),
            "next_score": level.next_score[row],
            **{name: values[row] for name, values in level.member_columns.items()},
        }
        return level_table(level.name, columns)

    def summary_table(self, parents: Rows | None) -> pa.Table:
        columns = {
            "cluster": self.numbers,
            "size": self.sizes,
            "representative": take_names(self.ids.names, self.representative_ids),
            "parent": np.full(len(self.sizes), NONE) if parents is None else parents,
            **self.level.cluster_columns,
        }
        return level_table(self.level.name, columns).take(number_column(self.numbers.argsort()))

    def level_row(self, parents: Rows | None) -> pa.Table:
        is_singleton = self.sizes == 1
        nested = np.nan
        if parents is not None and not is_singleton.all():
            nested = np.mean(parents[~is_singleton] != NONE)
        cells = {
            "clusters": len(self.sizes),
            "singletons": is_singleton.sum(),
            "nested": nested,
            **self.level.level_columns,
        }
        return level_table(self.level.name, {name: np.array([x]) for name, x in cells.items()})


def _are_architectures(path: Path) -> bool:
    return path.is_file() and SIDE_TABLES["architectures"].recognises(path)


def _describe(level: Mapping[str, float | None]) -> str:
    """A level's figures, for the log.

    >>> _describe({"clusters": 1200, "nested": None, "best_cluster": 0.12345})
    'clusters 1,200, best cluster 0.123'
    """
    figures = []
    for name, value in level.items():
        if value is not None:
            number = f"{value:,}" if isinstance(value, int) else f"{value:.3g}"
            figures.append(f"{name.replace('_', ' ')} {number}")
    return ", ".join(figures)
