"""``foldlex evaluate``."""

import math
from pathlib import Path

import click

from foldlex.cli import options
from foldlex.cli.outputs import refuse_overwrite


@click.command()
@click.argument("hits", type=options.EXISTING_FILE)
@options.labels
@click.option("--score", show_default="score, cosine, bits or evalue", help="Column to rank by.")
@click.option(
    "--lower-is-better/--higher-is-better",
    default=None,
    show_default="lower for evalue, euclidean, distance, rmsd and rank",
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
    hits: Path,
    labels: Path,
    score: str | None,
    lower_is_better: bool | None,
    where: dict[str, str],
    only_listed: bool,
    output: Path | None,
) -> None:
    """Measure a table of hits against known labels.

    HITS has query, target and a score, or Foldseek's 12 columns. Sensitivity is the share of a
    query's relatives ranked above its first hit from another fold; top-1 is the share of queries
    whose best hit is of their superfamily. Ties count as misses.
    """
    from foldlex.evaluate.hits import evaluate_hits, summary_rows, write_evaluation

    refuse_overwrite([output], [hits, labels])
    result = evaluate_hits(
        hits,
        labels,
        score=score,
        lower_is_better=lower_is_better,
        where=where,
        only_listed=only_listed,
    )
    click.echo(f"{'measure':<13}{'level':<13}{'value':>6}{'queries':>9}")
    for measure, level, value, queries in summary_rows(result):
        shown = "-" if math.isnan(value) else f"{value:.3f}"
        click.echo(f"{measure:<13}{level:<13}{shown:>6}{queries:>9}")
    if output:
        write_evaluation(result, output)


COMMANDS = [evaluate]
