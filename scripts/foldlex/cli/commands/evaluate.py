"""``foldlex evaluate``."""

import math
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options


@click.command()
@click.argument("hits", type=options.EXISTING_FILE)
@options.labels
@click.option("--score", show_default="score, cosine, bits or evalue", help="Column to rank by.")
@click.option(
    "--lower-is-better/--higher-is-better",
    default=None,
    show_default="by the column's name and values",
    help="Which way the score runs.",
)
@options.where("queries")
@click.option(
    "--only-listed", is_flag=True, help="Leave out labelled ids that are nowhere in HITS."
)
@click.option(
    "-o", "--output", type=options.NEW_FILE, help="Also write a .parquet, .tsv or .csv table."
)
def evaluate(hits: Path, labels: Path, **chosen: Any) -> None:
    """Measure a table of hits against known labels.

    HITS has query, target and a score, or Foldseek's 12 columns. Sensitivity is the share of a
    query's relatives ranked above its first hit from another fold; top-1 is the share of queries
    whose best hit is of their superfamily. Ties count as misses.
    """
    from foldlex.evaluate.hits import evaluate_hits, summary_rows

    result = evaluate_hits(hits, labels, **chosen)
    click.echo(f"{'measure':<13}{'level':<13}{'value':>6}{'queries':>9}")
    for measure, level, value, queries in summary_rows(result):
        shown = "-" if math.isnan(value) else f"{value:.3f}"
        click.echo(f"{measure:<13}{level:<13}{shown:>6}{queries:>9}")


COMMANDS = [evaluate]
