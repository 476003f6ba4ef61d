import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from foldlex.core.errors import InputError
from foldlex.lff import distances
from foldlex.lff.sampling import choose_proteins, sample_windows
from foldlex.lff.settings import CodebookSettings
from foldlex.structures.sources import as_structures


def test_the_table_holds_the_matrices_and_gives_the_windows_that_are_cut_directly(
    example_structures, tmp_path, monkeypatch
):
    monkeypatch.setattr(distances, "_BAND_VALUES", 5000)
    settings = CodebookSettings(proteins=25, windows=3000)
    chosen = choose_proteins(example_structures, settings)
    traces = chosen.traces()
    assert traces.starts_segment.sum() > len(chosen) == 25  # Some have breaks.
    distances.write_distances(chosen, tmp_path / "distances.parquet")

    table = pd.read_parquet(tmp_path / "distances.parquet")
    read = distances.sample_distances(tmp_path / "distances.parquet", settings)
    cut = sample_windows(example_structures, settings)
    assert len(read) == 3000
    assert all(
        np.array_equal(getattr(read, n), getattr(cut, n)) for n in ("values", "ids", "corners")
    )

    ca = traces.take([24]).ca
    matrix = np.stack(table[table.id == chosen.ids[24]].distances)
    np.testing.assert_allclose(matrix, cdist(ca, ca), atol=1e-4)
    i, j = read.corners[-1] - 1
    assert np.array_equal(read.values[-1], np.minimum(matrix[i : i + 10, j : j + 10], 20).ravel())


@pytest.mark.parametrize("cap", [7.3, 20.0])
def test_a_capped_table_gives_the_same_windows(example_structures, tmp_path, monkeypatch, cap):
    monkeypatch.setattr(distances, "_BAND_VALUES", 5000)
    settings, path = CodebookSettings(proteins=25, windows=3000, cap=cap), tmp_path / "near.parquet"
    distances.write_distances(choose_proteins(example_structures, settings), path, cap)
    read = distances.sample_distances(path, settings)
    assert np.array_equal(read.values, sample_windows(example_structures, settings).values)
    with pytest.raises(InputError, match="again with --cap 21"):
        distances.sample_distances(path, CodebookSettings(cap=21))


def test_a_capped_table_grows_with_residues_and_not_with_their_square(tmp_path):
    def size(length):
        turns = np.arange(length) * np.radians(100)
        ca = np.stack([2.3 * np.cos(turns), 2.3 * np.sin(turns), 0.86 * turns], axis=1)  # A helix.
        distances.write_distances(as_structures({"a": ca}), tmp_path / "near.parquet", 20.0)
        return (tmp_path / "near.parquet").stat().st_size

    assert size(4000) < 6 * size(1000)
