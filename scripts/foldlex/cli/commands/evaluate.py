"""``foldlex evaluate``."""

import math
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options


@click.command()
@click.argument("hits", type=options.EXISTING_FILE)
@options.labels
@click.option("--score", show_default="the table's own ranking", help="Column to rank by.")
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
def evaluate(
    hits: Path, labels: Path, where: dict[str, str], output: Path | None, **ranking: Any
) -> None:
    """Measure a table of hits, or of domains, against the known answer.

    HITS has query, target and a score, or Foldseek's 12 columns. Sensitivity is the share of a
    query's relatives ranked above its first hit from another fold; top-1 is the share of queries
    whose best hit is of their superfamily. Ties count as misses.

    If --labels is a Parquet table of chains with a domain number for each residue, HITS is a table
    of domains, as from foldlex domains, and their overlap with the true ones is measured.
    """
    from foldlex.evaluate.domains import evaluate_domains, holds_known_domains
    from foldlex.evaluate.hits import evaluate_hits, summary_rows

    if not holds_known_domains(labels):
        rows = summary_rows(evaluate_hits(hits, labels, where=where, output=output, **ranking))
    elif ranking["score"] or ranking["only_listed"] or ranking["lower_is_better"] is not None:
        raise click.UsageError("--score, its direction and --only-listed apply to hits only")
    else:
        rows = evaluate_domains(hits, labels, where=where, output=output).summary_rows()
    click.echo(f"{'measure':<13}{'level':<13}{'value':>6}{'queries':>9}")
    for measure, level, value, queries in rows:
        shown = "-" if math.isnan(value) else f"{value:.3f}"
        click.echo(f"{measure:<13}{level:<13}{shown:>6}{queries:>9}")


COMMANDS = [evaluate]
