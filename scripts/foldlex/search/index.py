"""An index: a store of encodings, and the list of its members."""

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from foldlex.errors import InputError
from foldlex.files.atomic import atomic_path
from foldlex.files.tables import read_table, write_table
from foldlex.search.encoding import (
    Block,
    Keys,
    content_keys,
    encode_chains,
    in_full_blocks,
)
from foldlex.search.library import FEWEST_RESIDUES, Library, first_of_each
from foldlex.search.model import Model, ModelSource, load_model
from foldlex.search.store import key_column, keys_of, read_shard, shards_in, write_shards
from foldlex.structures.collection import SKIPPED, STRUCTURES, Structures
from foldlex.structures.listing import INDEX_MARKER
from foldlex.structures.sources import Source, as_structures

log = logging.getLogger(__name__)

FORMAT = 1
Searchable: TypeAlias = "Library | Source"
_MEMBERS = re.compile(r"structures-[0-9a-f]{16}\.parquet")
_SKIPPED, _STORE = "skipped.parquet", "store"
_UNREADABLE = (OSError, ValueError, KeyError, TypeError)
_SIGN, _LOCK = ".foldlex-store", ".foldlex-lock"


def build_index(
    structures: Source,
    folder: str | os.PathLike[str],
    *,
    model: ModelSource = None,
    threads: int | None = None,
) -> Library:
    """Make `folder` an index of exactly `structures`, encoding only the chains that it lacks."""
    from filelock import FileLock, Timeout

    folder, model = Path(folder), load_model(model)
    names = {path.name for path in folder.glob("*")}
    if names and not names & {INDEX_MARKER, _SIGN}:
        raise InputError(f"{folder} holds other things; an index needs a folder of its own")
    _refuse_later_format(folder)
    members = as_structures(structures, threads).require_length(FEWEST_RESIDUES)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _SIGN).touch()  # So that a build that was stopped may go on.
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return _update(members, folder, model, threads)
    except Timeout:
        raise InputError(f"another run is writing the index {folder}") from None


def open_index(folder: str | os.PathLike[str], model: ModelSource = None) -> Library:
    folder, model = Path(folder), load_model(model)
    record = _record(folder)
    if record["model"] != model.id:
        raise InputError(
            f"the index {folder} was made by the model {record['model']}, not {model.id}; name "
            f"that model, or encode it anew with: foldlex index {folder} -o {folder}"
        )
    table = read_table(folder / record["structures"], STRUCTURES)[0]
    keys = keys_of(table["key"])
    blocks = [block for name in record["shards"] for block in read_shard(folder / name)]
    if not np.isin(keys, np.concatenate([block.keys for block in blocks])).all():
        raise InputError(f"the index {folder} is damaged; run foldlex index again")
    skipped = read_table(folder / _SKIPPED, SKIPPED)[0]
    return Library(Structures(table.drop_columns("key"), skipped), keys, blocks, model)


def remove_index(folder: Path) -> None:
    """Delete an index's own files, and nothing else that is in its folder."""
    for path in (folder / INDEX_MARKER, folder / _SKIPPED, *_contents(folder)):
        path.unlink(missing_ok=True)


def _contents(folder: Path) -> set[Path]:
    members = (path for path in folder.iterdir() if _MEMBERS.fullmatch(path.name))
    return {*members, *shards_in(folder / _STORE)}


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


def _record(folder: Path) -> dict[str, Any]:
    _refuse_later_format(folder)
    try:
        record = json.loads((folder / INDEX_MARKER).read_bytes())
        return {name: record[name] for name in ("model", "structures", "shards")}
    except _UNREADABLE as error:
        raise InputError(f"{folder} is not an index, or is damaged; run foldlex index") from error


def _refuse_later_format(folder: Path) -> None:
    version = FORMAT
    with suppress(*_UNREADABLE):
        version = int(json.loads((folder / INDEX_MARKER).read_bytes())["format"])
    if version > FORMAT:
        raise InputError(f"the index {folder} was written by a later foldlex; upgrade to use it")


def _update(members: Structures, folder: Path, model: Model, threads: int | None) -> Library:
    traces = members.traces()
    keys = content_keys(traces)
    kept, salvaged = _sort_out(folder / _STORE, model, keys)
    have = [block.keys for blocks in (*kept.values(), salvaged) for block in blocks]
    new = first_of_each(keys)
    new = new[~np.isin(keys[new], np.concatenate([keys[:0], *have]))]

    def unwritten() -> Iterator[Block]:
        yield from salvaged
        yield from encode_chains(traces.take(new), keys[new], model, threads)

    for path in write_shards(in_full_blocks(unwritten()), folder / _STORE, model.id):
        kept[path] = list(read_shard(path))

    table = members.table.append_column("key", key_column(keys))
    name = f"structures-{_digest(table)}.parquet"
    write_table(table, folder / name, STRUCTURES, {"model": model.id})
    members.write_skipped(folder / _SKIPPED)
    shards = sorted(path.relative_to(folder).as_posix() for path in kept)
    record = {"format": FORMAT, "model": model.id, "structures": name, "shards": shards}
    # Until this file is replaced, the index is the earlier one, whole.
    with atomic_path(folder / INDEX_MARKER) as partial:
        partial.write_text(json.dumps(record, indent=1))

    for path in _contents(folder) - {folder / name, *kept}:
        path.unlink()
    log.info("Indexed %s chains, of which %s were encoded", f"{len(keys):,}", f"{len(new):,}")
    return Library(members, keys, [block for path in sorted(kept) for block in kept[path]], model)


def _sort_out(store: Path, model: Model, keys: Keys) -> tuple[dict[Path, list[Block]], list[Block]]:
    """The shards that are mostly still wanted, and what is still wanted of the others."""
    kept, salvaged = {}, []
    wanted = set(keys.tolist())
    for path in shards_in(store, model.id):
        try:
            blocks = list(read_shard(path))
        except InputError:
            log.warning("%s is damaged; encoding its chains again", path)
            continue
        live = [np.flatnonzero([key in wanted for key in block.keys.tolist()]) for block in blocks]
        if 2 * sum(map(len, live)) > sum(map(len, blocks)):
            kept[path] = blocks
        else:
            salvaged += [b.take(rows) for b, rows in zip(blocks, live, strict=True) if len(rows)]
        wanted.difference_update(key for block in blocks for key in block.keys.tolist())
    return kept, salvaged


def _digest(table: pa.Table) -> str:
    digest = hashlib.sha256()
    for batch in table.to_batches():
        digest.update(batch.serialize())
    return digest.hexdigest()[:16]
