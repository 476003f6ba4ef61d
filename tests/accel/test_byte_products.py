import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.accel.byte_products import HAS_VNNI, ByteColumns


@pytest.mark.parametrize("vnni", sorted({False, HAS_VNNI}))
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 600), st.integers(0, 70), st.sampled_from([1, 4, 30, 64, 1000]))
def test_products_are_exact(vnni, rows, columns, depth):
    rng = np.random.default_rng(rows)
    a, b = (rng.integers(-128, 128, (count, depth), np.int8) for count in (50, columns))
    chosen = rng.integers(len(a), size=rows)
    found = ByteColumns(b, vnni).products(a, chosen)
    assert np.array_equal(found, a[chosen].astype(int) @ b.T.astype(int))


def test_rows_out_of_bounds_are_refused():
    vectors = np.ones((3, 8), np.int8)
    with pytest.raises(ValueError, match="no such rows"):
        ByteColumns(vectors).products(vectors, np.array([3]))
