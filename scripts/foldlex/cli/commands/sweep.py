"""``foldlex sweep`` and ``foldlex breakdown``."""

import logging
from pathlib import Path
from typing import Any

import click

from foldlex.cli import lff_options, options
from foldlex.evaluate.sweep.settings import VARIED, SweepSettings

log = logging.getLogger(__name__)


def _values_to_try(
    context: click.Context, _: click.Parameter, given: tuple[str, ...]
) -> dict[str, tuple[Any, ...]]:
    values: dict[str, tuple[Any, ...]] = dict.fromkeys((*VARIED, "method") if given else (), ())
    for text in given:
        name, equals, listed = text.lower().partition("=")
        if not equals or (name := name.strip()) not in values:
            raise click.BadParameter(f"'{text}' must start with one of {'=, '.join(values)}=")
        kind = click.STRING if name == "method" else click.INT
        values[name] += tuple(map(kind, listed.replace(",", " ").split()))
    return values


@click.command()
@lff_options.reading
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
@click.option("--seeds", default=SweepSettings.seeds, help="Runs of each point.")
@lff_options.settings()
def sweep(**given: Any) -> None:
    """Measure LFF profiles on labelled structures, varying one setting at a time.

    The codebook's options set the centre. Writes a table of accuracy, codebook quality and CPU
    time, and a picture of the same name ending in .png.
    """
    import pyarrow as pa

    from foldlex.evaluate.sweep.picture import draw_sweep
    from foldlex.evaluate.sweep.running import SWEEP, sweep_settings
    from foldlex.io.atomic import check_writable
    from foldlex.io.pictures import save_picture
    from foldlex.io.tables import write_table

    output, labels = given["output"], given["labels"]
    picture = output.with_suffix(".png")
    settings = SweepSettings(lff_options.settings_in(given), seeds=given["seeds"], **given["vary"])
    lff_options.check_outputs({**given, "inputs": [*given["inputs"], labels]}, output, picture)
    check_writable(output)
    structures = lff_options.structures_in(given)
    runs = sweep_settings(
        structures, labels, settings, where=given["where"], threads=given["threads"]
    )
    provenance = {"cap": settings.centre.cap, "where": given["where"]}
    write_table(pa.Table.from_pandas(runs), output, SWEEP, provenance)
    save_picture(draw_sweep(runs), picture)
    log.info("Wrote %s and %s", output, picture)


@click.command()
@click.argument("hits", type=options.EXISTING_FILE)
@lff_options.reading
@options.labels
@click.option("--score", show_default="as in foldlex evaluate", help="Column to rank by.")
@options.where("queries")
@options.output_table
def breakdown(hits: Path, labels: Path, output: Path, **given: Any) -> None:
    """Measure hits for small proteins and those with little secondary structure.

    HITS is as for `foldlex evaluate`, and INPUT the structures that were searched.
    """
    import pyarrow as pa

    from foldlex.evaluate.sweep.accuracy import BREAKDOWN, break_down_hits
    from foldlex.io.tables import write_table

    lff_options.check_outputs({**given, "inputs": [*given["inputs"], hits, labels]}, output)
    structures = lff_options.structures_in(given)
    groups = break_down_hits(hits, structures, labels, score=given["score"], where=given["where"])
    write_table(pa.Table.from_pandas(groups), output, BREAKDOWN)
    click.echo(groups.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))


COMMANDS = [sweep, breakdown]
