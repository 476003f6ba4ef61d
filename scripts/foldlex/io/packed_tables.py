"""Arrow tables in a pack, of which a few rows can be read without touching the others."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from foldlex.core.ragged import offsets_of
from foldlex.io.columns import number_column
from foldlex.io.packs import Arrays, Pack, Rows

_BATCH_ROWS, _BATCHES_MAPPED = 128, 256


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
