"""``foldlex topology``, and the commands that draw, measure and train it."""

import logging
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options, structure_options
from foldlex.cli.outputs import refuse_overwrite
from foldlex.core.errors import InputError

log = logging.getLogger(__name__)

model_option = click.option(
    "--model",
    type=options.EXISTING_FILE,
    show_default="the one that ships",
    help="A model from train-topology.",
)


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
@click.option("--tmhmm", type=options.NEW_FILE, help="Also write TMHMM's short form here.")
@model_option
@structure_options.narrowing
@options.threads
def topology(
    inputs: tuple[Path, ...],
    output: Path,
    summary: Path | None,
    gff3: Path | None,
    three_line: Path | None,
    tmhmm: Path | None,
    model: Path | None,
    threads: int | None,
    **narrowing: Any,
) -> None:
    """Find signal peptides, membrane helices and their sides.

    An INPUT is a protein FASTA file, or structures as `foldlex read` takes them.
    """
    from foldlex.io.tables import side_table_path
    from foldlex.sequences.topology.inputs import read_proteins
    from foldlex.sequences.topology.prediction import write_topology

    summary = summary or side_table_path(output, "summary")
    asked = {"gff3": gff3, "three_line": three_line, "tmhmm": tmhmm}
    refuse_overwrite([output, summary, *asked.values()], [*inputs, model, narrowing["domains"]])
    texts = {name: path for name, path in asked.items() if path}
    records = read_proteins(inputs, threads=threads, **narrowing)
    classes = write_topology(records, output, summary, texts, model=model, threads=threads)
    log.info(
        "Of %s proteins, %s have membrane helices and %s a signal peptide; see %s and %s",
        f"{classes.total():,}",
        f"{classes['TM'] + classes['SP+TM']:,}",
        f"{classes['SP+NO_HELIX'] + classes['SP+TM']:,}",
        output,
        summary,
    )


@click.command("plot-topology")
@structure_options.inputs
@click.option("--id", "name", help="The protein to draw, if there are several.")
@click.option(
    "-o", "--output", type=options.NEW_FILE, required=True, help="Picture: .png, .svg or .pdf."
)
@model_option
def plot_topology(
    inputs: tuple[Path, ...], name: str | None, output: Path, model: Path | None
) -> None:
    """Draw one protein's topology and the probabilities behind it."""
    from foldlex.io.pictures import save_picture
    from foldlex.sequences.topology.inputs import one_protein, read_proteins
    from foldlex.sequences.topology.picture import draw_topology

    refuse_overwrite([output], [*inputs, model])
    save_picture(draw_topology(*one_protein(read_proteins(inputs), name), model), output)


@click.command("evaluate-topology")
@click.argument("labelled", type=options.EXISTING_FILE)
@options.output_table
@model_option
def evaluate_topology(labelled: Path, output: Path, model: Path | None) -> None:
    """Measure a topology model on LABELLED proteins, as train-topology takes them."""
    from foldlex.io.tables import write_table
    from foldlex.sequences.topology.training.labelled import read_labelled
    from foldlex.sequences.topology.training.measures import MEASURES, measure, predicted_labels

    refuse_overwrite([output], [labelled, model])
    proteins = read_labelled(labelled)
    measures = measure(proteins, predicted_labels(proteins, model))
    write_table(measures, output, MEASURES)
    _log_measures(measures)


@click.command("train-topology")
@click.argument("labelled", type=options.EXISTING_FILE)
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Model to write: .npz.")
@click.option("--members", type=click.IntRange(min=1), default=3, help="Networks to average.")
@click.option("--steps", type=click.IntRange(min=1), default=1500, help="Batches for each.")
@click.option(
    "--symbols",
    type=click.IntRange(2, 20),
    help="Index the residues with so many symbols first, by Ward's method.",
)
@click.option(
    "--indexing",
    type=options.EXISTING_FILE,
    help="Or index them by an indexing.parquet of `foldlex alphabet`.",
)
@options.seed
def train_topology(
    labelled: Path,
    output: Path,
    members: int,
    steps: int,
    symbols: int | None,
    indexing: Path | None,
    seed: int,
) -> None:
    """Train and cross-validate a topology model. Needs foldlex[train].

    LABELLED is three-line labels, a UniProt file, or Parquet with id, sequence, labels and
    optionally fold. The measures go beside the model, in a file ending in .measures.tsv.
    """
    from foldlex.io.tables import write_table
    from foldlex.sequences.topology.training import learning
    from foldlex.sequences.topology.training.labelled import read_labelled
    from foldlex.sequences.topology.training.measures import MEASURES

    if symbols and indexing:
        raise InputError("give --symbols or --indexing, not both")
    report = output.with_suffix(".measures.tsv")
    refuse_overwrite([output, report], [labelled, indexing])
    alphabet = learning.read_indexing(indexing) if indexing else symbols
    model, measures = learning.train_topology(
        read_labelled(labelled), learning.Recipe(members, steps, seed, alphabet)
    )
    model.save(output)
    write_table(measures, report, MEASURES)
    _log_measures(measures)


def _log_measures(measures: Any) -> None:
    for row in measures.to_pylist():
        if row["value"] is not None:
            log.info("%(measure)-26s %(value).3f  of %(proteins)d proteins", row)


COMMANDS = [topology, plot_topology, evaluate_topology, train_topology]
