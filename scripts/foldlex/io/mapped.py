"""Arrays that are mapped from files, so that a large set need not fit in memory.

A mapped page counts as the process's memory from when it is read until `release_pages`. Work on
such arrays therefore goes in batches, through `releasing`.
"""

import mmap
import os
import resource
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.parallel import batches_of

Batch = TypeVar("Batch")

HELD_BYTES = 32 << 20  # The most that one `Overflow` keeps in memory.
_FILE_BYTES = 256 << 20  # The least size of a temporary file. Its unwritten part takes no room.
_COPIED_BYTES = 4 << 20  # At a time.
_ALIGNMENT = 64
_MAC_MAX_FILES = 10_240  # macOS states no hard limit on open files, but refuses more.

_mappings: "weakref.WeakSet[mmap.mmap]" = weakref.WeakSet()
_mappings_lock = threading.Lock()


def map_file(file: IO[bytes]) -> mmap.mmap:
    """A read-only mapping of a whole file, which outlives its closing."""
    # Each mapping keeps a file descriptor, and a large index has more shards than the usual soft
    # limit of 256 or 1,024 open files.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < (wanted := _MAC_MAX_FILES if hard == resource.RLIM_INFINITY else hard):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with _mappings_lock:
        _mappings.add(mapping)
    return mapping


def release_pages() -> None:
    """Give back the pages that were read from any mapping. Its arrays stay valid."""
    with _mappings_lock:
        for mapping in _mappings:
            mapping.madvise(mmap.MADV_DONTNEED)


def releasing(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same batches, with `release_pages` between them."""
    for number, batch in enumerate(batches):
        if number:
            release_pages()
        yield batch


class Overflow:
    """Keeps arrays in memory up to `HELD_BYTES`, and further ones in temporary files.

    Those come back read-only. A file has no name, and is freed with the last of its arrays.
    """

    def __init__(self) -> None:
        self._held = 0
        self._file: IO[bytes] | None = None
        self._mapped = np.empty(0, np.uint8)
        self._end = 0  # Of the used part of the file.

    def keep(self, array: NDArray[Any]) -> NDArray[Any]:
        """`array` itself if there is room for it, or else a mapped copy."""
        return array if self._has_room(array.nbytes) else self._written([array], array.nbytes)

    def keep_table(self, table: pa.Table) -> pa.Table:
        """As `keep`, for a table."""
        if self._has_room(table.nbytes):
            return table
        serialised = (np.frombuffer(batch.serialize(), np.uint8) for batch in table.to_batches())
        buffers = (pa.py_buffer(self._written([each], each.nbytes)) for each in serialised)
        batches = [pa.ipc.read_record_batch(buffer, table.schema) for buffer in buffers]
        return pa.Table.from_batches(batches, table.schema)

    def concatenate(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Join arrays of one type, in memory if there is room."""
        return self.join(arrays, sum(array.nbytes for array in arrays))

    def join(self, arrays: Iterable[NDArray[Any]], size: int) -> NDArray[Any]:
        """As `concatenate`, for arrays that are made one by one, and have `size` bytes in all."""
        return np.concatenate(list(arrays)) if self._has_room(size) else self._written(arrays, size)

    def _has_room(self, size: int) -> bool:
        has_room = size == 0 or self._held + size <= HELD_BYTES
        self._held += size if has_room else 0
        return has_room

    def _written(self, arrays: Iterable[NDArray[Any]], size: int) -> NDArray[Any]:
        if self._file is None or self._end + size > len(self._mapped):
            self._file = self._new_file(max(size, _FILE_BYTES))
        pieces = (piece for array in arrays for piece in _pieces(array))
        # Written through the file, not the mapping, so that a full disk is an error and no crash.
        self._file.seek(self._end)
        try:
            for batch in releasing(batches_of(pieces, lambda piece: piece.nbytes, _COPIED_BYTES)):
                joined = np.concatenate(batch)
                self._file.write(joined.tobytes())
            self._file.flush()
        except OSError as error:
            advice = f"make room in {tempfile.gettempdir()}, or name another folder in TMPDIR"
            raise OSError(f"{error.strerror}; {advice}") from error
        written = self._mapped[self._end : self._end + size]
        self._end += size + -size % _ALIGNMENT
        return written.view(joined.dtype).reshape(-1, *joined.shape[1:])

    def _new_file(self, size: int) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (it is closed with this object)
        weakref.finalize(self, file.close)
        os.ftruncate(file.fileno(), size)
        self._mapped, self._end = np.frombuffer(map_file(file), np.uint8), 0
        return file


def _pieces(array: NDArray[Any]) -> Sequence[NDArray[Any]]:
    count = array.nbytes // _COPIED_BYTES
    return np.array_split(array, count) if count > 1 else (array,)
