"""Download a list of ids into a folder that `read_structures` can read."""

import logging
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import progress, thread_map
from foldlex.core.types import PathLike
from foldlex.io.atomic import atomic_path
from foldlex.io.columns import text_table
from foldlex.io.outputs import check_outputs
from foldlex.io.ownership import DOWNLOADS, OwnedFolder, file_checksum
from foldlex.io.sheets import read_sheet
from foldlex.io.tables import TableKind, check_table_path, write_table
from foldlex.structures.download.alphafold import PIECE, alphafold_models, model_id_for, stated_id
from foldlex.structures.download.fetcher import (
    NOT_FOUND,
    DownloadError,
    Fetched,
    Fetcher,
    checked_base,
)
from foldlex.structures.download.ids import Request, read_requests, short_pdb_id, why_not_an_id
from foldlex.structures.download.pdb import OBSOLETE, PdbEntry
from foldlex.structures.download.sets import LABELS, NAME_COLUMNS, domain_set, labels_table
from foldlex.structures.download.settings import PUBLIC, DownloadSettings, Services
from foldlex.structures.listing import Inputs
from foldlex.structures.skips import count_causes

log = logging.getLogger(__name__)


def _text_kind(name: str, *columns: str) -> TableKind:
    return TableKind(name, pa.schema([(column, pa.string()) for column in columns]))


FAILED = _text_kind("failed downloads", "id", "cause", "detail")
NOTES = _text_kind("download notes", "id", "file", "note", "detail")

CACHE = ".foldlex-cache"
FAILED_FILE, NOTES_FILE, LABELS_FILE = "failed.tsv", "notes.tsv", "labels.tsv"
SET_SERVICES = ("scope", "cath")
MAX_NAMED = 5  # Ids in a warning.


@dataclass(frozen=True)
class Downloads:
    """What a download gave. An `id` in `failed` and `notes` is as the user spelt it."""

    files: list[Path]
    failed: pa.Table  # id, cause, detail
    labels: pa.Table  # id, label and the names of its levels; only SCOPe and CATH sets have any
    notes: pa.Table  # id, file, note, detail: obsolete entries, and pieces of proteins


class Failure(NamedTuple):
    """A row of the table of failed ids."""

    id: str
    cause: str
    detail: str


class Note(NamedTuple):
    """A row of the table of files that are not quite what their id suggests."""

    id: str
    file: str
    note: str
    detail: str


def download_structures(
    ids: Inputs,
    folder: PathLike,
    *,
    services: Services = PUBLIC,
    cache: PathLike | None = None,
    failed: PathLike | None = None,
    labels: PathLike | None = None,
    keep: bool = DownloadSettings.keep,
    refresh: bool = DownloadSettings.refresh,
    connections: int = DownloadSettings.connections,
    retries: int = DownloadSettings.retries,
) -> Downloads:
    """Fill `folder` with the structures that `ids` name: ids, or files that list them.

    Earlier downloads that are no longer asked for leave the folder, unless `keep` is set, and
    stay in `cache`. The tables `failed` and `labels` are written into the folder unless they
    are named. An id that fails stops no other; if all fail, `InputError` is raised.
    """
    settings = DownloadSettings(keep, refresh, connections, retries)
    ids = [ids] if isinstance(ids, str | os.PathLike) else list(ids)
    requests, folder = read_requests(ids), Path(folder)
    services = Services(*map(checked_base, Services._fields, services))
    failed_path, labels_path = Path(failed or folder / FAILED_FILE), None
    if labels or any(request.service in SET_SERVICES for request in requests):
        labels_path = Path(labels or folder / LABELS_FILE)
    fetcher = Fetcher(Path(cache or folder / CACHE), settings.retries, settings.refresh)

    with OwnedFolder(folder, DOWNLOADS).writing(wait=True) as output, closing(fetcher):
        _check_table(failed_path, bool(failed), "--failed", output)
        if labels_path:
            _check_table(labels_path, bool(labels), "--labels", output)
        check_outputs([failed_path, labels_path, folder / NOTES_FILE], inputs=ids)
        earlier_notes = [Note(*row) for row in _earlier_rows(output, NOTES_FILE, NOTES)]

        placed, failures = _fetch_all(requests, fetcher, services, settings.connections, output)
        _write(text_table(failures, FAILED.schema), failed_path, FAILED, output)
        _correct_misnamed_pieces(output, requests, placed, failures)
        succeeded = len({request for request, _ in placed})
        _report_failures(succeeded, len(requests), failures, failed_path)

        found = {row[0]: row for _, file in placed for row in file.labels}
        if labels_path:
            earlier = _earlier_rows(output, LABELS_FILE, LABELS, NAME_COLUMNS) if keep else []
            rows = {row[0]: row for row in earlier} | found
            _write(labels_table(rows.values()), labels_path, LABELS, output)
        names = list(dict.fromkeys(file.name for _, file in placed))
        if not keep:
            tables = [path.name for path in (failed_path, labels_path) if path] + [NOTES_FILE]
            _remove_unwanted(output, {*names, *tables, *_kept(requests, failures, earlier_notes)})

        notes = [
            Note(r.given, file.name, file.note, file.detail) for r, file in placed if file.note
        ]
        _report_notes(notes)
        still_true = [n for n in earlier_notes if n.file not in names and output.owns(n.file)]
        _write_notes(still_true + notes, output)
    return Downloads(
        [folder / name for name in names],
        text_table(failures, FAILED.schema),
        labels_table(found.values()),
        text_table(notes, NOTES.schema),
    )


# Fetching.


def _fetch_all(
    requests: list[Request],
    fetcher: Fetcher,
    services: Services,
    connections: int,
    output: OwnedFolder,
) -> tuple[list[tuple[Request, Fetched]], list[Failure]]:
    """The files that are now in the folder, each with its request, and the failures."""
    by_entry = defaultdict(list)
    for request in requests:
        by_entry[short_pdb_id(request.entry)].append(request)
    groups = thread_map(
        lambda group: list(_fetch_entry(fetcher, services, group)), by_entry.values(), connections
    )
    placed, failures = [], []
    for group in progress(groups, "Downloading", len(by_entry)):
        for request, outcome in group:
            if isinstance(outcome, DownloadError):
                failures.append(Failure(request.given, outcome.cause, str(outcome)))
            elif _place(outcome, output):
                placed.append((request, outcome))
            else:
                path = output.path / outcome.name
                detail = f"{path} is not an earlier download, and was left alone"
                failures.append(Failure(request.given, "file exists", detail))
    return placed, failures


def _fetch_entry(
    fetcher: Fetcher, services: Services, requests: list[Request]
) -> Iterator[tuple[Request, Fetched | DownloadError]]:
    """The outcomes of requests for one entry. Only chains of a PDB entry come several at a time."""
    first = requests[0]
    try:
        if first.service is None:
            raise DownloadError("not an id", why_not_an_id(first.given))
        base = getattr(services, first.service)
        if first.service == "alphafold":
            yield from ((first, model) for model in alphafold_models(fetcher, base, first.entry))
        elif first.service in SET_SERVICES:
            yield first, domain_set(fetcher, base, first.entry)
        else:
            entry = PdbEntry(fetcher, base, first.entry)
            for request in requests:
                try:
                    yield request, entry.file(request)
                except DownloadError as error:
                    yield request, error
    except DownloadError as error:
        yield from ((request, error) for request in requests)


# The folder.


def _place(file: Fetched, output: OwnedFolder) -> bool:
    """Copy a file in from the cache, unless the user has a different one of that name."""
    path = output.path / file.name
    if path.is_file() and file_checksum(path) == file_checksum(file.path):
        return True
    if not output.is_free(file.name):
        return False
    with atomic_path(path) as partial:
        shutil.copyfile(file.path, partial)
    output.adopt(file.name)
    return True


def _correct_misnamed_pieces(
    output: OwnedFolder,
    requests: list[Request],
    placed: list[tuple[Request, Fetched]],
    failures: list[Failure],
) -> None:
    """Rename or remove the pieces that release 0.1 saved under a whole protein's id."""
    answered = {request.given for request, _ in placed}
    answered |= {failure.id for failure in failures if failure.cause == NOT_FOUND}
    looked_up = {model_id_for(request.entry) for request in requests if request.given in answered}
    current = {file.name for _, file in placed}
    for name in output.names:
        if not name.endswith("-F1.cif.gz") or name in current:
            continue
        path, model = output.path / name, name.removesuffix(".cif.gz")
        stated = stated_id(path)
        if stated != model and (stated or model in looked_up) and output.owns(name):
            if stated and not (output.path / f"{stated}.cif.gz").exists():
                _place(Fetched(f"{stated}.cif.gz", path), output)
            path.unlink()
            log.warning("The earlier %s was only a piece of that protein, and is gone", name)


def _kept(requests: list[Request], failures: list[Failure], notes: list[Note]) -> set[str]:
    """The names of earlier files for the ids that failed this time. They stay in the folder."""
    failed = {failure.id for failure in failures}
    names = {note.file for note in notes if note.id in failed}
    for request in (request for request in requests if request.given in failed):
        stem = model_id_for(request.entry) if request.service == "alphafold" else request.name
        names.add(f"{stem}.tgz" if request.service in SET_SERVICES else f"{stem}.cif.gz")
    return names


def _remove_unwanted(output: OwnedFolder, wanted: Collection[str]) -> None:
    if removed := output.remove_all_but(wanted):
        log.warning(
            "Removed %d earlier downloads that are not on this list; --keep would keep them",
            len(removed),
        )


# The tables.


def _check_table(path: Path, is_named: bool, option: str, output: OwnedFolder) -> None:
    check_table_path(path)
    if not is_named and not output.is_free(path.name):
        raise InputError(f"{path} would be overwritten; name another table with {option}")


def _write(table: pa.Table, path: Path, kind: TableKind, output: OwnedFolder) -> None:
    write_table(table, path, kind)
    if path.parent.resolve() == output.path.resolve():
        output.adopt(path.name)


def _write_notes(notes: list[Note], output: OwnedFolder) -> None:
    """The table is there only while it has rows."""
    path = output.path / NOTES_FILE
    if not output.is_free(NOTES_FILE):
        if notes:
            log.warning("These notes were not saved, since %s is not foldlex's", path)
    elif notes:
        _write(text_table(notes, NOTES.schema), path, NOTES, output)
        log.warning("See %s", path)
    else:
        path.unlink(missing_ok=True)


def _earlier_rows(
    output: OwnedFolder, name: str, kind: TableKind, optional: Sequence[str] = ()
) -> list[Any]:
    """The rows of a table that an earlier download left, with further `optional` columns."""
    if not output.owns(name):
        return []
    sheet = read_sheet(output.path / name, dict.fromkeys(kind.schema.names, ()))
    empty = [None] * len(sheet.lines)
    columns = [sheet.columns.get(column, empty) for column in (*kind.schema.names, *optional)]
    return list(zip(*columns, strict=True))


def _report_failures(succeeded: int, asked: int, failures: list[Failure], table: Path) -> None:
    summary = count_causes(failures)
    if not succeeded:
        raise InputError(
            f"nothing could be downloaded: {summary}; see {table}"
            f"\n  {failures[0].id}: {failures[0].detail}"
        )
    log.info("Have %d of %d ids", succeeded, asked)
    if failures:
        log.warning("Failed: %s; see %s", summary, table)


def _report_notes(notes: list[Note]) -> None:
    obsolete = [f"{note.id} ({note.detail})" for note in notes if note.note == OBSOLETE]
    pieces = Counter(note.id for note in notes if note.note == PIECE)
    if obsolete:
        log.warning("Downloaded, but obsolete in the PDB: %s", _first_of(obsolete))
    if pieces:
        log.warning(
            "AlphaFold DB has only pieces of %s; each is saved under its own id",
            _first_of([f"{id_} ({count})" for id_, count in pieces.items()]),
        )


def _first_of(items: list[str]) -> str:
    text = ", ".join(items[:MAX_NAMED])
    return f"{text} and {len(items) - MAX_NAMED:,} more" if len(items) > MAX_NAMED else text
