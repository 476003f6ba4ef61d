"""Text files, plain or gzipped, in the encodings that editors and spreadsheets save."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from foldlex.core.errors import InputError
from foldlex.io.limits import TOO_PACKED, is_bomb

LONGEST_LINE = 100_000_000  # Characters; JSON may be one line.
BLOCK = 2**18
HARMLESS_BYTES = 4_000_000


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, without its byte order mark."""
    with _opened(path) as stream:
        data = b"".join(iter(partial(stream.read, BLOCK), b""))
    if b"\0" not in data[:100]:
        with suppress(UnicodeError):  # The guess below takes some short UTF-8 for Windows-1252.
            return data.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise InputError(f"{path} is not a text file; save it as UTF-8")
    return str(match).removeprefix("\ufeff")


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 or UTF-16 file of any size; other bytes become U+FFFD."""
    with _opened(path) as stream:
        wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        with io.TextIOWrapper(stream, "utf-16" if wide else "utf-8", "replace") as text:
            for line in iter(partial(text.readline, LONGEST_LINE), ""):
                if len(line) == LONGEST_LINE:
                    raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters")
                yield line


class _Unpacked(io.RawIOBase):
    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self._path, self._file = path, file
        self._stream = gzip.GzipFile(fileobj=file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self._path} is a damaged or cut-off gzip file: {error}") from error
        if self._file.seekable() and is_bomb(
            self._file.tell(), self._stream.tell(), HARMLESS_BYTES
        ):
            raise InputError(f"{self._path} {TOO_PACKED}; unpack it first if that is right")
        return count


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    with path.open("rb") as file:
        is_packed = file.peek(2)[:2] == b"\x1f\x8b"
        yield io.BufferedReader(_Unpacked(path, file), BLOCK) if is_packed else file
