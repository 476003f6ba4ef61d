"""The codebook: the patterns that profiles count, their divisors, and the axes of the map."""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from foldlex.core.errors import InputError
from foldlex.core.types import Float32s, Float64s, PathLike
from foldlex.io.columns import number_column, numbers_of
from foldlex.io.tables import BATCH_ROWS, Provenance, TableKind, read_table, write_table
from foldlex.lff.counts import Counts
from foldlex.lff.settings import DEFAULTS, MAX_PAM_WINDOWS, CodebookSettings
from foldlex.lff.window_set import MEDOIDS, WINDOW_SCHEMA, WindowSet

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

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
    """K patterns (medoid windows), each with a divisor and with coordinates on the map.

    Only profiles that were made with one codebook can be compared, or lie on one map.
    """

    medoids: WindowSet
    divisors: Float64s  # (K,) each pattern's norm over the first structures' counts
    axes: Float64s  # (K, 3) right singular vectors, the patterns' coordinates
    learnt: Provenance  # How the medoids were chosen, and the quality of each of CLARA's samples.

    @classmethod
    def fit(
        cls, medoids: WindowSet, counts: Counts | Iterable[Counts], learnt: Provenance
    ) -> "Codebook":
        """A codebook of these medoids, with divisors and axes from `counts` or its batches."""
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
        """A hash of the patterns and divisors, which tables of profiles record."""
        content = self.medoids.digest.encode() + self.divisors.astype("<f8").tobytes()
        return hashlib.blake2b(content, digest_size=8).hexdigest()

    def normalise(self, counts: Counts) -> Float32s:
        """(structures, K) profiles; a pattern that the first structures lacked gets 0."""
        _check_medoids(counts, self.medoids)
        return _divide(counts.values, self.divisors).astype(np.float32)

    def to_table(self) -> pa.Table:
        """The columns of `CODEBOOK`."""
        columns = [
            number_column(np.arange(1, len(self) + 1, dtype=np.int32)),
            *self.medoids.to_table().columns,
            *map(number_column, (self.divisors, *self.axes.T)),
        ]
        return pa.Table.from_arrays(columns, schema=CODEBOOK.schema)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each pattern."""
        return self.to_table().to_pandas()

    def write(self, path: PathLike) -> None:
        """Write it as a table. Only Parquet can be read back."""
        provenance = {**self.medoids.provenance, "codebook": self.digest, "learnt": self.learnt}
        write_table(self.to_table(), Path(path), CODEBOOK, provenance)


CodebookSource: TypeAlias = Codebook | PathLike | None


def learn_medoids(
    sample: WindowSet, settings: CodebookSettings = DEFAULTS, threads: int | None = None
) -> tuple[WindowSet, Provenance]:
    """The patterns among sampled windows, from the most compact on, and how they were learnt.

    A sample with fewer different windows than `settings.patterns` gives fewer medoids.
    """
    from foldlex.methods.medoids import clara, pam

    count = min(settings.patterns, len(sample))
    if not count:
        return sample, {}
    if settings.method == "clara":
        found = clara(
            sample.values,
            count,
            samples=settings.samples,
            sample_size=settings.sample_size,
            seed=settings.seed,
            threads=threads,
        )
    elif len(sample) <= MAX_PAM_WINDOWS:
        found = pam(sample.values, count, seed=settings.seed)
    else:
        raise InputError(f"pam takes at most {MAX_PAM_WINDOWS:,} windows; use clara")
    distinct, first = np.unique(sample.values[found.rows], axis=0, return_index=True)
    rows = found.rows[first[np.argsort(distinct.mean(axis=1), kind="stable")]]
    if len(rows) < settings.patterns:
        log.warning("The windows give only %d different patterns", len(rows))
    log.info(
        "Learnt %d patterns from %s windows; mean distance to the nearest %.2f Å (samples: %s)",
        len(rows),
        f"{len(sample):,}",
        found.quality,
        ", ".join(f"{quality:.2f}" for quality in found.sample_qualities),
    )
    record = {
        "method": settings.method,
        "seed": int(settings.seed),
        "proteins": len(set(sample.ids)),
        "windows": len(sample),
        "sample_size": found.sample_size,
        "sample_qualities": list(found.sample_qualities),
    }
    return sample.take(rows), record


def as_codebook(source: CodebookSource) -> Codebook | None:
    """A codebook as it is, or read from its table."""
    return source if source is None or isinstance(source, Codebook) else read_codebook(source)


def read_codebook(path: PathLike) -> Codebook:
    """The codebook in a Parquet table."""
    table, provenance = read_table(Path(path), CODEBOOK)
    axes = np.stack([numbers_of(table[axis]) for axis in AXES], axis=1)
    medoids = WindowSet.from_table(table, provenance)
    return Codebook(medoids, numbers_of(table["divisor"]), axes, provenance.get("learnt", {}))


def read_medoids(path: Path) -> WindowSet:
    """The medoids of a codebook, or of a table of medoids."""
    if CODEBOOK.recognises(path):
        return read_codebook(path).medoids
    return WindowSet.read(path, MEDOIDS)[0]


def codebook_for(counts: Iterable[Counts], path: Path) -> Codebook:
    """The codebook at `path` as it is, or the medoids there fitted to `counts`."""
    if CODEBOOK.recognises(path):
        return read_codebook(path)
    medoids, provenance = WindowSet.read(path, MEDOIDS)
    return Codebook.fit(medoids, counts, provenance["learnt"])


def _check_medoids(counts: Counts, medoids: WindowSet) -> None:
    if counts.medoids != medoids.digest:
        raise InputError("the counts were made with other medoids")


def _leading_axes(products: Float64s) -> Float64s:
    """From PᵀP, P's first three right singular vectors, each with its largest entry positive.

    Axes beyond the rank of P are zero.
    """
    scatter, vectors = np.linalg.eigh(products)
    axes = np.zeros((len(products), len(AXES)))
    rank = min(len(AXES), np.count_nonzero(scatter > _NEGLIGIBLE * scatter.max(initial=0)))
    for axis, vector in enumerate(vectors.T[::-1][:rank]):
        axes[:, axis] = vector * np.sign(vector[np.abs(vector).argmax()])
    return axes


def _divide(counts: np.ndarray, divisors: Float64s) -> Float64s:
    return np.divide(counts, divisors, out=np.zeros(counts.shape), where=divisors > 0)
