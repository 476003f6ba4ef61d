"""Write a run's summary and its findings, a batch of chains at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from foldlex.io.atomic import atomic_path
from foldlex.io.tables import BATCH_ROWS, column_batches, read_parquet, table_of, table_writer
from foldlex.results.summary.findings import Findings, topology_line
from foldlex.results.summary.joins import JoinedTables, Row
from foldlex.results.summary.rows import SEQUENCE_SUMMARY, SUMMARY, chain_row, failure_row
from foldlex.structures.labels import read_labels
from foldlex.structures.schema import skips_in
from foldlex.structures.skips import Skip, count_causes


def write_summary(
    inputs: Mapping[str, Sequence[Path]], labels: Path | None, output: Path, findings: Path
) -> None:
    """Write a row for each chain to `output`, and the closing lines of the run to `findings`.

    `inputs` are as for `JoinedTables`. `labels` are the user's, for the structures themselves.
    """
    tables, found = JoinedTables(inputs, read_labels(labels) if labels else None), Findings()
    kind = SUMMARY if "structures" in inputs else SEQUENCE_SUMMARY
    with table_writer(output, kind) as append:
        for batch in tables.facts():
            rows = list(map(chain_row, batch))
            for facts, row in zip(batch, rows, strict=True):
                found.add(facts, row)
            append(table_of(rows, kind).select(kind.schema.names))
        append(table_of(map(failure_row, tables.failures()), kind))
    lines = list(found.lines(_skipped_causes(inputs)))
    lines += [topology_line(_proteins(path)) for path in inputs.get("topology.summary", ())]
    with atomic_path(findings) as partial:
        partial.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def _skipped_causes(inputs: Mapping[str, Sequence[Path]]) -> str:
    """What skipped.parquet holds, with the reference's inputs apart from the run's own."""

    def skips(name: str) -> list[Skip]:
        return [skip for path in inputs.get(name, ()) for skip in skips_in(read_parquet(path))]

    of_reference = set(skips("reference_hits.skipped")) - set(skips("unencoded"))
    own = count_causes(skip for skip in skips("skipped") if skip not in of_reference)
    theirs = count_causes(sorted(of_reference, key=lambda skip: skip.cause))
    return "; ".join(filter(None, [own, theirs and f"{theirs} in the reference"]))


def _proteins(summary: Path) -> Iterator[Row]:
    for batch in column_batches(summary, ["helices", "signal_end", "barrel"], BATCH_ROWS):
        yield from batch.to_pylist()
