"""Commands that learn and apply small alphabets, and that prepare their input."""

import logging
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options
from foldlex.core.errors import InputError
from foldlex.io.outputs import check_outputs
from foldlex.sequences.alphabet.settings import (
    SET_FILES,
    AlphabetSettings,
    ApplySettings,
    Part,
    UniprotSettings,
)
from foldlex.sequences.settings import SEGMENT_FEATURES, SegmentSettings

logger = logging.getLogger(__name__)


@click.command()
@click.argument("positives", type=options.EXISTING_FILE)
@click.argument("negatives", type=options.EXISTING_FILE)
@options.output_folder
@options.settings(AlphabetSettings)
@options.seed
@options.threads
def alphabet(positives: Path, negatives: Path, output: Path, **settings: Any) -> None:
    """Learn a small alphabet and a readable tree that tell two FASTA files apart."""
    from foldlex.sequences.alphabet.experiment import learn_alphabet
    from foldlex.sequences.alphabet.model import check_alphabet_folder

    check_alphabet_folder(output)
    learnt = learn_alphabet(positives, negatives, **settings)
    learnt.save(output)
    click.echo(learnt)


@click.command("alphabet-apply")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("fasta", type=options.EXISTING_FILE)
@options.output_table
@options.settings(ApplySettings)
def alphabet_apply(folder: Path, fasta: Path, output: Path, part: Part) -> None:
    """Put new sequences through the indexing and tree that 'alphabet' wrote to FOLDER."""
    from foldlex.sequences.alphabet.model import Alphabet

    Alphabet.load(folder).apply(fasta, part, output=output)


@click.command()
@click.argument("annotated", type=options.EXISTING_FILE)
@options.output_folder
@click.option(
    "--feature",
    type=click.Choice(SEGMENT_FEATURES, case_sensitive=False),
    required=True,
    help="What the positives are. signal_or_anchor sets signal peptides against membrane anchors.",
)
@options.settings(SegmentSettings, "length", "experimental")
@options.seed
def segments(
    annotated: Path, output: Path, feature: str, length: int | None, experimental: bool, seed: int
) -> None:
    """Cut positives.fasta and negatives.fasta from annotated proteins.

    ANNOTATED is UniProt flat text, JSON or TSV, or three-line labels.
    """
    from foldlex.sequences.annotated_files import read_annotated
    from foldlex.sequences.segments import cut_segments, write_segments

    paths = [output / name for name in SET_FILES]
    check_outputs(implied=dict.fromkeys(paths, _holds_segments))
    sets = cut_segments(read_annotated(annotated, experimental), feature, length, seed)
    for records, path in zip(sets, paths, strict=True):
        write_segments(records, path)
    logger.info("Cut %d positives and %d negatives.", *map(len, sets))


def _holds_segments(path: Path) -> bool:
    """Whether a file is as ``segments`` writes it: one length, and ids such as P00533/1-21."""
    with path.open(errors="replace") as file:
        lengths = set()
        for header, sequence in zip_longest(file, file, fillvalue=""):
            match = re.fullmatch(r">\S+/(\d+)-(\d+)\n([A-Z]+)\n", header + sequence)
            if not match:
                return False
            lengths |= {int(match[2]) - int(match[1]) + 1, len(match[3])}
    return len(lengths) == 1


@click.command()
@click.argument("query")
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="TSV file to write.")
@options.settings(UniprotSettings)
def uniprot(query: str, output: Path, **settings: Any) -> None:
    """Download the proteins that a UniProt query finds, annotated for 'segments'."""
    from foldlex.io.tables import TSV_SUFFIXES
    from foldlex.sequences.uniprot_download import download_uniprot

    if output.suffix.lower() not in TSV_SUFFIXES:
        raise InputError(f"{output}: the download is a table, so its name must end in .tsv")
    download_uniprot(query, output, **settings)


COMMANDS = [alphabet, alphabet_apply, segments, uniprot]
