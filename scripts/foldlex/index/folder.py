"""The files of an index: a record, the table of members, and a store of encodings and scores."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike, Rows
from foldlex.encoder.model import Model
from foldlex.index.index import Index, StoredMembers
from foldlex.index.scores import score_files_in
from foldlex.index.store import Encodings, Shard, shards_in
from foldlex.index.vectors import StoredVectors, vector_files_in
from foldlex.io.atomic import atomic_path
from foldlex.io.ownership import INDEX_MARKER
from foldlex.io.packs import Pack, table_arrays, write_pack
from foldlex.structures.collection import Structures
from foldlex.structures.packing import PACKED_SCHEMA, packed
from foldlex.structures.schema import SKIPPED
from foldlex.structures.sources import is_in_memory

FORMAT = 3
STORE, SKIPPED_FILE = "store", "skipped.parquet"
READING_CACHE, NEXT_READING_CACHE = "reading.npz", ".foldlex-reading.npz"
_MEMBERS_NAME = re.compile(r"structures-[0-9a-f]{16}\.pack")
_UNREADABLE = (OSError, ValueError, KeyError, TypeError)


class Record(NamedTuple):
    """The content of foldlex-index.json."""

    format: int
    model: str  # The id of the model that it was made with.
    structures: str  # The name of the members' file.
    encoder: str | None = None  # That model's `encoder_id`. Format 2 does not say.


def is_path(source: Any) -> TypeGuard[PathLike]:
    """Whether `source` is one path, and not the text of a structure or any other input."""
    return isinstance(source, str | os.PathLike) and not is_in_memory(source)


def is_index(source: object) -> TypeGuard[PathLike]:
    """Whether `source` is the path of an index's folder."""
    return is_path(source) and Path(source, INDEX_MARKER).is_file()


def read_record(folder: Path) -> Record:
    """The record of the index in `folder`. Raises `InputError` if there is none to be used."""
    refuse_later_format(folder)
    try:
        return Record(**json.loads((folder / INDEX_MARKER).read_bytes()))
    except _UNREADABLE as error:
        raise InputError(f"{folder} is not an index, or is damaged; run foldlex index") from error


def refuse_later_format(folder: Path) -> None:
    """Raise `InputError` if a later release wrote the index in `folder`."""
    version = FORMAT
    with suppress(*_UNREADABLE):
        version = int(json.loads((folder / INDEX_MARKER).read_bytes())["format"])
    if version > FORMAT:
        raise InputError(f"the index {folder} was written by a later foldlex; upgrade to use it")


def read_members(folder: Path, record: Record) -> Structures:
    """The structures of an index, which need neither its model nor its encodings."""
    members = StoredMembers(Pack(folder / record.structures))
    return Structures(members.table, members.skipped)


def read_index(folder: Path, record: Record, model: Model) -> Index:
    """The index of `record`, which `model`'s encoder made. Raises `DamagedPack`."""
    members = Pack(folder / record.structures)
    paths = [folder / STORE / name for name in members.facts["shards"]]
    encodings = Encodings(list(map(Shard.open, paths)))
    vectors = StoredVectors(encodings, paths) if members.facts.get("vectors") else None
    stored = StoredMembers(members)
    return Index(stored, members["encoding_of"], encodings, model, folder / STORE, vectors)


def write_members(
    folder: Path,
    tables: Iterable[pa.Table],
    skipped: pa.Table,
    encoding_of: Rows,
    facts: dict[str, Any],
    model: Model,
) -> Record:
    """Make these the members. `facts` has the index's `digest`, `shards` and `vectors`."""
    arrays = chain(
        [("encoding_of", encoding_of)],
        table_arrays("structures", PACKED_SCHEMA, map(packed, tables)),
        table_arrays("skipped", SKIPPED.schema, [skipped]),
    )
    unnamed = folder / ".structures.pack"
    name = f"structures-{write_pack(unnamed, arrays, facts)}.pack"
    unnamed.replace(folder / name)
    record = Record(FORMAT, model.id, name, model.encoder_id)
    # Until this file is replaced, the index is the earlier one, whole.
    with atomic_path(folder / INDEX_MARKER) as partial:
        partial.write_text(json.dumps(record._asdict(), indent=1))
    return record


def packs_in(folder: Path) -> set[Path]:
    """Every pack that foldlex has written in an index's folder, in use or not."""
    members = (path for path in folder.iterdir() if _MEMBERS_NAME.fullmatch(path.name))
    store = folder / STORE
    return {*members, *shards_in(store), *vector_files_in(store), *score_files_in(store)}


def earlier_members(folder: Path) -> Structures | None:
    """What the index in `folder` holds now, or None if there is none, or it cannot be read."""
    try:
        return read_members(folder, read_record(folder))
    except InputError:
        return None
