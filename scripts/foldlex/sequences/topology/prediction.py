"""Predict topologies for any number of proteins, into memory or straight into files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from foldlex.core.parallel import batches_of, progress, thread_map
from foldlex.io.atomic import atomic_path
from foldlex.io.tables import TableKind, table_writer
from foldlex.sequences.fasta import Record
from foldlex.sequences.topology.decoding import decode
from foldlex.sequences.topology.formats import FORMATS, label_lines
from foldlex.sequences.topology.inputs import Proteins, read_proteins
from foldlex.sequences.topology.model import TopologyModel, load_model
from foldlex.sequences.topology.network import HEAD
from foldlex.sequences.topology.tables import (
    REGIONS,
    SUMMARY,
    Regions,
    find_regions,
    region_table,
    summary_table,
)

if TYPE_CHECKING:
    import pandas as pd

BATCH_RESIDUES = 65_536
ROW_GROUP = 32_768

Model = TopologyModel | Path | str | None


@dataclass(frozen=True)
class TopologyTables:
    regions: "pd.DataFrame"  # id, type, start, end, confidence
    summary: "pd.DataFrame"  # A row a protein; `labels` has a letter for each residue.


def predict_topology(
    proteins: Proteins, *, model: Model = None, threads: int | None = None
) -> TopologyTables:
    """The signal peptide, membrane helices and sides of each protein.

    `proteins` is a FASTA or structure file or several, a mapping of id to sequence,
    (id, sequence) pairs, a data frame with those two columns, or `Structures`.

    >>> glycophorin = "SEPEITLIIFGVMAGVIGTILLISYGIRRLIKKSPSDVKPLPSPDTDVPLSSVEIENPETSDQ"
    >>> predict_topology({"tail": glycophorin}).regions["type"].tolist()
    ['outside', 'transmembrane_helix', 'inside']
    """
    regions, summaries = [REGIONS.schema.empty_table()], [SUMMARY.schema.empty_table()]
    labels: list[str] = []
    for batch in predict_batches(read_proteins(proteins), model, threads):
        regions.append(region_table(batch))
        summaries.append(summary_table(batch))
        labels += label_lines(batch)
    summary = pa.concat_tables(summaries).to_pandas().astype({"signal_end": "Int32"})
    return TopologyTables(pa.concat_tables(regions).to_pandas(), summary.assign(labels=labels))


def predict_batches(
    records: Iterable[Record], model: Model = None, threads: int | None = None
) -> Iterator[Regions]:
    """The predictions for `records`, in order, a few hundred proteins at a time."""
    loaded = _loaded(model)
    batches = batches_of(
        progress(records, "proteins"),
        lambda record: max(len(record.sequence), HEAD),
        BATCH_RESIDUES,
    )
    return thread_map(lambda batch: find_regions(decode(batch, loaded)), batches, threads)


def write_topology(
    records: Iterable[Record],
    regions: Path,
    summary: Path,
    texts: Mapping[str, Path],
    *,
    model: Model = None,
    threads: int | None = None,
) -> Counter[str]:
    """Stream predictions to two tables and to `texts`, whose keys are those of `FORMATS`.

    No file appears unless every record is read. Gives the number of proteins in each class.
    """
    model = _loaded(model)
    classes: Counter[str] = Counter()
    with ExitStack() as stack:
        tables = {
            region_table: _RowGroups(stack, regions, REGIONS, {"model": model.id}),
            summary_table: _RowGroups(stack, summary, SUMMARY, {"model": model.id}),
        }
        files = {}
        for name, path in texts.items():
            partial = stack.enter_context(atomic_path(path))
            files[name] = stack.enter_context(partial.open("w", encoding="utf-8", newline="\n"))
            files[name].write(FORMATS[name].header)
        for batch in predict_batches(records, model, threads):
            classes.update(batch.classes)
            for make, table in tables.items():
                table.add(make(batch))
            for name, file in files.items():
                file.writelines(FORMATS[name].lines(batch))
        for table in tables.values():
            table.flush()
    return classes


class _RowGroups:
    """Gathers small tables, since Parquet keeps a record of each one written until the end."""

    def __init__(self, stack: ExitStack, path: Path, kind: TableKind, provenance: Any) -> None:
        self._append: Callable = stack.enter_context(table_writer(path, kind, provenance))
        self._waiting: list[pa.Table] = []
        self._rows = 0

    def add(self, table: pa.Table) -> None:
        self._waiting.append(table)
        self._rows += table.num_rows
        if self._rows >= ROW_GROUP:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self._append(pa.concat_tables(self._waiting).combine_chunks())
        self._waiting, self._rows = [], 0


def _loaded(model: Model) -> TopologyModel:
    return model if isinstance(model, TopologyModel) else load_model(model)
