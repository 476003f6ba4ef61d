import math

import pyarrow as pa

from foldlex.io.rows import table_of
from foldlex.io.tables import TableKind


def test_a_measure_that_is_undefined_is_an_empty_cell():
    kind = TableKind("measures", pa.schema([("value", pa.float64())]))
    table = table_of([{"value": math.nan}, {}, {"value": 0.5}], kind)
    assert table["value"].to_pylist() == [None, None, 0.5]
