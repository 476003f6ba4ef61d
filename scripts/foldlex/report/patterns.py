"""What the page needs of the LFF profiles, read a batch at a time."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldlex.core.types import Float32s, Rows
from foldlex.io.tables import open_parquet
from foldlex.lff.codebook import Codebook, read_codebook
from foldlex.lff.profiles import profile_batches


class PatternUse(NamedTuple):
    """A run's profiles, with only the totals of their counts."""

    codebook: Codebook
    ids: list[str]
    values: Float32s  # (structures, K)
    windows: Rows  # (K,) how many windows each pattern has
    structures: Rows  # (K,) how many structures have any


def read_pattern_use(profiles: Path, codebook: Path) -> PatternUse | None:
    """Read a table of profiles, and the codebook that made them; None if no chain has one."""
    book, ids = read_codebook(codebook), list[str]()
    with open_parquet(profiles) as file:
        values = np.empty((file.metadata.num_rows, len(book)), np.float32)
    if not len(values):
        return None
    windows, structures = np.zeros((2, len(book)), np.int64)
    for batch in profile_batches(profiles, book):
        values[len(ids) : len(ids) + len(batch)] = batch.values
        ids += batch.ids
        windows += batch.counts.values.sum(axis=0, dtype=np.int64)
        structures += np.count_nonzero(batch.counts.values, axis=0)
    return PatternUse(book, ids, values, windows, structures)
