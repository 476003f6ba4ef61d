"""The user's files as a rule sees them: listed, and summed up in a stamp that tells of a change."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from foldlex.structures.listing import InputFile, list_input_files
from foldlex.structures.manifests import split_files
from foldlex.workflow import PACKAGE
from foldlex.workflow.config import Config
from foldlex.workflow.settings import paths_of


class Listing(NamedTuple):
    """What the paths of one setting hold."""

    files: list[InputFile]  # With their sizes and time stamps.
    others: list[str]  # Files in its folders that are not named like structures.
    is_complete: bool  # False while a path is yet to be made, by a host workflow's rule.


class UserFiles:
    """The files under the settings that hold paths. Each setting is listed once."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._listings: dict[tuple, Listing] = {}
        self._split: tuple[object, list[list[InputFile]]] = None, []

    def paths(self, *keys: str) -> list[str]:
        """The files and folders that these settings name."""
        return [path for key in keys for path in paths_of(self._config, key)]

    def listing(self, key: str) -> Listing:
        """It is made anew if a named path was replaced, as when a host's rule has made it."""
        versions = {path: _version(path) for path in self.paths(key)}
        state = (key, *versions.values())
        if state not in self._listings:
            existing = [path for path, version in versions.items() if version]
            others: list[str] = []
            files = list_input_files(existing, others)
            self._listings[state] = Listing(files, others, len(existing) == len(versions))
        return self._listings[state]

    def files(self, *keys: str) -> list[InputFile]:
        """Every file that a command would read for these settings."""
        return [file for key in keys for file in self.listing(key).files]

    def parts(self, key: str, count: int) -> list[list[InputFile]]:
        """A setting's files in `count` lists, in which a file's place depends on it alone."""
        files = self.listing(key).files
        if self._split[0] is not files:
            self._split = files, split_files(files, count) if count else []
        return self._split[1]


def stamp_of(listed: Any) -> str:
    """A digest that changes with `listed`, and with foldlex's code and models.

    As a rule's parameter, it makes Snakemake notice what time stamps alone would not: a file that
    changed inside a folder, an older file in place of a newer one, and an upgrade.
    """
    text = json.dumps([listed, _package_digest()])
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


@cache
def _package_digest() -> str:
    digest = hashlib.blake2b(digest_size=8)
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix in (".py", ".npz", ".html", ".css", ".js"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _version(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
