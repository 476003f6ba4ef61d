"""Protein FASTA as people have it, read one record at a time."""

import re
import sqlite3
import string
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from foldlex.core.errors import InputError
from foldlex.io.text import text_lines

# A peptide can be spelt in A, C, G and T by chance, but not at this length, nor many in a row.
NUCLEOTIDES_IN_A_RECORD = 40
NUCLEOTIDES_IN_A_RUN = 200
LONGEST_RECORD = 1_000_000  # Characters; the longest known protein has 45,000 residues.

_LAYOUT = str.maketrans("", "", string.whitespace + string.digits + "-.\xa0")
_NOT_A_RESIDUE = re.compile(r"[^A-Za-z*]")
_LABEL_LINE = re.compile(r"[IOMSBP]+|[io12.HhBbSU]+")


class Record(NamedTuple):
    id: str
    sequence: str


def read_fasta(path: Path | str) -> Iterator[Record]:
    """The proteins of a plain or gzipped FASTA file, in constant memory.

    An id is the header's first word; sequences are cleaned as by `checked_records`.
    """
    return checked_records(_entries(Path(path)), str(path))


def read_descriptions(path: Path) -> dict[str, str]:
    """What follows each id in its header."""
    headers = (line[1:].split(maxsplit=1) for line in text_lines(path) if line.startswith(">"))
    return {words[0]: words[1].strip() for words in headers if len(words) > 1}


def checked_records(entries: Iterable[tuple[str, str]], source: str) -> Iterator[Record]:
    """(id, sequence) pairs as records in upper case, without gaps, spaces or numbering.

    A final ``*`` is dropped, and an inner one becomes ``X`` so that positions hold. Repeated
    ids, empty records and nucleotides raise `InputError`.
    """
    nucleotides = 0
    # A nameless database spills to disk, where a set of ids would grow with the input.
    with closing(sqlite3.connect("", check_same_thread=False)) as seen:
        seen.execute("CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID")
        for name, text in entries:
            if not seen.execute("INSERT OR IGNORE INTO ids VALUES (?)", (name,)).rowcount:
                raise InputError(
                    f"{source}: the id {name!r} is repeated; each protein needs its own"
                    " (in FASTA, the id is the first word after '>')"
                )
            sequence = _residues(text, f"{source}: {name!r}")
            nucleotides = nucleotides + len(sequence) if _spelt_in_bases(sequence) else 0
            if nucleotides >= NUCLEOTIDES_IN_A_RUN or (
                nucleotides and len(sequence) >= NUCLEOTIDES_IN_A_RECORD
            ):
                raise InputError(
                    f"{source}: {name!r} is a nucleotide sequence; translate it to protein first"
                )
            yield Record(name, sequence)


def _residues(text: str, where: str) -> str:
    if not (text.isascii() and text.isalpha()):
        text = text.translate(_LAYOUT).rstrip("*")
        if odd := _NOT_A_RESIDUE.search(text):
            raise InputError(
                f"{where} has {odd.group()!r} at position {odd.end()}, which is not an amino acid"
            )
        if not text:
            raise InputError(f"{where} is an empty record: it has no sequence")
    return text.upper().replace("*", "X")


def _spelt_in_bases(sequence: str) -> bool:
    """Nearly all bases, and all four of them: poly-Gly-Ala and its like are proteins."""
    if "E" in sequence or "L" in sequence:  # Neither is a base or an ambiguity code.
        return False
    *bases, t, u, masked = map(sequence.count, "ACGTUN")
    return all(bases) and t + u > 0 and sum(bases) + t + u + masked >= 0.9 * len(sequence)


def _entries(path: Path) -> Iterator[tuple[str, str]]:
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
            name, lines, size = _id(line, f"{path}, line {number}"), [], 0
        elif name is None:
            raise InputError(
                f"{path} is not FASTA: line {number} ({line[:30]!r}) comes before any '>' header"
            )
        else:
            lines.append(line)
            if (size := size + len(line)) > LONGEST_RECORD:
                raise InputError(
                    f"{path}: {name!r} has over {LONGEST_RECORD:,} letters, too many for a protein;"
                    " translate a genome to proteins first"
                )
    if name is None:
        raise InputError(f"{path} is empty: it has no FASTA records")
    yield name, _joined(lines, path)


def _id(header: str, where: str) -> str:
    words = header[1:].split(maxsplit=1)
    if not words:
        raise InputError(f"{where}: the header has no id after '>'")
    if "\ufffd" in words[0]:
        raise InputError(f"{where}: the id is not in UTF-8; save the file as UTF-8")
    return words[0]


def _joined(lines: list[str], path: Path) -> str:
    """Labels are letters too, so a three-line file would pass for proteins twice as long."""
    if len(lines) == 2 and len(lines[0]) == len(lines[1]) > 10:
        first, second = map(_LABEL_LINE.fullmatch, lines)
        if second and not first:
            raise InputError(f"{path} has a line of labels under a sequence; FASTA is needed here")
    return "".join(lines)
