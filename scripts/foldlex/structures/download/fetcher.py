"""Fetch one file into the cache, and keep it only once it has been checked."""

import gzip
import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.io.http import TIMEOUT_SECONDS, retrying_session
from foldlex.structures.formats import CIF_START, chain_names, unpack
from foldlex.structures.limits import MAX_FILE_BYTES
from foldlex.structures.skips import Cause, UnusableFile

log = logging.getLogger(__name__)

Checked = TypeVar("Checked")

CHUNK_BYTES = 2**20
PAUSE_SECONDS = 0.25
MAX_ATTEMPTS = 3  # At a file whose content is wrong.
MAX_OUTAGES = 8  # Of one host in a row, each after all its retries; then it is given up.

NOT_FOUND, UNAVAILABLE, BAD_RESPONSE = "not found", "unavailable", "bad response"
TRANSIENT_CAUSES = {UNAVAILABLE, BAD_RESPONSE}

_CLOSED_BEFORE_ATOMS = re.compile(rb"\n# *\nloop_\n_atom_site\.")


@dataclass(frozen=True)
class Fetched:
    """A checked file in the cache, ready for the output folder."""

    name: str  # In the output folder.
    path: Path  # In the cache.
    note: str = ""  # In a word, how it differs from what its id suggests, such as "obsolete".
    detail: str = ""
    labels: Sequence[Sequence[str | None]] = ()  # For a set, the rows of its table of labels.


class DownloadError(Exception):
    """The failure of one id, which stops no other. `cause` is a word or two for the table."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def is_remote(url: str) -> bool:
    """Whether `url` is a web address, rather than a local file or folder."""
    return bool(re.match("https?://", url, re.I))


def checked_base(service: str, url: str) -> str:
    """A service's base URL without a final slash. Raises `InputError` if it cannot be one."""
    is_local = service != "alphafold" and (url.startswith("file:") or Path(url).is_dir())
    if not is_remote(url) and not is_local:
        raise InputError(f"the {service} URL '{url}' must start with https:// or http://")
    return url.rstrip("/")


class Fetcher:
    """The cache and the HTTP session, which all threads share.

    The session retries outages; `fetch` retries answers whose content is wrong.
    """

    def __init__(self, cache: Path, retries: int, refresh: bool) -> None:
        self.cache = cache
        self._retries = retries
        self.refresh = refresh
        self._session = retrying_session(retries, PAUSE_SECONDS)
        self._outages: Counter[str] = Counter()
        self._lock = threading.Lock()

    def close(self) -> None:
        """Close the session's connections."""
        self._session.close()

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """The cache's file `name`, which `make` writes if it is not there yet."""
        path = self.cache / name
        if self.refresh or not path.exists():
            try:
                with atomic_path(path) as partial:
                    make(partial)
            except DownloadError as error:
                if not path.exists() or error.cause not in TRANSIENT_CAUSES:
                    raise
                log.warning("Kept the cached %s: %s", name, error)
        return path

    def fetch(self, url: str, path: Path, check: Callable[[Path], Checked], limit: int) -> Checked:
        """Write `url` to `path`, and return what `check` makes of it.

        `check` raises `ValueError` if the content is wrong, and it is then fetched again.
        """
        attempts = min(MAX_ATTEMPTS, self._retries + 1)
        for attempt in range(attempts):
            time.sleep(attempt * PAUSE_SECONDS)
            try:
                with path.open("wb") as file:
                    for chunk in self._remote(url) if is_remote(url) else _local(url):
                        file.write(chunk)
                        if file.tell() > limit:
                            raise DownloadError("too large", f"{url} is over {limit // 10**6:,} MB")
                return check(path)
            except (ValueError, requests.RequestException) as error:
                problem = error
        raise DownloadError(BAD_RESPONSE, f"{url}: {problem}")

    def fetch_structure(self, url: str, path: Path) -> None:
        """Write a structure file to `path`, compressed, if it is whole and holds a protein."""
        self.fetch(url, path, _check_and_compress, MAX_FILE_BYTES)

    def _remote(self, url: str) -> Iterator[bytes]:
        host = urlsplit(url).netloc
        if self._outages[host] >= MAX_OUTAGES:
            raise DownloadError(UNAVAILABLE, f"not tried, since {host} keeps failing")
        try:
            response = self._session.get(url, timeout=TIMEOUT_SECONDS, stream=True)
        except requests.RequestException as error:
            self._count_outage(host, failed=True)
            raise DownloadError(UNAVAILABLE, f"{url}: {error}") from error
        with response:
            status = response.status_code
            self._count_outage(host, failed=status >= 502 or status == 429)
            if status != 200:
                cause = NOT_FOUND if status in (400, 404, 410) else UNAVAILABLE
                raise DownloadError(cause, f"{url} answered {status}")
            yield from response.iter_content(CHUNK_BYTES)

    def _count_outage(self, host: str, failed: bool) -> None:
        with self._lock:
            self._outages[host] = self._outages[host] + 1 if failed else 0


def _local(url: str) -> Iterator[bytes]:
    path = Path(url2pathname(urlsplit(url).path) if url.startswith("file:") else url)
    if not path.is_file():
        raise DownloadError(NOT_FOUND, f"{path} does not exist")
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def _check_and_compress(path: Path) -> None:
    data, text = path.read_bytes(), b""
    try:
        text = unpack(data)
        chain_names(text)
    except UnusableFile as error:
        # An error page has no protein either, but it is worth asking again.
        is_entry = CIF_START.match(text) and b"_atom_site." in text
        if error.cause is Cause.TOO_LARGE or (error.cause is Cause.NO_PROTEIN and is_entry):
            raise DownloadError(error.cause.value, str(error)) from error
        raise ValueError(str(error)) from error
    if text is data:  # It came without compression, so no checksum vouches for its end.
        if _ends_among_atoms(text):
            raise ValueError("the file is cut off")
        write_gzipped(path, text)


def _ends_among_atoms(text: bytes) -> bool:
    """Whether an archive's mmCIF file lacks the "#" line with which they close every table."""
    closes_tables = b"\n_audit_conform." in text and _CLOSED_BEFORE_ATOMS.search(text) is not None
    last_line = text[-1000:].rstrip().rpartition(b"\n")[2]
    return closes_tables and last_line.startswith((b"ATOM", b"HETATM"))


def write_gzipped(path: Path, text: bytes) -> None:
    """Write `text` with gzip, so that equal texts give equal files."""
    path.write_bytes(gzip.compress(text, compresslevel=3, mtime=0))
