"""A set that overflows into temporary files, in many batches, gives what a small one does."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldlex import build_index, find_domains, read_structures
from foldlex.io import mapped
from foldlex.io.mapped import Overflow


def shrink(patch):
    """Nothing is held in memory, and a batch has seven rows."""
    for name, value in {"HELD_BYTES": 0, "_FILE_BYTES": 1 << 16, "_COPIED_BYTES": 500}.items():
        patch.setattr(mapped, name, value)
    modules = [module for name, module in sys.modules.items() if name.startswith("foldlex.")]
    for module in modules:
        for name in {"BATCH_ROWS", "CHUNK_ROWS", "ENCODED_TOGETHER"} & set(vars(module)):
            patch.setattr(module, name, 7)


@given(st.lists(st.lists(st.integers(0, 4000), min_size=1, max_size=5), max_size=6))
def test_arrays_come_back_as_they_were(groups):
    rng, overflow = np.random.default_rng(0), Overflow()
    arrays = [[rng.random((count, 3), np.float32) for count in group] for group in groups]
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        joined = [overflow.concatenate(group) for group in arrays]
    del overflow
    mapped.release_pages()
    for found, group in zip(joined, arrays, strict=True):
        assert np.array_equal(found, np.concatenate(group))
        assert found.flags.writeable == (found.size == 0)


def test_reading_cutting_and_indexing(example_folder, tmp_path, monkeypatch):
    files = sorted((example_folder / "files").iterdir())[::-6]

    def results(folder):
        folder.mkdir()
        read_structures(files[3:], cache=folder / "cache.npz", threads=1)
        whole = read_structures(files, cache=folder / "cache.npz", threads=1)
        whole.write(tmp_path / "table.parquet")
        build_index(files[:12], folder / "index", threads=1)
        index = build_index(tmp_path / "table.parquet", folder / "index", drop=True, threads=1)
        residues = index.residues(index.encoding_of)
        tables = [
            whole.table,
            whole.require_length(80).table,
            read_structures(folder / "index", plddt="yes", exclude="1a*").table,
            read_structures(tmp_path / "table.parquet", domains="auto", threads=1).table,
            find_domains(whole, threads=1).table,
        ]
        return tables, index.digest, residues.vectors.tobytes()

    wanted = results(tmp_path / "small")
    shrink(monkeypatch)
    assert results(tmp_path / "large") == wanted
