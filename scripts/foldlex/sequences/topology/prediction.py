"""Predict topologies for any number of proteins, into memory or straight into files."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import batches_of, progress, thread_map
from foldlex.core.types import PathLike
from foldlex.io.atomic import atomic_path
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import TableKind, side_table_path, side_tables, table_writer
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
from foldlex.structures.listing import files_behind

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

BATCH_RESIDUES = 131_072
ROW_GROUP = 32_768

Model = TopologyModel | PathLike | None


@dataclass(frozen=True)
class TopologyTables:
    """What `predict_topology` finds, as two data frames."""

    regions: "pd.DataFrame"  # id, type, start, end, confidence
    summary: "pd.DataFrame"  # A row a protein; `labels` has a letter for each residue.


@overload
def predict_topology(
    proteins: Proteins, *, output: None = None, **keywords: Any
) -> TopologyTables: ...


@overload
def predict_topology(proteins: Proteins, *, output: PathLike, **keywords: Any) -> None: ...


def predict_topology(
    proteins: Proteins,
    *,
    model: Model = None,
    threads: int | None = None,
    output: PathLike | None = None,
    summary: PathLike | None = None,
    gff3: PathLike | None = None,
    three_line: PathLike | None = None,
    deeptmhmm: PathLike | None = None,
    tmhmm: PathLike | None = None,
    **reading: Any,
) -> TopologyTables | None:
    """The signal peptide, membrane helices and sides of each protein, and whether it is a barrel.

    `proteins` is a FASTA or structure file or several, a mapping of id to sequence,
    (id, sequence) pairs, `SeqRecord`s, a data frame with those two columns, or structures in
    memory. `reading` goes to `read_structures`.

    With `output`, nothing is returned: the regions are streamed to that table, the summary to
    `summary` or beside it, and each text format that is given a file to that file.

    >>> glycophorin = "SEPEITLIIFGVMAGVIGTILLISYGIRRLIKKSPSDVKPLPSPDTDVPLSSVEIENPETSDQ"
    >>> predict_topology({"tail": glycophorin}).regions["type"].tolist()
    ['outside', 'transmembrane_helix', 'inside']
    """
    asked = {"gff3": gff3, "three_line": three_line, "deeptmhmm": deeptmhmm, "tmhmm": tmhmm}
    texts = {name: Path(path) for name, path in asked.items() if path}
    if output is None:
        if texts or summary:
            raise InputError("files are written only together with the table `output`")
        return _frames(predict_batches(read_proteins(proteins, threads, **reading), model, threads))
    regions = Path(output)
    check_outputs(
        [regions, summary, *texts.values()],
        {} if summary else side_tables(regions, {"summary": SUMMARY}),
        files_behind(proteins, model),
    )
    summary = Path(summary) if summary else side_table_path(regions, "summary")
    model = _loaded(model)
    batches = predict_batches(read_proteins(proteins, threads, **reading), model, threads)
    _write(batches, regions, summary, texts, {"model": model.id})
    return None


def _frames(batches: Iterable[Regions]) -> TopologyTables:
    regions, summaries = [REGIONS.schema.empty_table()], [SUMMARY.schema.empty_table()]
    labels: list[str] = []
    for batch in batches:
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


def _write(
    batches: Iterable[Regions],
    regions: Path,
    summary: Path,
    texts: Mapping[str, Path],
    provenance: dict[str, str],
) -> None:
    """No file appears unless every record is read. The keys of `texts` are those of FORMATS."""
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        tables = {
            region_table: _RowGroups(stack, regions, REGIONS, provenance),
            summary_table: _RowGroups(stack, summary, SUMMARY, provenance),
        }
        files = {}
        for name, path in texts.items():
            partial = stack.enter_context(atomic_path(path))
            files[name] = stack.enter_context(partial.open("w", encoding="utf-8", newline="\n"))
            files[name].write(FORMATS[name].header)
        for batch in batches:
            counts.update(
                proteins=len(batch.classes),
                helical=int((batch.helices > 0).sum()),
                signals=int((batch.topologies.signal_ends > 0).sum()),
            )
            for make, table in tables.items():
                table.add(make(batch))
            for name, file in files.items():
                file.writelines(FORMATS[name].lines(batch))
        for table in tables.values():
            table.flush()
    log.info(
        "Of %s proteins, %s have membrane helices and %s a signal peptide; see %s and %s",
        *(f"{counts[name]:,}" for name in ("proteins", "helical", "signals")),
        regions,
        summary,
    )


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
