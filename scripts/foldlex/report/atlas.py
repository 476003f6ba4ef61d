"""The structures of a run, joined by id with all that the run's and the user's tables say."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from foldlex.classify.novelty import DomainRow, chain_novelty, domains_by_query
from foldlex.core.types import Float32s, Rows
from foldlex.io.columns import is_valid, numbers_of
from foldlex.io.tables import read_table
from foldlex.report.columns import Column, Ids, picked, picked_numbers
from foldlex.report.labels import own_label_columns, transferred_label_columns
from foldlex.report.metadata import Names, read_metadata
from foldlex.report.sequences import topology_classes
from foldlex.results.run import Run
from foldlex.results.summary.joins import mean_plddt, sequence_rows
from foldlex.search.layout import FLAT, LAYOUT, SOLID, lay_out_structures
from foldlex.structures.labels import Labels, as_labels
from foldlex.structures.skips import TOO_FEW_RESIDUES

log = logging.getLogger(__name__)

SKIPPED = "skipped"  # In place of a novelty, so that the legend counts as the first screen does.
# Names that the page gives a meaning to, whether or not this run has such a column.
_RESERVED = {"id", "novelty", "label", "label_class", "fold", "superfamily", "family", *"xyz"}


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
    label_names: Mapping[str, str] = field(default_factory=dict)  # By code, at any level.

    @classmethod
    def of(cls, run: Run) -> Self:
        """Read and join the tables of a run that has structures."""
        table = run.read("structures", ["id", "accession", "length"])
        ids, lengths = Ids(table["id"].to_pylist()), numbers_of(table["length"]).astype(np.int64)
        levels = _read_levels(run, ids) if run.has("clusters") else {}
        atlas = cls(run, ids, table["accession"].to_pylist(), lengths, levels)
        labels = None if run.labels is None else as_labels(run.labels)
        by_level = atlas._join_labels(labels) if labels else {}
        atlas.add(*by_level.values())
        if run.has("classification"):
            atlas._add_novelty()
            transferred = [[x["label"] for x in domains if x["level"]] for domains in atlas.domains]
            from_reference = transferred_label_columns(transferred, labels)
            atlas.add(*from_reference.values())
            # A chain that is mostly of no known fold must not be named after its one small hairpin.
            is_named = np.array(list(map(_is_mostly_labelled, atlas.domains)), bool)
            by_level = by_level or {
                level: replace(column, codes=np.where(is_named, column.codes, -1))
                for level, column in from_reference.items()
            }
        atlas.add(*(atlas._cluster_column(name, by_level) for name in reversed(levels)))
        atlas.add(
            Column.of_numbers("length", "Length", "Structure", lengths.astype(float)),
            Column.of_numbers(
                "plddt", "Mean pLDDT", "Structure", mean_plddt(run.path("structures")).round(1)
            ),
        )
        if run.has("topology.summary"):
            atlas._add_topology()
        if run.metadata is not None:
            atlas._add_metadata(run.metadata)
        return atlas

    @property
    def default_colour(self) -> Column:
        """The column that a reader most likely wants to see first."""
        preferred = ("novelty", "label_class", "label", "fold", *self.levels, "length")
        return next(self.columns[name] for name in preferred if name in self.columns)

    @cached_property
    def domains(self) -> list[list[DomainRow]]:
        """Each structure's rows of the classification."""
        domains = domains_by_query(self.run.read("classification"))
        return [domains.get(id_, []) for id_ in self.ids.names]

    @property
    def was_tested_for_novelty(self) -> bool:
        """False for a classification of release 0.1, which did not look for what is new."""
        return "novelty" in self.run.column_names("classification")

    @cached_property
    def skipped(self) -> dict[int, dict[str, Any]]:
        """The structures that were read, but have too few residues for anything else; and why."""
        skips = [skip for skip in self.run.skipped if skip["cause"] in TOO_FEW_RESIDUES]
        rows = self.ids.rows_of([skip["id"] for skip in skips]).tolist()
        return {row: skip for row, skip in zip(rows, skips, strict=True) if row >= 0}

    @cached_property
    def names(self) -> Names:
        """All that the user may call each structure."""
        present = self.run.column_names("structures")
        wanted: list[str] = [name for name in ("cut_from", "structure", "file") if name in present]
        cells = self.run.read("structures", wanted).to_pydict()
        files = cells.pop("file")
        return Names(self.ids.names, self.accessions, list(cells.values()), files)

    @property
    def files(self) -> Column:
        """The name of each structure's file, without its folders."""
        names = [(path or "").rpartition("/")[2] for path in self.names.files]
        return Column.of_text("file", "File", "Structure", names)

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

    def add(self, *columns: Column) -> None:
        """Add those that have values. A column of the user's never takes one of our names."""
        for column in (column for column in columns if column.values):
            name = column.name
            while name in self.columns or (name in _RESERVED and column.group == "Your metadata"):
                name = f"metadata_{name}"
            self.columns[name] = replace(column, name=name)

    def _join_labels(self, labels: Labels) -> dict[str, Column]:
        """The structures' labels by level; none if the labels describe a reference."""
        self.label_names = labels.names
        if self.run.has("reference_hits"):
            if reference := self.run.reference:
                members = reference.structures
                rows = labels.rows_of(members.ids, members.cells("accession"))
                self._note_unmatched("labels", "reference structures", labels.ids, rows)
                self.reference_labels = picked(labels.known_labels, rows)
            return {}
        self.labels, rows = labels, labels.rows_of(self.ids.names, self.accessions)
        self._note_unmatched("labels", "structures", labels.ids, rows)
        return own_label_columns(labels, rows)

    def _add_novelty(self) -> None:
        verdicts = [
            chain_novelty([domain["novelty"] for domain in domains]) if domains else None
            for domains in self.domains
        ]
        for row in self.skipped:
            verdicts[row] = SKIPPED
        self.add(Column.of_text("novelty", "Known or new", "Reference", verdicts))

    def _cluster_column(self, name: str, labels: Mapping[str, Column]) -> Column:
        """A cluster is captioned by a label of over half its members, or by its representative.

        The label is the narrowest such one, from the fold down to the cluster's own level.
        """
        codes, numbers, representatives = self.levels[name]
        names = [self.ids.names[row] for row in representatives.tolist()]
        sizes = np.bincount(codes[codes >= 0])
        for level, column in labels.items():
            if level == "class":
                continue
            pairs = Counter(zip(codes.tolist(), column.codes.tolist(), strict=True))
            for (cluster, label), count in pairs.items():
                if cluster >= 0 and label >= 0 and 2 * count > sizes[cluster]:
                    names[cluster] = (column.captions or column.values)[label]
            if level == name:
                break
        values = list(map(str, numbers.tolist()))
        captions = [f"{number} · {text}" for number, text in zip(values, names, strict=True)]
        return Column(name, name.capitalize(), "Clusters", values, codes, captions=captions)

    def _add_metadata(self, path: Path) -> None:
        sheet = read_metadata(path, self.names)
        self._note_unmatched("metadata", "structures", sheet.ids, sheet.matches(self.names))
        self.add(*sheet.to_columns(sheet.rows_of(self.names)))

    def _add_topology(self) -> None:
        table = self.run.read("topology.summary", ["id", "helices"])
        chains = self.ids.names
        if "cut_from" in self.run.column_names("structures"):  # A domain has its chain's topology.
            cut_from = self.run.read("structures", ["cut_from"])["cut_from"].to_pylist()
            chains = [chain or id_ for chain, id_ in zip(cut_from, chains, strict=True)]
        accession_of = dict(zip(chains, self.accessions, strict=True))
        distinct, accessions = Ids(list(accession_of)), list(accession_of.values())
        rows = sequence_rows(table["id"].to_pylist(), distinct.names, accessions)
        rows = rows[distinct.rows_of(chains)]
        classes = topology_classes(self.run).cells()
        helices = picked_numbers(numbers_of(table["helices"]), rows, np.nan)
        self.add(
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


def _is_mostly_labelled(domains: list[DomainRow]) -> bool:
    """Whether half of these domains' residues have a label. Release 0.1 gave no lengths."""
    lengths = [(domain.get("length") or 0, domain["level"]) for domain in domains]
    return 2 * sum(n for n, level in lengths if level) >= sum(n for n, _ in lengths)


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
