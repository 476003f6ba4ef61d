"""Find the files that INPUTs stand for. The Snakefile does this, so NumPy is not imported."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeAlias

from foldlex.core.errors import InputError
from foldlex.io.ownership import INDEX, INDEX_MARKER, RESULTS, OutputFilter, OwnedFolder

_COMPRESSED = r"(\.(gz|bz2|xz))?"
_FORMAT = r"\.(pdb\d*|ent|cif|mmcif|pdbx|bcif|fcz)(\.txt)?"  # Browsers and editors add .txt.
STRUCTURE_SUFFIX = re.compile(rf"({_FORMAT})?{_COMPRESSED}$", re.I)
SUFFIX_IN_AN_ID = re.compile(rf"{_FORMAT}{_COMPRESSED}(?=$|_)", re.I)  # As in 1abc.pdb_A.
ARCHIVE_SUFFIX = re.compile(rf"\.(tar{_COMPRESSED}|tgz|tbz2?|txz|zip)$", re.I)
TABLE_SUFFIX = re.compile(r"\.(parquet|pq)$", re.I)
UNSUPPORTED_SUFFIX = re.compile(rf"\.(mmtf|gro|pqr|pdbqt|mae|zip|7z|zst|z){_COMPRESSED}$", re.I)
# AlphaFold Server and ColabFold deliver the PDB entries that they used along with their models.
TEMPLATE = re.compile(r"templates/[^/]*_template_hit_\d+_|_env[^/]*/(templates_\d+/|out\.tar\.gz)")
FOLDCOMP_MAGIC = b"FCMP"

Inputs: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Kind(StrEnum):
    """What a file holds, as far as its name and its neighbours tell."""

    STRUCTURE = "structure"
    ARCHIVE = "archive"
    FOLDCOMP = "foldcomp"  # A database; one Foldcomp file is a STRUCTURE.
    TABLE = "table"
    UNSUPPORTED = "unsupported"
    TEMPLATE = "template"
    OTHER = "other"


ARCHIVES = (Kind.ARCHIVE, Kind.FOLDCOMP)


class InputFile(NamedTuple):
    """A file to read, with the stamps that tell whether it has changed."""

    path: str
    relative: str  # Its path below the folder that was named, or else its name.
    kind: Kind
    size: int = 0
    mtime_ns: int = 0
    ctime_ns: int = 0  # With the inode, this reveals a copy that kept its size and date.
    inode: int = 0
    share: int = 0  # An archive may be read in several ranges of bytes, of which this is one.
    shares: int = 1


def without_suffixes(name: str) -> str:
    """A file's name without the suffixes of a structure format and of compression.

    >>> without_suffixes("1abc.v2.PDB.gz")
    '1abc.v2'
    """
    match = STRUCTURE_SUFFIX.search(name, max(1, len(name) - 16))
    return name[: match.start()] if match else name


def kind_of(name: str) -> Kind | None:
    """What a file's name says that it holds. A name with no extension may be a CATH domain."""
    stem = without_suffixes(name)
    if "." not in stem or name[len(stem) :].lower() not in ("", ".gz", ".bz2", ".xz"):
        return Kind.STRUCTURE
    for kind, suffix in (
        (Kind.ARCHIVE, ARCHIVE_SUFFIX),
        (Kind.TABLE, TABLE_SUFFIX),
        (Kind.UNSUPPORTED, UNSUPPORTED_SUFFIX),
    ):
        if suffix.search(name):
            return kind
    return None


def kind_in_collection(relative: str) -> Kind:
    """The kind of a file that was not named, but found at this path in a folder or archive."""
    kind = kind_of(relative.rpartition("/")[2])
    if kind is None or kind is Kind.TABLE:
        return Kind.OTHER  # Tables beside structures are results, perhaps of this very folder.
    if ("templates" in relative or "_env" in relative) and TEMPLATE.search(relative):
        return Kind.TEMPLATE
    return kind


def is_hidden(name: str) -> bool:
    """Whether a file or folder is the system's or a tool's, and not the user's data."""
    return name.startswith(".") or name == "__MACOSX"


def list_input_files(inputs: Inputs, ignored: list[str] | None = None) -> list[InputFile]:
    """Every file that reading `inputs` would open, once each, in a fixed order.

    `ignored` receives the paths of the user's other files in the folders. The files that foldlex
    wrote there are left out, unless a folder that is named holds no other structures.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    files: list[InputFile] = []
    for path in map(Path, paths):
        others: list[str] = []
        if os.path.isdir(path):  # noqa: PTH112 (unlike Path's, it never raises)
            files += _list_folder(path, others)
        elif os.path.lexists(path):
            kind = _database_kind(str(path)) or kind_of(path.name) or Kind.STRUCTURE
            files.append(_describe(str(path), path.name, kind))
        else:
            raise InputError(f"{str(path)[:200]} does not exist")
        if ignored is not None:
            ignored += others
    return once_each(files) if len(paths) > 1 else files


def files_behind(*arguments: object) -> Iterator[str | os.PathLike[str]]:
    """The files that a function would read for these arguments, which no output may replace.

    An argument may be a path or a list of paths. Anything else, such as a data frame, gives none.
    """
    for argument in arguments:
        if isinstance(argument, list | tuple):
            yield from files_behind(*argument)
        elif not isinstance(argument, str | os.PathLike):
            continue
        elif not os.path.isdir(argument):  # noqa: PTH112 (unlike Path's, it never raises)
            yield argument
        elif Path(argument, INDEX_MARKER).exists():
            yield from OwnedFolder(Path(argument), INDEX).owned_files()
        else:
            yield from (file.path for file in list_input_files(argument))


def once_each(files: Iterable[InputFile]) -> list[InputFile]:
    """`files` without those whose path has come before."""
    first: dict[str, InputFile] = {}
    for file in files:
        first.setdefault(os.path.normpath(file.path), file)
    return list(first.values())


def _list_folder(folder: Path, others: list[str]) -> list[InputFile]:
    files = list(_walk(str(folder), "", OutputFilter(), set(), others))
    if (folder / INDEX_MARKER).is_file():  # An index stands for its members alone.
        others += [file.path for file in files]
        return [_index_table(folder)]
    if files:
        return files
    if (folder / RESULTS.record).exists() and (table := folder / "structures.parquet").is_file():
        return [_describe(str(table), table.name, Kind.TABLE)]  # What that run read.
    # Such as superpositions, named on purpose.
    return list(_walk(str(folder), "", None, set(), []))


def _walk(
    folder: str, prefix: str, outputs: OutputFilter | None, seen: set[Path], others: list[str]
) -> Iterator[InputFile]:
    """The files below `folder`, whose path below the input is `prefix`.

    foldlex's outputs are left out; with `outputs` None, only those that a subfolder records.
    """
    if (real := Path(folder).resolve()) in seen:  # A link to a folder above.
        return
    seen.add(real)
    try:
        with os.scandir(folder) as scan:
            entries = {entry.name: entry for entry in scan}
    except OSError:  # Reading it as a file will report the cause.
        yield _describe(folder, prefix.rstrip("/") or real.name, Kind.STRUCTURE)
        return
    outputs = OutputFilter() if outputs is None else outputs.enter(folder, entries)
    for name in sorted(entries):
        path, relative = entries[name].path, prefix + name
        if is_hidden(name):
            if not name.startswith(("._", ".foldlex")) and without_suffixes(name) != name:
                others.append(path)
            continue
        try:
            is_folder = entries[name].is_dir()
            is_special = not is_folder and not entries[name].is_file() and Path(path).exists()
        except OSError:  # A link that loops.
            yield _describe(path, relative, Kind.STRUCTURE)
            continue
        if is_folder:
            yield from _walk(path, f"{relative}/", outputs, seen, others)
        elif not outputs.is_output(path):
            kind = _database_kind(path) if f"{name}.index" in entries else None
            kind = kind or kind_in_collection(relative)
            if kind is Kind.OTHER or is_special:  # Opening a pipe would block.
                others.append(path)
            else:
                yield _describe(path, relative, kind)


def _database_kind(path: str) -> Kind | None:
    """Foldcomp's databases have an index beside them. So do Foldseek's, which cannot be read."""
    try:
        if not Path(f"{path}.index").is_file() or not Path(path).is_file():
            return None
        with Path(path).open("rb") as file:
            if file.read(len(FOLDCOMP_MAGIC)) == FOLDCOMP_MAGIC:
                return Kind.FOLDCOMP
        return Kind.UNSUPPORTED if Path(f"{path}.dbtype").exists() else None
    except OSError:
        return None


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
