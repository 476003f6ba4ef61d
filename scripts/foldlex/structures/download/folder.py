"""The output folder, in which only files that foldlex put there are ever replaced or removed."""

import hashlib
import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path

RECORD = ".foldlex-downloads.json"
LOCK = ".foldlex-lock"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Folder:
    """Knows its own files by name and checksum, so that a file edited since is the user's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._own: dict[str, str] = {}
        if (path / RECORD).exists():
            try:
                files = json.loads((path / RECORD).read_bytes())["files"]
                self._own = {name: files[name] for name in files if name == Path(name).name}
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{path / RECORD} is damaged; delete it") from error

    def owns(self, name: str) -> bool:
        path = self.path / name
        return name in self._own and path.is_file() and _digest(path) == self._own[name]

    def is_free(self, name: str) -> bool:
        path = self.path / name
        return not (path.exists() or path.is_symlink()) or self.owns(name)

    def place(self, name: str, source: Path) -> bool:
        """Copy `source` in as `name`, unless the user has a different file of that name."""
        path = self.path / name
        if path.is_file() and _digest(path) == _digest(source):
            return True
        if not self.is_free(name):
            return False
        with atomic_path(path) as partial:
            shutil.copyfile(source, partial)
        self.adopt(name)
        return True

    def adopt(self, name: str) -> None:
        self._own[name] = _digest(self.path / name)

    def remove_all_but(self, wanted: Collection[str]) -> list[str]:
        removed = []
        for name in [name for name in self._own if name not in wanted]:
            if self.owns(name):
                (self.path / name).unlink()
                removed.append(name)
            del self._own[name]
        return removed

    def save(self) -> None:
        with atomic_path(self.path / RECORD) as partial:
            partial.write_text(json.dumps({"format": 1, "files": self._own}, sort_keys=True))


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    """The folder, for one download at a time; what was put there is recorded even on failure."""
    path.mkdir(parents=True, exist_ok=True)
    with FileLock(path / LOCK):
        folder = Folder(path)
        try:
            yield folder
        finally:
            folder.save()
