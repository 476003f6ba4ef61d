"""Download a list of ids into a folder that `read_structures` can read."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from foldlex.core.errors import InputError
from foldlex.core.parallel import progress, thread_map
from foldlex.io.columns import text_table
from foldlex.io.sheets import read_sheet
from foldlex.io.tables import TableKind, check_table_path, write_table
from foldlex.structures.download.entries import alphafold_model, pdb_chain, pdb_entry
from foldlex.structures.download.fetching import DownloadError, Fetcher, is_remote
from foldlex.structures.download.folder import Folder, open_folder
from foldlex.structures.download.ids import Request, read_requests, short_pdb_id, why_not_an_id
from foldlex.structures.download.services import PUBLIC, Services
from foldlex.structures.download.sets import domain_set
from foldlex.structures.listing import Inputs, PathLike
from foldlex.structures.skips import count_causes

log = logging.getLogger(__name__)

FAILED = TableKind(
    "failed downloads", pa.schema([(name, pa.string()) for name in ("id", "cause", "detail")])
)
LABELS = TableKind("labels", pa.schema([("id", pa.string()), ("label", pa.string())]))
CACHE = ".foldlex-cache"
SETS = ("scope", "cath")


@dataclass(frozen=True)
class Downloads:
    files: list[Path]
    failed: pa.Table  # id as it was given, cause, detail
    labels: pa.Table  # id, label; only SCOPe and CATH sets have any


class Fetched(NamedTuple):
    request: Request
    name: str  # In the output folder.
    source: Path  # In the cache.
    labels: dict[str, str]


class Failure(NamedTuple):
    id: str
    cause: str
    detail: str


def download_structures(
    ids: Inputs,
    folder: PathLike,
    *,
    services: Services = PUBLIC,
    cache: PathLike | None = None,
    failed: PathLike | None = None,
    labels: PathLike | None = None,
    keep: bool = False,
    refresh: bool = False,
    connections: int = 8,
    retries: int = 5,
) -> Downloads:
    """Fill `folder` with the structures that `ids` name: ids, or files that list them.

    Earlier downloads that are no longer asked for leave the folder, unless `keep` is set, and
    stay in `cache`. The tables `failed` and `labels` are written into the folder unless they
    are named. An id that fails stops no other; if all fail, `InputError` is raised.
    """
    ids = [ids] if isinstance(ids, str | os.PathLike) else list(ids)
    requests = read_requests(ids)
    services = _checked(services)
    folder = Path(folder)
    tables = {"failed": Path(failed or folder / "failed.tsv")}
    if labels or any(request.service in SETS for request in requests):
        tables["labels"] = Path(labels or folder / "labels.tsv")
    named = [Path(path) for path in (failed, labels) if path]
    fetcher = Fetcher(Path(cache or folder / CACHE), retries, refresh)
    with open_folder(folder) as output, closing(fetcher):
        _check_tables(tables, named, ids, output)
        placed, failures = _fetch_all(requests, fetcher, services, connections, output)
        found = {domain: label for each in placed for domain, label in each.labels.items()}
        result = Downloads(
            [folder / each.name for each in placed],
            text_table(failures, FAILED.schema),
            text_table(sorted(found.items()), LABELS.schema),
        )
        _write(result.failed, tables["failed"], FAILED, output)
        _report(len(placed), failures, tables["failed"])
        if "labels" in tables:
            labels_kept = _with_earlier_labels(result.labels, output) if keep else result.labels
            _write(labels_kept, tables["labels"], LABELS, output)
        if not keep:
            wanted = {*map(_file_name, requests), *(path.name for path in tables.values())}
            _remove_unwanted(output, wanted)
    return result


def _checked(services: Services) -> Services:
    for name, url in services._asdict().items():
        local = name != "alphafold" and (url.startswith("file:") or Path(url).is_dir())
        if not is_remote(url) and not local:
            raise InputError(f"the {name} URL '{url}' must start with https:// or http://")
    return Services(*(url.rstrip("/") for url in services))


def _check_tables(
    tables: dict[str, Path], named: list[Path], ids: list[PathLike], output: Folder
) -> None:
    taken = {os.path.realpath(item) for item in ids}
    for option, path in tables.items():
        check_table_path(path)
        if os.path.realpath(path) in taken or not (path in named or output.is_free(path.name)):
            raise InputError(f"{path} would be overwritten; name another table with --{option}")
        taken.add(os.path.realpath(path))


def _write(table: pa.Table, path: Path, kind: TableKind, output: Folder) -> None:
    write_table(table, path, kind)
    if path.parent.resolve() == output.path.resolve():
        output.adopt(path.name)


def _with_earlier_labels(labels: pa.Table, output: Folder) -> pa.Table:
    """A set that stays in the folder keeps its labels."""
    if not output.owns("labels.tsv"):
        return labels
    earlier = read_sheet(output.path / "labels.tsv", {"id": (), "label": ()}).columns
    merged: dict[str, str] = {}
    for columns in (earlier, labels.to_pydict()):
        merged.update(zip(columns["id"], columns["label"], strict=True))
    return text_table(sorted(merged.items()), LABELS.schema)


def _file_name(request: Request) -> str:
    return request.name + (".tgz" if request.service in SETS else ".cif.gz")


def _fetch_all(
    requests: list[Request], fetcher: Fetcher, services: Services, connections: int, output: Folder
) -> tuple[list[Fetched], list[Failure]]:
    by_entry = defaultdict(list)
    for request in requests:
        by_entry[short_pdb_id(request.entry)].append(request)
    fetch = partial(_fetch_entry, fetcher, services)
    outcomes = thread_map(lambda group: list(fetch(group)), by_entry.values(), connections)
    placed, failures = [], []
    for group in progress(outcomes, "Downloading", len(by_entry)):
        for outcome in group:
            if isinstance(outcome, Failure):
                failures.append(outcome)
            elif output.place(outcome.name, outcome.source):
                placed.append(outcome)
            else:
                detail = (
                    f"{output.path / outcome.name} is not an earlier download, and was left alone"
                )
                failures.append(Failure(outcome.request.given, "file exists", detail))
    return placed, failures


def _fetch_entry(
    fetcher: Fetcher, services: Services, requests: list[Request]
) -> Iterator[Fetched | Failure]:
    """All `requests` are for one entry, which is fetched once however many chains they name."""
    first = requests[0]
    labels: dict[str, str] = {}
    try:
        if first.service is None:
            raise DownloadError("not an id", why_not_an_id(first.given))
        base = getattr(services, first.service)
        if first.service == "pdb":
            entry = pdb_entry(fetcher, base, first.entry)
        elif first.service == "alphafold":
            entry = alphafold_model(fetcher, base, first.entry)
        else:
            entry, labels = domain_set(fetcher, base, first.entry)
    except DownloadError as error:
        yield from (Failure(request.given, error.cause, str(error)) for request in requests)
        return
    for request in requests:
        try:
            source = pdb_chain(fetcher, entry, request.chain) if request.chain else entry
            yield Fetched(request, _file_name(request), source, labels)
        except DownloadError as error:
            yield Failure(request.given, error.cause, str(error))


def _remove_unwanted(output: Folder, wanted: set[str]) -> None:
    if removed := output.remove_all_but(wanted):
        log.warning(
            "Removed %d earlier downloads that are not on this list; --keep would keep them",
            len(removed),
        )


def _report(succeeded: int, failures: list[Failure], table: Path) -> None:
    summary = count_causes(failures)
    if not succeeded:
        raise InputError(
            f"nothing could be downloaded: {summary}; see {table}"
            f"\n  {failures[0].id}: {failures[0].detail}"
        )
    log.info("Have %d of %d ids", succeeded, succeeded + len(failures))
    if failures:
        log.warning("Failed: %s; see %s", summary, table)
