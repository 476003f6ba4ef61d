"""The proteins to predict for: FASTA files, chains of structures, or sequences in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from foldlex.errors import InputError
from foldlex.sequences.fasta import Record, checked_records, read_fasta
from foldlex.structures.listing import kind_of

Proteins = str | os.PathLike | Iterable[Any]


def read_proteins(proteins: Proteins, **narrowing: Any) -> Iterator[Record]:
    """Records from a path or several, a mapping of id to sequence, (id, sequence) pairs, a data
    frame with those two columns, or `Structures`. `narrowing` goes to `read_structures`.
    """
    if isinstance(proteins, str | os.PathLike):
        return _from_paths([Path(proteins)], narrowing)
    if hasattr(proteins, "skipped"):
        return _checked(_chains(proteins), "the structures")
    if isinstance(proteins, Mapping):
        return _checked(proteins.items(), "the sequences")
    if hasattr(proteins, "columns"):
        frame: Any = proteins
        if not {"id", "sequence"} <= set(frame.columns):
            raise InputError("a table of proteins needs the columns id and sequence")
        return _checked(zip(frame["id"], frame["sequence"], strict=True), "the table")
    items = iter(proteins)
    first = next(items, None)
    if isinstance(first, str | os.PathLike):
        return _from_paths([Path(path) for path in (first, *items)], narrowing)
    return _checked(chain([] if first is None else [first], items), "the sequences")


def _checked(pairs: Iterable[tuple[Any, Any]], source: str) -> Iterator[Record]:
    def as_text(sequence: Any) -> str:
        return "" if sequence is None or isinstance(sequence, float) else str(sequence)  # NaN

    return checked_records(((str(name), as_text(text)) for name, text in pairs), source)


def _chains(structures: Any) -> Iterator[tuple[str, str]]:
    return zip(structures.ids, structures.table["sequence"].to_pylist(), strict=True)


def _from_paths(paths: list[Path], narrowing: dict[str, Any]) -> Iterator[Record]:
    if missing := [path for path in paths if not os.path.exists(path)]:  # noqa: PTH110
        raise InputError(
            f"there is no file {str(missing[0])[:200]!r}; give sequences as {{id: sequence}}"
        )
    structures = [path for path in paths if _holds_structures(path)]
    sources: list[Iterable[tuple[str, str]]] = [
        read_fasta(path) for path in paths if path not in structures
    ]
    if structures:
        from foldlex.structures.reading import read_structures

        sources.append(_chains(read_structures(structures, **narrowing)))
    elif any(narrowing.get(name) for name in ("chains", "exclude", "domains")):
        raise InputError("chains, exclusions and domains narrow structures, and the input is FASTA")
    if len(paths) == 1 and not structures:
        return read_fasta(paths[0])
    return _checked(chain.from_iterable(sources), "the inputs")


def _holds_structures(path: Path) -> bool:
    """A pipe is FASTA. So is a file without an extension, unless it starts like a structure."""
    if not path.is_file():
        return path.is_dir()
    if path.suffix.lower() in ("", ".gz") and "." not in path.stem:
        with path.open("rb") as file:
            return file.read(6).startswith((b"ATOM  ", b"HEADER", b"REMARK", b"MODEL", b"data_"))
    return kind_of(path.name) is not None


def one_protein(records: Iterator[Record], name: str | None) -> Record:
    """The record with the id `name` or, without one, the only record."""
    first = next(records)
    if name is None:
        if next(records, None):
            raise InputError(f"there are several proteins; name one, as in --id {first.id!r}")
        return first
    for record in chain([first], records):
        if record.id == name:
            return record
    raise InputError(f"no protein has the id {name!r}; the first has {first.id!r}")
