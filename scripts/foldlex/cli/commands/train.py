"""``foldlex train``."""

import logging
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options, structure_options
from foldlex.cli.outputs import refuse_overwrite
from foldlex.train.settings import MIN_STEPS, STEPS, TrainingSettings

log = logging.getLogger(__name__)


@click.command()
@structure_options.inputs
@options.labels
@options.where("structures")
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Model to write: .npz.")
@click.option(
    "--steps", type=click.IntRange(min=MIN_STEPS), default=STEPS, help="Batches to learn from."
)
@options.seed
@structure_options.narrowing
@options.threads
def train(
    inputs: tuple[Path, ...],
    labels: Path,
    where: dict[str, str],
    output: Path,
    steps: int,
    seed: int,
    threads: int | None,
    **narrowing: Any,
) -> None:
    """Train a search model on labelled domains, for use with --model.

    Needs the extra foldlex[train].
    """
    from foldlex.domains.reading import read_structures
    from foldlex.io.atomic import check_writable
    from foldlex.train.search_model import train_model

    refuse_overwrite([output], [*inputs, labels, narrowing["domains"]])
    check_writable(output)
    structures = read_structures(inputs, threads=threads, **narrowing)
    model = train_model(
        structures, labels, TrainingSettings(steps, seed), where=where, threads=threads
    )
    model.save(output)
    log.info("Wrote the model %s to %s", model.id, output)


COMMANDS = [train]
