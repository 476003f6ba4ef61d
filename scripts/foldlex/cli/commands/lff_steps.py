"""The steps of ``foldlex profile`` one at a time, as the workflow runs them."""

import logging
from pathlib import Path
from typing import Any

import click

from foldlex.cli import lff_options, options

log = logging.getLogger(__name__)


@click.command()
@options.output_table
@click.option("--all", "everything", is_flag=True, help="Every chain, not only the sampled ones.")
@lff_options.settings("proteins", "window", "seed")
@lff_options.reading
def distances(output: Path, everything: bool, **given: Any) -> None:
    """Write Cα distance matrices, one row a residue."""
    from foldlex.lff.matrices import write_distances
    from foldlex.lff.sampling import choose_from_table, choose_proteins

    lff_options.check_outputs(given, output)
    settings = lff_options.settings_in(given, patterns=1, windows=1)
    if everything:
        write_distances(lff_options.structures_in(given), output)
        return
    if table := lff_options.plain_table_in(given):
        chosen = choose_from_table(table, settings)
    else:
        chosen = choose_proteins(lff_options.structures_in(given), settings)
    write_distances(chosen, output, {"proteins": settings.proteins, "seed": settings.seed})


@click.command()
@options.output_table
@lff_options.settings("window", "cap", "proteins", "windows", "seed")
@lff_options.reading
def sample(output: Path, **given: Any) -> None:
    """Draw windows from distance matrices.

    INPUT is structures, or a table from `foldlex distances`, all of whose matrices are used.
    """
    from foldlex.lff.matrices import DISTANCES, sample_matrices
    from foldlex.lff.sampling import sample_windows
    from foldlex.lff.window_set import WINDOWS

    lff_options.check_outputs(given, output)
    settings = lff_options.settings_in(given, patterns=1)
    if matrices := lff_options.table_in(given, DISTANCES):
        windows = sample_matrices(matrices, settings)
    else:
        windows = sample_windows(lff_options.structures_in(given), settings)
    windows.write(output, WINDOWS, {"seed": settings.seed})


@click.command()
@click.argument("inputs", metavar="WINDOWS", type=options.EXISTING_FILE)
@options.output_table
@lff_options.settings("patterns", "method", "samples", "sample_size", "seed")
@options.threads
def medoids(inputs: Path, output: Path, threads: int | None, **given: Any) -> None:
    """Choose the patterns among sampled windows, by CLARA or PAM."""
    from foldlex.lff.learning import learn_medoids
    from foldlex.lff.window_set import MEDOIDS, WINDOWS, WindowSet

    lff_options.check_outputs({"inputs": [inputs]}, output)
    settings = lff_options.settings_in(given, windows=given["patterns"], window=2)
    patterns, learnt = learn_medoids(WindowSet.read(inputs, WINDOWS)[0], settings, threads)
    patterns.write(output, MEDOIDS, {"learnt": learnt})


@click.command()
@options.output_table
@lff_options.medoids
@options.part
@options.parts
@lff_options.reading
def count(output: Path, part: int, parts: int, **given: Any) -> None:
    """Count each structure's windows by pattern.

    What was left out goes beside OUTPUT, with .skipped before the extension.
    """
    from foldlex.io.tables import side_table_path, write_table
    from foldlex.lff.codebook import read_medoids
    from foldlex.lff.counting import write_counts
    from foldlex.structures.batches import structure_batches
    from foldlex.structures.schema import SKIPPED

    skipped = side_table_path(output, "skipped")
    lff_options.check_outputs(given, output, skipped)
    table = lff_options.plain_table_in(given)
    if part > parts or (parts > 1 and not table):
        raise click.UsageError("--part is one of the --parts of a whole table from foldlex read")
    patterns = read_medoids(given["medoids"])
    batches = structure_batches(table, part, parts) if table else [lff_options.structures_in(given)]
    left_out = write_counts(batches, patterns, output, given["threads"])
    write_table(left_out, skipped, SKIPPED)
    if len(left_out):
        log.warning("Skipped %s; see %s", f"{len(left_out):,}", skipped)


@click.command()
@click.argument("inputs", metavar="COUNTS...", nargs=-1, required=True, type=options.EXISTING_FILE)
@options.output_table
@lff_options.medoids
@click.option("--save-codebook", type=options.NEW_FILE, help="Write the codebook here (.parquet).")
def normalise(output: Path, save_codebook: Path | None, **given: Any) -> None:
    """Turn counts into profiles.

    Medoids get their divisors and axes from these counts; a codebook keeps its own.
    """
    from foldlex.lff.codebook import codebook_for
    from foldlex.lff.counting import CountTables
    from foldlex.lff.profiles import Profiles, write_profiles

    lff_options.check_outputs(given, output, save_codebook)
    counts = CountTables(given["inputs"])
    codebook = codebook_for(counts, given["medoids"])
    provenance = {"codebook": codebook.digest, "medoids": codebook.medoids.digest}
    write_profiles((Profiles.from_counts(some, codebook) for some in counts), output, provenance)
    if save_codebook:
        codebook.write(save_codebook)


COMMANDS = [distances, sample, medoids, count, normalise]
