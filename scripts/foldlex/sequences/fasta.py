"""Protein sequences as people have them: FASTA files, or sequences in memory."""

import os
import re
import sqlite3
import string
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from foldlex.core.errors import InputError
from foldlex.io.text import text_lines

if TYPE_CHECKING:
    import pandas as pd
    from Bio.Seq import Seq
    from Bio.SeqRecord import SeqRecord

SequenceLike: TypeAlias = "str | Seq | SeqRecord"
Sequences: TypeAlias = (
    "os.PathLike[str] | SequenceLike | Iterable[SequenceLike | tuple[str, SequenceLike]]"
    " | Mapping[str, SequenceLike] | pd.DataFrame"
)

MAX_RECORD_LENGTH = 1_000_000  # Characters; the longest known protein has 45,000 residues.
# A peptide can be spelt in A, C, G and T by chance, but not at this length, nor many in a row.
MIN_NUCLEOTIDE_RECORD = 40
MIN_NUCLEOTIDE_RUN = 200
ALIGNMENT_SAMPLE = 200  # How many records are read ahead to tell whether a file is an alignment.

_DELETE_LAYOUT = str.maketrans("", "", string.whitespace + string.digits + "\xa0")
_NOT_A_RESIDUE = re.compile(r"[^A-Za-z*]")
_GAP_DOTS = re.compile(r"^\.|\.\.")  # Stop codons hardly ever come first, or in pairs.
_LABEL_LINE = re.compile(r"[IOMSBP]+|[io12.HhBbSU]+")


class Record(NamedTuple):
    """A protein's id, and its sequence in upper-case letters."""

    id: str
    sequence: str


def read_fasta(path: os.PathLike[str] | str) -> Iterator[Record]:
    """The proteins of a plain or gzipped FASTA file, in constant memory.

    An id is the header's first word. Gaps, spaces and numbering are dropped. A stop codon, ``*``
    or ``.``, is dropped at the end and becomes ``X`` elsewhere, so that positions hold. In an
    alignment a dot is a gap.
    """
    return checked_records(_fasta_entries(Path(path)), str(path))


def read_descriptions(path: Path) -> dict[str, str]:
    """What follows each id in its FASTA header."""
    headers = (line[1:].split(maxsplit=1) for line in text_lines(path) if line.startswith(">"))
    return {words[0]: words[1].strip() for words in headers if len(words) > 1}


def as_records(sequences: Any, name: str = "sequences") -> Iterator[Record]:
    """Checked records from any form of `Sequences`.

    That is a FASTA file's path, a data frame with `id` and `sequence`, a mapping from id to
    sequence, or one or several Biopython `SeqRecord`s, (id, sequence) pairs or bare sequences.
    `name` is used in messages, and to number the sequences that have no id.
    """
    if isinstance(sequences, os.PathLike | str):
        return read_fasta(sequences)
    if is_seq_record(sequences) or hasattr(type(sequences), "translate"):
        sequences = [sequences]  # Iterating over a `SeqRecord` or `Seq` would give its letters.
    elif hasattr(sequences, "columns"):
        if not {"id", "sequence"} <= set(sequences.columns):
            raise InputError(f"the {name} need the columns id and sequence")
        sequences = zip(sequences["id"], sequences["sequence"], strict=True)
    elif isinstance(sequences, Mapping):
        sequences = sequences.items()
    return checked_records(_memory_entries(sequences, name), f"the {name}")


def is_seq_record(value: Any) -> bool:
    """Whether `value` is like Biopython's `SeqRecord`, which need not be imported to tell."""
    return hasattr(value, "seq") and hasattr(value, "id") and not hasattr(value, "columns")


def sequence_text(sequence: Any) -> str:
    """The letters of a string, a `Seq` or a `SeqRecord`; none for a missing value."""
    if is_seq_record(sequence):
        sequence = sequence.seq
    # A missing cell has no length, and its "nan" or "None" would pass for a peptide.
    return str(sequence) if hasattr(sequence, "__len__") else ""


def checked_records(entries: Iterable[tuple[str, str]], source: str) -> Iterator[Record]:
    """(id, text) pairs as records, cleaned as `read_fasta` describes.

    Repeated ids, empty records and nucleotides raise `InputError`, which names `source`.
    """
    entries = ((name, _without_layout(text)) for name, text in entries)
    rows, entries = _alignment_rows(entries)
    nucleotides = 0  # Letters in the latest records that all look like nucleotides.
    # A nameless database spills to disk, where a set of ids would grow with the input.
    with closing(sqlite3.connect("", check_same_thread=False)) as seen:
        seen.execute("CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID")
        for name, text in entries:
            if not seen.execute("INSERT OR IGNORE INTO ids VALUES (?)", (name,)).rowcount:
                raise InputError(
                    f"{source}: the id {name!r} is repeated; each protein needs its own"
                    " (in FASTA, the id is the first word after '>')"
                )
            sequence = _residues(text, rows, f"{source}: {name!r}")
            nucleotides = nucleotides + len(sequence) if _is_spelt_in_bases(sequence) else 0
            if nucleotides >= MIN_NUCLEOTIDE_RUN or (
                nucleotides and len(sequence) >= MIN_NUCLEOTIDE_RECORD
            ):
                raise InputError(
                    f"{source}: {name!r} is a nucleotide sequence; translate it to protein first"
                )
            yield Record(name, sequence)


def _without_layout(text: str) -> str:
    return text if text.isascii() and text.isalpha() else text.translate(_DELETE_LAYOUT)


def _residues(text: str, rows: list[str], where: str) -> str:
    """The residues of a record; `rows` are those of the alignment that it may belong to."""
    if not (text.isascii() and text.isalpha()):
        dot = "" if "." in text and _dots_are_gaps(text, rows, where) else "*"
        text = text.replace("-", "").replace(".", dot).rstrip("*")
        if odd := _NOT_A_RESIDUE.search(text):
            raise InputError(
                f"{where} has {odd.group()!r} at position {odd.end()}, which is not an amino acid"
            )
        if not text:
            raise InputError(f"{where} is an empty record: it has no sequence")
    return text.upper().replace("*", "X")


def _alignment_rows(
    entries: Iterator[tuple[str, str]],
) -> tuple[list[str], Iterator[tuple[str, str]]]:
    """The first records' texts if they are several of one length, or none; and all the entries."""
    head: list[tuple[str, str]] = []
    for name, text in entries:
        head.append((name, text))
        if len(text) != len(head[0][1]):
            return [], chain(head, entries)
        if len(head) == ALIGNMENT_SAMPLE:
            break
    rows = [text for _, text in head] if len(head) > 1 else []
    return rows, chain(head, entries)


def _dots_are_gaps(text: str, rows: list[str], where: str) -> bool:
    """Whether a record's dots are an alignment's gaps, rather than stop codons as from gffread."""
    if "-" in text:
        return True
    if not rows or len(text) != len(rows[0]) or "." not in text.rstrip("."):
        return False
    if any("-" in row for row in rows):
        return True
    if any("*" in row.rstrip("*") for row in rows):  # Translations, with stops in both spellings.
        return False
    if any(map(_GAP_DOTS.search, [text, *rows])):
        return True
    # Only close relatives align with no gap longer than one residue.
    if any(row != text and _identity(row, text) > 0.5 for row in rows):
        raise InputError(
            f"{where} has a '.' at position {text.index('.') + 1} that may be a stop codon or,"
            " since the records are alike and of one length, a gap; write '*' or '-' instead"
        )
    return False


def _identity(a: str, b: str) -> float:
    return sum(x == y for x, y in zip(a, b, strict=True)) / len(a)


def _is_spelt_in_bases(sequence: str) -> bool:
    """Nearly all bases, and all four of them: poly-Gly-Ala and its like are proteins."""
    if "E" in sequence or "L" in sequence:  # Neither is a base or an ambiguity code.
        return False
    a, c, g, t, u, masked = map(sequence.count, "ACGTUN")
    return all([a, c, g, t + u]) and a + c + g + t + u + masked >= 0.9 * len(sequence)


def _memory_entries(items: Iterable[Any], name: str) -> Iterator[tuple[str, str]]:
    for number, item in enumerate(items, 1):
        if isinstance(item, tuple | list):
            id_, sequence = item
        elif is_seq_record(item) and item.id not in (None, "", "<unknown id>"):
            id_, sequence = item.id, item
        else:
            id_, sequence = f"{name}_{number}", item
        yield str(id_), sequence_text(sequence)


def _fasta_entries(path: Path) -> Iterator[tuple[str, str]]:
    """Each record's id, and its lines joined."""
    name = None
    lines: list[str] = []
    size = 0
    for number, line in enumerate(text_lines(path), 1):
        line = line.strip().lstrip("\ufeff")  # Joined files have byte order marks inside.
        if not line or line[0] in ";#":
            continue
        if line[0] == ">":
            if name is not None:
                yield name, _joined(lines, path)
            name, lines, size = _header_id(line, f"{path}, line {number}"), [], 0
        elif name is None:
            raise InputError(
                f"{path} is not FASTA: line {number} ({line[:30]!r}) comes before any '>' header"
            )
        else:
            lines.append(line)
            size += len(line)
            if size > MAX_RECORD_LENGTH:
                raise InputError(
                    f"{path}: {name!r} has over {MAX_RECORD_LENGTH:,} letters, too many for a"
                    " protein; translate a genome to proteins first"
                )
    if name is None:
        raise InputError(f"{path} is empty: it has no FASTA records")
    yield name, _joined(lines, path)


def _header_id(header: str, where: str) -> str:
    words = header[1:].split(maxsplit=1)
    if not words:
        raise InputError(f"{where}: the header has no id after '>'")
    if "\ufffd" in words[0]:
        raise InputError(f"{where}: the id is not in UTF-8; save the file as UTF-8")
    return words[0]


def _joined(lines: list[str], path: Path) -> str:
    # Labels are letters too, so a three-line file would pass for proteins twice as long.
    if len(lines) == 2 and len(lines[0]) == len(lines[1]) > 10:
        first_is_labels, second_is_labels = map(_LABEL_LINE.fullmatch, lines)
        is_gapped = "." in lines[0] or "-" in lines[0]  # The rest of its row may be all dots.
        if second_is_labels and not first_is_labels and not is_gapped:
            raise InputError(f"{path} has a line of labels under a sequence; FASTA is needed here")
    return "".join(lines)
