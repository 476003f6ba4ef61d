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

vectors = np.random.default_rng(0).integers(-128, 128, (70, 48), np.int8)
exact = vectors.astype(int) @ vectors.T.astype(int)
assert np.array_equal(ByteColumns(vectors).products(vectors, np.arange(70)), exact)

operands, found = cosines.Operands.for_sets(48, 48), np.empty((13, 48), np.float32)
cosines.set_rows(operands, vectors, 20, np.arange(48, dtype=np.int32))
cosines.rows_to_columns(operands, 48, 48)
cosines.set_rows(operands, vectors, 0, np.arange(13, dtype=np.int32))
cosines.cosines_into(found, operands, 13, 48, 48)
norms = np.linalg.norm(vectors.astype(int), axis=1)
np.testing.assert_allclose(found, (exact / np.outer(norms, norms))[:13, 20:68], rtol=1e-6)
print(tiles.BYTES_IN_WORD)
"""


@pytest.mark.parametrize(("feature", "bytes_in_word"), [("", 1), ("avx2", 2), ("avx512vnni", 4)])
def test_products_and_cosines_are_right(feature, bytes_in_word):
    if feature and not has_feature(feature):
        pytest.skip(f"this processor lacks {feature}")
    features = f"+{feature},+avx512f" if "512" in feature else feature and f"+{feature}"
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-c", PROGRAM]
    assert int(subprocess.check_output(command, env=environment)) == bytes_in_word
