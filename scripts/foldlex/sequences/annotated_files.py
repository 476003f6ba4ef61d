"""Annotated proteins from UniProt's flat text, JSON or TSV, or from three-line labels."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, tee
from pathlib import Path

from foldlex.core.errors import InputError
from foldlex.io.sheets import read_sheet
from foldlex.io.text import text_lines
from foldlex.sequences import uniprot
from foldlex.sequences.annotated import (
    LABEL_OF,
    LIPOPROTEIN,
    TAT,
    AnnotatedProtein,
    Region,
)
from foldlex.sequences.fasta import checked_records

_RUN = re.compile(r"(.)\1*")
# SignalP's letters. S tells no type, since other programs use it for every signal peptide.
SIGNAL_TYPE_OF = {"L": LIPOPROTEIN, "T": TAT}


def read_annotated(path: Path | str, experimental: bool = False) -> Iterator[AnnotatedProtein]:
    """The proteins of a plain or gzipped file, whose format is told from its content.

    With `experimental`, UniProt features without experimental evidence become `UNCERTAIN`.
    """
    path = Path(path)
    lines = (line.lstrip("\ufeff") for line in text_lines(path))
    text = dropwhile(lambda line: line.strip()[:1] in ("", "#", ";"), lines)
    first = next(text, "").lstrip()
    if not first:
        raise InputError(f"{path} is empty: it has no annotated proteins")
    content = chain([first], text)
    if first.startswith(">"):
        if experimental:
            raise InputError(f"{path} has three-line labels, which do not state evidence")
        return _checked(_three_line_proteins(content, path), path)
    if first[0] in "{[":
        entries = uniprot.json_entries("".join(content), path)
    elif first.startswith("ID   "):
        entries = uniprot.flat_entries(content, path)
    else:
        sheet = read_sheet(path, *uniprot.TABLE_COLUMNS, check=uniprot.check_table)
        entries = uniprot.table_entries(sheet)
    return _checked(uniprot.annotate(entries, path, experimental), path)


def _checked(proteins: Iterable[AnnotatedProtein], path: Path) -> Iterator[AnnotatedProtein]:
    proteins, again = tee(proteins)
    records = checked_records((protein[:2] for protein in again), str(path))
    for protein, record in zip(proteins, records, strict=True):
        if len(record.sequence) != len(protein.sequence):
            raise InputError(f"{path}: {protein.id!r} has gaps or numbers in its sequence")
        yield protein._replace(sequence=record.sequence)


def _three_line_proteins(lines: Iterable[str], path: Path) -> Iterator[AnnotatedProtein]:
    content = (line for line in map(str.strip, lines) if line and line[0] not in "#;")
    for header in content:
        sequence, labels = next(content, "").rstrip("*"), next(content, ">")
        if not (header.startswith(">") and header[1:].split()) or labels.startswith(">"):
            raise InputError(
                f"{path}: near {header[:40]!r}, a protein is not three lines:"
                " a '>' header, the sequence, and one label a residue (plain FASTA has no labels)"
            )
        name = header[1:].split()[0]
        if odd := sorted(set(labels) - set(LABEL_OF)):
            raise InputError(
                f"{path}: the third line of {name!r} has {odd[0]!r}, which is not a label"
                " (plain FASTA has no labels)"
            )
        if len(labels) != len(sequence):
            raise InputError(
                f"{path}: {name!r} has {len(sequence)} residues but {len(labels)} labels"
                " (plain FASTA has no labels)"
            )
        # Runs are found before spellings are merged, so that touching helices (HHhh) stay two.
        runs = (
            Region(LABEL_OF[run[1]], run.start() + 1, run.end()) for run in _RUN.finditer(labels)
        )
        yield AnnotatedProtein(name, sequence, tuple(runs), SIGNAL_TYPE_OF.get(labels[:1]))
