"""``foldlex codebook``, ``profile``, ``similarity`` and ``map``."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foldlex.cli import lff_options, options
from foldlex.cli.lff_options import Options
from foldlex.lff.settings import MAX_EXACT_PROFILES, METRICS, NEIGHBOURS

if TYPE_CHECKING:
    from foldlex.lff.profiles import Profiles

log = logging.getLogger(__name__)


@click.command()
@options.output_table
@lff_options.settings()
@lff_options.reading
def codebook(output: Path, **given: Any) -> None:
    """Learn patterns, divisors and map axes from structures."""
    from foldlex.lff.profiles import learn_codebook

    lff_options.check_outputs(given, output)
    settings, threads = lff_options.settings_in(given), given["threads"]
    learn_codebook(lff_options.structures_in(given), settings, threads=threads).write(output)


@click.command()
@options.output_table
@lff_options.codebook
@lff_options.settings()
@lff_options.reading
def profile(output: Path, **given: Any) -> None:
    """Make each structure's LFF profile.

    Beside OUTPUT go what was left out (.skipped) and a newly learnt codebook (.codebook.parquet).
    """
    _profiles_of_structures(given, output).write(output)
    log.info("Wrote the profiles to %s", output)


@click.command()
@options.output_table
@click.option(
    "--against", type=options.EXISTING_FILE, help="Profiles to compare with, instead of INPUT's."
)
@click.option("--neighbours", type=click.IntRange(min=1), default=NEIGHBOURS, help="For each one.")
@click.option("--metric", type=click.Choice(METRICS), default=METRICS[0], help="What to rank by.")
@click.option(
    "--exact",
    is_flag=True,
    help=f"Try every pair even among over {MAX_EXACT_PROFILES:,} structures.",
)
@click.option("--matrix", is_flag=True, help="Write the whole labelled matrix of the metric.")
@lff_options.codebook
@lff_options.reading
def similarity(output: Path, neighbours: int, metric: Any, matrix: bool, **given: Any) -> None:
    """List each structure's nearest neighbours by LFF profile.

    INPUT is a table from `foldlex profile`, or structures to profile first.
    """
    from foldlex.lff.profiles import PROFILES, read_profiles
    from foldlex.lff.similarity import write_matrix, write_neighbours

    targets = read_profiles(given["against"], given["codebook"]) if given["against"] else None
    if targets and not given["codebook"] and not lff_options.table_in(given, PROFILES):
        raise click.UsageError("name the --codebook that made the profiles in --against")
    queries = _profiles(given, output)
    if matrix:
        write_matrix(output, queries, targets, metric, given["threads"])
    else:
        write_neighbours(
            output, queries, targets, neighbours, metric, given["exact"], given["threads"]
        )
    log.info("Compared %s profiles, into %s", f"{len(queries):,}", output)


@click.command("map")
@options.output_table
@lff_options.codebook
@lff_options.reading
def map_(output: Path, **given: Any) -> None:
    """Place structures in three dimensions, by SVD of their profiles.

    INPUT is structures, or a table from `foldlex profile` with its --codebook. Structures given
    an earlier --codebook are placed on that codebook's map.
    """
    from foldlex.lff.mapping import write_map
    from foldlex.lff.profiles import PROFILES, profile_batches

    if table := lff_options.table_in(given, PROFILES):
        lff_options.check_outputs(given, output)
        placed = write_map(profile_batches(table, given["codebook"]), output)
    else:
        placed = write_map([_profiles_of_structures(given, output)], output)
    log.info("Placed %s structures, into %s", f"{placed:,}", output)


def _profiles(given: Options, output: Path) -> "Profiles":
    from foldlex.lff.profiles import PROFILES, read_profiles

    if table := lff_options.table_in(given, PROFILES):
        lff_options.check_outputs(given, output)
        return read_profiles(table, given["codebook"])
    return _profiles_of_structures(given, output)


def _profiles_of_structures(given: Options, output: Path) -> "Profiles":
    from foldlex.io.tables import side_table_path, write_table
    from foldlex.lff.profiles import profile_structures
    from foldlex.structures.schema import SKIPPED

    skipped = side_table_path(output, "skipped")
    learnt = None if given["codebook"] else output.with_suffix(".codebook.parquet")
    lff_options.check_outputs(given, output, skipped, learnt)
    settings = lff_options.settings_in(given)
    profiles = profile_structures(
        lff_options.structures_in(given), given["codebook"], settings, threads=given["threads"]
    )
    write_table(profiles.skipped, skipped, SKIPPED)
    if learnt and profiles.codebook:
        profiles.codebook.write(learnt)
        log.info("Wrote the codebook to %s", learnt)
    return profiles


COMMANDS = [codebook, profile, similarity, map_]
