"""Find the files that INPUTs stand for. Imports nothing but the standard library."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from foldlex.core.errors import InputError

INDEX_MARKER = "foldlex-index.json"
RESULTS_MARKER = ".foldlex-results"

_COMPRESSED = r"(\.(gz|bz2|xz))?"
_FORMAT = r"\.(pdb\d*|ent|cif|mmcif|pdbx|bcif)(\.txt)?"  # Browsers and editors add .txt.
STRUCTURE_SUFFIX = re.compile(rf"({_FORMAT})?{_COMPRESSED}$", re.I)
SUFFIX_IN_AN_ID = re.compile(rf"{_FORMAT}{_COMPRESSED}(?=$|_)", re.I)  # As in 1abc.pdb_A.
ARCHIVE_SUFFIX = re.compile(rf"\.(tar{_COMPRESSED}|tgz|tbz2?|txz)$", re.I)
TABLE_SUFFIX = re.compile(r"\.(parquet|pq)$", re.I)
UNSUPPORTED_SUFFIX = re.compile(rf"\.(mmtf|gro|pqr|pdbqt|mae|fcz|zip|7z|zst|z){_COMPRESSED}$", re.I)

PathLike = str | os.PathLike[str]
Inputs = PathLike | Iterable[PathLike]


class Kind(StrEnum):
    STRUCTURE = "structure"
    ARCHIVE = "archive"
    TABLE = "table"
    UNSUPPORTED = "unsupported"
    OTHER = "other"  # Only in an archive: such a file in a folder is not listed.


class InputFile(NamedTuple):
    path: str
    relative: str  # Its path below the folder that was named, or else its name.
    kind: Kind
    size: int = 0
    mtime_ns: int = 0
    ctime_ns: int = 0  # With the inode, this tells of a copy that kept its size and date.
    inode: int = 0
    share: int = 0  # An archive may be read in several ranges of bytes, of which this is one.
    shares: int = 1


def without_suffixes(name: str) -> str:
    """
    >>> without_suffixes("1abc.v2.PDB.gz")
    '1abc.v2'
    """
    match = STRUCTURE_SUFFIX.search(name, max(1, len(name) - 16))
    return name[: match.start()] if match else name


def kind_of(name: str) -> Kind | None:
    """What a file's name says that it holds. A name with no extension may be a CATH domain."""
    stem = without_suffixes(name)
    if name.count(".", len(stem)) > name.lower().endswith((".gz", ".bz2", ".xz")):
        return Kind.STRUCTURE
    if "." not in stem:
        return Kind.STRUCTURE
    for kind, suffix in (
        (Kind.ARCHIVE, ARCHIVE_SUFFIX),
        (Kind.TABLE, TABLE_SUFFIX),
        (Kind.UNSUPPORTED, UNSUPPORTED_SUFFIX),
    ):
        if suffix.search(name):
            return kind
    return None


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def list_input_files(inputs: Inputs, ignored: list[str] | None = None) -> list[InputFile]:
    """Every file that reading `inputs` would open, once each, in a fixed order.

    `ignored` receives the paths of the other files in the folders.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    files: list[InputFile] = []
    for path in map(Path, paths):
        if (path / INDEX_MARKER).is_file():
            files.append(_index_table(path))
        elif path.is_dir():
            files += _search(str(path), "", set(), [] if ignored is None else ignored)
        elif path.exists():
            files.append(_describe(str(path), path.name, kind_of(path.name) or Kind.STRUCTURE))
        else:
            raise InputError(f"{path} does not exist")
    return once_each(files) if len(paths) > 1 else files


def once_each(files: Iterable[InputFile]) -> list[InputFile]:
    first: dict[str, InputFile] = {}
    for file in files:
        first.setdefault(os.path.normpath(file.path), file)
    return list(first.values())


def _describe(path: str, relative: str, kind: Kind) -> InputFile:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of many files is slow)
    except OSError:
        return InputFile(path, relative, kind)  # Reading it will report the cause.
    stamps = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return InputFile(path, relative, kind, *stamps)


def _index_table(folder: Path) -> InputFile:
    try:
        table = folder / json.loads((folder / INDEX_MARKER).read_bytes())["structures"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / INDEX_MARKER} is damaged; build the index again") from error
    return _describe(str(table), folder.resolve().name, Kind.TABLE)


def _search(folder: str, prefix: str, seen: set[Path], ignored: list[str]) -> Iterator[InputFile]:
    if (real := Path(folder).resolve()) in seen:  # Links may form a loop.
        return
    seen.add(real)
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError:
        yield _describe(folder, prefix.rstrip("/") or real.name, Kind.STRUCTURE)
        return
    if prefix and any(entry.name in (INDEX_MARKER, RESULTS_MARKER) for entry in entries):
        return
    for entry in entries:
        if is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _search(entry.path, f"{prefix}{entry.name}/", seen, ignored)
        elif (kind := kind_of(entry.name)) is None or kind is Kind.TABLE:
            # Tables beside structures are results, perhaps of reading this very folder.
            ignored.append(entry.path)
        elif entry.is_file() or not Path(entry.path).exists():  # Never a pipe, which would block.
            yield _describe(entry.path, prefix + entry.name, kind)
