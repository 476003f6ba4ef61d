"""``foldlex encode`` and ``score``, which fill an index's store, in parts if need be."""

import logging
from pathlib import Path

import click

from foldlex.cli import options
from foldlex.cli.commands.search import evalue, mode
from foldlex.core.errors import InputError
from foldlex.search.settings import Mode, SearchSettings

log = logging.getLogger(__name__)


@click.command()
@click.argument("table", type=options.EXISTING_FILE)
@options.output_folder
@options.part
@options.parts
@options.model
@options.threads
def encode(
    table: Path, output: Path, part: int, parts: int, model: Path | None, threads: int | None
) -> None:
    """Encode a part of a TABLE from foldlex read, for foldlex index to find in the same folder.

    Any number of parts may run at once.
    """
    from foldlex.encoder.model import load_model
    from foldlex.index.build import add_encodings
    from foldlex.structures.batches import structure_batches

    _check_part(part, parts)
    add_encodings(structure_batches(table, part, parts), output, load_model(model), threads)


@click.command()
@click.argument("index", type=options.EXISTING)
@click.argument("reference", type=options.EXISTING, required=False)
@options.part
@options.parts
@mode
@evalue
@options.model
@options.threads
def score(
    index: Path,
    reference: Path | None,
    part: int,
    parts: int,
    mode: Mode,
    evalue: float,
    model: Path | None,
    threads: int | None,
) -> None:
    """Store in INDEX its pair scores against itself, or against the index REFERENCE.

    Only the pairs that it lacks are aligned. Search, cluster and classify then only gather them.
    Any number of parts may run at once. REFERENCE is only read.
    """
    from foldlex.encoder.model import load_model
    from foldlex.index.folder import open_index
    from foldlex.search.candidates import least_likeness
    from foldlex.search.scores import PairScores

    _check_part(part, parts)
    SearchSettings(mode, evalue)
    queries = targets = open_index(index, load_model(model))
    if reference and not reference.samefile(index):
        targets = open_index(reference, queries.model)
    least = least_likeness(queries.model.ranking, targets.size, evalue)
    count = PairScores(queries, targets, mode, least).store(part, parts, threads)
    log.info("Part %d of %d is stored, with %s new matches", part, parts, f"{count:,}")


def _check_part(part: int, parts: int) -> None:
    if part > parts:
        raise InputError(f"there is no part {part} of {parts}")


COMMANDS = [encode, score]
