"""Result tables: Parquet, TSV or CSV, with a declared schema and their provenance."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from foldlex.core.errors import InputError
from foldlex.core.parallel import batches_of
from foldlex.core.version import __version__
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import cell_column
from foldlex.io.outputs import Recogniser, check_replaceable, head_of

METADATA_KEY = b"foldlex"
PARQUET_SUFFIXES = (".parquet", ".pq")
TSV_SUFFIXES = (".tsv", ".tab", ".txt")
TEXT_SUFFIXES = (*TSV_SUFFIXES, ".csv")

BATCH_ROWS = 4096
_REMAKE = "if a run made it, delete it and run again"

Provenance = Mapping[str, Any]


@dataclass(frozen=True)
class TableKind:
    """The columns that every table of one kind has; a table may carry further ones."""

    name: str
    schema: pa.Schema
    version: int = 1
    further: tuple[str, ...] = ("*",)  # Shell patterns for the further columns that foldlex writes.

    def conform(self, table: pa.Table) -> pa.Table:
        """`table` with the declared columns first, in the declared types."""
        extra = [field for field in table.schema if field.name not in self.schema.names]
        schema = pa.schema([*self.schema, *extra])
        table = table.select(schema.names).replace_schema_metadata()
        return table if table.schema == schema else table.cast(schema)

    def recognises(self, path: Path) -> bool:
        """Whether a file is a table of this kind: by its metadata if Parquet, else by its header.

        The header may lack some columns that a later release added. With a column that foldlex
        never writes, such as someone's notes, the file has become the user's.
        """
        if path.suffix.lower() in PARQUET_SUFFIXES:
            with suppress(InputError):
                return stated_provenance(path).get("kind") == self.name
            return False
        header = head_of(path).partition(b"\n")[0].decode(errors="replace")
        names, declared = header.split(_separator(path)), self.schema.names
        if names[: len(declared)] == declared:
            others = names[len(declared) :]
            return all(any(fnmatchcase(name, each) for each in self.further) for name in others)
        return names == [name for name in declared if name in names] and (
            len(names) > max(2, len(declared) / 2)
        )


def check_table_path(path: Path) -> None:
    """Refuse a name that tells no format, before any work is spent on its table."""
    if path.suffix.lower() not in PARQUET_SUFFIXES + TEXT_SUFFIXES:
        raise InputError(f"{path}: a table's name must end in .parquet, .tsv or .csv")


def side_table_path(path: Path, name: str) -> Path:
    """Where a table that goes with `path` is written.

    >>> side_table_path(Path("hits.tsv"), "repeats").name
    'hits.repeats.tsv'
    """
    return path.with_name(f"{path.stem}.{name}{path.suffix}")


def side_tables(path: Path, kinds: Mapping[str, TableKind]) -> dict[Path, Recogniser]:
    """The tables of these names beside `path`, as the `implied` outputs of `check_outputs`."""
    return {side_table_path(path, name): kind.recognises for name, kind in kinds.items()}


@contextmanager
def table_writer(
    path: Path, kind: TableKind, provenance: Provenance | None = None
) -> Iterator[Callable[[pa.Table], None]]:
    """A function that appends rows to `path`; the file appears only once the block succeeds.

    `provenance` (settings, the id of the model or codebook) goes into Parquet's metadata.
    """
    check_table_path(path)
    check_replaceable(path, kind.recognises)
    record = {"kind": kind.name, "format": kind.version, "version": __version__}
    metadata = {METADATA_KEY: json.dumps({**record, **(provenance or {})}, sort_keys=True)}
    writer = None

    def append(table: pa.Table) -> None:
        nonlocal writer
        table = kind.conform(table)
        if writer is None:
            writer = _open_writer(partial, path, table.schema.with_metadata(metadata))
        writer.write_table(table)

    with atomic_path(path) as partial:
        try:
            yield append
            if writer is None:
                append(pa.Table.from_batches([], kind.schema))
        finally:
            if writer is not None:
                writer.close()


def _open_writer(partial: Path, path: Path, schema: pa.Schema) -> Any:
    if path.suffix.lower() in PARQUET_SUFFIXES:
        texts = [field.name for field in schema if field.type == pa.string()]
        return pq.ParquetWriter(partial, schema, use_dictionary=texts, write_page_checksum=True)
    from foldlex.io.tsv import TsvWriter

    return TsvWriter(partial, schema, _separator(path))


def _separator(path: Path) -> str:
    return "," if path.suffix.lower() == ".csv" else "\t"


def write_table(
    table: pa.Table, path: Path, kind: TableKind, provenance: Provenance | None = None
) -> None:
    """Write `table` whole, as Parquet, TSV or CSV by the extension of `path`."""
    with table_writer(path, kind, provenance) as append:
        append(table)


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Damage that is met while the file is open raises `InputError`."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):  # It is missing or not readable, rather than damaged.
            raise InputError(f"{path} cannot be read as Parquet: {error}") from error
        cause = str(error).strip().rstrip(".")
        raise InputError(f"{path} cannot be read as Parquet: {cause}; {_REMAKE}") from error


def read_parquet(path: Path, columns: list[str] | None = None) -> pa.Table:
    """Any Parquet file, or those of `columns` that it has."""
    with open_parquet(path) as file:
        return file.read(columns)


def read_table(path: Path, kind: TableKind) -> tuple[pa.Table, dict[str, Any]]:
    """A Parquet table that foldlex wrote, and its provenance."""
    provenance = read_provenance(path, kind)
    try:
        return kind.conform(read_parquet(path)), provenance
    except (KeyError, pa.ArrowException) as error:
        raise InputError(
            f"{path} lacks the columns of a {kind.name} table ({error}); {_REMAKE}"
        ) from error


def stated_provenance(path: Path) -> dict[str, Any]:
    """The record in a Parquet file of any kind, which is empty unless foldlex wrote the file."""
    with open_parquet(path) as file:
        text = (file.schema_arrow.metadata or {}).get(METADATA_KEY)
    if text is None:
        return {}
    with suppress(ValueError, RecursionError):
        match record := json.loads(text):
            case {"kind": str(), "format": int(), "version": str()}:
                return record
    raise InputError(f"{path} is damaged: its record of how it was made cannot be read; {_REMAKE}")


def read_provenance(path: Path, kind: TableKind) -> dict[str, Any]:
    """How a table was made; raises `InputError` unless foldlex wrote it as one of this `kind`."""
    if path.suffix.lower() in TEXT_SUFFIXES:
        raise InputError(f"{path}: this {kind.name} table is needed as Parquet, with its metadata")
    provenance = stated_provenance(path)
    if provenance.get("kind") != kind.name:
        found = f"a {provenance['kind']} table" if provenance else "not written by foldlex"
        raise InputError(f"{path} is {found}; a {kind.name} table is needed here")
    if provenance["format"] > kind.version:
        raise InputError(f"{path} was written by foldlex {provenance['version']}; upgrade to it")
    return provenance


def table_batches(path: Path, kind: TableKind, part: int = 1, parts: int = 1) -> Iterator[pa.Table]:
    """A table's rows in batches: all of them, or the `part`-th of `parts` equal shares."""
    read_provenance(path, kind)
    with open_parquet(path) as file:
        first, last = (file.metadata.num_rows * k // parts for k in (part - 1, part))
        stop = 0
        for group in range(file.num_row_groups):
            top, stop = stop, stop + file.metadata.row_group(group).num_rows
            if first < stop and top < last:
                for batch in file.iter_batches(BATCH_ROWS, [group]):
                    if rows := batch[max(0, first - top) : max(0, last - top)]:
                        yield kind.conform(pa.Table.from_batches([rows]))
                    top += len(batch)


def column_batches(path: Path, columns: list[str], rows: int = 1_000_000) -> Iterator[pa.Table]:
    """Any Parquet file in batches of up to `rows`, with those of `columns` that it has."""
    with open_parquet(path) as file:
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(rows, [group], columns, use_threads=False):
                yield pa.Table.from_batches([batch])


def large_batches(path: Path, columns: list[str], min_rows: int) -> Iterator[pa.Table]:
    """`column_batches`, joined until each but the last has `min_rows`.

    To look a batch's ids up, Arrow first hashes all the known ids. Batches that are far shorter
    than that list would make one pass over the file quadratic.
    """
    return map(pa.concat_tables, batches_of(column_batches(path, columns), len, min_rows))


def in_even_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows in batches of `BATCH_ROWS`, however they were cut before."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) >= BATCH_ROWS:
            yield held[:BATCH_ROWS]
            held = held[BATCH_ROWS:]
    if held:
        yield held


def table_of(rows: Iterable[Mapping[str, Any]], kind: TableKind) -> pa.Table:
    """A small table from its rows. Absent cells and NaN are null; further columns come last."""
    rows = list(rows)
    types = dict(zip(kind.schema.names, kind.schema.types, strict=True))
    names = dict.fromkeys([*types, *(name for row in rows for name in row)])
    columns = {name: [row.get(name) for row in rows] for name in names}
    return pa.table({name: cell_column(cells, types.get(name)) for name, cells in columns.items()})
