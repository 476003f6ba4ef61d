"""The steps of ``foldlex profile`` one at a time, as the workflow runs them."""

from pathlib import Path
from typing import Any

import click

from foldlex.cli import lff_options, options


@click.command()
@options.output_table
@click.option("--all", "everything", is_flag=True, help="Every chain, not only the sampled ones.")
@lff_options.settings("proteins", "window", "seed")
@lff_options.reading
def distances(output: Path, everything: bool, **given: Any) -> None:
    """Write Cα distance matrices, one row a residue."""
    from foldlex.lff.matrices import write_distances
    from foldlex.lff.sampling import choose_proteins

    lff_options.check_outputs(given, output)
    settings = lff_options.settings_in(given, patterns=1, windows=1)
    structures = lff_options.structures_in(given)
    if everything:
        write_distances(structures, output)
    else:
        chosen_by = {"proteins": settings.proteins, "seed": settings.seed}
        write_distances(choose_proteins(structures, settings), output, chosen_by)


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
@lff_options.reading
def count(output: Path, **given: Any) -> None:
    """Count each structure's windows by pattern.

    What was left out goes beside OUTPUT, with .skipped before the extension.
    """
    from foldlex.files.tables import side_table_path
    from foldlex.lff.codebook import read_medoids
    from foldlex.lff.counting import count_patterns
    from foldlex.lff.inputs import with_windows

    skipped = side_table_path(output, "skipped")
    lff_options.check_outputs(given, output, skipped)
    patterns = read_medoids(given["medoids"])
    structures = with_windows(lff_options.structures_in(given), patterns.shape.size)
    count_patterns(structures, patterns, given["threads"]).write(output)
    structures.write_skipped(skipped)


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
    from foldlex.lff.counting import read_counts
    from foldlex.lff.profiles import Profiles

    lff_options.check_outputs(given, output, save_codebook)
    counts = read_counts(given["inputs"])
    codebook = codebook_for(counts, given["medoids"])
    profiles = Profiles.from_counts(counts, codebook)
    if save_codebook:
        codebook.write(save_codebook)
    profiles.write(output)


COMMANDS = [distances, sample, medoids, count, normalise]
