"""``foldlex cluster``, and the commands that make, extend and score other clusterings."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options, structure_options
from foldlex.cli.outputs import refuse_overwrite
from foldlex.cluster.settings import (
    MERGING_EVALUE,
    MERGING_SHIFT,
    PROFILE_METHODS,
    SET_MEASURES,
    ClusterSettings,
)
from foldlex.structures.settings import ReadSettings

log = logging.getLogger(__name__)


@click.command()
@structure_options.inputs
@options.output_table
@options.settings(ClusterSettings, into="settings")
@structure_options.reading
@options.model
@options.threads
def cluster(
    inputs: tuple[Path, ...],
    output: Path,
    settings: ClusterSettings,
    reading: ReadSettings,
    model: Path | None,
    threads: int | None,
) -> None:
    """Sort structures into families, superfamilies and folds.

    With --min-tm or --coverage, make one level instead, in which each member meets both against
    its representative. Tables beside OUTPUT describe each cluster and each level.
    """
    from foldlex.cluster.families import cluster_structures
    from foldlex.index.sources import read_searchable

    _check_outputs(output, [*inputs, reading.domains, model])
    source = read_searchable(inputs, reading, model, threads)
    cluster_structures(source, **asdict(settings), model=model, threads=threads).write(output)


@click.command()
@click.argument("new", type=options.EXISTING)
@click.argument("clustered", type=options.EXISTING)
@click.option(
    "--clusters", type=options.EXISTING_FILE, required=True, help="Table from foldlex cluster."
)
@options.output_table
@options.settings(ClusterSettings, "min_tm", "coverage")
@options.model
@options.threads
def assign(
    new: Path,
    clustered: Path,
    clusters: Path,
    output: Path,
    model: Path | None,
    threads: int | None,
    **limits: Any,
) -> None:
    """Place NEW structures in the clusters that were made from CLUSTERED.

    The clusters stay as they are. For a representative set, give its --min-tm and --coverage.
    """
    from foldlex.cluster.assigning import ASSIGNMENTS, assignment_table
    from foldlex.encoder.model import load_model
    from foldlex.io.tables import write_table

    refuse_overwrite([output], [new, clustered, clusters, model])
    loaded = load_model(model)
    table = assignment_table(new, clustered, clusters, ClusterSettings(**limits), loaded, threads)
    write_table(table, output, ASSIGNMENTS, {"model": loaded.id, "settings": limits})
    unplaced = table["cluster"].null_count
    log.info("Wrote %s rows to %s; %s fit no cluster", f"{len(table):,}", output, f"{unplaced:,}")


def _numbers(context: click.Context, _: click.Parameter, given: tuple[str, ...]) -> list:
    try:
        return [[float(number) for number in shift.split(",")] for shift in given]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("cluster-table")
@click.argument("table", type=options.EXISTING_FILE)
@options.output_table
@click.option(
    "--score",
    "scores",
    multiple=True,
    metavar="COLUMN",
    help="Column to use, if not score, cosine, bits or evalue. Repeat for the three-way model.",
)
@click.option(
    "--shift",
    "shifts",
    multiple=True,
    metavar="X[,Y...]",
    callback=_numbers,
    show_default="the mean of all pairs",
    help="Taken off each score: higher gives tighter clusters. Repeat for more levels.",
)
@click.option("--overlap", is_flag=True, help="Let an item be in several clusters.")
@click.option("--sets", type=click.Choice(SET_MEASURES), help="Compare items by their neighbours.")
@click.option("--distances", is_flag=True, help="Lower scores are closer.")
def cluster_table(table: Path, output: Path, **chosen: Any) -> None:
    """Cluster any similarities by ADDI-S.

    TABLE is a labelled square matrix, or pairs: two ids and scores, or BLAST's 12 columns.
    """
    from foldlex.cluster.similarities import cluster_similarities

    _check_outputs(output, [table])
    cluster_similarities(table, **chosen).write(output)


@click.command("merge-families")
@click.argument("members", type=options.EXISTING_FILE)
@click.argument("hits", type=options.EXISTING_FILE)
@options.output_table
@click.option(
    "--sets", type=click.Choice(SET_MEASURES), default=SET_MEASURES[0], help="How sets compare."
)
@click.option(
    "--shift", type=click.FloatRange(0, 1), default=MERGING_SHIFT, help="Higher merges less."
)
@click.option(
    "-e", "--evalue", type=click.FloatRange(min=0), default=MERGING_EVALUE, help="Highest E-value."
)
def merge(members: Path, hits: Path, output: Path, **chosen: Any) -> None:
    """Merge families whose members find the same homologues.

    MEMBERS has id and family, or is a cluster table from foldlex, MMseqs2 or Foldseek. HITS is
    from foldlex search, BLAST, MMseqs2 or Foldseek.
    """
    from foldlex.cluster.similarities import merge_families

    _check_outputs(output, [members, hits])
    merge_families(members, hits, **chosen).write(output)


@click.command("cluster-profiles")
@click.argument("profiles", type=options.EXISTING_FILE)
@options.output_table
@click.option(
    "--method",
    type=click.Choice(PROFILE_METHODS),
    default=PROFILE_METHODS[0],
    help="Intelligent K-Means, or Ward's hierarchy by merging or by splitting.",
)
@click.option(
    "--clusters",
    type=click.IntRange(min=1),
    show_default="as many as K-Means finds",
    help="How many to cut a hierarchy into.",
)
def cluster_profiles(profiles: Path, output: Path, **chosen: Any) -> None:
    """Cluster a table from foldlex profile, and list the patterns that mark each cluster.

    A hierarchy is also written beside OUTPUT, as a Newick tree (.nwk).
    """
    from foldlex.cluster import profiles as stage
    from foldlex.lff.profiles import read_profiles

    _check_outputs(output, [profiles])
    stage.cluster_profiles(read_profiles(profiles), **chosen).write(output)


@click.command("evaluate-clusters")
@click.argument("clusters", type=options.EXISTING_FILE)
@options.labels
def evaluate_clusters(clusters: Path, labels: Path) -> None:
    """Measure a table of clusters against known labels, by B-cubed.

    Precision is the mean share of an id's cluster that has its label, and recall the mean share
    of its label that is in its cluster.
    """
    from foldlex.evaluate import clusters as scoring

    scores = scoring.evaluate_clusters(clusters, labels)
    click.echo(f"{'level':<13}{'labels':<13}{'precision':>9}{'recall':>9}{'F1':>9}")
    for (level, truth), score in scores.items():
        click.echo(f"{level:<13}{truth:<13}" + "".join(f"{value:9.3f}" for value in score))


def _check_outputs(output: Path, inputs: list[Path | None]) -> None:
    from foldlex.cluster.tables import SIDE_TABLES, TREE_SUFFIX
    from foldlex.io.atomic import check_writable
    from foldlex.io.tables import side_table_path

    sides = [side_table_path(output, name) for name in SIDE_TABLES]
    refuse_overwrite([output, output.with_suffix(TREE_SUFFIX), *sides], inputs)
    check_writable(output)


COMMANDS = [cluster, assign, cluster_table, merge, cluster_profiles, evaluate_clusters]
