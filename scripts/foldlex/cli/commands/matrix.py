"""``foldlex matrix``."""

from pathlib import Path

import click

from foldlex.cli import options, structure_options
from foldlex.search.matrix_settings import MatrixSettings, Measure
from foldlex.structures.settings import ReadSettings


@click.command()
@structure_options.inputs
@options.output_table
@options.settings(MatrixSettings)
@click.option(
    "--heat-map", type=options.NEW_FILE, help="Picture to draw, clustered: .png, .svg or .pdf."
)
@structure_options.reading
@options.model
@options.threads
def matrix(
    inputs: tuple[Path, ...],
    output: Path,
    measure: Measure,
    heat_map: Path | None,
    reading: ReadSettings,
    model: Path | None,
    threads: int | None,
) -> None:
    """Write the TM-score, or another measure, of every two chains.

    The table has a row and a column for each chain, and no pair is left out. Inputs that cannot
    be compared are listed in OUTPUT with .skipped before its extension.
    """
    from foldlex.index.sources import read_searchable
    from foldlex.search.matrix import check_matrix_outputs, comparison_matrix

    check_matrix_outputs(output, heat_map)
    chains = read_searchable(inputs, reading, model, threads)
    comparison_matrix(
        chains, measure=measure, heat_map=heat_map, output=output, model=model, threads=threads
    )


COMMANDS = [matrix]
