"""Make an index, bring it up to date, and add to its store."""

import hashlib
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from foldlex.core.caches import provide_user_cache, user_cache
from foldlex.core.parallel import thread_map
from foldlex.core.types import PathLike, Rows
from foldlex.domains.reading import read_structures
from foldlex.encoder.encoding import EncodedChains, Keys
from foldlex.encoder.model import Model, ModelSource, load_model
from foldlex.index.folder import (
    NEXT_READING_CACHE,
    READING_CACHE,
    SKIPPED_FILE,
    STORE,
    Record,
    earlier_members,
    is_index,
    packs_in,
    read_index,
    read_members,
    read_record,
    refuse_later_format,
    write_members,
)
from foldlex.index.index import MIN_RESIDUES, NO_KEYS, Index, encode_lacking, keys_of
from foldlex.index.members import plan_change, refuse_to_drop
from foldlex.index.residues import ResidueCache
from foldlex.index.scores import score_files_in
from foldlex.index.store import (
    SHARD_SPANS,
    Encodings,
    Shard,
    find_keys,
    shards_in,
    write_shards,
)
from foldlex.index.vectors import has_sound_vectors, vector_files_in, vectors_path, write_vectors
from foldlex.io.ownership import INDEX, INDEX_MARKER, OwnedFolder
from foldlex.io.packs import DamagedPack
from foldlex.structures.borrowing import BorrowingCache
from foldlex.structures.collection import Structures
from foldlex.structures.sources import Source

log = logging.getLogger(__name__)

MAX_SMALL_SHARDS = 8  # Beyond this they are merged, so that adding often leaves no pile of files.


def build_index(
    structures: Source,
    folder: PathLike,
    *,
    add: bool = False,
    drop: bool = False,
    vectors: bool | None = None,
    model: ModelSource = None,
    threads: int | None = None,
    **reading: Any,
) -> Index:
    """Make `folder` an index of `structures`, reading and encoding only what it lacks.

    The index may hold the only copy of a member. So if it has members that are not among
    `structures`, say what becomes of them: `add` keeps them, and `drop` removes them. `drop` also
    lets a structure replace a different member of the same id.

    With `vectors` the index is over three times as large, and many queries search it sooner. By
    default it stays as it is, and a new one has none. The other keywords, such as `chains`,
    `exclude` and `domains`, are those of `read_structures`.
    """
    folder, model = Path(folder), load_model(model)
    refuse_later_format(folder)
    # The cache lists whole files, so it would name the chains that a setting leaves out.
    caches_reading = not (add or any(map(reading.get, ("chains", "exclude", "domains"))))
    with OwnedFolder(folder, INDEX).writing() as owned:
        owned.claim()
        earlier = earlier_members(folder)
        with _reading_cache(folder, caches_reading) as path:
            cache = BorrowingCache(path, earlier) if path else None
            inputs = read_structures(structures, threads=threads, cache=cache, **reading)
            change = plan_change(earlier, inputs.require_length(MIN_RESIDUES), add)
            if not drop:
                refuse_to_drop(change)
        if vectors is None:
            vectors = bool(vector_files_in(folder / STORE))
        record, encoded = _write_index(change.members, folder, model, vectors, threads)
        shutil.rmtree(_cached_copy_of(folder), ignore_errors=True)
        total = change.members.count_in_words
        log.info("Indexed %s: %s; encoded %s", total, change, f"{encoded:,}")
        return read_index(folder, record, model)


def add_encodings(
    batches: Iterable[Structures], folder: Path, model: Model, threads: int | None
) -> None:
    """Put the encodings that it lacks in the store of `folder`. Many runs may do so at once."""
    refuse_later_format(folder)
    OwnedFolder(folder, INDEX).claim()
    stored, counts = [NO_KEYS], []
    for path in shards_in(folder / STORE, model.encoder_id):
        with suppress(DamagedPack):
            stored.append(Shard.open(path).chains.keys)

    def lacking() -> Iterator[EncodedChains]:
        known = np.concatenate(stored)
        for batch in batches:
            usable = batch.require_length(MIN_RESIDUES, quiet=True)
            known.sort(kind="stable")  # Keys that are nearly in order are quick to sort again.
            keys = keys_of(usable)
            for chains, _ in encode_lacking(usable, keys, known, model, threads):
                counts.append(len(chains))
                yield chains
            known = np.concatenate([known, keys])

    write_shards(lacking(), folder / STORE, model.encoder_id)
    log.info("Encoded %s new chains", f"{sum(counts):,}")


def upgraded_copy(folder: Path, record: Record, model: Model, threads: int | None) -> Index:
    """The members of an outdated index, encoded by today's encoder in the user's cache."""
    provide_user_cache()
    copy = _cached_copy_of(folder)
    copy.parent.mkdir(0o700, parents=True, exist_ok=True)  # The index may be private.
    wanted = f"{record.structures} {model.encoder_id}"
    stamp = copy / ".foldlex-copy-of"
    with OwnedFolder(copy, INDEX).writing(wait=True) as owned:
        owned.claim()
        if is_index(copy) and stamp.exists() and stamp.read_text() == wanted:
            with suppress(DamagedPack):
                return read_index(copy, read_record(copy), model)
        log.warning(
            "An earlier foldlex encoded %s; encoding it again into %s. To upgrade the index "
            "itself, run: foldlex index %s -o %s",
            *(folder, copy, folder, folder),
        )
        stamp.unlink(missing_ok=True)
        upgraded, _ = _write_index(read_members(folder, record), copy, model, True, threads)
        stamp.write_text(wanted)
        return read_index(copy, upgraded, model)


def _cached_copy_of(folder: Path) -> Path:
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    return user_cache() / "foldlex" / "indexes" / name


@contextmanager
def _reading_cache(folder: Path, wanted: bool) -> Iterator[Path | None]:
    """A copy of the index's reading cache, which replaces it unless the build is refused."""
    cache, copy = folder / READING_CACHE, folder / NEXT_READING_CACHE
    copy.unlink(missing_ok=True)
    try:
        if wanted and cache.exists():
            shutil.copyfile(cache, copy)
        yield copy if wanted else None
        if copy.exists():
            copy.replace(cache)
        else:
            cache.unlink(missing_ok=True)
    finally:
        copy.unlink(missing_ok=True)


def _write_index(
    members: Structures, folder: Path, model: Model, vectors: bool, threads: int | None
) -> tuple[Record, int]:
    """Make `folder` hold exactly `members`; its new record, and how many chains were encoded.

    No chain that has left the index stays in its files, since they may be shared.
    """
    store = folder / STORE
    keys = keys_of(members)
    stored = _sound_shards(store, model)
    known = np.concatenate([NO_KEYS, *(shard.chains.keys for shard in stored.values())])
    kept, to_copy = _sort_out(stored, known, keys)
    copied = (shard.take(rows) for shard, rows in to_copy)
    encoded, cache = encode_lacking(members, keys, known, model, threads), ResidueCache()
    new = cache.keeping(encoded) if vectors else (chains for chains, _ in encoded)
    for path in write_shards(chain(copied, new), store, model.encoder_id):
        kept[path] = Shard.open(path)

    paths = sorted(kept)
    encodings = Encodings([kept[path] for path in paths])
    index = Index(members, find_keys(keys, encodings.keys), encodings, model, residue_cache=cache)
    packs = [*paths, *_store_vectors(index, paths, threads)] if vectors else paths
    members.write_skipped(folder / SKIPPED_FILE)
    facts = {"shards": [path.name for path in paths], "digest": index.digest, "vectors": vectors}
    tables = (batch.table for batch in members.batches())
    record = write_members(folder, tables, members.skipped, index.encoding_of, facts, model)

    in_use = {folder / record.structures, *packs, *score_files_in(store, model.scoring_id)}
    # New packs have new names, so they would not inherit the permissions of a private index.
    for pack in (folder / record.structures, *packs):
        shutil.copymode(folder / INDEX_MARKER, pack)
    for stale in packs_in(folder) - in_use:
        stale.unlink(missing_ok=True)
    return record, len(np.setdiff1d(keys, known))


def _store_vectors(index: Index, shards: list[Path], threads: int | None) -> list[Path]:
    """Write the vectors of the `shards` that lack them. Returns the files of all."""

    def store(number: int) -> Path:
        if not has_sound_vectors(shards[number]):
            encodings = np.arange(*index.encodings.starts[number : number + 2])
            write_vectors(shards[number], index.residues(encodings))
        return vectors_path(shards[number])

    return list(thread_map(store, range(len(shards)), threads))


def _sound_shards(store: Path, model: Model) -> dict[Path, Shard]:
    """The undamaged shards of `model`'s encoder, the largest first."""
    shards = {}
    for path in shards_in(store, model.encoder_id):
        try:
            shard = Shard.open(path)
            shard.check_all()
            shards[path] = shard
        except DamagedPack:
            log.warning("%s is damaged; encoding its chains again", path)
    return dict(sorted(shards.items(), key=lambda item: -len(item[1])))


def _sort_out(
    shards: dict[Path, Shard], their_keys: Keys, keys: Keys
) -> tuple[dict[Path, Shard], list[tuple[Shard, Rows]]]:
    """The shards to keep as they are, and the rows to copy from the others, to hold just `keys`."""
    found = find_keys(keys, their_keys)  # A chain in several shards counts for the first.
    wanted = np.zeros(len(their_keys), bool)
    wanted[found[found >= 0]] = True
    small = {path for path, shard in shards.items() if 4 * len(shard.chains.segments) < SHARD_SPANS}
    to_merge = small if len(small) > MAX_SMALL_SHARDS else set()

    kept, to_copy, start = {}, [], 0
    for path, shard in shards.items():
        rows = np.flatnonzero(wanted[start : start + len(shard)])
        start += len(shard)
        if len(rows) == len(shard) and path not in to_merge:
            kept[path] = shard
        elif len(rows):
            to_copy.append((shard, rows))
    return kept, to_copy
