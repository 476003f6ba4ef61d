"""``foldlex report``, ``foldlex figures`` and ``foldlex layout``."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foldlex.cli import options
from foldlex.cli.outputs import refuse_overwrite

if TYPE_CHECKING:
    from foldlex.report.run import Run

log = logging.getLogger(__name__)


def _of_a_run(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        options.threads,
        click.option(
            "--labels",
            type=options.EXISTING_FILE,
            show_default="the run's",
            help="Table of id and label: for the reference if there is one.",
        ),
        click.argument("results", type=click.Path(exists=True, file_okay=False, path_type=Path)),
    ):
        command = option(command)
    return command


def _open_run(results: Path, threads: int | None, **tables: Any) -> "Run":
    from foldlex.report.run import Run

    return Run.open(results, threads).naming(**tables)


@click.command()
@_of_a_run
@click.option(
    "--metadata",
    type=options.EXISTING_FILE,
    show_default="the run's",
    help="Table of id or accession, and any columns to colour by.",
)
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Page to write: .html.")
def report(output: Path, **given: Any) -> None:
    """Write one offline page in which to explore a results folder."""
    from foldlex.report.page import write_page

    refuse_overwrite([output], [given["labels"], given["metadata"]])
    write_page(_open_run(**given), output)


@click.command()
@_of_a_run
@options.output_folder
def figures(output: Path, **given: Any) -> None:
    """Draw the main figures of a results folder, as PNG and SVG."""
    from foldlex.report.figures import write_figures

    write_figures(_open_run(**given), output)


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.EXISTING)
@options.output_table
@options.model
@options.seed
@options.threads
def layout(
    inputs: tuple[Path, ...], output: Path, model: Path | None, seed: int, threads: int | None
) -> None:
    """Place structures in two and three dimensions, with like ones together."""
    from foldlex.report.index_view import IndexView
    from foldlex.search.layout import write_layout

    refuse_overwrite([output], [*inputs, model])
    encodings = IndexView.of(inputs[0] if len(inputs) == 1 else inputs, model, threads)
    write_layout(encodings, output, seed, threads)
    log.info("Laid out %s structures, into %s", f"{len(encodings.ids):,}", output)


COMMANDS = [report, figures, layout]
