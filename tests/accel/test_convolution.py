import numpy as np
import pytest

from foldlex.accel.convolution import TILE, convolve, tap_rows


@pytest.mark.parametrize("channels", [16, 32, 48, 64, 80])
@pytest.mark.parametrize("distance", [1, 4])
def test_each_protein_is_convolved_as_if_alone(channels, distance):
    rng = np.random.default_rng(0)
    lengths, width = [1, 3, 22, 11], 12
    proteins = [rng.standard_normal((length, width), np.float32) for length in lengths]
    weights = rng.standard_normal((3 * width, channels), np.float32)
    bias = rng.standard_normal(channels, np.float32)
    skip = rng.standard_normal((sum(lengths) + TILE, channels), np.float32)

    def alone(protein):
        padded = np.pad(protein, ((distance, distance), (0, 0)))
        windows = np.hstack([padded[tap * distance :][: len(protein)] for tap in range(3)])
        return np.maximum(windows @ weights + bias, 0)

    x = np.pad(np.vstack(proteins), ((0, TILE), (0, 0)))
    taps = tap_rows(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), distance)
    found = convolve(x, taps, weights, bias, 0.0, skip)
    expected = np.vstack([alone(protein) for protein in proteins]) + skip[:-TILE]
    np.testing.assert_allclose(found[:-TILE], expected, atol=1e-4)
    assert not found[-TILE:].any()
