"""A pack: named arrays in one immutable file, memory-mapped, and checked as they are used.

The arrays come first, then a checksum for every 128 kB of each, a JSON header, and a footer
whose checksum covers those two.
"""

import ctypes
import json
import math
import mmap
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from foldlex.core.errors import InputError
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Rows
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import number_column

Arrays = Iterable[tuple[str, NDArray[Any]]]

_CHUNK, _ALIGNMENT = 1 << 17, 64
_BATCH_ROWS, _BATCHES_MAPPED = 128, 256
_FOOTER = struct.Struct("<QQQ")  # Where the checksums and the header start, and their checksum.
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class DamagedPack(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is missing or damaged; run foldlex index again (in the workflow, add --forcerun index)"
        )


def write_pack(path: Path, arrays: Arrays, facts: Mapping[str, Any]) -> str:
    """`facts` is any JSON. Returns a digest of the whole content."""
    places: dict[str, Any] = {}
    sums: list[int] = []
    with atomic_path(path) as partial, partial.open("wb") as file:
        for name, array in arrays:
            places[name] = array.dtype.str, array.shape, file.tell(), len(sums)
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            sums += (
                xxh3_64_intdigest(data[at : at + _CHUNK]) for at in range(0, len(data), _CHUNK)
            )
            file.write(data)
            file.write(bytes(-len(data) % _ALIGNMENT))
        header = json.dumps({"facts": facts, "arrays": places}).encode()
        tail, start = np.array(sums, "<u8").tobytes() + header, file.tell()
        digest = xxh3_64_intdigest(tail)
        file.write(tail + _FOOTER.pack(start, start + 8 * len(sums), digest))
    return f"{digest:016x}"


class Pack:
    """It holds no file descriptor, and stays readable if its file is deleted or replaced."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with pa.memory_map(str(path)) as file:
                self._buffer = file.read_buffer()
            self._bytes = np.frombuffer(self._buffer, np.uint8)
            start, middle, digest = _FOOTER.unpack(self._bytes[-_FOOTER.size :].tobytes())
            tail = self._bytes[start : -_FOOTER.size].tobytes()
            if xxh3_64_intdigest(tail) != digest:
                raise DamagedPack(path)
            header = json.loads(tail[middle - start :])
            self._sums = np.frombuffer(tail[: middle - start], "<u8")
        except (FileNotFoundError, ValueError, struct.error) as error:
            raise DamagedPack(path) from error
        self.facts: dict[str, Any] = header["facts"]
        self._places = header["arrays"]
        self._sound = np.zeros(len(self._sums), bool)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A whole array, checked."""
        self._check_chunks(name, np.arange(-(-len(self._data(name)) // _CHUNK)))
        return self.unchecked(name)

    def unchecked(self, name: str) -> NDArray[Any]:
        """An array whose rows are to be passed to `check` before they are used."""
        dtype, shape = self._place(name)[:2]
        return self._data(name).view(dtype).reshape(shape)

    def check(self, name: str, starts: Rows, counts: Rows) -> None:
        """Raise `DamagedPack` unless these runs of rows are as they were written."""
        dtype, shape = self._place(name)[:2]
        width = np.dtype(dtype).itemsize * math.prod(shape[1:])
        first, last = starts * width // _CHUNK, ((starts + counts) * width - 1) // _CHUNK
        self._check_chunks(
            name, np.flatnonzero(np.bincount(concat_ranges(first, last + 1 - first)))
        )

    def check_all(self) -> None:
        for name in self._places:
            self[name]
        self.release()

    def release(self) -> None:
        """Stop the pages read so far from counting as this process's memory. Arrays stay valid."""
        _madvise(self._buffer.address, self._buffer.size, mmap.MADV_DONTNEED)

    def _place(self, name: str) -> list[Any]:
        """The array's type, shape, first byte and first checksum."""
        if name not in self._places:
            raise DamagedPack(self.path)
        return self._places[name]

    def _data(self, name: str) -> NDArray[np.uint8]:
        dtype, shape, start, _ = self._place(name)
        return self._bytes[start : start + np.dtype(dtype).itemsize * math.prod(shape)]

    def _check_chunks(self, name: str, chunks: Rows) -> None:
        data, first = self._data(name).data, self._place(name)[3]
        chunks = chunks[~self._sound[first + chunks]]
        found = [xxh3_64_intdigest(data[at : at + _CHUNK]) for at in (chunks * _CHUNK).tolist()]
        if found != self._sums[first + chunks].tolist():
            raise DamagedPack(self.path)
        self._sound[first + chunks] = True


def table_arrays(name: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> Arrays:
    """What `write_pack` takes, for the rows of `tables` in turn."""
    yield f"{name}.schema", np.frombuffer(schema.serialize(), np.uint8)
    counts: list[int] = []
    for table in tables:
        for batch in table.to_batches(_BATCH_ROWS):
            yield f"{name}.{len(counts)}", np.frombuffer(batch.serialize(), np.uint8)
            counts.append(batch.num_rows)
    yield f"{name}.counts", np.array(counts, np.int64)


class PackedTable:
    def __init__(self, pack: Pack, name: str) -> None:
        self._pack, self._name = pack, name
        self._schema = pa.ipc.read_schema(pa.py_buffer(pack[f"{name}.schema"]))
        self._starts = offsets_of(pack[f"{name}.counts"])
        self._read_since_release = 0

    def whole(self) -> pa.Table:
        batches = map(self._batch, range(len(self._starts) - 1))
        return pa.Table.from_batches(batches, self._schema)

    def take(self, rows: Rows) -> pa.Table:
        ascending, places = np.unique(rows, return_inverse=True)
        edges = np.searchsorted(ascending, self._starts)
        batches = [
            self._batch(n).take(number_column(ascending[edges[n] : edges[n + 1]] - self._starts[n]))
            for n in np.flatnonzero(np.diff(edges)).tolist()
        ]
        self._pack.release()
        table = pa.Table.from_batches(batches, self._schema).combine_chunks()
        return table if np.array_equal(rows, ascending) else table.take(number_column(places))

    def _batch(self, number: int) -> pa.RecordBatch:
        if self._read_since_release == _BATCHES_MAPPED:
            self._pack.release()
        self._read_since_release = self._read_since_release % _BATCHES_MAPPED + 1
        data = pa.py_buffer(self._pack[f"{self._name}.{number}"])
        return pa.ipc.read_record_batch(data, self._schema)
