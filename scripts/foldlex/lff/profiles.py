"""Structures to LFF profiles."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.io.batches import table_batches
from foldlex.io.tables import Provenance, TableKind, read_provenance, read_table, table_writer
from foldlex.lff.codebook import Codebook, read_codebook
from foldlex.lff.columns import holds, vector_column, vectors_of
from foldlex.lff.counting import COUNTS, Counts, count_patterns
from foldlex.lff.inputs import with_windows
from foldlex.lff.sampling import sample_windows
from foldlex.lff.settings import DEFAULTS, CodebookSettings
from foldlex.structures.collection import Structures
from foldlex.structures.schema import skipped_table
from foldlex.structures.sources import Source, as_structures

if TYPE_CHECKING:
    import pandas as pd

PROFILES = TableKind("profiles", COUNTS.schema.append(pa.field("profile", pa.list_(pa.float32()))))


@dataclass(frozen=True, eq=False)
class Profiles:
    """One row of normalised pattern counts for each structure."""

    counts: Counts
    values: NDArray[np.float32]  # (structures, K)
    codebook_digest: str
    codebook: Codebook | None = None  # None if they were read from a table without it.
    skipped: pa.Table = field(default_factory=lambda: skipped_table([]))

    @classmethod
    def from_counts(cls, counts: Counts, codebook: Codebook) -> "Profiles":
        return cls(counts, codebook.normalise(counts), codebook.digest, codebook)

    @property
    def ids(self) -> list[str]:
        return self.counts.ids

    @property
    def provenance(self) -> Provenance:
        return {"codebook": self.codebook_digest, "medoids": self.counts.medoids}

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Profiles: {len(self):,} structures by {self.values.shape[1]} patterns>"

    def to_frame(self) -> "pd.DataFrame":
        """Structures by id down, patterns from 1 across."""
        import pandas as pd

        patterns = pd.RangeIndex(1, self.values.shape[1] + 1, name="pattern")
        return pd.DataFrame(self.values, pd.Index(self.ids, name="id"), patterns)

    def write(self, path: str | os.PathLike[str]) -> None:
        write_profiles([self], Path(path), self.provenance)


ProfileSource: TypeAlias = "Profiles | Source"


def write_profiles(batches: Iterable[Profiles], path: Path, provenance: Provenance) -> None:
    with table_writer(path, PROFILES, provenance) as append:
        for batch in batches:
            append(batch.counts.to_table().append_column("profile", vector_column(batch.values)))


def profile_structures(
    source: Source,
    codebook: Codebook | str | os.PathLike[str] | None = None,
    settings: CodebookSettings = DEFAULTS,
    *,
    threads: int | None = None,
) -> Profiles:
    """Profile structures with `codebook`, or with one learnt from them as `settings` says.

    `source` is one or more paths, `Structures`, a data frame with `id`, `sequence` and `ca`, or
    a dict of (L, 3) Cα coordinates by id. Chains too short for a window go to `skipped`.
    """
    if codebook is not None and settings != DEFAULTS:
        raise InputError("a codebook is used as it is, so settings for learning one do not apply")
    if codebook is not None and not isinstance(codebook, Codebook):
        codebook = read_codebook(codebook)
    shape = settings.shape if codebook is None else codebook.medoids.shape
    structures = with_windows(as_structures(source, threads), shape.size)
    if codebook is None:
        codebook, counts = _learn_and_count(structures, settings, threads)
    else:
        counts = count_patterns(structures, codebook.medoids, threads)
    return replace(Profiles.from_counts(counts, codebook), skipped=structures.skipped)


def as_profiles(
    source: ProfileSource, codebook: Codebook | None = None, threads: int | None = None
) -> Profiles:
    """Profiles as they are or from their table; or those of structures, by any `codebook`."""
    if isinstance(source, Profiles):
        return source
    if isinstance(source, str | os.PathLike) and holds(Path(source), PROFILES):
        return read_profiles(source)
    return profile_structures(source, codebook, threads=threads)


def learn_codebook(
    source: Source, settings: CodebookSettings = DEFAULTS, *, threads: int | None = None
) -> Codebook:
    """Patterns from a sample of the structures, with divisors and axes from all of them."""
    structures = with_windows(as_structures(source, threads), settings.window)
    return _learn_and_count(structures, settings, threads)[0]


def read_profiles(
    path: str | os.PathLike[str], codebook: str | os.PathLike[str] | None = None
) -> Profiles:
    """Profiles from Parquet. To map them, name the codebook that made them too."""
    table, provenance = read_table(Path(path), PROFILES)
    return _from_table(table, provenance, _codebook_of(path, provenance, codebook))


def profile_batches(path: Path, codebook: Path | None) -> Iterator[Profiles]:
    """`read_profiles`, a few thousand at a time."""
    provenance = read_provenance(path, PROFILES)
    book = _codebook_of(path, provenance, codebook)
    return (_from_table(table, provenance, book) for table in table_batches(path, PROFILES))


def _codebook_of(
    path: str | os.PathLike[str], provenance: Provenance, codebook: str | os.PathLike[str] | None
) -> Codebook | None:
    book = None if codebook is None else read_codebook(codebook)
    if book is not None and book.digest != provenance["codebook"]:
        raise InputError(f"{path} was made with another codebook than {codebook}")
    return book


def _from_table(table: pa.Table, provenance: Provenance, book: Codebook | None) -> Profiles:
    counts = Counts.from_table(table, provenance["medoids"])
    return Profiles(counts, vectors_of(table["profile"], np.float32), provenance["codebook"], book)


def _learn_and_count(
    structures: Structures, settings: CodebookSettings, threads: int | None
) -> tuple[Codebook, Counts]:
    from foldlex.lff.learning import learn_medoids

    medoids, learnt = learn_medoids(sample_windows(structures, settings), settings, threads)
    counts = count_patterns(structures, medoids, threads)
    return Codebook.fit(medoids, counts, learnt), counts
