"""``foldlex domains``."""

import logging
from pathlib import Path

import click

from foldlex.cli import options, structure_options
from foldlex.core.wording import counted
from foldlex.structures.settings import ReadSettings

log = logging.getLogger(__name__)


@click.command()
@structure_options.inputs
@options.output_table
@structure_options.skipped
@click.option(
    "--model",
    type=options.EXISTING_FILE,
    show_default="the shipped one",
    help="A parser from foldlex train --parser.",
)
@structure_options.reading
@options.threads
def domains(
    inputs: tuple[Path, ...],
    output: Path,
    skipped: Path | None,
    model: Path | None,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Divide chains into domains, without a reference.

    Writes a row for each domain, with its residue range and a confidence. Linkers, tails and
    poorly predicted parts are in no domain. Other commands take the table as --domains. Chains
    without a domain are listed with what was skipped.
    """
    from foldlex.domains.finding import find_domains
    from foldlex.structures.schema import checked_skipped_path

    skipped = checked_skipped_path(output, skipped)
    found = find_domains(inputs, model=model, threads=threads, **vars(reading))
    found.write(output, skipped)
    chains = len(set(found.domains.parents))
    log.info(
        "Wrote %s of %s to %s", counted(len(found), "domain"), counted(chains, "chain"), output
    )


COMMANDS = [domains]
