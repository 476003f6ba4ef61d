"""The products of bytes are the same with every processor's instructions."""

import os
import subprocess
import sys

import pytest

from foldlex.accel.simd import has_feature

PROGRAM = """
import numpy as np
from foldlex.accel import cosines, tiles
from foldlex.accel.byte_products import ByteColumns
from foldlex.encoder.encoding import quantise

rng = np.random.default_rng(0)
levels = rng.integers(-15, 16, (70, 200), np.int8)
exact = levels.astype(int) @ levels.T.astype(int)
assert np.array_equal(ByteColumns(levels).products(levels, np.arange(70)), exact)

# Sums in 16 bits are hardest pressed by two large neighbours, and by values of one sign.
extremes = np.array([[1] * 48, [1, 1] + [0] * 46, [1] + [0] * 47])
drawn = rng.normal(size=(70, 48))
drawn[:6] = drawn[20:26] = [*extremes, *-extremes]
vectors = quantise(drawn / np.linalg.norm(drawn, axis=1, keepdims=True))
exact = vectors.astype(int) @ vectors.T.astype(int)
operands, found = cosines.Operands.for_sets(48, 48), np.empty((13, 48), np.float32)
cosines.set_rows(operands, vectors, 20, np.arange(48, dtype=np.int32))
cosines.rows_to_columns(operands, 48, 48)
cosines.set_rows(operands, vectors, 0, np.arange(13, dtype=np.int32))
cosines.cosines_into(found, operands, 13, 48, 48)
norms = np.linalg.norm(vectors.astype(int), axis=1)
np.testing.assert_allclose(found, (exact / np.outer(norms, norms))[:13, 20:68], rtol=1e-6)
print(tiles.BYTES_IN_WORD)
"""


@pytest.mark.parametrize(("feature", "bytes_in_word"), [("", 1), ("avx2", 4), ("avx512vnni", 4)])
def test_products_and_cosines_are_right(feature, bytes_in_word):
    if feature and not has_feature(feature):
        pytest.skip(f"this processor lacks {feature}")
    features = f"+{feature},+avx512f" if "512" in feature else feature and f"+{feature}"
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-c", PROGRAM]
    assert int(subprocess.check_output(command, env=environment)) == bytes_in_word
