import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from foldlex.io import columns
from foldlex.io.columns import take_rows

TABLE = pa.table({"n": range(9), "list": [[n] * n for n in range(9)]})


@given(st.lists(st.integers(0, 8), max_size=12), st.integers(1, 9))
def test_rows_are_taken_chunk_by_chunk(rows, chunk):
    rows = np.array(rows, np.int64)
    assert take_rows(pa.Table.from_batches(TABLE.to_batches(chunk)), rows) == TABLE.take(rows)


def test_rows_are_taken_from_a_column_past_32_bit_offsets(monkeypatch):
    """Null values take no memory."""
    monkeypatch.setattr(columns, "CHUNK_ROWS", 2)
    chunk = pa.ListArray.from_arrays([0, 2**30, 2**30 + 1], pa.nulls(2**30 + 1))
    table = pa.table({"list": pa.chunked_array([chunk] * 3)})
    assert take_rows(table, np.array([5, 1, 3]))["list"].to_pylist() == [[None]] * 3
