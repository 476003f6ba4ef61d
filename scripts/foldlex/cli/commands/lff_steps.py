"""The steps of ``foldlex profile`` one at a time, as the workflow runs them.

A step takes only its own settings. The others are set so that they rule none of those out.
"""

from pathlib import Path

import click

from foldlex.cli import lff_options, options
from foldlex.cli.lff_options import read_inputs, table_or_structures
from foldlex.lff.settings import MAX_CAP, MIN_CAP, CodebookSettings, MedoidMethod
from foldlex.structures.settings import ReadSettings


@click.command()
@options.output_table
@click.option("--all", "everything", is_flag=True, help="Every chain, not only the sampled ones.")
@click.option(
    "--cap",
    type=click.FloatRange(MIN_CAP, MAX_CAP),
    show_default="whole matrices",
    help="Keep only the distances under this many Å, which is all that `foldlex sample` needs.",
)
@options.settings(CodebookSettings, "proteins", "window", "seed")
@lff_options.structure_inputs
def distances(
    inputs: tuple[Path, ...],
    output: Path,
    everything: bool,
    cap: float | None,
    proteins: int,
    window: int,
    seed: int,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Write Cα distance matrices, one row a residue."""
    from foldlex.lff.distances import write_distances
    from foldlex.lff.sampling import choose_proteins
    from foldlex.structures.schema import STRUCTURES

    settings = CodebookSettings(
        patterns=1, windows=1, window=window, cap=cap or MAX_CAP, proteins=proteins, seed=seed
    )
    if everything:
        write_distances(read_inputs(inputs, reading, threads), output, cap)
    else:
        source = table_or_structures(STRUCTURES, inputs, reading, threads)
        write_distances(choose_proteins(source, settings), output, cap, chosen_by=settings)


@click.command()
@options.output_table
@options.settings(CodebookSettings, "window", "cap", "proteins", "windows", "seed")
@lff_options.structure_inputs
def sample(
    inputs: tuple[Path, ...],
    output: Path,
    window: int,
    cap: float,
    proteins: int,
    windows: int,
    seed: int,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Draw windows from distance matrices.

    INPUT is structures, or a table from `foldlex distances`, all of whose matrices are used.
    """
    from foldlex.lff.distances import DISTANCES, sample_distances
    from foldlex.lff.sampling import sample_windows
    from foldlex.lff.window_set import WINDOWS

    settings = CodebookSettings(
        patterns=1, window=window, cap=cap, proteins=proteins, windows=windows, seed=seed
    )
    source = table_or_structures(DISTANCES, inputs, reading, threads)
    if isinstance(source, Path):
        drawn = sample_distances(source, settings)
    else:
        drawn = sample_windows(source, settings)
    drawn.write(output, WINDOWS, {"seed": seed})


@click.command()
@click.argument("windows", type=options.EXISTING_FILE)
@options.output_table
@options.settings(CodebookSettings, "patterns", "method", "samples", "sample_size", "seed")
@options.threads
def medoids(
    windows: Path,
    output: Path,
    patterns: int,
    method: MedoidMethod,
    samples: int,
    sample_size: int | None,
    seed: int,
    threads: int | None,
) -> None:
    """Choose the patterns among sampled windows, by CLARA or PAM."""
    from foldlex.lff.codebook import learn_medoids
    from foldlex.lff.window_set import MEDOIDS, WINDOWS, WindowSet

    settings = CodebookSettings(
        patterns=patterns,
        windows=patterns,
        method=method,
        samples=samples,
        sample_size=sample_size,
        seed=seed,
    )
    chosen, learnt = learn_medoids(WindowSet.read(windows, WINDOWS)[0], settings, threads)
    chosen.write(output, MEDOIDS, {"learnt": learnt})


@click.command()
@options.output_table
@lff_options.medoids
@options.part
@options.parts
@lff_options.structure_inputs
def count(
    inputs: tuple[Path, ...],
    output: Path,
    medoids: Path,
    part: int,
    parts: int,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Count each structure's windows by pattern.

    What was left out goes beside OUTPUT, with .skipped before the extension.
    """
    from foldlex.lff.codebook import read_medoids
    from foldlex.lff.counts import write_counts
    from foldlex.structures.schema import STRUCTURES

    patterns = read_medoids(medoids)
    source = table_or_structures(STRUCTURES, inputs, reading, threads)
    write_counts(source, patterns, output, part, parts, threads)


@click.command()
@click.argument("counts", nargs=-1, required=True, type=options.EXISTING_FILE)
@options.output_table
@lff_options.medoids
@click.option("--save-codebook", type=options.NEW_FILE, help="Write the codebook here (.parquet).")
def normalise(
    counts: tuple[Path, ...], output: Path, medoids: Path, save_codebook: Path | None
) -> None:
    """Turn counts into profiles.

    Medoids get their divisors and axes from these counts; a codebook keeps its own.
    """
    from foldlex.lff.profiles import normalise_counts

    codebook = normalise_counts(counts, medoids, output)
    if save_codebook:
        codebook.write(save_codebook)


COMMANDS = [distances, sample, medoids, count, normalise]
