import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.accel.byte_products import HAS_INTEGER_PRODUCTS, ByteColumns


@pytest.mark.parametrize("blas", sorted({True, not HAS_INTEGER_PRODUCTS}))
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 600), st.integers(0, 70), st.sampled_from([1, 4, 30, 64, 1000]))
def test_products_are_exact(blas, rows, columns, depth):
    rng = np.random.default_rng(rows)
    a, b = (rng.integers(-15, 16, (count, depth), np.int8) for count in (50, columns))
    chosen = rng.integers(len(a), size=rows)
    found = ByteColumns(b, blas).products(a, chosen)
    assert np.array_equal(found, a[chosen].astype(int) @ b.T.astype(int))


def test_the_lower_products_are_all_there():
    vectors, rows = np.random.default_rng(0).integers(-15, 16, (600, 68), np.int8), np.arange(600)
    found = ByteColumns(vectors[:550]).products(vectors, rows, lower=True)
    assert np.array_equal(np.tril(found), np.tril(vectors.astype(int) @ vectors[:550].T))


def test_the_most_extreme_bytes_do_not_overflow():
    vectors = np.array([[-15] * 3072, [15] * 3072], np.int8)
    found = ByteColumns(vectors).products(vectors, np.arange(2))
    assert np.array_equal(found, vectors.astype(int) @ vectors.T.astype(int))


def test_rows_out_of_bounds_are_refused():
    vectors = np.ones((3, 8), np.int8)
    with pytest.raises(ValueError, match="no such rows"):
        ByteColumns(vectors).products(vectors, np.array([3]))


@pytest.mark.parametrize("value", [-128, -16, 16])
def test_larger_values_are_refused(value):
    with pytest.raises(ValueError, match="beyond 15"):
        ByteColumns(np.full((3, 8), value, np.int8))
