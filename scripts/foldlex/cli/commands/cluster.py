"""``foldlex cluster``, and the commands that make, extend and score other clusterings."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options, structure_options
from foldlex.cluster.settings import (
    ClusterSettings,
    ComplexClusterSettings,
    MergeSettings,
    ProfileClusterSettings,
    SimilaritySettings,
)
from foldlex.structures.settings import ReadSettings


@click.command()
@structure_options.inputs
@options.output_table
@options.settings(ClusterSettings, into="settings")
@structure_options.complexes
@options.settings(ComplexClusterSettings, "min_interface")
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
    **for_complexes: Any,
) -> None:
    """Sort structures into families, superfamilies and folds.

    With --min-tm or --coverage, make one level instead, in which each member meets both against
    its representative. Tables beside OUTPUT describe each cluster and each level. With
    --domains auto the clusters are of domains, and a further table has each chain's architecture.
    With --complexes there is one level, and --min-tm is by default 0.6.
    """
    from foldlex.cluster.families import cluster_structures
    from foldlex.cluster.tables import check_clustering_outputs
    from foldlex.index.sources import read_searchable

    check_clustering_outputs(
        output, ["skipped", "architectures"] if reading.domains else ["skipped"]
    )
    source = read_searchable(inputs, reading, model, threads)
    given = asdict(settings) | for_complexes
    cluster_structures(source, **given, model=model, threads=threads).write(output)


@click.command()
@click.argument("new", type=options.EXISTING)
@click.argument("clustered", type=options.EXISTING)
@click.option(
    "--clusters", type=options.EXISTING_FILE, required=True, help="Table from foldlex cluster."
)
@options.output_table
@options.settings(ClusterSettings, "min_tm", "coverage")
@structure_options.reading
@options.model
@options.threads
def assign(
    new: Path,
    clustered: Path,
    clusters: Path,
    output: Path,
    reading: ReadSettings,
    model: Path | None,
    threads: int | None,
    **limits: float | None,
) -> None:
    """Place NEW structures in the clusters that were made from CLUSTERED.

    The clusters stay as they are. Repeat the options of reading that they were made with, which
    apply to both NEW and CLUSTERED. Unless the table is Parquet, repeat --min-tm and --coverage.
    """
    from foldlex.cluster.assignment import assign_structures
    from foldlex.index.sources import read_searchable

    sides = [read_searchable([path], reading, model, threads) for path in (new, clustered)]
    assign_structures(
        sides[0], sides[1], clusters, **limits, output=output, model=model, threads=threads
    )


def _parse_shifts(
    context: click.Context, _: click.Parameter, shifts: tuple[str, ...]
) -> list[list[float]]:
    try:
        return [[float(number) for number in shift.split(",")] for shift in shifts]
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
    callback=_parse_shifts,
    show_default="the mean of all pairs",
    help="Taken off each score: higher gives tighter clusters. Repeat for more levels.",
)
@options.settings(SimilaritySettings)
@click.option(
    "--distances/--similarities",
    default=None,
    show_default="by the column's name and values",
    help="Whether lower or higher scores are closer.",
)
def cluster_table(table: Path, output: Path, **settings: Any) -> None:
    """Cluster any similarities by ADDI-S.

    TABLE is a labelled square matrix, or pairs: two ids and scores, or BLAST's 12 columns.
    """
    from foldlex.cluster.similarities import cluster_similarities
    from foldlex.cluster.tables import check_clustering_outputs

    check_clustering_outputs(output)
    cluster_similarities(table, **settings).write(output)


@click.command("merge-families")
@click.argument("members", type=options.EXISTING_FILE)
@click.argument("hits", type=options.EXISTING_FILE)
@options.output_table
@options.settings(MergeSettings, into="settings")
def merge(members: Path, hits: Path, output: Path, settings: MergeSettings) -> None:
    """Merge families whose members find the same homologues.

    MEMBERS has id and family, or is a cluster table from foldlex, MMseqs2 or Foldseek. HITS is
    from foldlex search, BLAST, MMseqs2 or Foldseek.
    """
    from foldlex.cluster.similarities import merge_families
    from foldlex.cluster.tables import check_clustering_outputs

    check_clustering_outputs(output)
    merge_families(members, hits, **asdict(settings)).write(output)


@click.command("cluster-profiles")
@click.argument("profiles", type=options.EXISTING_FILE)
@options.output_table
@options.settings(ProfileClusterSettings, into="settings")
def profile_clusters(profiles: Path, output: Path, settings: ProfileClusterSettings) -> None:
    """Cluster a table from foldlex profile, and list the patterns that mark each cluster.

    A hierarchy is also written beside OUTPUT, as a Newick tree (.nwk).
    """
    from foldlex.cluster.profiles import cluster_profiles
    from foldlex.cluster.tables import check_clustering_outputs
    from foldlex.lff.profiles import read_profiles

    check_clustering_outputs(output, ["patterns", "skipped"], tree=settings.is_hierarchy)
    cluster_profiles(read_profiles(profiles), **asdict(settings)).write(output)


@click.command("evaluate-clusters")
@click.argument("clusters", type=options.EXISTING_FILE)
@options.labels
def evaluate(clusters: Path, labels: Path) -> None:
    """Measure a table of clusters against known labels, by B-cubed.

    Precision is the mean share of an id's cluster that has its label, and recall the mean share
    of its label that is in its cluster.
    """
    from foldlex.evaluate.clusters import evaluate_clusters

    scores = evaluate_clusters(clusters, labels)
    click.echo(f"{'level':<13}{'labels':<13}{'precision':>9}{'recall':>9}{'F1':>9}")
    for (level, truth), score in scores.items():
        click.echo(f"{level:<13}{truth:<13}" + "".join(f"{value:9.3f}" for value in score))


COMMANDS = [cluster, assign, cluster_table, merge, profile_clusters, evaluate]
