"""The members of tar archives, zip archives and Foldcomp databases. Nothing is extracted."""

import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from foldlex.structures import limits
from foldlex.structures.formats import NEEDS_FOLDCOMP
from foldlex.structures.listing import InputFile, Kind, is_hidden, kind_in_collection
from foldlex.structures.skips import Cause, UnusableFile

MAX_HEADER_BYTES = 1_000_000  # Of a long name or of attributes, which tarfile reads whole.
EXTENDED_HEADERS = b"LKxgX"
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, OSError, EOFError, zlib.error, lzma.LZMAError)
GARBLED_HEADER = (ValueError, IndexError, OverflowError, RuntimeError)

Result = TypeVar("Result")


class Member(NamedTuple):
    """A file in an archive."""

    relative: str  # Never absolute, and without "..".
    kind: Kind
    number: int  # Tells apart members of one name.
    size: int
    read: Callable[[], bytes]  # Valid until the next member; may raise `UnusableFile`.


class _Entry(NamedTuple):
    name: str
    offset: int  # In the archive, in bytes; it decides which share reads the entry.
    size: int
    read: Callable[[], bytes]


def map_members(archive: InputFile, take: Callable[[Member], Result]) -> Iterator[Result]:
    """`take` of each file in the archive's share that is not hidden.

    The last share passes every header, so it alone raises `UnusableFile` for the whole archive.
    """
    start = archive.size * archive.share // archive.shares
    end = archive.size * (archive.share + 1) // archive.shares
    is_last = archive.share == archive.shares - 1
    count = 0
    try:
        with Path(archive.path).open("rb") as file, closing(_entries(archive, file)) as entries:
            for entry in entries:
                if entry.offset >= end and not is_last:
                    return
                parts = [part for part in entry.name.split("/") if part not in ("", ".", "..")]
                if not parts or any(map(is_hidden, parts)):
                    continue
                relative = "/".join(parts)
                kind = (
                    Kind.STRUCTURE
                    if archive.kind is Kind.FOLDCOMP
                    else kind_in_collection(relative)
                )
                if kind is not Kind.OTHER:
                    count += 1
                if entry.offset >= start:
                    yield take(Member(relative, kind, count, entry.size, entry.read))
    except (UnusableFile, *DAMAGE, *GARBLED_HEADER) as error:
        cause = error.cause if isinstance(error, UnusableFile) else Cause.DAMAGED
        detail = str(error).partition("\n")[0].removesuffix(":")
        if cause is not Cause.UNSUPPORTED:
            detail = f"reading stopped after {count} files: {detail}"
        if getattr(error, "errno", None):  # The system's fault, which may pass.
            raise UnusableFile(Cause.UNREADABLE, detail) from error
        if is_last:
            raise UnusableFile(cause, detail) from error
    if is_last and not count:
        raise UnusableFile(Cause.NO_PROTEIN, "no structure files in the archive")


def _entries(archive: InputFile, file: IO[bytes]) -> Any:
    if archive.kind is Kind.FOLDCOMP:
        return _foldcomp_entries(archive.path, file)
    if archive.path.lower().endswith(".zip"):
        return _zip_entries(file, archive.size)
    return _tar_entries(file, archive.size)


def _refuse_link() -> bytes:
    raise UnusableFile(Cause.UNSUPPORTED, "a link inside an archive")


class _BoundedHeader(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> Any:  # tarfile's hook for subclasses.
        if self.size < 0 or (self.type in EXTENDED_HEADERS and self.size > MAX_HEADER_BYTES):
            raise tarfile.ReadError("a header is garbled")
        return super()._proc_member(tar)  # type: ignore[misc]


def _tar_entries(file: IO[bytes], packed: int) -> Iterator[_Entry]:
    tar: Any
    with tarfile.open(fileobj=file, tarinfo=_BoundedHeader) as tar:
        unpacked = 0
        for count, info in enumerate(iter(tar.next, None), 1):
            tar.members.clear()  # tarfile would keep every header.
            if info.size < 0 or tar.offset <= info.offset:
                raise tarfile.ReadError("a header is garbled")
            unpacked += info.size  # A sparse member is larger than the room that it takes.
            limits.check_expansion(packed, max(unpacked, tar.offset), limits.HARMLESS_ARCHIVE_BYTES)
            limits.check_members(count, file.tell())
            if not info.isdir():
                read = partial(_read_from_tar, tar, info) if info.isfile() else _refuse_link
                yield _Entry(info.name, info.offset, info.size, read)
        # tarfile takes a missing or garbled header for the end of the archive.
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(2**16).strip(b"\0") or tar.fileobj.tell() == tar.offset:
            raise EOFError("the archive is cut off or garbled")


def _read_from_tar(tar: Any, info: tarfile.TarInfo) -> bytes:
    return tar.extractfile(info).read()


def _zip_entries(file: IO[bytes], packed: int) -> Iterator[_Entry]:
    with zipfile.ZipFile(file) as archive:
        infos = archive.infolist()
        limits.check_members(len(infos), packed)
        unpacked = sum(info.file_size for info in infos)
        limits.check_expansion(packed, unpacked, limits.HARMLESS_ARCHIVE_BYTES)
        for info in infos:
            name = info.filename.replace("\\", "/")  # As some Windows programs write it.
            if not name.endswith("/"):
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                read = _refuse_link if is_link else partial(_read_from_zip, archive, info)
                yield _Entry(name, 0, info.file_size, read)


def _read_from_zip(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    """Unlike in a tar archive, damage to one member leaves the others readable."""
    if info.flag_bits & 1:
        raise UnusableFile(Cause.UNSUPPORTED, "it is encrypted")
    try:
        with archive.open(info) as stream:
            return stream.read(info.file_size + 1)  # Never more than the header admits to.
    except NotImplementedError as error:
        raise UnusableFile(Cause.UNSUPPORTED, str(error)) from error
    except (*DAMAGE, ValueError) as error:
        raise UnusableFile(Cause.DAMAGED, f"cannot be unpacked: {error}") from error


def _foldcomp_entries(path: str, file: IO[bytes]) -> Iterator[_Entry]:
    """A database is its entries end to end, an index of their offsets, and a lookup of names.

    The library's own reader gives no offsets, by which a large database is shared among jobs.
    """
    if not find_spec("foldcomp"):
        raise UnusableFile(Cause.UNSUPPORTED, NEEDS_FOLDCOMP)
    names = {}
    if (lookup := Path(f"{path}.lookup")).exists():
        with lookup.open(encoding="utf-8", errors="replace") as lines:
            names = dict(line.rstrip("\r\n").split("\t")[:2] for line in lines)
    with Path(f"{path}.index").open("rb") as index:
        rows = sorted(
            (int(offset), int(size), key) for key, offset, size in map(bytes.split, index)
        )
    for offset, size, key in rows:
        if offset < 0 or size < 0:
            raise ValueError("its index is garbled")
        name = names.get(key.decode(), f"{Path(path).name}_{key.decode()}")
        yield _Entry(name, offset, size, partial(_read_range, file, offset, size))


def _read_range(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)
