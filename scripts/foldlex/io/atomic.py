"""Write a file whole or not at all."""

import errno
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

PARTIAL = re.compile(r"\.foldlex-[0-9a-f-]+\.partial")  # The name of a file being written.
ABANDONED_SECONDS = 2 * 24 * 3600  # A partial file that is this old was left by a killed process.
NO_ROOM = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EFBIG: "the file is larger than this system allows",
}


class NoRoomError(OSError):
    """A write failed for lack of space. It has no errno, so outer writers pass it on unchanged."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which replaces `path` only if the block succeeds.

    If `path` is a link, its target is replaced. A replaced file keeps its permissions and group.
    """
    try:
        if path.exists() and not path.is_file():
            yield path  # A pipe or device must not be replaced.
            return
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent)
        partial = target.with_name(f".foldlex-{os.urandom(12).hex()}.partial")
        try:
            replaced = target.stat() if target.exists() else None
            if replaced:
                partial.touch(0o600)  # A private file is not to be readable meanwhile.
            yield partial
            if replaced:
                _copy_permissions(replaced, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        cause = NO_ROOM[error.errno]
        raise NoRoomError(f"cannot write {path}: {cause}; make room and run again") from error


def check_writable(path: Path) -> None:
    """Raise `OSError` if `path` could not be written, before long work. Nothing is created."""
    if path.exists() and not path.is_file() and not path.is_dir():
        return  # A pipe or device is written in place.
    target = Path(os.path.realpath(path))
    folder = next(each for each in (target, *target.parents) if each.exists())
    if folder == target and not target.is_dir():
        folder = target.parent
    if not folder.is_dir():
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(path))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def _copy_permissions(source: os.stat_result, path: Path) -> None:
    # Only a member may give a file to a group, and some file systems have no permissions.
    with suppress(OSError):
        os.chown(path, -1, source.st_gid)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(source.st_mode))


@cache  # Once for each folder, which may hold very many files.
def _remove_abandoned(folder: Path) -> None:
    oldest = time.time() - ABANDONED_SECONDS
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if PARTIAL.fullmatch(entry.name) and entry.stat().st_mtime < oldest:
                    Path(entry.path).unlink()
