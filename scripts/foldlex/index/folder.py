"""An index: a store of encodings and pair scores, and the list of its members."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from foldlex.encoder.model import Model, ModelSource, load_model
from foldlex.index.library import Library, StoredMembers
from foldlex.index.store import Encodings, Shard
from foldlex.io.packs import DamagedPack, Pack
from foldlex.structures.listing import INDEX_MARKER
from foldlex.structures.sources import Source, as_structures

FORMAT = 2
STORE = "store"
Searchable: TypeAlias = "Library | Source"
_UNREADABLE = (OSError, ValueError, KeyError, TypeError)


def open_index(folder: str | os.PathLike[str], model: ModelSource = None) -> Library:
    """Its files are mapped, and read and checked only as far as they are used."""
    folder, model = Path(folder), load_model(model)
    record = _record(folder)
    anew = f"encode it anew with: foldlex index {folder} -o {folder}"
    if record["format"] != FORMAT:
        raise InputError(f"the index {folder} was written by an earlier foldlex; {anew}")
    if record["model"] != model.id:
        raise InputError(
            f"the index {folder} was made by the model {record['model']}, not {model.id}; name "
            f"that model, or {anew}"
        )
    try:
        members = Pack(folder / record["structures"])
        encodings = Encodings([Shard.open(folder / STORE / n) for n in members.facts["shards"]])
    except DamagedPack:
        if _record(folder) != record:  # Another run replaced the index just now.
            return open_index(folder, model)
        raise
    return Library(StoredMembers(members), members["encoding_of"], encodings, model, folder / STORE)


def is_index(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source, INDEX_MARKER).is_file()


def as_library(source: Searchable, model: Model, threads: int | None) -> Library:
    if isinstance(source, Library):
        if source.model.id != model.id:
            raise InputError(f"the models {source.model.id} and {model.id} cannot be mixed")
        return source
    if isinstance(source, str | os.PathLike) and is_index(source):
        return open_index(source, model)
    return Library.encode(as_structures(source, threads), model, threads)


def narrowed(
    inputs: Sequence[Path], model: ModelSource, threads: int | None, **narrowing: Any
) -> Searchable:
    """`inputs` as `read_structures` narrows them. An index lends its encodings and scores."""
    if len(inputs) == 1 and not any(narrowing.values()):
        return inputs[0]
    index = open_index(inputs[0], model) if len(inputs) == 1 and is_index(inputs[0]) else None
    structures = read_structures(inputs, threads=threads, **narrowing)
    return Library.encode(structures, index.model, threads, index) if index else structures


def refuse_later_format(folder: Path) -> None:
    version = FORMAT
    with suppress(*_UNREADABLE):
        version = int(json.loads((folder / INDEX_MARKER).read_bytes())["format"])
    if version > FORMAT:
        raise InputError(f"the index {folder} was written by a later foldlex; upgrade to use it")


def _record(folder: Path) -> dict[str, Any]:
    refuse_later_format(folder)
    try:
        record = json.loads((folder / INDEX_MARKER).read_bytes())
        return {name: record[name] for name in ("format", "model", "structures")}
    except _UNREADABLE as error:
        raise InputError(f"{folder} is not an index, or is damaged; run foldlex index") from error
