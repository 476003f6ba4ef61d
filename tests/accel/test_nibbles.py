"""Packed vectors give the products of the plain ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex.accel.byte_products import ByteColumns
from foldlex.accel.nibbles import pack, paired_products, products, unpack


@given(st.integers(0, 2**16), st.sampled_from([2, 12, 130, 3072]), st.integers(1, 300))
def test_products_are_exact(seed, size, count):
    rng = np.random.default_rng(seed)
    vectors = (2 * rng.integers(0, 16, (9, size)) - 15).astype(np.int8)
    (rows, others), packed = rng.integers(9, size=(2, count)), pack(vectors)
    expected = vectors.astype(int) @ vectors.astype(int).T
    assert np.array_equal(unpack(packed, rows), vectors[rows])
    assert np.array_equal(products(ByteColumns(vectors), packed, rows), expected[rows])
    assert np.array_equal(paired_products(packed, rows, packed, others), expected[rows, others])


def test_a_row_that_is_not_there_is_refused():
    with pytest.raises(IndexError):
        unpack(np.zeros((2, 4), np.uint8), np.array([2]))
