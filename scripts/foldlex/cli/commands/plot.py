"""``foldlex plot``."""

import logging
from pathlib import Path

import click

from foldlex.cli import options
from foldlex.cli.outputs import refuse_overwrite

log = logging.getLogger(__name__)


@click.command()
@click.argument("table", type=options.EXISTING_FILE)
@click.option(
    "-o", "--output", type=options.NEW_FILE, required=True, help="Picture: .png, .svg or .pdf."
)
@click.option("--codebook", type=options.EXISTING_FILE, help="Add its patterns to the map.")
@click.option("--labels", type=options.EXISTING_FILE, help="Table of labels to colour the map by.")
@click.option("--over", type=options.EXISTING_FILE, help="An earlier map to draw underneath.")
def plot(
    table: Path, output: Path, codebook: Path | None, labels: Path | None, over: Path | None
) -> None:
    """Draw a map, or the patterns of a codebook."""
    from foldlex.io.pictures import save_picture
    from foldlex.lff.codebook import CODEBOOK, read_codebook
    from foldlex.lff.columns import holds
    from foldlex.lff.mapping import read_map
    from foldlex.lff.pictures import draw_map, draw_patterns
    from foldlex.structures.labels import read_labels

    refuse_overwrite([output], [table, codebook, labels, over])
    if holds(table, CODEBOOK):
        if codebook or labels or over:
            raise click.UsageError("--codebook, --labels and --over apply to a map only")
        figure = draw_patterns(read_codebook(table))
    else:
        book = read_codebook(codebook) if codebook else None
        places, digest = read_map(table, book.digest if book else None)
        earlier = read_map(over, digest)[0] if over else None
        figure = draw_map(places, book, read_labels(labels) if labels else None, earlier)
    save_picture(figure, output)
    log.info("Drew %s", output)


COMMANDS = [plot]
