"""``foldlex train``."""

import logging
from dataclasses import asdict
from pathlib import Path

import click
from click.core import ParameterSource

from foldlex.cli import options, structure_options
from foldlex.structures.settings import ReadSettings
from foldlex.train.settings import TrainingSettings

log = logging.getLogger(__name__)


@click.command()
@structure_options.inputs
@click.option(
    "--labels",
    type=options.EXISTING_FILE,
    help="Table of id and label: SCOPe or CATH codes. A search model needs it.",
)
@click.option("--parser", is_flag=True, help="Train a domain parser, not a search model.")
@options.where("structures")
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Model to write: .npz.")
@options.settings(TrainingSettings, into="settings")
@structure_options.reading
@options.threads
def train(
    inputs: tuple[Path, ...],
    labels: Path | None,
    parser: bool,
    where: dict[str, str],
    output: Path,
    settings: TrainingSettings,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Train a search model on labelled domains, or a domain parser, for use with --model.

    With --parser, INPUT is one Parquet table of chains with id, sequence, ca and domain, which
    lists a number for each residue. --where then picks its rows, and --steps is 12,000 by default.

    Needs the extra foldlex[train].
    """
    from foldlex.domains.reading import read_structures
    from foldlex.train.domain_parser import ParserSettings, train_parser
    from foldlex.train.search_model import require_train_extra, train_model

    require_train_extra()  # Before any time is spent on reading.
    if parser:
        if labels or len(inputs) > 1 or reading != ReadSettings():
            raise click.UsageError("--parser takes one table, without --labels or reading options")
        source = click.get_current_context().get_parameter_source("steps")
        steps = ParserSettings.steps if source is ParameterSource.DEFAULT else settings.steps
        train_parser(inputs[0], ParserSettings(steps, settings.seed), where=where).save(output)
    elif labels:
        structures = read_structures(inputs, threads=threads, **asdict(reading))
        train_model(structures, labels, settings, where=where, threads=threads).save(output)
    else:
        raise click.UsageError("give --labels for a search model, or --parser for a domain parser")
    log.info("Wrote the model to %s", output)


COMMANDS = [train]
