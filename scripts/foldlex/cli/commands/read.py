"""``foldlex read``."""

import logging
from pathlib import Path

import click

from foldlex.cli import options, structure_options
from foldlex.cli.outputs import refuse_overwrite

log = logging.getLogger(__name__)


@click.command()
@structure_options.inputs
@options.output_table
@click.option(
    "--skipped",
    type=options.NEW_FILE,
    show_default="OUTPUT with .skipped before its extension",
    help="Table of what was left out, and why.",
)
@structure_options.narrowing
@options.threads
def read(
    inputs: tuple[Path, ...],
    output: Path,
    skipped: Path | None,
    chains: tuple[str, ...],
    exclude: tuple[str, ...],
    domains: Path | None,
    threads: int | None,
) -> None:
    """Read every protein chain into one table.

    An INPUT is a PDB, mmCIF or BinaryCIF file, a folder, a tar archive, a Parquet table with
    id, sequence and ca, or an index.
    """
    from foldlex.files.tables import check_table_path, side_table_path
    from foldlex.structures.reading import read_structures

    skipped = skipped or side_table_path(output, "skipped")
    check_table_path(skipped)
    refuse_overwrite([output, skipped], [*inputs, domains])
    structures = read_structures(
        inputs, chains=chains, exclude=exclude, domains=domains, threads=threads
    )
    structures.write(output)
    structures.write_skipped(skipped)
    left_out = f"; see {skipped} for what was skipped" if structures.skipped.num_rows else ""
    log.info("Wrote %s chains to %s%s", f"{len(structures):,}", output, left_out)


COMMANDS = [read]
