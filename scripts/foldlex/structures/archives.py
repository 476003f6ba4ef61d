"""The members of a tar archive, one after another and in memory: nothing is extracted."""

import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from foldlex.structures import limits
from foldlex.structures.listing import InputFile, Kind, is_hidden, kind_of
from foldlex.structures.skips import Cause, UnusableFile

LONGEST_HEADER = 1_000_000  # Bytes of a long name or of attributes, which tarfile reads whole.
EXTENDED_HEADERS = b"LKxgX"
DAMAGE = (tarfile.TarError, OSError, EOFError, zlib.error, lzma.LZMAError)
GARBLED_HEADER = (ValueError, IndexError, OverflowError, RecursionError)


class Packed(NamedTuple):
    relative: str  # Never absolute, and without "..".
    kind: Kind
    place: int
    size: int
    read: Callable[[], bytes] | None  # None for a link or device; valid until the next member.


class _BoundedHeader(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> Any:  # tarfile's hook for subclasses.
        if self.size < 0 or (self.type in EXTENDED_HEADERS and self.size > LONGEST_HEADER):
            raise tarfile.ReadError("a header is garbled")
        return super()._proc_member(tar)  # type: ignore[misc]


def map_members(archive: InputFile, take: Callable[[Packed], Any]) -> Iterator[Any]:
    """`take` of each file in the archive's share that is not hidden.

    The last share passes every header, so it alone raises `UnusableFile` for the whole archive.
    """
    start, end = (archive.size * (archive.share + i) // archive.shares for i in (0, 1))
    is_last = archive.share == archive.shares - 1
    count = 0
    try:
        with (
            Path(archive.path).open("rb") as file,
            tarfile.open(fileobj=file, tarinfo=_BoundedHeader) as tar,
        ):
            for member in _members(tar, file, archive.size):
                if member.offset >= end and not is_last:
                    return
                parts = [part for part in member.name.split("/") if part not in ("", ".", "..")]
                if member.isdir() or not parts or any(map(is_hidden, parts)):
                    continue
                if (kind := kind_of(parts[-1])) is None or kind is Kind.TABLE:
                    kind = Kind.OTHER
                count += kind is not Kind.OTHER
                if member.offset >= start:
                    read = partial(_read, tar, member) if member.isfile() else None
                    yield take(Packed("/".join(parts), kind, count, member.size, read))
    except (UnusableFile, *DAMAGE, *GARBLED_HEADER) as error:
        cause = error.cause if isinstance(error, UnusableFile) else Cause.DAMAGED
        if getattr(error, "errno", None):  # The system's fault, which may pass.
            raise UnusableFile(Cause.UNREADABLE, _stopped(count, error)) from error
        if is_last:
            raise UnusableFile(cause, _stopped(count, error)) from error
    if is_last and not count:
        raise UnusableFile(Cause.NO_PROTEIN, "no structure files in the archive")


def _stopped(count: int, error: Exception) -> str:
    first_line = str(error).partition("\n")[0].removesuffix(":")
    return f"reading stopped after {count} files: {first_line}"


def _members(tar: Any, file: IO[bytes], packed_size: int) -> Iterator[tarfile.TarInfo]:
    unpacked = 0
    for count, member in enumerate(iter(tar.next, None), 1):
        tar.members.clear()  # tarfile would keep every header.
        if member.size < 0 or tar.offset <= member.offset:
            raise tarfile.ReadError("a header is garbled")
        unpacked += member.size  # A sparse member is larger than the room that it takes.
        limits.check_expansion(
            packed_size, max(unpacked, tar.offset), limits.HARMLESS_ARCHIVE_BYTES
        )
        limits.check_members(count, file.tell())
        yield member
    # tarfile takes a missing or garbled header for the end of the archive.
    tar.fileobj.seek(tar.offset)
    if tar.fileobj.read(2**16).strip(b"\0") or tar.fileobj.tell() == tar.offset:
        raise EOFError("the archive is cut off or garbled")


def _read(tar: Any, member: tarfile.TarInfo) -> bytes:
    return tar.extractfile(member).read()
