"""The tables of a clustering."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.cluster.levels import Level, parents
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Rows
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import number_column, text_column
from foldlex.io.tables import Provenance, TableKind, side_table_path, write_table
from foldlex.structures.schema import SKIPPED

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_TEXT, _COUNT, _REAL = pa.string(), pa.int32(), pa.float32()
_CLUSTER = [("level", _TEXT), ("cluster", _COUNT), ("size", _COUNT), ("representative", _TEXT)]
_NEXT = [("next_cluster", _COUNT), ("next_representative", _TEXT), ("next_score", _REAL)]

CLUSTERS = TableKind("clusters", pa.schema([("id", _TEXT), *_CLUSTER, ("score", _REAL), *_NEXT]))
SIDE_TABLES = {
    "summary": TableKind("cluster summary", pa.schema([*_CLUSTER, ("parent", _COUNT)])),
    "levels": TableKind(
        "cluster levels",
        pa.schema(
            [("level", _TEXT), ("clusters", _COUNT), ("singletons", _COUNT), ("nested", _REAL)]
        ),
    ),
    "patterns": TableKind(
        "cluster patterns",
        pa.schema([("cluster", _COUNT), ("pattern", _COUNT), ("excess", _REAL), ("share", _REAL)]),
    ),
    "skipped": SKIPPED,
}
TREE_SUFFIX = ".nwk"


@dataclass(frozen=True)
class Clustering:
    """Data frames: `members`, `summary` (a row a cluster), `levels`, and where they apply,
    `patterns` and `skipped`. A hierarchy also has its tree as `newick`."""

    table: pa.Table
    sides: dict[str, pa.Table]
    provenance: Provenance = field(default_factory=dict)
    newick: str | None = None

    @cached_property
    def members(self) -> "pd.DataFrame":
        return self.table.to_pandas()

    def __getattr__(self, name: str) -> "pd.DataFrame":
        if name not in SIDE_TABLES or name not in self.sides:
            raise AttributeError(f"this clustering has no {name!r}")
        return self.sides[name].to_pandas()

    def __repr__(self) -> str:
        counts = self.sides["levels"].select(["level", "clusters"]).to_pydict().values()
        return f"<Clustering: {', '.join(f'{a} {b:,}' for a, b in zip(*counts, strict=True))}>"

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the members as Parquet or TSV, and the rest beside them."""
        path = Path(path)
        for name, table in self.sides.items():
            write_table(table, side_table_path(path, name), SIDE_TABLES[name], self.provenance)
        if self.newick:
            with atomic_path(path.with_suffix(TREE_SUFFIX)) as partial:
                partial.write_text(self.newick + "\n", "utf-8")
        write_table(self.table, path, CLUSTERS, self.provenance)
        for level in self.sides["levels"].to_pylist():
            facts = [
                f"{name.replace('_', ' ')} {value:{',' if isinstance(value, int) else '.3g'}}"
                for name, value in list(level.items())[1:]
                if value is not None
            ]
            log.info("%s: %s", level["level"], ", ".join(facts))
        log.info("Wrote %s", path)


def tabulate(
    levels: Sequence[Level], ids: Sequence[str], item_of: Rows | None = None
) -> Clustering:
    """`levels` run from fine to coarse. `ids` ascend, and several may be one item."""
    item_of = np.arange(len(ids)) if item_of is None else item_of
    copies, by_item = np.bincount(item_of), np.argsort(item_of, kind="stable")
    firsts, names = offsets_of(copies), text_column(ids)
    sizes = [np.bincount(level.cluster, copies[level.item]).astype(int) for level in levels]
    chosen = [by_item[firsts[level.representatives]] for level in levels]
    numbers = list(map(cluster_numbers, sizes, chosen))
    members, summaries, facts = [], [], []
    for n, level in enumerate(levels):
        size, head, number = sizes[n], chosen[n], numbers[n]
        row = np.repeat(np.arange(len(level.item)), copies[level.item])
        id_ = by_item[concat_ranges(firsts[level.item], copies[level.item])]
        cluster = level.cluster[row]
        order = np.lexsort((id_, -level.score[row], id_ != head[cluster], number[cluster]))
        row, id_, cluster = row[order], id_[order], cluster[order]
        runner_up = level.runner_up[row]
        of_members = {
            "id": names.take(number_column(id_)),
            "cluster": number[cluster],
            "size": size[cluster],
            "representative": names.take(number_column(head[cluster])),
            "score": level.score[row],
            "next_cluster": np.r_[number, -1][runner_up],
            "next_representative": names.take(number_column(head[runner_up], runner_up >= 0)),
            "next_score": level.next_score[row],
            **{name: values[row] for name, values in level.of_rows.items()},
        }
        members.append(level_table(level.name, of_members))

        parent, nested = np.full(len(size), -1), np.nan
        if n + 1 < len(levels):
            parent = np.r_[numbers[n + 1], -1][parents(level, levels[n + 1])]
            nested = np.mean(parent[size > 1] > 0) if (size > 1).any() else np.nan
        of_clusters = {
            "cluster": number,
            "size": size,
            "representative": names.take(number_column(head)),
            "parent": parent,
            **level.of_clusters,
        }
        summaries.append(level_table(level.name, of_clusters).take(number_column(number.argsort())))
        of_level = {"clusters": len(size), "singletons": np.sum(size == 1), "nested": nested}
        of_level = {name: np.array([x]) for name, x in (of_level | level.of_level).items()}
        facts.append(level_table(level.name, of_level))
    sides = {"summary": pa.concat_tables(summaries), "levels": pa.concat_tables(facts)}
    sides = {name: SIDE_TABLES[name].conform(table) for name, table in sides.items()}
    return Clustering(CLUSTERS.conform(pa.concat_tables(members)), sides)


def cluster_numbers(sizes: Rows, representatives: Rows) -> Rows:
    """From 1, the largest cluster first."""
    return np.argsort(np.lexsort((representatives, -sizes))) + 1


def level_table(level: str, columns: Mapping[str, "np.ndarray | pa.Array"]) -> pa.Table:
    """NaN and negative whole numbers become nulls."""

    def column(values: np.ndarray) -> pa.Array:
        if values.dtype.kind == "f":
            return number_column(values.astype(np.float32), ~np.isnan(values))
        return number_column(values, values >= 0)

    table = pa.table({k: column(v) if isinstance(v, np.ndarray) else v for k, v in columns.items()})
    return table.append_column("level", pa.repeat(text_column([level])[0], table.num_rows))
