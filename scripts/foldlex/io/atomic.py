"""Write a file whole or not at all."""

import errno
import os
import platform
import re
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

PARTIAL = re.compile(r"\.foldlex-(?P<machine>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{16}\.partial")
ABANDONED_SECONDS = 2 * 24 * 3600  # Whether another machine still writes cannot be asked.
NO_ROOM = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EFBIG: "the file is larger than this system allows",
}


class NoRoomError(OSError):
    """It has no errno, so that the blocks around the one that failed pass it on as it is."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes `path` only if the block succeeds.

    What killed processes left in the same folder is removed.
    """
    try:
        if path.exists() and not path.is_file():
            yield path  # A pipe or device must not be replaced.
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent)
        partial = path.with_name(
            f".foldlex-{_machine()}-{os.getpid()}-{os.urandom(8).hex()}.partial"
        )
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        cause = NO_ROOM[error.errno]
        raise NoRoomError(f"cannot write {path}: {cause}; make room and run again") from error


def check_writable(path: Path) -> None:
    """Raise `OSError` now rather than after long work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


@cache
def _machine() -> str:
    """Equal for processes that see each other's ids, which those of two containers do not."""
    name = platform.node()
    with suppress(OSError):
        name += str(Path("/proc/self/ns/pid").readlink())
    return f"{zlib.crc32(os.fsencode(name)):08x}"


@cache  # Once for each folder, which may hold very many files.
def _remove_abandoned(folder: Path) -> None:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if match := PARTIAL.fullmatch(entry.name):
                with suppress(OSError):
                    if match["machine"] == _machine() and os.name == "posix":
                        abandoned = _has_ended(int(match["pid"]))
                    else:
                        abandoned = time.time() - entry.stat().st_mtime > ABANDONED_SECONDS
                    if abandoned:
                        Path(entry.path).unlink()


def _has_ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)  # Signal 0 only asks.
    except ProcessLookupError:
        return True
    return False
