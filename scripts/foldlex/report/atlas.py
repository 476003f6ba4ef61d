"""The structures of a run, with everything that the run and the user's tables say of each."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldlex.core.ragged import offsets_of
from foldlex.io.columns import is_valid, numbers_of, ragged_values
from foldlex.report.columns import Column, Ids, Rows, picked
from foldlex.report.metadata import read_metadata
from foldlex.report.novelty import novelty_columns
from foldlex.report.run import Run
from foldlex.report.sequences import TOPOLOGIES
from foldlex.structures.labels import Labels, as_labels, class_names, matching_rows

log = logging.getLogger(__name__)

# Names that the page gives a meaning to, whether or not this run has such a column.
_RESERVED = {"id", "novelty", "label", "label_class", "fold", "superfamily", "family", *"xyz"}


class Level(NamedTuple):
    """Clusters from 0, the largest first. A chain that was not compared has the code -1."""

    codes: Rows  # (structures,)
    numbers: Rows  # (clusters,) as in clusters.parquet
    representatives: Rows  # (clusters,)


class Unmatched(NamedTuple):
    table: str  # "metadata" or "labels"
    among: str  # What its ids were looked for in.
    rows: int
    ids: list[str]


@dataclass
class Atlas:
    run: Run
    ids: Ids
    accessions: list[str | None]
    lengths: Rows
    levels: dict[str, Level]  # From fine to coarse.
    columns: dict[str, Column] = field(default_factory=dict)
    unmatched: list[Unmatched] = field(default_factory=list)
    labels: Labels | None = None  # Of the structures, or else ...
    reference_labels: list[str | None] | None = None  # ... of the reference's members.

    @classmethod
    def of(cls, run: Run) -> "Atlas":
        table = run.read("structures", ["id", "accession", "length", "plddt"])
        ids, lengths = Ids(table["id"].to_pylist()), numbers_of(table["length"]).astype(np.int64)
        levels = _levels(run, ids) if run.has("clusters") else {}
        atlas = cls(run, ids, table["accession"].to_pylist(), lengths, levels)
        if run.labels is not None:
            atlas._add_labels(as_labels(run.labels))
        atlas._add(*novelty_columns(run, ids))
        atlas._add(*(atlas._cluster_column(name) for name in reversed(levels)))
        atlas._add(Column.of_numbers("length", "Length", "Structure", lengths.astype(float)))
        plddt = _means(*ragged_values(table["plddt"], np.float32))
        atlas._add(Column.of_numbers("plddt", "Mean pLDDT", "Structure", plddt.round(1)))
        if run.has("topology.summary"):
            atlas._add_topology()
        if run.metadata is not None:
            sheet = read_metadata(run.metadata, ids.names, atlas.accessions)
            rows = sheet.rows_of(ids.names, atlas.accessions)
            atlas._note_unmatched("metadata", "structures", sheet.ids, rows)
            atlas._add(*sheet.to_columns(rows))
        return atlas

    @property
    def first_colour(self) -> Column:
        """What a reader most likely wants to see first."""
        wanted = ("novelty", "label_class", "label", "fold", *self.levels, "length")
        return next(self.columns[name] for name in wanted if name in self.columns)

    @cached_property
    def layout(self) -> np.ndarray | None:
        """(structures, 5) in the plane and in space; made now if the table is not the index's."""
        from foldlex.io.tables import read_table
        from foldlex.search.layout import FLAT, LAYOUT, SOLID, layout_table

        run, encodings = self.run, self.run.encodings
        table, made = read_table(run.path("layout"), LAYOUT) if run.has("layout") else (None, {})
        if encodings and not encodings.provenance.items() <= made.items():
            table = layout_table(encodings, run.setting("seed", 0), run.threads)
        if table is None:
            return None
        places = np.column_stack([numbers_of(table[axis]) for axis in FLAT + SOLID])
        return self.ids.spread(table["id"], places, np.nan)

    def _add(self, *columns: Column) -> None:
        """A column of the user's never takes the name of one of ours."""
        for column in (column for column in columns if column.values):
            name = column.name
            while name in self.columns or (name in _RESERVED and column.group == "Your metadata"):
                name = f"metadata_{name}"
            self.columns[name] = replace(column, name=name)

    def _add_labels(self, labels: Labels) -> None:
        if self.run.has("reference_hits"):
            if reference := self.run.reference:
                rows = labels.rows_of(reference.ids, reference.accessions)
                self._note_unmatched("labels", "reference structures", labels.ids, rows)
                self.reference_labels = picked(labels.labels, rows)
            return
        self.labels, rows = labels, labels.rows_of(self.ids.names, self.accessions)
        self._note_unmatched("labels", "structures", labels.ids, rows)
        for level, cells in list(labels.levels.items())[:-1]:
            title = f"{labels.scheme} {level}"
            column = Column.of_text(f"label_{level}", title, "Labels", picked(cells, rows))
            self._add(replace(column, captions=class_names(column.values, labels.scheme)))
        self._add(Column.of_text("label", "Label", "Labels", picked(labels.labels, rows)))

    def _cluster_column(self, name: str) -> Column:
        """A cluster goes by the label that most members have, or else by its representative."""
        codes, numbers, representatives = self.levels[name]
        names = [self.ids.names[row] for row in representatives.tolist()]
        known = (f"label_{name}", "label", "transferred_label")
        if labels := next((self.columns[key] for key in known if key in self.columns), None):
            sizes = np.bincount(codes + 1)[1:]
            pairs = Counter(zip(codes.tolist(), labels.codes.tolist(), strict=True))
            for (cluster, label), count in pairs.items():
                if min(cluster, label) >= 0 and 2 * count > sizes[cluster]:
                    names[cluster] = labels.values[label]
        values = list(map(str, numbers.tolist()))
        captions = [f"{number} · {text}" for number, text in zip(values, names, strict=True)]
        return Column(name, name.capitalize(), "Clusters", values, codes, captions=captions)

    def _add_topology(self) -> None:
        table = self.run.read("topology.summary", ["id", "class", "helices"])
        # As in a FASTA header from UniProt: sp|P12345|NAME.
        names = table["id"].to_pylist()
        accessions = [name.split("|")[1] if name.count("|") == 2 else name for name in names]
        rows = matching_rows(names, self.ids.names, self.accessions)
        rows = np.where(rows < 0, matching_rows(accessions, self.ids.names, self.accessions), rows)
        classes = [TOPOLOGIES.get(name, name) for name in table["class"].to_pylist()]
        helices = np.append(numbers_of(table["helices"]), np.nan)[rows]
        self._add(
            Column.of_text("topology", "Topology", "Structure", picked(classes, rows)),
            Column.of_numbers("helices", "Membrane helices", "Structure", helices),
        )

    def _note_unmatched(self, table: str, among: str, names: list[str], rows: Rows) -> None:
        if ids := [names[row] for row in np.setdiff1d(np.arange(len(names)), rows)]:
            self.unmatched.append(Unmatched(table, among, len(names), ids))
            log.warning(
                f"{len(ids):,} of {len(names):,} ids in the {table} match none of the {among}, "
                f"such as {', '.join(ids[:3])}"
            )


def _means(values: np.ndarray, counts: Rows) -> np.ndarray:
    means = np.full(len(counts), np.nan)
    if len(values):
        sums = np.add.reduceat(values, offsets_of(counts)[:-1][counts > 0], dtype=float)
        means[counts > 0] = sums / counts[counts > 0]
    return means


def _levels(run: Run, ids: Ids) -> dict[str, Level]:
    table = run.read("clusters", ["id", "level", "cluster", "size", "representative", "score"])
    names = Ids(table["level"].unique().to_pylist())
    level, rows = names.rows_of(table["level"]), ids.rows_of(table["id"])
    heads, clusters = ids.rows_of(table["representative"]), numbers_of(table["cluster"])
    compared = (is_valid(table["score"]) | (numbers_of(table["size"]) > 1)) & (rows >= 0)
    levels = {}
    for number, name in enumerate(names.names):
        own, codes = np.flatnonzero(compared & (level == number)), np.full(len(ids), -1)
        numbers, first, codes[rows[own]] = np.unique(clusters[own], True, True)
        if len(own):
            levels[name] = Level(codes, numbers.astype(np.int64), heads[own[first]])
    return levels
