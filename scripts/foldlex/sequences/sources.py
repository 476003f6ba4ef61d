"""Records from whatever holds the caller's sequences."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from foldlex.core.errors import InputError
from foldlex.sequences.fasta import Record, checked_records, read_fasta

if TYPE_CHECKING:
    import pandas as pd

Sequences: TypeAlias = (
    "Path | str | Iterable[str] | Iterable[tuple[str, str]] | Mapping[str, str] | pd.DataFrame"
)


def as_records(sequences: Any, name: str = "sequences") -> Iterator[Record]:
    """Checked records from any form of `Sequences`; bare sequences are numbered."""
    if isinstance(sequences, Path | str):
        return read_fasta(sequences)
    if hasattr(sequences, "columns"):
        if not {"id", "sequence"} <= set(sequences.columns):
            raise InputError(f"the {name} need the columns id and sequence")
        sequences = zip(sequences["id"], sequences["sequence"], strict=True)
    elif isinstance(sequences, Mapping):
        sequences = sequences.items()
    return checked_records(_pairs(sequences, name), f"the {name}")


def _pairs(items: Iterable[Any], name: str) -> Iterator[tuple[str, str]]:
    for number, item in enumerate(items, 1):
        key, text = item if isinstance(item, tuple | list) else (f"{name}_{number}", item)
        # A missing cell has no length, and its "nan" or "None" would pass for a peptide.
        yield str(key), str(text) if hasattr(text, "__len__") else ""
