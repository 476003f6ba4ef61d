"""An index from whatever the caller has: an open one, a folder, files or structures in memory."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypeAlias

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.domains.reading import read_structures
from foldlex.encoder.model import Model, ModelSource, load_model
from foldlex.index.folder import is_index, is_path, read_index, read_record
from foldlex.index.index import Index
from foldlex.io.packs import DamagedPack
from foldlex.structures.settings import ReadSettings
from foldlex.structures.sources import Source, as_structures

Searchable: TypeAlias = "Index | Source"


def open_index(folder: PathLike, model: ModelSource = None, threads: int | None = None) -> Index:
    """Open the index in `folder`. Its files are mapped, and read only as far as they are used.

    If an earlier release made it, the folder is left as it is, and its members are
    encoded again, once, into the user's cache.
    """
    folder, model = Path(folder), load_model(model)
    record = read_record(folder)
    if record.encoder != model.encoder_id and record.model not in (model.id, *model.replaces):
        raise InputError(
            f"the index {folder} was made by the model {record.model}, not {model.id}; name that "
            f"model, or encode it anew with: foldlex index {folder} -o {folder}"
        )
    try:
        if record.encoder == model.encoder_id:
            return read_index(folder, record, model)
        from foldlex.index.build import upgraded_copy  # Seldom needed, and slow to import.

        return upgraded_copy(folder, record, model, threads)
    except DamagedPack:
        if read_record(folder) != record:  # Another run replaced the index just now.
            return open_index(folder, model, threads)
        raise


def is_indexed(source: Searchable) -> bool:
    """Whether `source` is an index already: an open one, or the path of one."""
    return isinstance(source, Index) or is_index(source)


def as_index(source: Searchable, model: ModelSource, threads: int | None) -> Index:
    """`source` as an index. Without `model`, an open index keeps its own."""
    if isinstance(source, Index):
        if model is not None and source.model.id != (other := load_model(model)).id:
            raise InputError(f"the models {source.model.id} and {other.id} cannot be mixed")
        return source
    if is_index(source):
        return open_index(source, model, threads)
    return Index.encode(as_structures(source, threads), load_model(model), threads)


def model_for(queries: Searchable, targets: "Searchable | None", model: ModelSource) -> Model:
    """`model` if it is given, or else that of a side that is already open, or the shipped one."""
    open_models = [side.model for side in (targets, queries) if isinstance(side, Index)]
    return open_models[0] if open_models and model is None else load_model(model)


def as_indexes(
    queries: Searchable, targets: "Searchable | None", model: ModelSource, threads: int | None
) -> tuple[Index, Index]:
    """Both sides of a search, by one model. They are one object if the targets are the queries."""
    chosen = model_for(queries, targets, model)
    first = as_index(queries, chosen, threads)
    if is_all_against_all(queries, targets):
        return first, first
    return first, as_index(targets, chosen, threads)


def read_searchable(
    inputs: Sequence[Path], reading: ReadSettings, model: ModelSource, threads: int | None
) -> Searchable:
    """`inputs`, as `reading` says to read them. An index lends its encodings and stored scores."""
    if len(inputs) == 1 and reading == ReadSettings():
        return inputs[0]
    structures = read_structures(inputs, threads=threads, **asdict(reading))
    if len(inputs) == 1 and is_index(inputs[0]):
        index = open_index(inputs[0], model, threads)
        return Index.encode(structures, index.model, threads, reuse=index)
    return structures


def is_all_against_all(queries: object, targets: object) -> bool:
    """Whether the targets are the queries: not given, the same object, or the same path."""
    if is_path(queries) and is_path(targets):
        return Path(queries).resolve() == Path(targets).resolve()
    return targets is None or targets is queries
