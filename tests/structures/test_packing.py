"""An index's members are packed without loss."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from foldlex.structures.packing import packed, unpacked


def test_real_chains_come_back_whole_from_under_half_the_bytes(example_structures):
    table = example_structures.table
    assert unpacked(packed(table)).equals(table)
    assert packed(table).nbytes < table.nbytes / 2


@given(st.data())
def test_any_numbers_keep_every_bit(example_structures, data):
    row = example_structures.table[:1]
    length = data.draw(st.integers(1, 12))
    any_float = st.floats(width=32) | st.integers(-(10**6), 10**6).map(lambda n: n / 1000)
    cells = {
        "ca": (any_float, 3 * length, np.float32),
        "plddt": (st.just(0.0) | any_float, length, np.float32),
        "b_factors": (st.just(0.0), length, np.float32),
        "residue_numbers": (st.integers(-(2**31), 2**31 - 1), length, np.int32),
    }
    drawn = {
        name: np.array(data.draw(st.lists(values, min_size=count, max_size=count)), dtype)
        for name, (values, count, dtype) in cells.items()
    }
    for name, cell in {**drawn, "length": length}.items():
        field = row.field(name)
        row = row.set_column(row.schema.get_field_index(name), field, pa.array([cell], field.type))
    found = unpacked(packed(pa.concat_tables([row, row])))
    for name, values in drawn.items():
        assert [cell.values.to_numpy().tobytes() for cell in found[name]] == [values.tobytes()] * 2
