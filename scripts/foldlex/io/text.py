"""Text files, plain or gzipped, in the encodings that editors and spreadsheets save."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from foldlex.core.errors import InputError
from foldlex.io.limits import TOO_PACKED, is_bomb

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Of those that fit a text, the first is taken.
LONGEST_LINE = 100_000_000  # Characters; JSON may be one line.
BLOCK_BYTES = 1 << 18
HARMLESS_BYTES = 4_000_000  # Up to this size, a gzipped text may expand by any factor.
GZIP_MAGIC = b"\x1f\x8b"


def read_text(path: Path, max_bytes: int | None = None) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, without its byte order mark.

    A file of more than `max_bytes`, once unpacked, is refused.
    """
    check_size(path, path.stat().st_size, max_bytes)
    data = bytearray()
    with _opened(path) as stream:
        for block in iter(partial(stream.read, BLOCK_BYTES), b""):
            data += block
            check_size(path, len(data), max_bytes)
    return _decoded(data, path)


def read_start(path: Path, size: int) -> tuple[str, bool]:
    """About the first `size` bytes of a file as text, and whether that is all of it."""
    with _opened(path) as stream:
        data, is_whole = stream.read(size), not stream.peek(1)
    return _decoded(data if is_whole else _whole_characters(data), path), is_whole


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a file of any size. Its start tells the encoding; stray bytes become U+FFFD."""
    with _opened(path) as stream:
        encoding = _encoding(_whole_characters(stream.peek(BLOCK_BYTES))) or "utf_8"
        with io.TextIOWrapper(stream, encoding, "replace") as text:
            for line in iter(partial(text.readline, LONGEST_LINE), ""):
                if len(line) == LONGEST_LINE:
                    raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters")
                yield line


def check_size(path: Path | str, size: int, max_bytes: int | None) -> None:
    """Refuse a file of `size` bytes if that is more than `max_bytes`."""
    if max_bytes is not None and size > max_bytes:
        raise InputError(
            f"{path} holds over {max_bytes / 1e6:,.0f} MB, which is too much for a file of "
            "this kind; is it the right one?"
        )


def _encoding(data: bytes | bytearray) -> str | None:
    from charset_normalizer import from_bytes  # Most searches read no text, and need not wait.

    fitting = from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    names = {name for match in fitting for name in match.could_be_from_charset}
    return min(names, key=ENCODINGS.index, default=None)


def _decoded(data: bytes | bytearray, path: Path) -> str:
    if (encoding := _encoding(data)) is None:
        raise InputError(f"{path} is not a text file; save it as UTF-8")
    return data.decode(encoding, "replace").removeprefix("\ufeff")


def _whole_characters(start: bytes) -> bytes:
    """The start of a file, without a character that was cut in two."""
    end = len(start) - len(start) % 2
    while end and max(start[end - 2 : end]) > 127:
        end -= 2
    return start[:end]


class _Unpacked(io.RawIOBase):
    """The content of a gzip file. Damage, and expansion past the limit, raise `InputError`."""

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
        is_packed = file.peek(2).startswith(GZIP_MAGIC)
        yield io.BufferedReader(_Unpacked(path, file), BLOCK_BYTES) if is_packed else file
