"""A results folder, with the settings of its last run."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import yaml

from foldlex.core.errors import InputError
from foldlex.io.tables import read_parquet
from foldlex.structures.labels import LabelSource

if TYPE_CHECKING:
    from foldlex.report.index_view import IndexView

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: Mapping[str, Any]  # Empty if they are not known.
    threads: int | None = None
    labels: LabelSource | None = None
    metadata: Path | None = None

    @classmethod
    def open(
        cls,
        folder: str | os.PathLike[str],
        threads: int | None = None,
    ) -> "Run":
        folder = Path(folder)
        run = cls(folder, _recorded_settings(folder), threads)
        if not (run.has("structures") or run.has("topology.summary") or run.alphabets):
            raise InputError(f"{folder} holds no results; name the folder that foldlex run wrote")
        return run

    def naming(
        self, labels: LabelSource | None = None, metadata: str | os.PathLike[str] | None = None
    ) -> "Run":
        """The run with these tables of the user's, or else with those that its settings name."""
        tables: dict[str, Any] = {"labels": labels, "metadata": metadata and Path(metadata)}
        for key, given in tables.items():
            if given is None and self.setting(key):
                if (path := Path(self.setting(key))).is_file():
                    tables[key] = path
                else:
                    log.warning("Going on without the run's %s, since %s is gone", key, path)
        return replace(self, **tables)

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def has(self, table: str) -> bool:
        return self.path(table).is_file()

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        return read_parquet(self.path(table), columns)

    def setting(self, key: str, default: Any = None) -> Any:
        section, _, name = key.rpartition(".")
        value = (self.settings.get(section) or {} if section else self.settings).get(name)
        return default if value is None else value

    @cached_property
    def alphabets(self) -> list[str]:
        """The names of their folders."""
        return sorted(path.parent.name for path in self.folder.glob("alphabet*/evaluation.parquet"))

    @cached_property
    def encodings(self) -> "IndexView | None":
        return self._index(self.folder / "index") if self.has("structures") else None

    @cached_property
    def reference(self) -> "IndexView | None":
        """The user's own index, if the reference is one, or else the one that the run made."""
        if not self.has("reference_hits"):
            return None
        given = self.setting("reference", [])
        own = self._index(Path(given[0])) if len(given) == 1 else None
        if not (found := own or self._index(self.folder / "reference_index")):
            log.warning("Going on without the reference's hits, since its index is gone")
        return found

    def _index(self, folder: Path) -> "IndexView | None":
        from foldlex.index.folder import is_index
        from foldlex.report.index_view import IndexView

        model = self.setting("search.model")
        return IndexView.of(folder, model, self.threads) if is_index(folder) else None


def _recorded_settings(folder: Path) -> Mapping[str, Any]:
    path = folder / "settings.yaml"
    try:
        settings = yaml.safe_load(path.read_bytes()) if path.is_file() else {}
    except yaml.YAMLError:
        settings = None
    if not isinstance(settings, dict):
        raise InputError(f"{path} is damaged; run the workflow again")
    return settings
