"""Fetch one file into the cache, and keep it only once it has been checked."""

import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests

from foldlex.io.atomic import atomic_path
from foldlex.io.http import TIMEOUT_SECONDS, retrying_session

log = logging.getLogger(__name__)

Checked = TypeVar("Checked")

CHUNK_BYTES = 2**20
PAUSE_SECONDS = 0.25
ATTEMPTS_AT_A_BODY = 3
OUTAGES_TO_GIVE_UP = 8  # In a row, each after all its retries.

NOT_FOUND, UNAVAILABLE, BAD_RESPONSE = "not found", "unavailable", "bad response"
TRANSIENT_CAUSES = {UNAVAILABLE, BAD_RESPONSE}


class DownloadError(Exception):
    """One id failed; the others go on."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def is_remote(url: str) -> bool:
    return bool(re.match("https?://", url, re.I))


class Fetcher:
    """Shared by all threads. The session retries outages; this retries bodies that are wrong."""

    def __init__(self, cache: Path, retries: int, refresh: bool) -> None:
        self.cache = cache
        self._retries = retries
        self._refresh = refresh
        self._session = retrying_session(retries, PAUSE_SECONDS)
        self._outages: Counter[str] = Counter()
        self._lock = threading.Lock()

    def close(self) -> None:
        self._session.close()

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """The cache's file `name`, which `make` writes if it is not there yet."""
        path = self.cache / name
        if self._refresh or not path.exists():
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
        attempts = min(ATTEMPTS_AT_A_BODY, self._retries + 1)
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

    def _remote(self, url: str) -> Iterator[bytes]:
        host = urlsplit(url).netloc
        if self._outages[host] >= OUTAGES_TO_GIVE_UP:
            raise DownloadError(UNAVAILABLE, f"not tried, since {host} keeps failing")
        try:
            response = self._session.get(url, timeout=TIMEOUT_SECONDS, stream=True)
        except requests.RequestException as error:
            self._count(host, failed=True)
            raise DownloadError(UNAVAILABLE, f"{url}: {error}") from error
        with response:
            status = response.status_code
            self._count(host, failed=status >= 502 or status == 429)
            if status != 200:
                cause = NOT_FOUND if status in (400, 404, 410) else UNAVAILABLE
                raise DownloadError(cause, f"{url} answered {status}")
            yield from response.iter_content(CHUNK_BYTES)

    def _count(self, host: str, failed: bool) -> None:
        with self._lock:
            self._outages[host] = self._outages[host] + 1 if failed else 0


def _local(url: str) -> Iterator[bytes]:
    path = Path(url2pathname(urlsplit(url).path) if url.startswith("file:") else url)
    if not path.is_file():
        raise DownloadError(NOT_FOUND, f"{path} does not exist")
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
