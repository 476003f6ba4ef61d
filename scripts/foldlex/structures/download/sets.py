"""The non-redundant domain sets of SCOPe and CATH, with their labels."""

import gzip
import re
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from foldlex.structures.download.fetcher import Fetched, Fetcher
from foldlex.structures.download.ids import CATH_SETS, SCOPE_SETS
from foldlex.structures.listing import without_suffixes

SCOPE_RELEASE = "2.08"
CATH_RELEASE = "v4_4_0"  # Pinned: the folder of the latest release has been found empty.
MAX_SET_BYTES = 20 * 10**9

SCOPE_ROW = re.compile(r"^([deg]\S+)\t\S+\t\S+\t([a-z])\.(\d+)\.(\d+)\.(\d+)\t", re.M)
CATH_ROW = re.compile(r"^(\d\w{6,}) +(\d+) +(\d+) +(\d+) +(\d+) ", re.M)


class DomainSet(NamedTuple):
    """Where a set's two files are, and how its classification is read."""

    archive: str  # Paths below the service's base URL.
    classification: str
    row: re.Pattern[str]  # Captures a domain's id, then each level of its label.


def describe_set(name: str) -> DomainSet:
    """The files of a set such as "scope40"."""
    if name in SCOPE_SETS:
        return DomainSet(
            f"pdbstyle/pdbstyle-sel-gs-bib-{SCOPE_SETS[name]}-{SCOPE_RELEASE}.tgz",
            f"parse/dir.cla.scope.{SCOPE_RELEASE}-stable.txt",
            SCOPE_ROW,
        )
    release = f"all-releases/{CATH_RELEASE}"
    archive = f"cath-dataset-nonredundant-S{CATH_SETS[name]}-{CATH_RELEASE}.pdb.tgz"
    return DomainSet(
        f"{release}/non-redundant-data-sets/{archive}",
        f"{release}/cath-classification-data/cath-domain-list-{CATH_RELEASE}.txt",
        CATH_ROW,
    )


def domain_set(fetcher: Fetcher, base: str, name: str) -> Fetched:
    """The set's archive, which `read_structures` takes as it is, with its domains' labels."""
    described = describe_set(name)

    def read_labels(path: Path) -> dict[str, str]:
        rows = described.row.findall(path.read_text(errors="replace"))
        if not rows:
            raise ValueError("no classification in the answer")
        return {domain: ".".join(levels) for domain, *levels in rows}

    def cached(remote: str, check: Callable[[Path], object]) -> Path:
        url = f"{base}/{remote}"
        return fetcher.cached(
            f"{name}/{Path(remote).name}",
            lambda path: fetcher.fetch(url, path, check, MAX_SET_BYTES),
        )

    # The small file first, so that a wrong address fails early.
    labels = read_labels(cached(described.classification, read_labels))
    domains: list[str] = []
    archive = cached(described.archive, lambda path: domains.extend(_domains_in(path)))
    # The ids are cached too, so that a second run need not read the archive.
    listing = fetcher.cached(
        f"{name}/{archive.name}.ids",
        lambda path: path.write_text("\n".join(domains or _domains_in(archive))),
    )
    members = listing.read_text().splitlines()
    labelled = {domain: labels[domain] for domain in members if domain in labels}
    return Fetched(f"{name}.tgz", archive, labels=labelled)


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
