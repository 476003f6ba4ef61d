"""The proteins to predict for: FASTA files, chains of structures, or sequences in memory."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.sequences.fasta import Record, as_records, is_seq_record, read_fasta
from foldlex.structures.listing import FOLDCOMP_MAGIC, kind_of
from foldlex.structures.settings import ReadSettings

Proteins = PathLike | Iterable[Any]

_ATOM_LINE = re.compile(r"^(ATOM|HETATM).*\d\.\d", re.MULTILINE)
_STRUCTURE_STARTS = (b"ATOM  ", b"HEADER", b"REMARK", b"MODEL", b"data_", FOLDCOMP_MAGIC)


def read_proteins(
    proteins: Proteins, threads: int | None = None, **reading: Any
) -> Iterator[Record]:
    """The records of anything that `predict_topology` takes. `reading` is for structure files."""
    named = isinstance(proteins, Mapping) and _is_structure(next(iter(proteins.values()), None))
    if named or _is_structure(proteins):
        return as_records(_read_chains(proteins, threads, reading), "structures")
    is_text = isinstance(proteins, str) and "\n" in proteins
    if isinstance(proteins, bytes) or hasattr(proteins, "readline") or is_text:
        raise InputError("give the path of a file, or sequences as {id: sequence}")
    if isinstance(proteins, str | os.PathLike):
        return _from_paths([Path(proteins)], threads, reading)
    if hasattr(proteins, "skipped"):  # Structures, whose module is slow to import.
        return as_records(_chains(proteins), "structures")
    is_one_sequence = is_seq_record(proteins) or hasattr(proteins, "translate")  # A Seq has that.
    if isinstance(proteins, Mapping) or hasattr(proteins, "columns") or is_one_sequence:
        return as_records(proteins)
    items = iter(proteins)
    first = next(items, None)
    if _is_structure(first):
        return as_records(_read_chains([first, *items], threads, reading), "structures")
    if isinstance(first, str | os.PathLike):
        return _from_paths([Path(path) for path in (first, *items)], threads, reading)
    return as_records(chain([] if first is None else [first], items))


def _is_structure(value: Any) -> bool:
    """Whether it is PDB or mmCIF text, or a structure of gemmi, Biopython or biotite."""
    if isinstance(value, str):
        return _ATOM_LINE.search(value) is not None
    return type(value).__module__.startswith(("gemmi", "Bio.PDB", "biotite.structure"))


def _read_chains(
    source: Any, threads: int | None, reading: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    from foldlex.domains.reading import read_structures  # Slow to import, and FASTA needs none.

    return _chains(read_structures(source, threads=threads, **reading))


def _chains(structures: Any) -> Iterator[tuple[str, str]]:
    return zip(structures.ids, structures.table["sequence"].to_pylist(), strict=True)


def _from_paths(
    paths: list[Path], threads: int | None, reading: dict[str, Any]
) -> Iterator[Record]:
    # Unlike Path.exists, this does not raise for a sequence that is too long to be a file's name.
    if missing := [path for path in paths if not os.path.exists(path)]:  # noqa: PTH110
        raise InputError(
            f"there is no file {str(missing[0])[:200]!r}; give sequences as {{id: sequence}}"
        )
    structures = [path for path in paths if holds_structures(path)]
    sources: list[Iterable[tuple[str, str]]] = [
        read_fasta(path) for path in paths if path not in structures
    ]
    if structures:
        sources.append(_read_chains(structures, threads, reading))
    elif (settings := ReadSettings(**reading)).chains or settings.exclude or settings.domains:
        raise InputError("chains, exclusions and domains narrow structures, and the input is FASTA")
    if len(paths) == 1 and not structures:
        return read_fasta(paths[0])
    return as_records(chain.from_iterable(sources), "inputs")


def holds_structures(path: Path) -> bool:
    """Whether `path` is for the structure reader, and not FASTA.

    A pipe is FASTA. So is a file without an extension, unless it starts like a structure.
    """
    if not path.is_file():
        return path.is_dir()
    if path.suffix.lower() in ("", ".gz") and "." not in path.stem:
        with path.open("rb") as file:
            return file.read(6).startswith(_STRUCTURE_STARTS)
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
