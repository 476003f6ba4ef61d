"""LFF profiles: making them from structures or from counts, and their table."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.types import Float32s, PathLike
from foldlex.io.columns import vector_column, vectors_of
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import (
    Provenance,
    TableKind,
    open_parquet,
    read_provenance,
    side_table_path,
    side_tables,
    table_batches,
    table_writer,
    write_table,
)
from foldlex.lff.codebook import (
    CODEBOOK,
    Codebook,
    CodebookSource,
    as_codebook,
    codebook_for,
    learn_medoids,
)
from foldlex.lff.counts import COUNTS, Counts, CountTables, count_patterns
from foldlex.lff.sampling import sample_windows, with_windows
from foldlex.lff.settings import DEFAULTS, CodebookSettings
from foldlex.structures.collection import Structures
from foldlex.structures.schema import SKIPPED, skipped_table
from foldlex.structures.sources import Source, as_structures

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

PROFILES = TableKind("profiles", COUNTS.schema.append(pa.field("profile", pa.list_(pa.float32()))))


@dataclass(frozen=True, eq=False)
class Profiles:
    """LFF profiles: a row of normalised pattern counts for each structure."""

    counts: Counts
    values: Float32s  # (structures, K)
    codebook_digest: str
    codebook: Codebook | None = None  # None if they were read from a table without it.
    skipped: pa.Table = field(default_factory=lambda: skipped_table([]))

    @classmethod
    def from_counts(cls, counts: Counts, codebook: Codebook) -> "Profiles":
        """The profiles of these counts."""
        return cls(counts, codebook.normalise(counts), codebook.digest, codebook)

    @property
    def ids(self) -> list[str]:
        """The structures, row for row."""
        return self.counts.ids

    @property
    def provenance(self) -> Provenance:
        """What a table that is made from these profiles must record."""
        return {"codebook": self.codebook_digest, "medoids": self.counts.medoids}

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Profiles: {len(self):,} structures by {self.values.shape[1]} patterns>"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each structure, by id, and a column for each pattern, from 1."""
        import pandas as pd

        patterns = pd.RangeIndex(1, self.values.shape[1] + 1, name="pattern")
        return pd.DataFrame(self.values, pd.Index(self.ids, name="id"), patterns)

    def write(self, path: PathLike) -> None:
        """Write them as a table. Only Parquet can be read back."""
        _write_batches([self], Path(path), self.provenance)


ProfileSource: TypeAlias = "Profiles | Source"


def profile_structures(
    source: Source,
    codebook: CodebookSource = None,
    settings: CodebookSettings = DEFAULTS,
    *,
    threads: int | None = None,
    beside: PathLike | None = None,
) -> Profiles:
    """Profile structures with `codebook`, or with one learnt from them as `settings` says.

    `source` is one or more paths, `Structures`, a data frame with `id`, `sequence` and `ca`, or
    a dict of (L, 3) Cα coordinates by id. Chains too short for a window go to `skipped`.

    If `beside` names an output table, what was skipped (``.skipped``) and a newly learnt codebook
    (``.codebook.parquet``) are written next to it.
    """
    if codebook is not None and settings != DEFAULTS:
        raise InputError("a codebook is used as it is, so settings for learning one do not apply")
    codebook_path = None
    if beside:
        side_outputs = side_tables(Path(beside), {"skipped": SKIPPED})
        if codebook is None:
            codebook_path = Path(beside).with_suffix(".codebook.parquet")
            side_outputs[codebook_path] = CODEBOOK.recognises
        check_outputs([beside], side_outputs)

    codebook = as_codebook(codebook)
    shape = settings.shape if codebook is None else codebook.medoids.shape
    structures = with_windows(as_structures(source, threads), shape.size)
    if codebook is None:
        codebook, counts = _learn_and_count(structures, settings, threads)
    else:
        counts = count_patterns(structures, codebook.medoids, threads)

    if beside:
        write_table(structures.skipped, side_table_path(Path(beside), "skipped"), SKIPPED)
    if codebook_path:
        codebook.write(codebook_path)
        log.info("Wrote the codebook to %s", codebook_path)
    return replace(Profiles.from_counts(counts, codebook), skipped=structures.skipped)


def learn_codebook(
    source: Source, settings: CodebookSettings = DEFAULTS, *, threads: int | None = None
) -> Codebook:
    """Learn a codebook: patterns from a sample of the structures, divisors and axes from all."""
    structures = with_windows(as_structures(source, threads), settings.window)
    return _learn_and_count(structures, settings, threads)[0]


def normalise_counts(counts: Sequence[Path], medoids: Path, output: Path) -> Codebook:
    """Write the profiles of some tables of counts, a batch at a time, and return their codebook.

    `medoids` is a codebook, which is used as it is, or a table of medoids to fit one to.
    """
    batches = CountTables(counts)
    codebook = codebook_for(batches, medoids)
    provenance = {"codebook": codebook.digest, "medoids": codebook.medoids.digest}
    _write_batches((Profiles.from_counts(batch, codebook) for batch in batches), output, provenance)
    return codebook


def as_profiles(
    source: ProfileSource,
    codebook: CodebookSource = None,
    threads: int | None = None,
    beside: PathLike | None = None,
) -> Profiles:
    """`Profiles` as they are, from their table, or from structures by `profile_structures`."""
    if isinstance(source, Profiles):
        return source
    if table := profile_table_path(source):
        return read_profiles(table, codebook)
    return profile_structures(source, codebook, threads=threads, beside=beside)


def profile_table_path(source: ProfileSource) -> Path | None:
    """`source` as a path, if it names a table of profiles."""
    if not isinstance(source, str | os.PathLike):
        return None
    # Unlike Path's, this isfile allows text that cannot be a path, such as a whole PDB file.
    is_table = os.path.isfile(source) and PROFILES.recognises(Path(source))  # noqa: PTH113
    return Path(source) if is_table else None


def read_profiles(path: PathLike, codebook: CodebookSource = None) -> Profiles:
    """The profiles in a Parquet table. To map them, name the codebook that made them too."""
    # Read as one table, a million would take three times their size.
    batches = profile_batches(Path(path), codebook)
    first, ids = next(batches), list[str]()
    with open_parquet(Path(path)) as file:
        shape = file.metadata.num_rows, first.values.shape[1]
    lengths = np.empty(shape[0], np.int32)
    counts, values = np.empty(shape, np.int64), np.empty(shape, np.float32)
    for batch in chain([first], batches):
        rows = slice(len(ids), len(ids) + len(batch))
        if len(batch):
            if {batch.values.shape[1], batch.counts.values.shape[1]} != {shape[1]}:
                raise InputError(f"the profiles of {path} differ in length")
            lengths[rows], counts[rows] = batch.counts.lengths, batch.counts.values
            values[rows] = batch.values
            ids += batch.ids
    return replace(first, counts=Counts(ids, lengths, counts, first.counts.medoids), values=values)


def profile_batches(path: Path, codebook: CodebookSource) -> Iterator[Profiles]:
    """`read_profiles`, a few thousand at a time. An empty table gives one empty batch."""
    provenance = read_provenance(path, PROFILES)
    book = _checked_codebook(path, provenance, codebook)
    tables = table_batches(path, PROFILES)
    first = next(tables, PROFILES.schema.empty_table())
    return (_from_table(table, provenance, book) for table in chain([first], tables))


def _write_batches(batches: Iterable[Profiles], path: Path, provenance: Provenance) -> None:
    with table_writer(path, PROFILES, provenance) as append:
        for batch in batches:
            append(batch.counts.to_table().append_column("profile", vector_column(batch.values)))


def _checked_codebook(
    path: PathLike, provenance: Provenance, codebook: CodebookSource
) -> Codebook | None:
    book = as_codebook(codebook)
    if book is not None and book.digest != provenance["codebook"]:
        raise InputError(f"{path} was made with another codebook than {codebook}")
    return book


def _from_table(table: pa.Table, provenance: Provenance, book: Codebook | None) -> Profiles:
    counts = Counts.from_table(table, provenance["medoids"])
    values = vectors_of(table["profile"], np.float32)
    if book is not None:  # A table without rows does not show how wide they would be.
        values = values.reshape(len(table), len(book))
    return Profiles(counts, values, provenance["codebook"], book)


def _learn_and_count(
    structures: Structures, settings: CodebookSettings, threads: int | None
) -> tuple[Codebook, Counts]:
    medoids, learnt = learn_medoids(sample_windows(structures, settings), settings, threads)
    counts = count_patterns(structures, medoids, threads)
    return Codebook.fit(medoids, counts, learnt), counts
