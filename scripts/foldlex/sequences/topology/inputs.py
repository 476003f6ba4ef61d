"""The proteins to predict for: FASTA files, chains of structures, or sequences in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from foldlex.core.errors import InputError
from foldlex.sequences.fasta import Record, read_fasta
from foldlex.sequences.sources import as_records
from foldlex.structures.listing import kind_of

Proteins = str | os.PathLike | Iterable[Any]


def read_proteins(proteins: Proteins, **narrowing: Any) -> Iterator[Record]:
    """Records from a path or several, a mapping of id to sequence, (id, sequence) pairs, a data
    frame with those two columns, or `Structures`. `narrowing` goes to `read_structures`.
    """
    if isinstance(proteins, str | os.PathLike):
        return _from_paths([Path(proteins)], narrowing)
    if hasattr(proteins, "skipped"):
        return as_records(_chains(proteins), "structures")
    if isinstance(proteins, Mapping) or hasattr(proteins, "columns"):
        return as_records(proteins)
    items = iter(proteins)
    first = next(items, None)
    if isinstance(first, str | os.PathLike):
        return _from_paths([Path(path) for path in (first, *items)], narrowing)
    return as_records(chain([] if first is None else [first], items))


def _chains(structures: Any) -> Iterator[tuple[str, str]]:
    return zip(structures.ids, structures.table["sequence"].to_pylist(), strict=True)


def _from_paths(paths: list[Path], narrowing: dict[str, Any]) -> Iterator[Record]:
    if missing := [path for path in paths if not os.path.exists(path)]:  # noqa: PTH110
        raise InputError(
            f"there is no file {str(missing[0])[:200]!r}; give sequences as {{id: sequence}}"
        )
    structures = [path for path in paths if holds_structures(path)]
    sources: list[Iterable[tuple[str, str]]] = [
        read_fasta(path) for path in paths if path not in structures
    ]
    if structures:
        from foldlex.domains.reading import read_structures

        sources.append(_chains(read_structures(structures, **narrowing)))
    elif any(narrowing.get(name) for name in ("chains", "exclude", "domains")):
        raise InputError("chains, exclusions and domains narrow structures, and the input is FASTA")
    if len(paths) == 1 and not structures:
        return read_fasta(paths[0])
    return as_records(chain.from_iterable(sources), "inputs")


def holds_structures(path: Path) -> bool:
    """A pipe is FASTA. So is a file without an extension, unless it starts like a structure."""
    if not path.is_file():
        return path.is_dir()
    if path.suffix.lower() in ("", ".gz") and "." not in path.stem:
        with path.open("rb") as file:
            return file.read(6).startswith((b"ATOM  ", b"HEADER", b"REMARK", b"MODEL", b"data_"))
    return kind_of(path.name) is not None


def one_protein(records: Iterator[Record], name: str | None) -> Record:
    """The record whose id is `name`, or has it between bars; without a name, the only record."""
    first = next(records)
    if name is None:
        if next(records, None):
            raise InputError(f"there are several proteins; name one, as in --id {first.id!r}")
        return first
    alike: list[Record] = []
    for record in chain([first], records):
        if record.id == name:
            return record
        if name.casefold() in (record.id.casefold(), *record.id.casefold().split("|")):
            alike = [*alike[:1], record]
    if len(alike) > 1:
        raise InputError(f"{name!r} fits both {alike[0].id!r} and {alike[1].id!r}; give a whole id")
    if alike:
        return alike[0]
    raise InputError(f"no protein has the id {name!r}; the first has {first.id!r}")
