"""``foldlex report``, ``foldlex figures`` and ``foldlex layout``."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options, structure_options
from foldlex.structures.settings import ReadSettings


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the argument and options that say which run to show."""
    results = click.argument(
        "results", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
    )
    inputs = click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME=PATH",
        help="Instead of RESULTS, a table or index by name, such as hits=h.parquet. Repeatable.",
    )
    labels = click.option(
        "--labels",
        type=options.EXISTING_FILE,
        show_default="the run's",
        help="Table of id and label: for the reference if there is one.",
    )
    return results(inputs(labels(options.threads(command))))


def _folder_or_inputs(results: Path | None, inputs: tuple[str, ...]) -> Path | dict[str, str]:
    if bool(results) == bool(inputs):
        raise click.UsageError("give either a RESULTS folder or --input")
    if not all("=" in pair for pair in inputs):
        raise click.UsageError("--input takes NAME=PATH")
    return results or dict(pair.split("=", 1) for pair in inputs)


@click.command()
@_run_options
@click.option(
    "--metadata",
    type=options.EXISTING_FILE,
    show_default="the run's",
    help="Table of id or accession, and any columns to colour by.",
)
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Page to write: .html.")
def report(results: Path | None, inputs: tuple[str, ...], **keywords: Any) -> None:
    """Write one offline page in which to explore a results folder."""
    from foldlex.report.page import write_report

    write_report(_folder_or_inputs(results, inputs), **keywords)


@click.command()
@_run_options
@options.output_folder
def figures(results: Path | None, inputs: tuple[str, ...], **keywords: Any) -> None:
    """Draw the main figures of a results folder, as PNG and SVG."""
    from foldlex.report.figures import write_figures

    write_figures(_folder_or_inputs(results, inputs), **keywords)


@click.command()
@structure_options.inputs
@options.output_table
@structure_options.reading
@options.model
@options.seed
@options.threads
def layout(
    inputs: tuple[Path, ...],
    reading: ReadSettings,
    model: Path | None,
    threads: int | None,
    **keywords: Any,
) -> None:
    """Place structures in two and three dimensions, with like ones together."""
    from foldlex.index.sources import read_searchable
    from foldlex.search.layout import lay_out_structures

    source = read_searchable(inputs, reading, model, threads)
    lay_out_structures(source, model=model, threads=threads, **keywords)


COMMANDS = [report, figures, layout]
