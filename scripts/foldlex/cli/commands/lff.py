"""``foldlex codebook``, ``profile``, ``similarity``, ``map`` and ``plot``."""

import logging
from pathlib import Path

import click

from foldlex.cli import lff_options, options
from foldlex.cli.lff_options import read_inputs, table_or_structures
from foldlex.lff.settings import CodebookSettings, Metric, SimilaritySettings
from foldlex.structures.settings import ReadSettings

log = logging.getLogger(__name__)


@click.command()
@options.output_table
@options.settings(CodebookSettings, into="settings")
@lff_options.structure_inputs
def codebook(
    inputs: tuple[Path, ...],
    output: Path,
    settings: CodebookSettings,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Learn patterns, divisors and map axes from structures."""
    from foldlex.lff.profiles import learn_codebook

    learn_codebook(read_inputs(inputs, reading, threads), settings, threads=threads).write(output)


@click.command()
@options.output_table
@lff_options.codebook
@options.settings(CodebookSettings, into="settings")
@lff_options.structure_inputs
def profile(
    inputs: tuple[Path, ...],
    output: Path,
    codebook: Path | None,
    settings: CodebookSettings,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Make each structure's LFF profile.

    Beside OUTPUT go what was left out (.skipped) and a newly learnt codebook (.codebook.parquet).
    """
    from foldlex.lff.profiles import profile_structures

    structures = read_inputs(inputs, reading, threads)
    profile_structures(structures, codebook, settings, threads=threads, beside=output).write(output)
    log.info("Wrote the profiles to %s", output)


@click.command()
@options.output_table
@click.option(
    "--against", type=options.EXISTING_FILE, help="Profiles to compare with, instead of INPUT's."
)
@options.settings(SimilaritySettings)
@lff_options.codebook
@lff_options.structure_inputs
def similarity(
    inputs: tuple[Path, ...],
    output: Path,
    against: Path | None,
    metric: Metric,
    neighbours: int,
    exact: bool,
    matrix: bool,
    codebook: Path | None,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """List each structure's nearest neighbours by LFF profile.

    INPUT is a table from `foldlex profile`, or structures to profile first.
    """
    from foldlex.lff.profiles import PROFILES, read_profiles
    from foldlex.lff.similarity import similar_structures, similarity_matrix

    targets = read_profiles(against, codebook) if against else None
    queries = table_or_structures(PROFILES, inputs, reading, threads)
    if matrix:
        similarity_matrix(
            queries, targets, metric=metric, codebook=codebook, threads=threads, output=output
        )
    else:
        similar_structures(
            queries,
            targets,
            neighbours=neighbours,
            metric=metric,
            exact=exact,
            codebook=codebook,
            threads=threads,
            output=output,
        )


@click.command("map")
@options.output_table
@lff_options.codebook
@lff_options.structure_inputs
def map_(
    inputs: tuple[Path, ...],
    output: Path,
    codebook: Path | None,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Place structures in three dimensions, by SVD of their profiles.

    INPUT is structures, or a table from `foldlex profile` with its --codebook. Structures given
    an earlier --codebook are placed on that codebook's map.
    """
    from foldlex.lff.mapping import map_structures
    from foldlex.lff.profiles import PROFILES

    source = table_or_structures(PROFILES, inputs, reading, threads)
    map_structures(source, codebook=codebook, threads=threads, output=output)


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
    from foldlex.lff.pictures import plot_table

    plot_table(table, output, codebook, labels, over)


COMMANDS = [codebook, profile, similarity, map_, plot]
