"""The structures that have several chains: their clusters, and their hits as whole complexes."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from foldlex.core.types import Mask, Rows
from foldlex.io.columns import number_column, numbers_of
from foldlex.io.tables import large_batches
from foldlex.report.columns import Column, Ids, picked_numbers
from foldlex.report.hits import first_hits
from foldlex.results.run import Run

HITS_LISTED = 5  # For each complex.

_FIGURES = ("qtm", "ttm", "interface", "rmsd")
_HIT_COLUMNS = ["query", "target", "tchains", "mapping", "rotation", "translation", *_FIGURES]


@dataclass
class PageComplexes:
    """The complexes of a run. A structure that is a single chain is not counted as one."""

    run: Run
    ids: Ids
    complex_of: Rows  # (rows of structures.parquet,) or -1
    chain_counts: Rows  # (complexes,)

    @classmethod
    def of(cls, run: Run) -> Self | None:
        """None if the run has no complex, or its table is too old to tell."""
        if "structure" not in run.column_names("structures"):
            return None
        table = run.read("structures", ["structure", "chain"])
        wholes, chains = (Ids(table[name].unique().to_pylist()) for name in table.column_names)
        whole = wholes.rows_of(table["structure"])
        # A chain that was cut into domains has several rows.
        pairs = np.unique(whole * len(chains) + chains.rows_of(table["chain"]))
        counts = np.bincount(pairs // len(chains))
        several = np.flatnonzero(counts > 1)
        ids = Ids([wholes.names[number] for number in several])
        return cls(run, ids, ids.rows_of(table["structure"]), counts[several]) if ids else None

    @cached_property
    def clusters(self) -> dict[str, Rows] | None:
        """The `numbers` and `representatives` of the clusters, and the `codes` of the complexes."""
        if not self.run.has("complexes/clusters"):
            return None
        table = self.run.read("complexes/clusters", ["id", "cluster", "representative"])
        member, head = (self.ids.rows_of(table[name]) for name in ("id", "representative"))
        rows = np.flatnonzero((member >= 0) & (head >= 0))
        numbers, firsts, inverse = np.unique(
            numbers_of(table["cluster"])[rows], return_index=True, return_inverse=True
        )
        codes = np.full(len(self.ids), -1)
        codes[member[rows]] = inverse
        return {"numbers": numbers, "representatives": head[rows[firsts]], "codes": codes}

    def columns(self) -> list[Column]:
        """The cluster of each chain's complex, if the run has those."""
        if not self.clusters:
            return []
        values = list(map(str, self.clusters["numbers"].tolist()))
        heads = zip(values, self.clusters["representatives"].tolist(), strict=True)
        captions = [f"{number} · {self.ids.names[head]}" for number, head in heads]
        codes = picked_numbers(self.clusters["codes"], self.complex_of, -1)
        title = "Complex cluster"
        return [Column("complex_cluster", title, "Complexes", values, codes, captions=captions)]

    def data(self) -> dict[str, Any]:
        """The arrays for ``static/complexes.js``."""
        return {
            "ids": self.ids.names,
            "of": self.complex_of,
            "chains": self.chain_counts,
            "clusters": self.clusters,
        }

    def hits(self, table: str, shown: Mask) -> list[dict[str, Any]]:
        """The best hits to other complexes, for each that has a chain among the `shown`."""
        is_wanted = np.isin(np.arange(len(self.ids)), self.complex_of[shown])
        kept_counts = np.zeros(len(self.ids), np.int64)
        hits: list[dict[str, Any]] = []
        for batch in large_batches(self.run.path(table), _HIT_COLUMNS, len(self.ids)):
            query = self.ids.rows_of(batch["query"])
            usable = (query >= 0) & is_wanted[query] & (numbers_of(batch["tchains"]) > 1)
            if table == "complexes/hits":
                usable &= query != self.ids.rows_of(batch["target"])
            rows = np.flatnonzero(usable)
            rows = rows[first_hits(query[rows], kept_counts, HITS_LISTED)]
            hits += map(_hit, query[rows].tolist(), batch.take(number_column(rows)).to_pylist())
        return hits


def add_target_chains(hits: list[dict[str, Any]], structures: pa.ChunkedArray) -> None:
    """Give each hit its target's `chains`: the rows of the column `structures` that name it."""
    targets, chains = Ids(list({hit["target"] for hit in hits})), defaultdict(list)
    target = targets.rows_of(structures)
    for row in np.flatnonzero(target >= 0).tolist():
        chains[targets.names[target[row]]].append(row)
    for hit in hits:
        hit["chains"] = chains[hit["target"]]


def _hit(query: int, row: dict[str, Any]) -> dict[str, Any]:
    transform = np.column_stack([np.reshape(row["rotation"], (3, 3)), row["translation"]])
    return {
        "query": query,
        "target": row["target"],
        "mapping": row["mapping"],
        "transform": transform.round(4).ravel().tolist(),
        **{name: None if row[name] is None else round(row[name], 3) for name in _FIGURES},
    }
