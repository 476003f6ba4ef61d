"""The non-redundant domain sets of SCOPe and CATH, with their labels and names."""

import gzip
import logging
import re
import tarfile
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.io.columns import text_table
from foldlex.io.tables import TableKind
from foldlex.structures.download.fetcher import DownloadError, Fetched, Fetcher
from foldlex.structures.download.settings import CATH_RELEASE, CATH_SETS, SCOPE_RELEASE, SCOPE_SETS
from foldlex.structures.labels import UNKNOWN, Labels
from foldlex.structures.listing import without_suffixes

log = logging.getLogger(__name__)

MAX_SET_BYTES = 20 * 10**9

SCOPE_ROW = re.compile(r"^([deg]\S+)\t\S+\t\S+\t([a-z])\.(\d+)\.(\d+)\.(\d+)\t", re.M)
CATH_ROW = re.compile(r"^(\d\w{6,}) +(\d+) +(\d+) +(\d+) +(\d+) ", re.M)
SCOPE_NAME = re.compile(r"^\d+\t(?:cf|sf|fa)\t(\S+)\t\S+\t(.*)", re.M)
CATH_NAME = re.compile(r"^(\d+(?:\.\d+)+)[ \t]+\S+[ \t]+:(.*)", re.M)

NAMED_LEVELS = ("fold", "superfamily", "family")
NAME_COLUMNS = tuple(f"{level}_name" for level in NAMED_LEVELS)
# The tables of release 0.1 have only these two columns, and not `NAME_COLUMNS` after them.
LABELS = TableKind("labels", pa.schema([("id", pa.string()), ("label", pa.string())]))


class DomainSet(NamedTuple):
    """Where a set's three files are, and how its classification and names are read."""

    service: str  # A field of `Services`.
    archive: str  # Paths below the service's base URL.
    classification: str
    names: str
    row: re.Pattern[str]  # Captures a domain's id, then each level of its label.
    name_row: re.Pattern[str]  # Captures a code and its name.


def describe_set(name: str) -> DomainSet:
    """The files of a set such as "scope40"."""
    if name in SCOPE_SETS:
        return DomainSet(
            "scope",
            f"pdbstyle/pdbstyle-sel-gs-bib-{SCOPE_SETS[name]}-{SCOPE_RELEASE}.tgz",
            f"parse/dir.cla.scope.{SCOPE_RELEASE}-stable.txt",
            f"parse/dir.des.scope.{SCOPE_RELEASE}-stable.txt",
            SCOPE_ROW,
            SCOPE_NAME,
        )
    release = f"all-releases/{CATH_RELEASE}"
    archive = f"cath-dataset-nonredundant-S{CATH_SETS[name]}-{CATH_RELEASE}.pdb.tgz"
    return DomainSet(
        "cath",
        f"{release}/non-redundant-data-sets/{archive}",
        f"{release}/cath-classification-data/cath-domain-list-{CATH_RELEASE}.txt",
        f"{release}/cath-classification-data/cath-names-{CATH_RELEASE}.txt",
        CATH_ROW,
        CATH_NAME,
    )


def domain_set(fetcher: Fetcher, base: str, name: str, stop_for: Collection[str] = ()) -> Fetched:
    """The set's archive, which `read_structures` takes as it is, with its domains' labels.

    If the names cannot be had, the labels come without them, unless the cause is in `stop_for`.
    """
    described = describe_set(name)

    def read_labels(path: Path) -> dict[str, str]:
        rows = described.row.findall(path.read_text(errors="replace"))
        if not rows:
            raise ValueError("no classification in the answer")
        return {domain: ".".join(levels) for domain, *levels in rows}

    def read_names(path: Path) -> dict[str, str]:
        rows = described.name_row.findall(path.read_text("utf-8", "replace"))
        if not rows:
            raise ValueError("no names in the answer")
        return {code: text.strip() for code, text in rows}

    def cached(remote: str, check: Callable[[Path], object]) -> Path:
        url = f"{base}/{remote}"
        return fetcher.cached(
            f"{name}/{Path(remote).name}",
            lambda path: fetcher.fetch(url, path, check, MAX_SET_BYTES),
        )

    # The small files first, so that a wrong address fails early.
    labels = read_labels(cached(described.classification, read_labels))
    try:
        names = read_names(cached(described.names, read_names))
    except DownloadError as error:
        if error.cause in stop_for:
            raise
        log.warning("The labels of %s will have no names: %s", name, error)
        names = {}
    domains: list[str] = []
    archive = cached(described.archive, lambda path: domains.extend(_domains_in(path)))
    # The ids are cached too, so that a second run need not read the archive.
    listing = fetcher.cached(
        f"{name}/{archive.name}.ids",
        lambda path: path.write_text("\n".join(domains or _domains_in(archive))),
    )
    members = listing.read_text().splitlines()
    labelled = {domain: labels[domain] for domain in members if domain in labels}
    return Fetched(f"{name}.tgz", archive, labels=_label_rows(labelled, names))


def labels_table(rows: Iterable[Sequence[str | None]]) -> pa.Table:
    """The rows of `Fetched.labels` as a table, in the order of their ids."""
    names = [(column, pa.string()) for column in NAME_COLUMNS]
    return text_table(sorted(rows, key=itemgetter(0)), pa.schema([*LABELS.schema, *names]))


def _label_rows(labelled: dict[str, str], names: dict[str, str]) -> list[tuple[str | None, ...]]:
    """For each domain: its id, its label, and the names of its `NAMED_LEVELS`."""
    if not labelled:
        return []
    labels = Labels.from_mapping(labelled)
    columns = []
    for level in NAMED_LEVELS:
        column: list[str | None] = [None] * len(labels)
        if level in labels.levels:
            for row in np.flatnonzero(labels.codes(level) != UNKNOWN).tolist():
                column[row] = names.get(labels.levels[level][row]) or None
        columns.append(column)
    return list(zip(labels.ids, labels.labels, *columns, strict=True))


def _domains_in(archive: Path) -> list[str]:
    """The ids in an archive, which is read to its very end, where gzip keeps the checksum."""
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            names = [without_suffixes(Path(member.name).name) for member in tar if member.isfile()]
            while stream.read(2**20):
                pass
    except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"not a whole archive: {error}") from error
    if not names:
        raise ValueError("the archive is empty")
    return names
