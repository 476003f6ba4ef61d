"""Which files in a folder are foldlex's, and which are the user's.

There is one rule. A folder that foldlex fills holds a hidden record of the files that it wrote
there. Those files, while unchanged, may be replaced, deleted and left out of a listing of inputs.
Every other file is the user's. A record is written only together with the files that it names, so
a dry or refused run leaves none.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Self

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path

if TYPE_CHECKING:
    from filelock import BaseFileLock

INDEX_MARKER = "foldlex-index.json"
RECORD_FORMAT = 1


@dataclass(frozen=True)
class FolderKind:
    """One use that foldlex has for a folder."""

    name: str
    record: str  # The name of the hidden record.
    lock: str = ".foldlex-lock"
    patterns: tuple[str, ...] = ()  # Files that are ours in any folder of this kind.


RESULTS = FolderKind("results", ".foldlex-results", ".foldlex-results.lock")
DOWNLOADS = FolderKind("downloads", ".foldlex-downloads.json")
OUTPUTS = FolderKind("outputs", ".foldlex-outputs")  # Structure files, such as superpositions.
INDEX = FolderKind(
    "index", ".foldlex-store", patterns=(INDEX_MARKER, "skipped.parquet", "reading.npz", "*.pack")
)

# Release 0.1 listed only the outputs of rules, and not these.
_RELEASED_RESULTS = ("work/*.json", "work/*.npz", "work/*.manifest", "logs/*.log", "logs/*.json")
_RELEASED_SUPERPOSITION = re.compile(
    rb"(?:ATOM  .{5}  CA  ... [AB].{32}  1\.00  0\.00 .*\n|TER .*\n)+"
)


class OwnedFolder:
    """A folder, which need not exist yet, with its record of the files that foldlex wrote.

    Making one only reads. Files are named by their paths below the folder, joined by "/".
    An index stands for its members wherever it is named, so it needs a folder to itself.
    """

    def __init__(self, path: Path, kind: FolderKind) -> None:
        self.path, self.kind = path, kind
        self.adopted: set[str] = set()  # The names that `adopt` was given since this was made.
        self._load()
        if kind is INDEX and not self.is_marked and self._holds_anything():
            self._load()  # Another job may have marked it in the meantime.
            if not self.is_marked:
                raise InputError(f"{path} holds other things; an index needs a folder of its own")

    @property
    def names(self) -> list[str]:
        """The files in the record, which may have been changed or deleted since."""
        return sorted(self._checksums)

    def owns(self, name: str) -> bool:
        """Whether this file exists, and is as foldlex wrote it."""
        path = self.path / name
        if name in self._checksums:
            checksum = self._checksums[name]
            return path.is_file() and (checksum is None or checksum == file_checksum(path))
        patterns = (*self.kind.patterns, *self._patterns) if self.is_marked else ()
        return any(fnmatchcase(name, pattern) for pattern in patterns) and path.is_file()

    def owned_files(self) -> Iterator[Path]:
        """Every file for which `owns` holds."""
        names = set(self._checksums)
        if self.kind.patterns or self._patterns:
            names.update(path.relative_to(self.path).as_posix() for path in self.path.rglob("*"))
        return (self.path / name for name in sorted(names) if self.owns(name))

    def is_free(self, name: str) -> bool:
        """Whether writing this file would take nothing from the user."""
        return not os.path.lexists(self.path / name) or self.owns(name)

    def check(self, names: Iterable[str]) -> None:
        """Raise `InputError` if one of these names is taken by a file of the user's."""
        for name in names:
            if not self.is_free(name):
                raise InputError(
                    f"{(self.path / name).absolute()} would be replaced, but foldlex did not "
                    "write it or it was changed since; move it, or use another folder"
                )

    def claim(self, names: Iterable[str] = (), patterns: Iterable[str] = ()) -> None:
        """Record files that are about to be written, so that they are ours even after a kill.

        `patterns`, such as ``logs/*.log``, cover files whose names are not known yet. Their
        ``*`` also matches "/". Nothing is recorded if `check` refuses a name.
        """
        names = list(names)
        self.check(names)
        self._checksums |= dict.fromkeys(names)
        self._patterns.update(patterns)
        self._save()

    def adopt(self, name: str) -> None:
        """Take the checksum of a file that was just written. If it changes, it is the user's."""
        self._checksums[name] = file_checksum(self.path / name)
        self.adopted.add(name)

    def has_no_checksum(self, name: str) -> bool:
        """Whether a file is recorded, but an edit of it would go unnoticed."""
        return self._checksums.get(name, "") is None

    def disown(self, name: str) -> None:
        """Leave a recorded file to the user from now on."""
        del self._checksums[name]

    def remove_all_but(self, wanted: Collection[str]) -> list[str]:
        """Delete the recorded files that are ours and not `wanted`, and return their names."""
        removed = []
        for name in sorted(self._checksums.keys() - set(wanted)):
            if self.owns(name):
                (self.path / name).unlink()
                removed.append(name)
            del self._checksums[name]
        return removed

    @contextmanager
    def writing(self, wait: bool = False) -> Iterator[Self]:
        """Lock the folder for one run, and save the record at the end, even after a failure.

        If another run has the lock, wait or raise `InputError`. A first run that fails before it
        has written a file leaves nothing behind. The system frees the lock of a killed run.
        """
        created = [path for path in (self.path, *self.path.parents) if not path.exists()]
        lock = acquire_lock(self.path, self.kind, wait)
        try:
            self._load()
            was_marked = self.is_marked
            try:
                yield self
            except BaseException:
                if was_marked or any(self.owned_files()):
                    self._save()
                else:
                    self._unmark(created)
                raise
            self._save()
        finally:
            lock.release()

    def _holds_anything(self) -> bool:
        return any(not path.name.startswith(".foldlex-") for path in self.path.glob("*"))

    def _unmark(self, created: list[Path]) -> None:
        self.is_marked = False
        with suppress(OSError):
            for name in (self.kind.record, self.kind.lock):
                (self.path / name).unlink(missing_ok=True)
            for folder in created:
                folder.rmdir()

    def _load(self) -> None:
        path = self.path / self.kind.record
        self.is_marked = path.exists()
        self._checksums: dict[str, str | None] = {}
        self._patterns: set[str] = set()
        if self.is_marked:
            self._read_record(path)
        elif self.kind is INDEX:  # A copy may have lost its hidden files.
            self.is_marked = (self.path / INDEX_MARKER).exists()
        elif self.kind is OUTPUTS:  # Release 0.1 kept no list of its superpositions.
            for file in filter(Path.is_file, self.path.glob("*+*.pdb")):
                if file.stat().st_size < 10**7 and _RELEASED_SUPERPOSITION.fullmatch(
                    file.read_bytes()
                ):
                    self.adopt(file.name)

    def _read_record(self, path: Path) -> None:
        try:
            record = json.loads(path.read_bytes() or "{}")
            is_later = record.get("format", RECORD_FORMAT) > RECORD_FORMAT
            files = dict.fromkeys(record.get("owned", ())) | record.get("files", {})
            self._checksums = {name: files[name] for name in files if _is_below(name)}
            patterns = _RELEASED_RESULTS if "owned" in record else record.get("patterns", ())
            self._patterns = set(map(str, patterns))
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} is damaged; delete it, or use another folder") from error
        if is_later:
            raise InputError(f"{path} was written by a later foldlex; upgrade to it")

    def _save(self) -> None:
        record: dict[str, object] = {"format": RECORD_FORMAT, "files": self._checksums}
        if self._patterns:
            record["patterns"] = sorted(self._patterns)
        path, content = self.path / self.kind.record, json.dumps(record, sort_keys=True).encode()
        stored = path.read_bytes() if path.is_file() else None
        is_blank = not self._checksums and not self._patterns  # As release 0.1 marked an index.
        if stored != content and not (stored == b"" and is_blank):
            with atomic_path(path) as partial:
                partial.write_bytes(content)
        self.is_marked = True


@dataclass(frozen=True)
class OutputFilter:
    """Tells foldlex's outputs from other files, during a walk down a tree of input folders.

    Downloads are there to be read, so they count as outputs only inside a results folder.
    """

    folders: tuple[OwnedFolder, ...] = ()

    def enter(self, folder: str, names: Container[str]) -> "OutputFilter":
        """The filter for a subfolder, whose entries have these `names`."""
        kinds = []
        if RESULTS.record in names:
            kinds.append(RESULTS)
        if INDEX.record in names or INDEX_MARKER in names:
            kinds.append(INDEX)
        if OUTPUTS.record in names or RESULTS.record in names:  # 0.1 used the latter for both.
            kinds.append(OUTPUTS)
        if DOWNLOADS.record in names and any(each.kind is RESULTS for each in self.folders):
            kinds.append(DOWNLOADS)
        found = []
        for kind in kinds:
            with suppress(InputError, OSError):  # Without a sound record, nothing is left out.
                found.append(OwnedFolder(Path(folder), kind))
        return OutputFilter((*self.folders, *found)) if found else self

    def is_output(self, path: str) -> bool:
        """Whether foldlex wrote this file, which lies in the folder that was entered last."""
        return any(each.owns(Path(path).relative_to(each.path).as_posix()) for each in self.folders)


@contextmanager
def refilling(path: Path | None) -> Iterator[OwnedFolder | None]:
    """Lock a folder of outputs, if one is named. At the end, delete its earlier outputs."""
    if path is None:
        yield None
        return
    with OwnedFolder(path, OUTPUTS).writing() as folder:
        yield folder
        folder.remove_all_but(folder.adopted)


def acquire_lock(folder: Path, kind: FolderKind, wait: bool = False) -> "BaseFileLock":
    """Make the folder if need be, and lock it. If another run has it, wait or raise `InputError`.

    The lock holds until it is released or dropped.
    """
    from filelock import FileLock, Timeout  # It imports asyncio, which is slow.

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / kind.lock, timeout=-1 if wait else 0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is using {folder.resolve()}; wait for it to end") from None
    return lock


def file_checksum(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_below(name: str) -> bool:
    """A record that came with a shared folder must not reach outside it."""
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts
