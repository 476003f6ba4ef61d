import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from foldlex.lff import matrices
from foldlex.lff.sampling import choose_proteins, sample_windows
from foldlex.lff.settings import CodebookSettings


def test_the_table_holds_the_matrices_and_gives_the_windows_that_are_cut_directly(
    example_structures, tmp_path, monkeypatch
):
    monkeypatch.setattr(matrices, "_VALUES_A_BAND", 5000)
    settings = CodebookSettings(proteins=25, windows=3000)
    chosen = choose_proteins(example_structures, settings)
    traces = chosen.traces()
    assert traces.starts_segment.sum() > len(chosen) == 25  # Some have breaks.
    matrices.write_distances(chosen, tmp_path / "distances.parquet")

    table = pd.read_parquet(tmp_path / "distances.parquet")
    read = matrices.sample_matrices(tmp_path / "distances.parquet", settings)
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
