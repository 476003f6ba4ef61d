"""References by name: SCOPe's and CATH's sets, fetched and indexed once in the user's cache.

A set's folder there holds its labels, its structures as one table, and an index for each model.
The table is kept so that a new encoder needs no download. The archive is not kept.
"""

import logging
import os
import shutil
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from foldlex.core.caches import provide_user_cache, user_cache
from foldlex.core.errors import InputError
from foldlex.encoder.model import Model, ModelSource, load_model
from foldlex.index.folder import read_index, read_record
from foldlex.index.index import MIN_RESIDUES
from foldlex.index.sources import Searchable
from foldlex.structures.download.settings import (
    CACHE_VARIABLE,
    PUBLIC,
    DownloadSettings,
    named_set,
    release_of,
    url_variable,
)
from foldlex.structures.labels import Labels, LabelSource, as_labels

log = logging.getLogger(__name__)

STRUCTURES_FILE, LABELS_FILE = "structures.parquet", "labels.tsv"
DOWNLOADS, LOCK = "downloads", "lock"

Reference = TypeVar("Reference", bound="Searchable | None")


class CachedSet(NamedTuple):
    """The paths of a set that is ready to be searched."""

    index_folder: Path
    labels_file: Path


def resolve_reference(
    reference: Reference, labels: LabelSource | None, model: ModelSource, threads: int | None
) -> tuple[Reference | Path, Labels | None]:
    """What to search, and its labels.

    "scope40", "scope95" and "cath40" give the path of that set's index and, unless there are
    `labels`, the set's own. Any other `reference`, or a local path of such a name, stays as it is.
    """
    known = None if labels is None else as_labels(labels)  # First: a bad table is refused at once.
    name = named_set(reference)
    if name is None:
        return reference, known
    cached = cached_set(name, model, threads)
    return cached.index_folder, as_labels(cached.labels_file) if known is None else known


def cached_set(name: str, model: ModelSource, threads: int | None) -> CachedSet:
    """The set of this name, which is fetched and indexed first if need be.

    Each file appears whole or not at all, so a killed run is carried on by the next. Of several
    runs at once, one does the work and the others wait for it.
    """
    folder, model = set_folder(name), load_model(model)
    is_shipped = model.id == load_model().id
    index = folder / ("index" if is_shipped else f"index-{model.id}")
    cached = CachedSet(index, folder / LABELS_FILE)
    if _is_ready(cached, model):
        return cached

    from filelock import FileLock, Timeout  # These are needed once, and are slow to import.

    from foldlex.index.build import build_index
    from foldlex.structures.sources import as_structures

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for another run, which is preparing %s", name)
        lock.acquire()
    try:
        if not is_fetched(name):
            _fetch(name, folder, threads)
        shutil.rmtree(folder / DOWNLOADS, ignore_errors=True)
        if not _is_ready(cached, model):
            log.info("Indexing %s, once, in %s", name, folder)
            structures = as_structures(folder / STRUCTURES_FILE, threads)
            build_index(structures, index, drop=True, vectors=True, model=model, threads=threads)
    finally:
        lock.release()
    return cached


def set_folder(name: str) -> Path:
    """Where a set is kept: below FOLDLEX_CACHE if that is set, and else in the user's cache."""
    provide_user_cache()
    cache = _named_cache() or user_cache() / "foldlex"
    return cache / "references" / f"{name}-{release_of(name)}"


def is_fetched(name: str) -> bool:
    """Whether `cached_set` can give this set without a download."""
    folder = set_folder(name)
    return (folder / STRUCTURES_FILE).is_file() and (folder / LABELS_FILE).is_file()


def _named_cache() -> Path | None:
    text = os.getenv(CACHE_VARIABLE)
    return Path(text).expanduser().absolute() if text else None


def _is_ready(cached: CachedSet, model: Model) -> bool:
    """Whether the labels are there, and a sound index by this very encoder."""
    with suppress(InputError):
        record = read_record(cached.index_folder)
        if record.encoder == model.encoder_id:
            read_index(cached.index_folder, record, model)
            return cached.labels_file.is_file()
    return False


def _fetch(name: str, folder: Path, threads: int | None) -> None:
    """Download a set, and write its labels and its structures into `folder`."""
    from foldlex.domains.reading import read_structures
    from foldlex.io.tables import write_table
    from foldlex.structures.download import sets
    from foldlex.structures.download.fetcher import (
        TRANSIENT_CAUSES,
        DownloadError,
        Fetcher,
        checked_base,
    )

    service = sets.describe_set(name).service
    variable = url_variable(service)
    base = checked_base(service, os.getenv(variable) or getattr(PUBLIC, service))
    # `foldlex download` may have left the archive in the named cache, and it then stays there.
    shared = _named_cache()
    downloads = shared if shared and (shared / name).is_dir() else folder / DOWNLOADS
    log.info("Fetching %s, once, from %s", name, base)
    try:
        with closing(Fetcher(downloads, DownloadSettings.retries, refresh=False)) as fetcher:
            # The set is never fetched again, so an outage must not leave it without names.
            fetched = sets.domain_set(fetcher, base, name, stop_for=TRANSIENT_CAUSES)
    except DownloadError as error:
        raise InputError(
            f"{name} could not be fetched: {error}\n"
            f"Try again, or set {variable} to a mirror or to a local copy of its files"
        ) from error

    structures = read_structures(fetched.path, plddt="no", threads=threads)
    structures = structures.require_length(MIN_RESIDUES)
    ids = set(structures.ids)
    rows = [row for row in fetched.labels if row[0] in ids]
    if not rows:
        raise InputError(f"no structure in {fetched.path} has a label; delete it, and try again")
    write_table(sets.labels_table(rows), folder / LABELS_FILE, sets.LABELS)
    structures.write(folder / STRUCTURES_FILE)
