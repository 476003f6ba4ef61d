"""Commands that learn and apply small alphabets, and that prepare their input."""

import logging
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options
from foldlex.cli.outputs import refuse_overwrite
from foldlex.core.errors import InputError

logger = logging.getLogger(__name__)


@click.command()
@click.argument("positives", type=options.EXISTING_FILE)
@click.argument("negatives", type=options.EXISTING_FILE)
@options.output_folder
@click.option("--symbols", type=int, show_default="3", help="Size of the alphabet, 1 to 20.")
@click.option("--threshold", type=float, help="Instead, stop before the first ΔE above this.")
@click.option(
    "--method",
    type=click.Choice(["ward", "polished", "local-search"], case_sensitive=False),
    default="ward",
    help="Ward's method; Ward's, then local search; or local search from ten random starts.",
)
@click.option(
    "--anchor",
    type=click.Choice(["auto", "start", "end", "none"], case_sensitive=False),
    default="auto",
    help="The end from which positions are counted.",
)
@click.option(
    "--characteristics",
    type=click.Choice(["bounded-log-odds", "log-odds", "frequency"], case_sensitive=False),
    default="bounded-log-odds",
    help="How an amino acid is described to Ward's method.",
)
@click.option("--depth", type=int, default=3, help="Most questions on a path through the tree.")
@options.seed
@options.threads
def alphabet(positives: Path, negatives: Path, output: Path, **settings: Any) -> None:
    """Learn a small alphabet and a readable tree that tell two FASTA files apart."""
    from foldlex.sequences.alphabet.learning import learn_alphabet
    from foldlex.sequences.alphabet.settings import FILES

    refuse_overwrite([output / name for name in FILES], [positives, negatives])
    learnt = learn_alphabet(positives, negatives, **settings)
    learnt.save(output)
    click.echo(learnt)


@click.command("alphabet-apply")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("fasta", type=options.EXISTING_FILE)
@options.output_table
@click.option(
    "--part",
    type=click.Choice(["auto", "whole", "start", "end", "windows"], case_sensitive=False),
    default="auto",
    help="What to judge of each sequence; 'auto' follows the training sequences.",
)
def alphabet_apply(folder: Path, fasta: Path, output: Path, part: str) -> None:
    """Put new sequences through the indexing and tree that 'alphabet' wrote to FOLDER."""
    from foldlex.io.tables import table_writer
    from foldlex.sequences.alphabet.model import Alphabet
    from foldlex.sequences.alphabet.settings import FILES
    from foldlex.sequences.alphabet.tables import PREDICTIONS

    learnt = Alphabet.load(folder)
    refuse_overwrite([output], [fasta, *(folder / name for name in FILES)])
    with table_writer(output, PREDICTIONS, {"alphabet": learnt.id, "part": part}) as append:
        for table in learnt.predictions(fasta, part):
            append(table)


@click.command()
@click.argument("annotated", type=options.EXISTING_FILE)
@options.output_folder
@click.option(
    "--feature",
    type=click.Choice(["transmembrane", "signal"], case_sensitive=False),
    required=True,
    help="What the positives are.",
)
@click.option("--length", type=int, show_default="21; 30 for signal", help="Residues in each.")
@click.option("--experimental", is_flag=True, help="Use only features shown by experiment.")
@options.seed
def segments(
    annotated: Path, output: Path, feature: str, length: int | None, experimental: bool, seed: int
) -> None:
    """Cut positives.fasta and negatives.fasta from annotated proteins.

    ANNOTATED is UniProt flat text, JSON or TSV, or three-line labels.
    """
    from foldlex.sequences.alphabet.settings import SET_FILES
    from foldlex.sequences.annotated_files import read_annotated
    from foldlex.sequences.segments import cut_segments, write_segments

    paths = [output / name for name in SET_FILES]
    refuse_overwrite(paths, [annotated])
    sets = cut_segments(read_annotated(annotated, experimental), feature, length, seed)
    for records, path in zip(sets, paths, strict=True):
        write_segments(records, path)
    logger.info("Cut %d positives and %d negatives.", *map(len, sets))


@click.command()
@click.argument("query")
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="TSV file to write.")
@click.option("--base-url", default="https://rest.uniprot.org", help="UniProt's REST service.")
@click.option("--most", type=click.IntRange(min=1), default=100_000, help="Refuse more entries.")
def uniprot(query: str, output: Path, base_url: str, most: int) -> None:
    """Download the proteins that a UniProt query finds, annotated for 'segments'."""
    from foldlex.io.tables import TSV_SUFFIXES
    from foldlex.sequences.uniprot_download import download_uniprot

    if output.suffix.lower() not in TSV_SUFFIXES:
        raise InputError(f"{output}: the download is a table, so its name must end in .tsv")
    download_uniprot(query, output, base_url, most)


COMMANDS = [alphabet, alphabet_apply, segments, uniprot]
