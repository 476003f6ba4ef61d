"""Bring a run's tables together by chain, reading of each only what the summary shows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldlex.core.ragged import offsets_of
from foldlex.core.types import Float64s, Rows
from foldlex.io.columns import is_valid, number_column, numbers_of, ragged_values, text_column
from foldlex.io.tables import BATCH_ROWS, column_batches, large_batches, read_parquet
from foldlex.structures.labels import Labels, matching_rows
from foldlex.structures.skips import INTENDED

Row: TypeAlias = dict[str, Any]
Texts: TypeAlias = pa.Array | pa.ChunkedArray

# What is known of one chain: its rows of each table that the run has, by the table's name. Its own
# row is under "chain". "members" are what was searched and clustered: the chain, or its domains.
Facts: TypeAlias = dict[str, list[Row]]

_CHAIN_COLUMNS = ["id", "structure", "file", "accession", "length", "masked_share"]
_TOPOLOGY_COLUMNS = ["id", "length", "class", "signal_type", "signal_end", "helices", "barrel"]
_HIT_COLUMNS = ["query", "target", "evalue", "score", "identity"]
_SKIP_COLUMNS = ["id", "cause", "detail"]
_CLUSTER_COLUMNS = ["id", "level", "cluster", "size", "representative", "score"]
# The columns to read of each table whose first column names a member, or a whole chain.
_OF_MEMBERS = {
    "classification": [
        *("query", "range", "label", "level", "name", "confidence", "novelty", "target"),
        *("tm", "ttm"),
    ],
    "clusters": _CLUSTER_COLUMNS,
    "unencoded": _SKIP_COLUMNS,
    "unprofiled": _SKIP_COLUMNS,
}
_OF_CHAINS = {"domains": ["structure", "range"], "undivided": _SKIP_COLUMNS}
_BATCH_HITS = 2_000_000


class JoinedTables:
    """A run's tables, by chain. Without structures, each sequence counts as a chain.

    `inputs` names the tables as the report does, with a list of paths for each, since some come in
    shards. These names are the summary's own:

    - "chains": the whole chains, if "structures" are their domains;
    - "unread": the inputs that gave no chain;
    - "undivided", "unencoded", "unprofiled": what has no domain, encoding or LFF profile.
    """

    def __init__(self, inputs: Mapping[str, Sequence[Path]], labels: Labels | None = None) -> None:
        self._inputs, self._labels = inputs, labels

    def facts(self) -> Iterator[list[Facts]]:
        """Each chain's facts, in batches."""
        count = len(self._chains)
        tables = {name: _Grouped(table, rows, count) for name, table, rows in self._joined()}
        for first in range(0, count, BATCH_ROWS):
            groups = [table.between(first, first + BATCH_ROWS) for table in tables.values()]
            yield [dict(zip(tables, rows, strict=True)) for rows in zip(*groups, strict=True)]

    def failures(self) -> list[Row]:
        """The inputs that gave no chain, but for those that were left out on purpose."""
        tables = (read_parquet(path) for path in self._inputs.get("unread", ()))
        rows = [row for table in tables for row in table.to_pylist()]
        rows = [row for row in rows if row["cause"] not in INTENDED]
        chains = positions_in(self._chains["id"], text_column([row["id"] for row in rows]))
        return [row for row, chain in zip(rows, chains, strict=True) if chain < 0]

    def _joined(self) -> Iterator[tuple[str, pa.Table, Rows]]:
        """Each table's name and rows, and the chain of each row, or -1."""
        everyone = np.arange(len(self._chains))
        yield "chain", self._chains, everyone
        if "topology.summary" in self._inputs:
            yield "topology", *self._topology()
        if "structures" not in self._inputs:
            return
        if "chains" in self._inputs:
            yield "members", self._members.select(["id"]), self._chain_of_member
        for name in _OF_CHAINS.keys() & self._inputs.keys():
            table = self._read(name, _OF_CHAINS[name])
            yield name, table, positions_in(self._chains["id"], table[0])
        for name in _OF_MEMBERS.keys() & self._inputs.keys():
            yield name, *self._by_member(self._read(name, _OF_MEMBERS[name]))
        for name in {"hits", "reference_hits"} & self._inputs.keys():
            yield name, *self._by_member(self._best_hits(name))
        if "complexes/clusters" in self._inputs:
            table = self._read("complexes/clusters", _CLUSTER_COLUMNS)
            rows = positions_in(table["id"], self._chains["structure"])
            yield "complexes/clusters", *_for_each_chain(table, rows)
        if self._labels is not None:
            ids, accessions = (self._members[name].to_pylist() for name in ("id", "accession"))
            rows, labels = self._labels.rows_of(ids, accessions).tolist(), self._labels.labels
            # A member without a label has a row too, so that each domain keeps its place in a cell.
            cells = text_column([labels[row] if row >= 0 else None for row in rows])
            yield "labels", pa.table({"label": cells}), self._chain_of_member

    def _read(self, name: str, columns: list[str]) -> pa.Table:
        return pa.concat_tables(read_parquet(path, columns) for path in self._inputs[name])

    @cached_property
    def _chains(self) -> pa.Table:
        if "structures" not in self._inputs:
            return self._read("topology.summary", ["id", "length"])
        name = "chains" if "chains" in self._inputs else "structures"
        plddt = mean_plddt(self._inputs[name][0]).round(1)
        chains = self._read(name, _CHAIN_COLUMNS)
        chains = chains.append_column("plddt", number_column(plddt, ~np.isnan(plddt)))
        if name == "structures":
            return chains
        # A chain that is too long to be read whole is known only from its domains.
        cut = self._read("structures", ["cut_from", "structure", "file"])
        cut = _take(cut, np.flatnonzero(positions_in(chains["id"], cut["cut_from"]) < 0))
        cut = _take(cut, positions_in(cut["cut_from"], cut["cut_from"].unique()))
        cut = cut.rename_columns(["id", "structure", "file"])
        return pa.concat_tables([chains, cut], promote_options="default")

    @cached_property
    def _members(self) -> pa.Table:
        """What was compared: the chains, or their cut domains in the order of domains.parquet."""
        if "chains" not in self._inputs:
            return self._chains
        members = self._read("structures", ["id", "accession", "structure", "cut_from"])
        found = self._read("domains", ["domain"])["domain"]
        return _take(members, np.argsort(positions_in(found, members["id"]), kind="stable"))

    @cached_property
    def _chain_of_member(self) -> Rows:
        if "chains" not in self._inputs:
            return np.arange(len(self._chains))
        return positions_in(self._chains["id"], self._members["cut_from"])

    def _by_member(self, table: pa.Table) -> tuple[pa.Table, Rows]:
        """The rows whose first column names a member, in the members' order, and their chains."""
        members = positions_in(self._members["id"], table[0])
        order = np.argsort(members, kind="stable")[np.count_nonzero(members < 0) :]
        return _take(table, order), self._chain_of_member[members[order]]

    def _best_hits(self, name: str) -> pa.Table:
        """Each member's first hit; among the members, the first in another structure."""
        ids, structures = self._members["id"], self._members["structure"]
        structure_of = positions_in(structures, structures)
        best = []
        for hits in large_batches(self._inputs[name][0], _HIT_COLUMNS, _BATCH_HITS):
            queries, rows = positions_in(ids, hits["query"]), np.arange(len(hits))
            if name == "hits":
                targets = positions_in(ids, hits["target"])
                rows = rows[structure_of[queries] != structure_of[targets]]
            best.append(_take(hits, rows[np.unique(queries[rows], return_index=True)[1]]))
        # A query's hits may lie in two batches.
        table = pa.concat_tables(best) if best else self._read(name, _HIT_COLUMNS)
        return _take(table, positions_in(table["query"], table["query"].unique()))

    def _topology(self) -> tuple[pa.Table, Rows]:
        table = self._read("topology.summary", _TOPOLOGY_COLUMNS)
        if "structures" not in self._inputs:
            return table, np.arange(len(table))
        ids, accessions = (self._chains[name].to_pylist() for name in ("id", "accession"))
        return _for_each_chain(table, sequence_rows(table["id"].to_pylist(), ids, accessions))


class _Grouped:
    """The rows of a table, by chain. Within a chain they keep their order."""

    def __init__(self, table: pa.Table, chain_of_row: Rows, chains: int) -> None:
        order = np.argsort(chain_of_row, kind="stable")[np.count_nonzero(chain_of_row < 0) :]
        self._table = _take(table, order)
        self._offsets = offsets_of(np.bincount(chain_of_row[order], minlength=chains))

    def between(self, first: int, last: int) -> list[list[Row]]:
        """The rows of each chain from `first` up to `last`."""
        offsets = self._offsets[first : last + 1]
        rows = self._table[offsets[0] : offsets[-1]].to_pylist()
        return [rows[start:stop] for start, stop in pairwise((offsets - offsets[0]).tolist())]


def positions_in(names: Texts, wanted: Texts) -> Rows:
    """Where each of `wanted` first is among `names`, or -1.

    >>> positions_in(text_column(["a", "b", "b"]), text_column(["b", "c"])).tolist()
    [1, -1]
    """
    rows = pc.index_in(wanted, names)
    return np.where(is_valid(rows), numbers_of(rows), -1).astype(np.int64)


def sequence_rows(names: list[str], ids: list[str], accessions: list[str | None]) -> Rows:
    """Which of the sequences, by their `names`, is that of each chain; or -1.

    >>> sequence_rows(["x", "sp|P12345|NAME"], ["AF-P12345-F1", "y"], ["P12345", None]).tolist()
    [1, -1]
    """
    rows = matching_rows(names, ids, accessions)
    between_bars = [name.split("|")[1] if name.count("|") == 2 else name for name in names]
    return np.where(rows < 0, matching_rows(between_bars, ids, accessions), rows)


def mean_plddt(structures: Path) -> Float64s:
    """The mean pLDDT of each row of a structures table, or NaN if it is no prediction."""
    parts = [np.empty(0)]
    for batch in column_batches(structures, ["plddt"], BATCH_ROWS):
        values, counts = ragged_values(batch["plddt"], np.float32)
        sums = np.bincount(np.repeat(np.arange(len(counts)), counts), values, len(counts))
        parts.append(sums / np.where(counts > 0, counts, np.nan))
    return np.concatenate(parts)


def _for_each_chain(table: pa.Table, rows: Rows) -> tuple[pa.Table, Rows]:
    """From each chain's row in `table`, or -1: those rows, and the chains that have one."""
    chains = np.flatnonzero(rows >= 0)
    return _take(table, rows[chains]), chains


def _take(table: pa.Table, rows: Rows) -> pa.Table:
    return table.take(number_column(rows))
