"""``foldlex topology``, and the commands that draw, measure and train it."""

import logging
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options, structure_options
from foldlex.sequences.settings import TopologySettings, TopologyTrainingSettings
from foldlex.structures.settings import ReadSettings

log = logging.getLogger(__name__)

model_option = options.settings(TopologySettings, "model")
labelled_argument = click.argument("labelled", nargs=-1, required=True, type=options.EXISTING_FILE)


@click.command()
@structure_options.inputs
@options.output_table
@click.option(
    "--summary",
    type=options.NEW_FILE,
    show_default="OUTPUT with .summary before its extension",
    help="Table with a row for each protein.",
)
@click.option("--gff3", type=options.NEW_FILE, help="Also write GFF3 here.")
@click.option("--three-line", type=options.NEW_FILE, help="Also write three-line labels here.")
@click.option("--deeptmhmm", type=options.NEW_FILE, help="Also write DeepTMHMM's three lines here.")
@click.option("--tmhmm", type=options.NEW_FILE, help="Also write TMHMM's short form here.")
@model_option
@structure_options.reading
@options.threads
def topology(inputs: tuple[Path, ...], reading: ReadSettings, **keywords: Any) -> None:
    """Find signal peptides, membrane helices and β-barrels.

    An INPUT is a protein FASTA file, or structures as `foldlex read` takes them.
    """
    from foldlex.sequences.topology.prediction import predict_topology

    predict_topology(inputs, **keywords, **vars(reading))


@click.command("plot-topology")
@structure_options.inputs
@click.option("--id", "name", help="The protein to draw, if there are several.")
@click.option(
    "-o", "--output", type=options.NEW_FILE, required=True, help="Picture: .png, .svg or .pdf."
)
@model_option
@structure_options.reading
def plot_topology(
    inputs: tuple[Path, ...],
    name: str | None,
    output: Path,
    model: Path | None,
    reading: ReadSettings,
) -> None:
    """Draw one protein's topology and the probabilities behind it."""
    from foldlex.io.pictures import check_picture_path, save_picture
    from foldlex.sequences.topology.inputs import one_protein, read_proteins
    from foldlex.sequences.topology.picture import draw_topology

    check_picture_path(output)
    protein = one_protein(read_proteins(inputs, **vars(reading)), name)
    save_picture(draw_topology(*protein, model), output)


@click.command("evaluate-topology")
@labelled_argument
@options.output_table
@model_option
def evaluate_topology(labelled: tuple[Path, ...], output: Path, model: Path | None) -> None:
    """Measure a topology model on LABELLED proteins, as train-topology takes them."""
    from foldlex.sequences.topology.training import measures
    from foldlex.sequences.topology.training.labelled import read_labelled

    _log_measures(measures.evaluate_topology(read_labelled(*labelled), model, output=output))


@click.command("train-topology")
@labelled_argument
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Model to write: .npz.")
@options.settings(TopologyTrainingSettings)
@options.seed
@options.threads
def train_topology(labelled: tuple[Path, ...], **keywords: Any) -> None:
    """Train and cross-validate a topology model.

    Each LABELLED is three-line labels, a UniProt file, or Parquet with id, sequence, and labels
    or features. The measures go beside the model, in files ending in .measures.tsv and .folds.tsv.
    """
    from foldlex.sequences.topology.training import learning
    from foldlex.sequences.topology.training.labelled import read_labelled

    _, measures = learning.train_topology(read_labelled(*labelled), **keywords)
    _log_measures(measures)


def _log_measures(measures: Any) -> None:
    for row in measures.to_pylist():
        if row["value"] is not None:
            log.info("%(measure)-26s %(value).3f  of %(proteins)d proteins in %(file)s", row)


COMMANDS = [topology, plot_topology, evaluate_topology, train_topology]
