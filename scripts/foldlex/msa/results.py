"""The members of a cluster, or a query with its hits, from a results folder."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldlex.core.errors import InputError
from foldlex.index.index import Index
from foldlex.io.columns import text_column
from foldlex.io.tables import column_batches
from foldlex.msa.settings import AlignSettings
from foldlex.results.run import Run
from foldlex.structures.collection import Structures
from foldlex.structures.schema import SKIPPED


def chosen_in_results(
    folder: Path, settings: AlignSettings, threads: int | None
) -> tuple[Structures, Index]:
    """The structures that `settings` choose, and the run's index, which has their encodings."""
    run = Run.open(folder, threads=threads)
    if (index := run.index) is None:
        raise InputError(f"{folder} has no index of structures; run the workflow on some")
    if settings.cluster is not None:
        table = _rows(index, _cluster(run, settings.level, settings.cluster))
    elif settings.query is not None:
        table = _query_with_hits(run, index, settings.query, settings.evalue)
    else:
        raise InputError(f"{folder} holds results; choose what to align with --cluster or --query")
    return Structures(table, pa.Table.from_batches([], SKIPPED.schema)), index


def _cluster(run: Run, level: str, cluster: int) -> set[str]:
    rows = run.read("clusters", ["id", "level", "cluster"]).to_pylist()
    ids = {row["id"] for row in rows if (row["level"], row["cluster"]) == (level, cluster)}
    if not ids:
        levels = ", ".join(dict.fromkeys(row["level"] for row in rows))
        raise InputError(
            f"{run.path('clusters')} has no cluster {cluster} at the level {level!r};"
            f" its levels are {levels}"
        )
    return ids


def _query_with_hits(run: Run, index: Index, query: str, evalue: float) -> pa.Table:
    """Its hits among the run's structures, and those in the reference that are not the same."""
    if query not in index.structures.ids:
        example = index.structures.ids[0]
        raise InputError(f"the run has no structure {query!r}; its ids are such as {example!r}")
    table = _rows(index, {query, *_targets(run.path("hits"), query, evalue)})
    if (reference := run.reference) is not None:
        further = _rows(reference, _targets(run.path("reference_hits"), query, evalue))
        own = Structures(table, index.members.skipped)
        table = pa.concat_tables([table, _distinct_from(own, further)])
    if len(table) < 2:
        raise InputError(f"{query} has no hit with an E-value of {evalue:g} or less")
    return table


def _targets(hits: Path, query: str, evalue: float) -> set[str]:
    targets: set[str] = set()
    for batch in column_batches(hits, ["query", "target", "evalue"]):
        rows = batch.filter(pc.equal(batch["query"], text_column([query])[0])).to_pylist()
        targets.update(row["target"] for row in rows if row["evalue"] <= evalue)
    return targets


def _rows(index: Index, ids: set[str]) -> pa.Table:
    chosen = np.flatnonzero([id_ in ids for id_ in index.structures.ids])
    return index.structures.take(chosen).table


def _distinct_from(own: Structures, further: pa.Table) -> pa.Table:
    """`further` without the chains of `own`. One that only shares an id gets a longer one."""
    others = Structures(further, own.skipped)
    known = set(map(tuple, own.table["ca"].to_pylist()))
    others = others.take([tuple(ca) not in known for ca in further["ca"].to_pylist()])
    taken = set(own.ids)
    ids = [f"reference/{id_}" if id_ in taken else id_ for id_ in others.ids]
    position = others.table.schema.get_field_index("id")
    return others.table.set_column(position, others.table.schema.field("id"), text_column(ids))
