import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.accel import dense


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 30), st.integers(1, 50), st.sampled_from([16, 32, 48]))
def test_a_row_has_the_same_bits_alone_and_among_others(rows, depth, columns):
    rng = np.random.default_rng(rows)
    shapes = (rows, depth), (depth, columns), columns
    x, weights, bias = (rng.standard_normal(shape, np.float32) for shape in shapes)
    found = dense.dense(x, weights, bias, relu=True)
    np.testing.assert_allclose(found, np.maximum(x @ weights + bias, 0), atol=1e-4)
    assert np.array_equal(dense.dense(x[-1:], weights, bias, relu=True), found[-1:])
