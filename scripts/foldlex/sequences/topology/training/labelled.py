"""Proteins of known topology, split into folds."""

import re
import zlib
from pathlib import Path
from typing import NamedTuple

from foldlex.core.errors import InputError
from foldlex.io.tables import PARQUET_SUFFIXES, read_parquet
from foldlex.sequences.annotated import LABEL_OF
from foldlex.sequences.annotated_files import read_annotated
from foldlex.sequences.fasta import checked_records

FOLDS = 4


class Labelled(NamedTuple):
    id: str
    sequence: str
    # S signal peptide, M helix, B strand, I inside, O outside, . either side, U unknown.
    labels: str
    fold: int

    @property
    def helices(self) -> list[tuple[int, int]]:
        """Their 0-based starts and stops."""
        return [run.span() for run in re.finditer("M+", self.labels)]

    @property
    def signal_end(self) -> int:
        return len(self.labels) - len(self.labels.lstrip("S"))


def read_labelled(path: Path) -> list[Labelled]:
    """From Parquet (`id`, `sequence`, `labels`, perhaps `fold`), three-line labels or UniProt.

    Without a `fold` column, the folds go by a hash of the sequence.
    """
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        return [
            Labelled(p.id, p.sequence, p.labels, _fold(p.sequence)) for p in read_annotated(path)
        ]
    table = read_parquet(path, ["id", "sequence", "labels", "fold"])
    if not {"id", "sequence", "labels"} <= set(table.column_names):
        raise InputError(f"{path} needs the columns id, sequence and labels")
    if any(column.null_count for column in table.columns):
        raise InputError(f"{path} has empty cells")
    rows = table.to_pylist()
    records = checked_records(((str(row["id"]), str(row["sequence"])) for row in rows), str(path))
    proteins = []
    for row, (name, sequence) in zip(rows, records, strict=True):
        labels = "".join(LABEL_OF.get(letter, "?") for letter in str(row["labels"]))
        if len(labels) != len(sequence) or "?" in labels:
            raise InputError(f"{path}: {name!r} needs one of S, M, B, I, O, . or U a residue")
        proteins.append(Labelled(name, sequence, labels, row.get("fold", _fold(sequence))))
    return proteins


def _fold(sequence: str) -> int:
    return zlib.crc32(sequence.encode()) % FOLDS
