"""``foldlex train``."""

import logging
from dataclasses import asdict
from pathlib import Path

import click

from foldlex.cli import options, structure_options
from foldlex.structures.settings import ReadSettings
from foldlex.train.settings import TrainingSettings

log = logging.getLogger(__name__)


@click.command()
@structure_options.inputs
@options.labels
@options.where("structures")
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Model to write: .npz.")
@options.settings(TrainingSettings, into="settings")
@structure_options.reading
@options.threads
def train(
    inputs: tuple[Path, ...],
    labels: Path,
    where: dict[str, str],
    output: Path,
    settings: TrainingSettings,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Train a search model on labelled domains, for use with --model.

    Needs the extra foldlex[train].
    """
    from foldlex.domains.reading import read_structures
    from foldlex.train.search_model import train_model

    structures = read_structures(inputs, threads=threads, **asdict(reading))
    model = train_model(structures, labels, settings, where=where, threads=threads)
    model.save(output)
    log.info("Wrote the model %s to %s", model.id, output)


COMMANDS = [train]
