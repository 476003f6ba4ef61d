"""``foldlex align``."""

import logging
from dataclasses import asdict
from pathlib import Path

import click

from foldlex.cli import options, structure_options
from foldlex.msa.settings import AlignSettings
from foldlex.structures.settings import ReadSettings

log = logging.getLogger(__name__)


@click.command()
@structure_options.inputs
@options.output_folder
@options.settings(AlignSettings, into="settings")
@structure_options.reading
@options.model
@options.threads
def align(
    inputs: tuple[Path, ...],
    output: Path,
    settings: AlignSettings,
    reading: ReadSettings,
    model: Path | None,
    threads: int | None,
) -> None:
    """Align a family of structures, and find its tree.

    INPUT is structure files, folders, archives, a table or an index; or a results folder, with
    --cluster or --query. OUTPUT gets the alignment as FASTA and A3M, each column's conservation and
    lDDT, a Newick tree, a picture, and every member superposed.
    """
    from foldlex.index.sources import read_searchable
    from foldlex.msa.alignment import align_structures, check_alignment_outputs, is_results

    if any(map(is_results, inputs)) and (len(inputs) > 1 or reading != ReadSettings()):
        raise click.UsageError("a results folder takes no other input, and no options of reading")
    check_alignment_outputs(output)
    source = read_searchable(inputs, reading, model, threads)
    found = align_structures(source, **asdict(settings), model=model, threads=threads)
    found.write(output)
    chains, columns = f"{len(found):,}", f"{found.width:,}"
    log.info("Wrote %s chains in %s columns to %s, on %s", chains, columns, output, found.query)


COMMANDS = [align]
