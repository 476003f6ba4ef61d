"""Make an index, bring it up to date, and add to its store."""

import json
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from foldlex.encoder.encoding import KEY_LENGTH, Block, Keys, content_keys, encode_chains
from foldlex.encoder.model import Model, ModelSource, load_model
from foldlex.index.folder import FORMAT, STORE, open_index, refuse_later_format
from foldlex.index.library import MIN_RESIDUES, Library, first_of_each
from foldlex.index.score_files import score_files_in
from foldlex.index.store import (
    SHARD_RESIDUES,
    Encodings,
    Rows,
    Shard,
    places_of,
    shards_in,
    write_shards,
)
from foldlex.io.atomic import atomic_path
from foldlex.io.packed_tables import table_arrays
from foldlex.io.packs import DamagedPack, write_pack
from foldlex.structures.collection import Structures
from foldlex.structures.listing import INDEX_MARKER
from foldlex.structures.schema import SKIPPED, STRUCTURES
from foldlex.structures.sources import Source, as_structures, is_in_memory
from foldlex.structures.traces import Traces

log = logging.getLogger(__name__)

MOST_SMALL_SHARDS = 8
_MEMBERS = re.compile(r"structures-[0-9a-f]{16}\.(pack|parquet)")
_EARLIER_SHARD = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}\.arrow")
_SKIPPED, _READING = "skipped.parquet", "reading.npz"
_SIGN, _LOCK = ".foldlex-store", ".foldlex-lock"


def build_index(
    structures: Source,
    folder: str | os.PathLike[str],
    *,
    model: ModelSource = None,
    threads: int | None = None,
    **narrowing: Any,
) -> Library:
    """Make `folder` an index of exactly `structures`, reading and encoding only what it lacks.

    With paths, `chains`, `exclude` and `domains` narrow them as in `read_structures`.
    """
    from filelock import FileLock, Timeout

    folder, model = Path(folder), load_model(model)
    existed, was_claimed = folder.exists(), (folder / _SIGN).exists()
    _claim(folder)
    read: Any = read_structures if narrowing else as_structures
    try:
        with FileLock(folder / _LOCK, timeout=0):
            # The cache holds whole files, with any chains that are left out.
            cache = None if any(narrowing.values()) else folder / _READING
            if cache is None or is_in_memory(structures):
                (folder / _READING).unlink(missing_ok=True)
            members = read(structures, threads=threads, cache=cache, **narrowing)
            _update(members.require_length(MIN_RESIDUES), folder, model, threads)
            return open_index(folder, model)
    except Timeout:
        raise InputError(f"another run is writing the index {folder}") from None
    except (InputError, OSError):
        if not (was_claimed or (folder / INDEX_MARKER).exists() or (folder / STORE).exists()):
            _unclaim(folder, keep_folder=existed)
        raise


def add_encodings(
    batches: Iterable[Structures], folder: Path, model: Model, threads: int | None
) -> None:
    """Put the encodings that it lacks in the store of `folder`. Many runs may do so at once."""
    _claim(folder)
    stored = [np.empty(0, f"S{KEY_LENGTH}")]
    for path in shards_in(folder / STORE, model.id):
        with suppress(DamagedPack):
            if (shard := Shard.open(path)).is_current:
                stored.append(shard.block.keys)
    earlier = len(stored)

    def lacking() -> Iterator[Block]:
        for structures in batches:
            traces = structures.traces()
            keys = content_keys(traces)
            new = first_of_each(keys)
            new = new[traces.lengths[new] >= MIN_RESIDUES]
            new = new[places_of(keys[new], np.concatenate(stored)) < 0]
            stored.append(keys[new])
            yield from _encoded(traces, keys, new, model, threads)

    list(write_shards(lacking(), folder / STORE, model.id))
    log.info("Encoded %s new chains", f"{sum(map(len, stored[earlier:])):,}")


def remove_index(folder: Path) -> None:
    """Delete an index's own files, and nothing else that is in its folder."""
    for path in (*(folder / n for n in (INDEX_MARKER, _SKIPPED, _READING)), *_contents(folder)):
        path.unlink(missing_ok=True)


def write_members(
    folder: Path,
    tables: Iterable[pa.Table],
    skipped: pa.Table,
    encoding_of: Rows,
    facts: dict[str, Any],
) -> Path:
    """`facts` has the model's id, the shards' names and the library's digest."""
    arrays = chain(
        [("encoding_of", encoding_of)],
        table_arrays("structures", STRUCTURES.schema, tables),
        table_arrays("skipped", SKIPPED.schema, [skipped]),
    )
    unnamed = folder / ".structures.pack"
    path = unnamed.replace(folder / f"structures-{write_pack(unnamed, arrays, facts)}.pack")
    record = {"format": FORMAT, "model": facts["model"], "structures": path.name}
    # Until this file is replaced, the index is the earlier one, whole.
    with atomic_path(folder / INDEX_MARKER) as partial:
        partial.write_text(json.dumps(record, indent=1))
    return path


def _claim(folder: Path) -> None:
    names = {path.name for path in folder.glob("*")}
    if names and not any((folder / name).exists() for name in (INDEX_MARKER, _SIGN)):
        raise InputError(f"{folder} holds other things; an index needs a folder of its own")
    refuse_later_format(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _SIGN).touch()  # So that a build that was stopped may go on.


def _unclaim(folder: Path, keep_folder: bool) -> None:
    with suppress(OSError):
        for name in (_READING, _LOCK, _SIGN):
            (folder / name).unlink(missing_ok=True)
        if not keep_folder:
            folder.rmdir()


def _update(members: Structures, folder: Path, model: Model, threads: int | None) -> None:
    store, traces = folder / STORE, members.traces()
    keys = content_keys(traces)
    first = first_of_each(keys)
    kept, to_rewrite, have = _sort_out(store, model, keys[first])
    new = first[~have]
    copied = (shard.take(chains) for shard, chains in to_rewrite)
    blocks = chain(copied, _encoded(traces, keys, new, model, threads))
    kept |= {path: Shard.open(path) for path in write_shards(blocks, store, model.id)}

    paths = sorted(kept)
    encodings = Encodings([kept[path] for path in paths])
    library = Library(members, places_of(keys, encodings.keys), encodings, model)
    facts = {"model": model.id, "shards": [path.name for path in paths], "digest": library.digest}
    members.write_skipped(folder / _SKIPPED)
    path = write_members(folder, [members.table], members.skipped, library.encoding_of, facts)
    for stale in _contents(folder) - {path, *paths, *score_files_in(store, model.id)}:
        stale.unlink(missing_ok=True)
    log.info("Indexed %s chains, of which %s were encoded", f"{len(keys):,}", f"{len(new):,}")


def _encoded(
    traces: Traces, keys: Keys, chains: Rows, model: Model, threads: int | None
) -> Iterator[Block]:
    return encode_chains(traces.take(chains), keys[chains], model, threads)


def _sort_out(
    store: Path, model: Model, keys: Keys
) -> tuple[dict[Path, Shard], list[tuple[Shard, Rows]], np.ndarray]:
    """The shards to keep; what is wanted of the others; and which of `keys` are in either.

    No chain that has left the index stays in its files, since they may be shared.
    """
    shards = {}
    for path in shards_in(store, model.id):
        try:
            if (shard := Shard.open(path)).is_current:
                shard.checked()
                shards[path] = shard
        except DamagedPack:
            log.warning("%s is damaged; encoding its chains again", path)
    if not shards:
        return {}, [], np.zeros(len(keys), bool)
    # A chain that is in several shards counts for the largest.
    shards = dict(sorted(shards.items(), key=lambda item: -len(item[1].block)))
    encodings = Encodings(list(shards.values()))
    places, wanted = places_of(keys, encodings.keys), np.zeros(len(encodings), bool)
    wanted[places[places >= 0]] = True
    small = {path for path, shard in shards.items() if 4 * len(shard.block.ca) < SHARD_RESIDUES}
    merged = small if len(small) > MOST_SMALL_SHARDS else set()
    kept, to_rewrite = {}, []
    for path, own in zip(shards, np.split(wanted, encodings.starts[1:-1]), strict=True):
        if own.all() and path not in merged:
            kept[path] = shards[path]
        elif own.any():
            to_rewrite.append((shards[path], np.flatnonzero(own)))
    return kept, to_rewrite, places >= 0


def _contents(folder: Path) -> set[Path]:
    store = folder / STORE
    members = (path for path in folder.iterdir() if _MEMBERS.fullmatch(path.name))
    earlier = (path for path in store.glob("*.arrow") if _EARLIER_SHARD.fullmatch(path.name))
    return {*members, *earlier, *shards_in(store), *score_files_in(store)}
