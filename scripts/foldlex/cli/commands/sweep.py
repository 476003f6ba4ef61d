"""``foldlex sweep`` and ``foldlex breakdown``."""

from pathlib import Path
from typing import Any

import click

from foldlex.cli import lff_options, options
from foldlex.evaluate.sweep.settings import VARIED, SweepSettings
from foldlex.lff.settings import CodebookSettings
from foldlex.structures.settings import ReadSettings


def _values_to_try(
    context: click.Context, _: click.Parameter, given: tuple[str, ...]
) -> dict[str, tuple[Any, ...]]:
    """Parse ``--vary``. Once it is given, a setting that it does not name is not varied."""
    if not given:
        return {}
    values: dict[str, tuple[Any, ...]] = dict.fromkeys((*VARIED, "method"), ())
    for text in given:
        name, equals, listed = text.lower().partition("=")
        if not equals or (name := name.strip()) not in values:
            raise click.BadParameter(f"'{text}' must start with one of {'=, '.join(values)}=")
        kind = click.STRING if name == "method" else click.INT
        values[name] += tuple(map(kind, listed.replace(",", " ").split()))
    return values


@click.command()
@lff_options.structure_inputs
@options.labels
@options.where("structures")
@options.output_table
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=VALUES",
    callback=_values_to_try,
    show_default="all four",
    help="Try only these values of patterns, window, proteins or method (textbook, clara, pam), "
    "such as patterns=50,200. Repeatable.",
)
@options.settings(SweepSettings, "seeds")
@options.settings(CodebookSettings, into="centre")
def sweep(
    inputs: tuple[Path, ...],
    labels: Path,
    where: dict[str, str],
    output: Path,
    vary: dict[str, tuple[Any, ...]],
    seeds: int,
    centre: CodebookSettings,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Measure LFF profiles on labelled structures, varying one setting at a time.

    The codebook's options set the centre. Writes a table of accuracy, codebook quality and CPU
    time, and a picture of the same name ending in .png.
    """
    from foldlex.evaluate.sweep.runs import sweep_settings

    settings = SweepSettings(centre, seeds=seeds, **vary)
    structures = lff_options.read_inputs(inputs, reading, threads)
    sweep_settings(structures, labels, settings, where=where, threads=threads, output=output)


@click.command()
@click.argument("hits", type=options.EXISTING_FILE)
@lff_options.structure_inputs
@options.labels
@click.option("--score", show_default="as in foldlex evaluate", help="Column to rank by.")
@click.option(
    "--lower-is-better/--higher-is-better",
    default=None,
    show_default="as in foldlex evaluate",
    help="Which way the score runs.",
)
@options.where("queries")
@options.output_table
def breakdown(
    hits: Path,
    inputs: tuple[Path, ...],
    labels: Path,
    score: str | None,
    lower_is_better: bool | None,
    where: dict[str, str],
    output: Path,
    reading: ReadSettings,
    threads: int | None,
) -> None:
    """Measure hits for small proteins and those with little secondary structure.

    HITS is as for `foldlex evaluate`, and INPUT the structures that were searched.
    """
    from foldlex.evaluate.sweep.breakdown import break_down_hits

    structures = lff_options.read_inputs(inputs, reading, threads)
    groups = break_down_hits(
        hits,
        structures,
        labels,
        score=score,
        lower_is_better=lower_is_better,
        where=where,
        output=output,
    )
    click.echo(groups.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))


COMMANDS = [sweep, breakdown]
