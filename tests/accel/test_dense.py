import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.accel import dense


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 30), st.integers(1, 50), st.sampled_from([16, 32, 48]))
def test_the_tiles_of_every_processor_give_the_same_bits(rows, depth, columns):
    rng = np.random.default_rng(rows)
    shapes = (rows, depth), (depth, columns), columns
    x, weights, bias = (rng.standard_normal(shape, np.float32) for shape in shapes)
    found = dense.dense(x, weights, bias, relu=True)
    np.testing.assert_allclose(found, np.maximum(x @ weights + bias, 0), atol=1e-4)
    for multiply in dense._by_tiles_of_4_by_32, dense._by_tiles_of_6_by_16:
        out = np.empty(rows * columns, np.float32)
        multiply(out, x.ravel(), weights.ravel(), bias, rows, depth, columns, 0.0)
        assert np.array_equal(out, found.ravel())
