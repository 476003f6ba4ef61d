"""The structures of a run, joined by id with all that the run's and the user's tables say."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from foldlex.classify.novelty import DomainRow, chain_novelty, domains_by_query
from foldlex.core.ragged import offsets_of
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.io.columns import is_valid, numbers_of, ragged_values
from foldlex.io.tables import BATCH_ROWS, column_batches, open_parquet, read_table
from foldlex.report.columns import Column, Ids, picked, picked_numbers
from foldlex.report.metadata import read_metadata
from foldlex.report.sequences import topology_classes
from foldlex.results.run import Run
from foldlex.search.layout import FLAT, LAYOUT, SOLID, lay_out_structures
from foldlex.structures.labels import Labels, as_labels, class_names, matching_rows

log = logging.getLogger(__name__)

# Names that the page gives a meaning to, whether or not this run has such a column.
_RESERVED = {"id", "novelty", "label", "label_class", "fold", "superfamily", "family", *"xyz"}
_DOMAIN_COLUMNS = (
    "query",
    "range",
    "label",
    "level",
    "confidence",
    "name",
    "novelty",
    "tm",
    "target",
    "target_label",
)


class Level(NamedTuple):
    """The clusters of one level, such as the families. Codes count from 0, the largest first."""

    codes: Rows  # (structures,) -1 for a chain that was not compared
    numbers: Rows  # (clusters,) as in clusters.parquet
    representatives: Rows  # (clusters,) rows of the structures


class Unmatched(NamedTuple):
    """The ids in a user's table that match no structure."""

    table: str  # "metadata" or "labels"
    among: str  # What its ids were looked for in.
    rows: int  # In the whole table.
    ids: list[str]


@dataclass
class Atlas:
    """A row for each structure of a run, with every column that the map can be coloured by."""

    run: Run
    ids: Ids
    accessions: list[str | None]
    lengths: Rows
    levels: dict[str, Level]  # From fine to coarse.
    columns: dict[str, Column] = field(default_factory=dict)
    unmatched: list[Unmatched] = field(default_factory=list)
    labels: Labels | None = None  # Of the structures, in a run without a reference.
    reference_labels: list[str | None] | None = None  # Of each member of the reference.

    @classmethod
    def of(cls, run: Run) -> Self:
        """Read and join the tables of a run that has structures."""
        table = run.read("structures", ["id", "accession", "length"])
        ids, lengths = Ids(table["id"].to_pylist()), numbers_of(table["length"]).astype(np.int64)
        levels = _read_levels(run, ids) if run.has("clusters") else {}
        atlas = cls(run, ids, table["accession"].to_pylist(), lengths, levels)
        if run.labels is not None:
            atlas._add_labels(as_labels(run.labels))
        if run.has("classification"):
            atlas._add_novelty()
        atlas._add(*(atlas._cluster_column(name) for name in reversed(levels)))
        atlas._add(
            Column.of_numbers("length", "Length", "Structure", lengths.astype(float)),
            Column.of_numbers("plddt", "Mean pLDDT", "Structure", _mean_plddt(run).round(1)),
        )
        if run.has("topology.summary"):
            atlas._add_topology()
        if run.metadata is not None:
            sheet = read_metadata(run.metadata, ids.names, atlas.accessions)
            rows = sheet.rows_of(ids.names, atlas.accessions)
            atlas._note_unmatched("metadata", "structures", sheet.ids, rows)
            atlas._add(*sheet.to_columns(rows))
        return atlas

    @property
    def default_colour(self) -> Column:
        """The column that a reader most likely wants to see first."""
        preferred = ("novelty", "label_class", "label", "fold", *self.levels, "length")
        return next(self.columns[name] for name in preferred if name in self.columns)

    @cached_property
    def domains(self) -> list[list[DomainRow]]:
        """Each structure's rows of the classification."""
        names = [name for name in _DOMAIN_COLUMNS if name in self._classification_columns]
        domains = domains_by_query(self.run.read("classification", names))
        return [domains.get(id_, []) for id_ in self.ids.names]

    @property
    def was_tested_for_novelty(self) -> bool:
        """False for a classification of release 0.1, which did not look for what is new."""
        return "novelty" in self._classification_columns

    @cached_property
    def _classification_columns(self) -> list[str]:
        with open_parquet(self.run.path("classification")) as file:
            return file.schema_arrow.names

    @cached_property
    def layout(self) -> Float32s | None:
        """(structures, 5) coordinates: two in the plane, three in space; NaN if not laid out."""
        run = self.run
        if run.has("layout"):
            table = read_table(run.path("layout"), LAYOUT)[0]
        elif run.index:  # A run that was asked only for some tables has no layout yet.
            table = pa.table(
                lay_out_structures(run.index, seed=run.setting("seed", 0), threads=run.threads)
            )
        else:
            return None
        coordinates = np.column_stack([numbers_of(table[axis]) for axis in FLAT + SOLID])
        return self.ids.reorder(table["id"], coordinates, np.nan)

    def _add(self, *columns: Column) -> None:
        """Add those that have values. A column of the user's never takes one of our names."""
        for column in (column for column in columns if column.values):
            name = column.name
            while name in self.columns or (name in _RESERVED and column.group == "Your metadata"):
                name = f"metadata_{name}"
            self.columns[name] = replace(column, name=name)

    def _add_labels(self, labels: Labels) -> None:
        if self.run.has("reference_hits"):
            if reference := self.run.reference:
                members = reference.structures
                rows = labels.rows_of(members.ids, members.cells("accession"))
                self._note_unmatched("labels", "reference structures", labels.ids, rows)
                self.reference_labels = picked(labels.known_labels, rows)
            return
        self.labels, rows = labels, labels.rows_of(self.ids.names, self.accessions)
        self._note_unmatched("labels", "structures", labels.ids, rows)
        for level, cells in list(labels.levels.items())[:-1]:
            title = f"{labels.scheme} {level}"
            column = Column.of_text(f"label_{level}", title, "Labels", picked(cells, rows))
            self._add(replace(column, captions=class_names(column.values, labels.scheme)))
        self._add(Column.of_text("label", "Label", "Labels", picked(labels.known_labels, rows)))

    def _add_novelty(self) -> None:
        """Add `novelty` and `transferred_label`, from the classification."""
        verdicts = [
            chain_novelty([domain["novelty"] for domain in domains]) if domains else None
            for domains in self.domains
        ]
        labels = [
            " + ".join(domain["label"] for domain in domains if domain["level"])
            for domains in self.domains
        ]
        self._add(
            Column.of_text("novelty", "Known or new", "Reference", verdicts),
            Column.of_text("transferred_label", "Transferred label", "Reference", labels),
        )

    def _cluster_column(self, name: str) -> Column:
        """A cluster is captioned by the label of over half its members, or its representative."""
        codes, numbers, representatives = self.levels[name]
        names = [self.ids.names[row] for row in representatives.tolist()]
        label_columns = (f"label_{name}", "label", "transferred_label")
        if labels := next((self.columns[k] for k in label_columns if k in self.columns), None):
            sizes = np.bincount(codes[codes >= 0])
            pairs = Counter(zip(codes.tolist(), labels.codes.tolist(), strict=True))
            for (cluster, label), count in pairs.items():
                if cluster >= 0 and label >= 0 and 2 * count > sizes[cluster]:
                    names[cluster] = labels.values[label]
        values = list(map(str, numbers.tolist()))
        captions = [f"{number} · {text}" for number, text in zip(values, names, strict=True)]
        return Column(name, name.capitalize(), "Clusters", values, codes, captions=captions)

    def _add_topology(self) -> None:
        table = self.run.read("topology.summary", ["id", "helices"])
        names = table["id"].to_pylist()
        # As in a FASTA header from UniProt: sp|P12345|NAME.
        accessions = [name.split("|")[1] if name.count("|") == 2 else name for name in names]
        rows = matching_rows(names, self.ids.names, self.accessions)
        rows = np.where(rows < 0, matching_rows(accessions, self.ids.names, self.accessions), rows)
        classes = topology_classes(self.run).cells()
        helices = picked_numbers(numbers_of(table["helices"]), rows, np.nan)
        self._add(
            Column.of_text("topology", "Topology", "Structure", picked(classes, rows)),
            Column.of_numbers("helices", "Membrane helices", "Structure", helices),
        )

    def _note_unmatched(self, table: str, among: str, names: list[str], matched: Rows) -> None:
        if ids := [names[row] for row in np.setdiff1d(np.arange(len(names)), matched)]:
            self.unmatched.append(Unmatched(table, among, len(names), ids))
            log.warning(
                f"{len(ids):,} of {len(names):,} ids in the {table} match none of the {among}, "
                f"such as {', '.join(ids[:3])}"
            )


def _mean_plddt(run: Run) -> Float64s:
    batches = column_batches(run.path("structures"), ["plddt"], BATCH_ROWS)
    return np.concatenate([np.empty(0), *(_means(batch["plddt"]) for batch in batches)])


def _means(lists: pa.ChunkedArray) -> Float64s:
    """The mean of each row of a list column, or NaN for a row without values."""
    values, counts = ragged_values(lists, np.float32)
    means, filled = np.full(len(counts), np.nan), counts > 0
    if filled.any():
        sums = np.add.reduceat(values, offsets_of(counts)[:-1][filled], dtype=float)
        means[filled] = sums / counts[filled]
    return means


def _read_levels(run: Run, ids: Ids) -> dict[str, Level]:
    table = run.read("clusters", ["id", "level", "cluster", "size", "representative", "score"])
    names = Ids(table["level"].unique().to_pylist())
    level_of, structure = names.rows_of(table["level"]), ids.rows_of(table["id"])
    representative, cluster = ids.rows_of(table["representative"]), numbers_of(table["cluster"])
    # A chain that could not be compared is listed as a cluster of one, without a score.
    compared = (is_valid(table["score"]) | (numbers_of(table["size"]) > 1)) & (structure >= 0)
    levels = {}
    for level, name in enumerate(names.names):
        rows = np.flatnonzero(compared & (level_of == level))
        if len(rows):
            numbers, firsts, inverse = np.unique(
                cluster[rows], return_index=True, return_inverse=True
            )
            codes = np.full(len(ids), -1)
            codes[structure[rows]] = inverse
            levels[name] = Level(codes, numbers.astype(np.int64), representative[rows[firsts]])
    return levels
