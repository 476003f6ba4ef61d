"""What a profile depends on: the patterns, their divisors and the axes of the map."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from foldlex.core.errors import InputError
from foldlex.io.batches import BATCH_ROWS
from foldlex.io.columns import number_column, numbers_of
from foldlex.io.tables import Provenance, TableKind, read_table, write_table
from foldlex.lff.columns import holds
from foldlex.lff.counting import Counts
from foldlex.lff.window_set import MEDOIDS, WINDOW_SCHEMA, WindowSet

if TYPE_CHECKING:
    import pandas as pd

AXES = ("axis1", "axis2", "axis3")
CODEBOOK = TableKind(
    "codebook",
    pa.schema(
        [
            ("pattern", pa.int32()),
            *WINDOW_SCHEMA,
            *((name, pa.float64()) for name in ("divisor", *AXES)),
        ]
    ),
)
_NEGLIGIBLE = 1e-10  # An axis with a smaller share of the scatter is rounding error.


@dataclass(frozen=True, eq=False)
class Codebook:
    """Profiles made with one codebook can be compared, and lie on one map."""

    medoids: WindowSet
    divisors: NDArray[np.float64]  # (K,) each pattern's norm over the first structures' counts
    axes: NDArray[np.float64]  # (K, 3) right singular vectors, which are the patterns' places
    learnt: Provenance  # How the medoids were chosen, and each of CLARA's samples' quality.

    @classmethod
    def fit(
        cls, medoids: WindowSet, counts: Counts | Iterable[Counts], learnt: Provenance
    ) -> "Codebook":
        """Take the divisors and axes from `counts`, whole or in batches."""
        products = np.zeros((len(medoids), len(medoids)))
        with threadpool_limits(1):  # The same bits for any number of cores, or of shards.
            for batch in [counts] if isinstance(counts, Counts) else counts:
                _check_medoids(batch, medoids)
                for top in range(0, len(batch.values), BATCH_ROWS):
                    values = batch.values[top : top + BATCH_ROWS].astype(np.float64)
                    products += values.T @ values
            divisors = np.sqrt(products.diagonal())
            axes = _leading_axes(_divide(products, np.outer(divisors, divisors)))
        return cls(medoids, divisors, axes, learnt)

    def __len__(self) -> int:
        return len(self.medoids)

    def __repr__(self) -> str:
        return f"<Codebook {self.digest}: {len(self)} patterns>"

    @cached_property
    def digest(self) -> str:
        content = self.medoids.digest.encode() + self.divisors.astype("<f8").tobytes()
        return hashlib.blake2b(content, digest_size=8).hexdigest()

    def normalise(self, counts: Counts) -> NDArray[np.float32]:
        """(structures, K) profiles; a pattern that the first structures lacked gets 0."""
        _check_medoids(counts, self.medoids)
        return _divide(counts.values, self.divisors).astype(np.float32)

    def to_table(self) -> pa.Table:
        columns = [
            number_column(np.arange(1, len(self) + 1, dtype=np.int32)),
            *self.medoids.to_table().columns,
            *map(number_column, (self.divisors, *self.axes.T)),
        ]
        return pa.Table.from_arrays(columns, schema=CODEBOOK.schema)

    def to_frame(self) -> "pd.DataFrame":
        return self.to_table().to_pandas()

    def write(self, path: str | os.PathLike[str]) -> None:
        provenance = {**self.medoids.provenance, "codebook": self.digest, "learnt": self.learnt}
        write_table(self.to_table(), Path(path), CODEBOOK, provenance)


def read_codebook(path: str | os.PathLike[str]) -> Codebook:
    table, provenance = read_table(Path(path), CODEBOOK)
    axes = np.stack([numbers_of(table[axis]) for axis in AXES], axis=1)
    medoids = WindowSet.from_table(table, provenance)
    return Codebook(medoids, numbers_of(table["divisor"]), axes, provenance.get("learnt", {}))


def read_medoids(path: Path) -> WindowSet:
    """The medoids of a codebook, or of a table of medoids."""
    if holds(path, CODEBOOK):
        return read_codebook(path).medoids
    return WindowSet.read(path, MEDOIDS)[0]


def codebook_for(counts: Iterable[Counts], path: Path) -> Codebook:
    """The codebook at `path` as it is, or the medoids there fitted to `counts`."""
    if holds(path, CODEBOOK):
        return read_codebook(path)
    medoids, provenance = WindowSet.read(path, MEDOIDS)
    return Codebook.fit(medoids, counts, provenance["learnt"])


def _check_medoids(counts: Counts, medoids: WindowSet) -> None:
    if counts.medoids != medoids.digest:
        raise InputError("the counts were made with other medoids")


def _leading_axes(products: NDArray[np.float64]) -> NDArray[np.float64]:
    """From PᵀP, P's first three right singular vectors, each with its largest entry positive.

    Axes beyond the rank of P are zero.
    """
    scatter, vectors = np.linalg.eigh(products)
    axes = np.zeros((len(products), len(AXES)))
    rank = min(len(AXES), np.count_nonzero(scatter > _NEGLIGIBLE * scatter[-1]))
    for axis, vector in enumerate(vectors.T[::-1][:rank]):
        axes[:, axis] = vector * np.sign(vector[np.abs(vector).argmax()])
    return axes


def _divide(counts: np.ndarray, divisors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.divide(counts, divisors, out=np.zeros(counts.shape), where=divisors > 0)
