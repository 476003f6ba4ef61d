"""A pack: named arrays in one immutable file, memory-mapped, and checked as they are used.

The arrays come first, then a checksum for every 128 kB of each, a JSON header, and a footer
whose checksum covers those two.
"""

import json
import math
import mmap
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from foldlex.core.errors import InputError
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Rows
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import number_column
from foldlex.io.mapped import map_file

Arrays = Iterable[tuple[str, NDArray[Any]]]

_CHUNK_BYTES = 1 << 17  # Each chunk has a checksum.
_ALIGNMENT = 64
_FOOTER = struct.Struct("<QQQ")  # Where the checksums and the header start, and their checksum.
_BATCH_ROWS = 128  # Of a packed table: the least that is read for one row.
_MAX_MAPPED_BATCHES = 256


class _Entry(NamedTuple):
    """What a pack's header says of one array."""

    dtype: str
    shape: list[int]
    start: int  # Its first byte.
    first_chunk: int  # The number of its first checksum.


class DamagedPack(InputError):
    """A pack is missing, or is not as it was written."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is missing or damaged; run foldlex index again "
            "(in the workflow, add --forcerun index)"
        )


def write_pack(path: Path, arrays: Arrays, facts: Mapping[str, Any]) -> str:
    """Write named arrays and `facts`, which is any JSON. Returns a digest of the whole content."""
    entries: dict[str, _Entry] = {}
    checksums: list[int] = []
    with atomic_path(path) as partial, partial.open("wb") as file:
        for name, array in arrays:
            entries[name] = _Entry(array.dtype.str, list(array.shape), file.tell(), len(checksums))
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            checksums += _checksums(data, range(0, len(data), _CHUNK_BYTES))
            file.write(data)
            file.write(bytes(-len(data) % _ALIGNMENT))
        header = json.dumps({"facts": facts, "arrays": entries}).encode()
        tail, start = np.array(checksums, "<u8").tobytes() + header, file.tell()
        digest = xxh3_64_intdigest(tail)
        file.write(tail + _FOOTER.pack(start, start + 8 * len(checksums), digest))
    return f"{digest:016x}"


class Pack:
    """An open pack. It stays readable if its file is deleted or replaced.

    Its arrays are read-only views of the mapped file. The mapping and its file descriptor are
    freed once the pack is closed or dropped, and none of those arrays is in use.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                mapping = map_file(file)
            start, header_start, digest = _FOOTER.unpack(mapping[-_FOOTER.size :])
            tail = mapping[start : -_FOOTER.size]
            if xxh3_64_intdigest(tail) != digest:
                raise DamagedPack(path)
            header = json.loads(tail[header_start - start :])
            self._checksums = np.frombuffer(tail[: header_start - start], "<u8")
        except (FileNotFoundError, ValueError, struct.error) as error:
            raise DamagedPack(path) from error
        self._mapping: mmap.mmap | None = mapping
        self.facts: dict[str, Any] = header["facts"]
        self._entries: dict[str, list[Any]] = header["arrays"]
        self._is_checked = np.zeros(len(self._checksums), bool)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A whole array, checked."""
        self._check_chunks(name, np.arange(math.ceil(len(self._bytes(name)) / _CHUNK_BYTES)))
        return self.unchecked(name)

    def unchecked(self, name: str) -> NDArray[Any]:
        """An array whose rows are to be passed to `check` before they are used."""
        entry = self._entry(name)
        return self._bytes(name).view(entry.dtype).reshape(entry.shape)

    def check(self, name: str, starts: Rows, counts: Rows) -> None:
        """Raise `DamagedPack` unless these runs of rows are as they were written."""
        entry = self._entry(name)
        row_bytes = np.dtype(entry.dtype).itemsize * math.prod(entry.shape[1:])
        first = starts * row_bytes // _CHUNK_BYTES
        last = ((starts + counts) * row_bytes - 1) // _CHUNK_BYTES
        chunks = concat_ranges(first, last + 1 - first)
        self._check_chunks(name, np.flatnonzero(np.bincount(chunks)))

    def check_all(self) -> None:
        """Raise `DamagedPack` unless every array is as it was written."""
        for name in self._entries:
            self[name]
        self.release()

    def release(self) -> None:
        """Stop the pages read so far from counting as this process's memory. Arrays stay valid."""
        if self._mapping is not None:
            self._mapping.madvise(mmap.MADV_DONTNEED)

    def close(self) -> None:
        """Let go of the file. Arrays that were taken stay valid, and no more can be taken."""
        self.release()
        self._mapping = None

    def _entry(self, name: str) -> _Entry:
        if name not in self._entries:
            raise DamagedPack(self.path)
        return _Entry(*self._entries[name])

    def _bytes(self, name: str) -> NDArray[np.uint8]:
        if self._mapping is None:
            raise ValueError(f"{self.path} is closed")
        entry = self._entry(name)
        size = np.dtype(entry.dtype).itemsize * math.prod(entry.shape)
        return np.frombuffer(self._mapping, np.uint8)[entry.start : entry.start + size]

    def _check_chunks(self, name: str, chunks: Rows) -> None:
        first = self._entry(name).first_chunk
        chunks = chunks[~self._is_checked[first + chunks]]
        found = _checksums(self._bytes(name).data, (chunks * _CHUNK_BYTES).tolist())
        if found != self._checksums[first + chunks].tolist():
            raise DamagedPack(self.path)
        self._is_checked[first + chunks] = True


def _checksums(data: memoryview, starts: Iterable[int]) -> list[int]:
    return [xxh3_64_intdigest(data[start : start + _CHUNK_BYTES]) for start in starts]


def table_arrays(name: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> Arrays:
    """The arrays that hold a table in a pack, for `write_pack`. Its rows are those of `tables`."""
    yield f"{name}.schema", np.frombuffer(schema.serialize(), np.uint8)
    counts: list[int] = []
    for table in tables:
        for batch in table.to_batches(_BATCH_ROWS):
            yield f"{name}.{len(counts)}", np.frombuffer(batch.serialize(), np.uint8)
            counts.append(batch.num_rows)
    yield f"{name}.counts", np.array(counts, np.int64)


class PackedTable:
    """An Arrow table in a pack, of which a few rows can be read without touching the others."""

    def __init__(self, pack: Pack, name: str) -> None:
        self._pack, self._name = pack, name
        self._schema = pa.ipc.read_schema(pa.py_buffer(pack[f"{name}.schema"]))
        self._starts = offsets_of(pack[f"{name}.counts"])
        self._read_since_release = 0

    def __len__(self) -> int:
        return int(self._starts[-1])

    def whole(self) -> pa.Table:
        """Every row."""
        batches = map(self._batch, range(len(self._starts) - 1))
        return pa.Table.from_batches(batches, self._schema)

    def take(self, rows: Rows) -> pa.Table:
        """These rows, in this order."""
        ascending, positions = np.unique(rows, return_inverse=True)
        edges = np.searchsorted(ascending, self._starts)
        batches = [
            self._batch(n).take(number_column(ascending[edges[n] : edges[n + 1]] - self._starts[n]))
            for n in np.flatnonzero(np.diff(edges)).tolist()
        ]
        self._pack.release()
        table = pa.Table.from_batches(batches, self._schema).combine_chunks()
        return table if np.array_equal(rows, ascending) else table.take(number_column(positions))

    def _batch(self, number: int) -> pa.RecordBatch:
        if self._read_since_release == _MAX_MAPPED_BATCHES:
            self._pack.release()
            self._read_since_release = 0
        self._read_since_release += 1
        data = pa.py_buffer(self._pack[f"{self._name}.{number}"])
        return pa.ipc.read_record_batch(data, self._schema)
