"""A run's tables and indexes by name, and its settings: what a report is made from."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import pyarrow as pa
import yaml

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.index.folder import is_index, read_members, read_record
from foldlex.index.index import Index
from foldlex.index.references import cached_set, is_fetched
from foldlex.index.sources import open_index
from foldlex.io.ownership import RESULTS
from foldlex.io.tables import open_parquet, read_parquet, stated_provenance
from foldlex.structures.download.settings import named_set, set_name
from foldlex.structures.labels import LabelSource, read_labels
from foldlex.structures.skips import TOO_FEW_RESIDUES

log = logging.getLogger(__name__)

Results: TypeAlias = PathLike | Mapping[str, PathLike]  # A results folder, or its inputs by name.

INDEXES = ("index", "reference_index")
SETTINGS = "settings"

# The tables that have rows for the run's structures, with the column that names those.
_ID_COLUMNS = {
    **dict.fromkeys(("clusters", "layout", "map", "profiles"), "id"),
    **dict.fromkeys(("hits", "reference_hits", "classification"), "query"),
}


@dataclass(frozen=True)
class Run:
    """What a report is made from.

    A table is named by its path in a results folder without ".parquet", as in "hits" or
    "alphabet/tree". The other inputs are named by `INDEXES` and `SETTINGS`.
    """

    inputs: Mapping[str, Path]
    settings: Mapping[str, Any]  # Empty if they are not known.
    labels: LabelSource | None = None
    metadata: Path | None = None
    threads: int | None = None

    @classmethod
    def open(
        cls,
        results: Results,
        labels: LabelSource | None = None,
        metadata: PathLike | None = None,
        threads: int | None = None,
    ) -> Self:
        """The run in a folder, or of named inputs. `labels` and `metadata` default to the run's."""
        inputs = _checked(results) if isinstance(results, Mapping) else _found_in(Path(results))
        settings = _read_settings(inputs.get(SETTINGS))
        if labels is None:
            labels = _users_table(settings, "labels")
        table = _users_table(settings, "metadata") if metadata is None else Path(metadata)
        if name := _reference_set(results, settings):
            inputs.pop("reference_index", None)
            if is_fetched(name):  # A report downloads nothing.
                model = (settings.get("search") or {}).get("model")
                inputs["reference_index"], labels_file = cached_set(name, model, threads)
                labels = read_labels(labels_file) if labels is None else labels
        run = cls(inputs, settings, labels, table, threads)
        if run.has("structures") or run.has("topology.summary") or run.alphabets:
            return run
        if isinstance(results, Mapping):
            raise InputError("a report needs structures, topology.summary or an alphabet's tables")
        raise InputError(f"{results} holds no results; name the folder that foldlex run wrote")

    def has(self, name: str) -> bool:
        """Whether there is an input of this name."""
        return name in self.inputs

    def path(self, name: str) -> Path:
        """The path of an input that the report cannot do without."""
        if name not in self.inputs:
            raise InputError(f"the table {name} is missing; run the workflow again to make it")
        return self.inputs[name]

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """These columns of a table, or all of them."""
        return read_parquet(self.path(table), columns)

    def column_names(self, table: str) -> list[str]:
        """The columns of a table. One that release 0.1 wrote has fewer."""
        with open_parquet(self.path(table)) as file:
            return list(file.schema_arrow.names)

    def setting(self, key: str, default: Any = None) -> Any:
        """The run's value for a key such as "seed" or "search.mode", or else `default`."""
        section, _, name = key.rpartition(".")
        values = self.settings.get(section) if section else self.settings
        value = (values or {}).get(name)
        return default if value is None else value

    def max_hits(self, table: str) -> int | None:
        """The most hits that a table of them lists for a query, if the run has it with a limit."""
        provenance = stated_provenance(self.path(table)) if self.has(table) else {}
        return provenance.get("settings", {}).get("max_hits")

    def files(self, key: str) -> list[Path]:
        """The paths that a setting such as "sequences" names; they may be gone by now."""
        return _paths(self.setting(key))

    @property
    def files_read(self) -> list[PathLike | None]:
        """The files that no output may replace."""
        labels = self.labels if isinstance(self.labels, str | Path) else None
        return [*self.inputs.values(), labels, self.metadata]

    @cached_property
    def skipped(self) -> list[dict[str, Any]]:
        """What is in no result. Release 0.1 also listed chains that only lack an LFF profile."""
        rows = self.read("skipped").to_pylist() if self.has("skipped") else []
        compared = set(self.index.structures.ids) if rows and self.index else set()
        return [x for x in rows if not (x["cause"] in TOO_FEW_RESIDUES and x["id"] in compared)]

    @cached_property
    def alphabets(self) -> list[str]:
        """The name of each alphabet experiment, such as "alphabet_signal"."""
        suffix = "/evaluation"
        return sorted(name.removesuffix(suffix) for name in self.inputs if name.endswith(suffix))

    @cached_property
    def index(self) -> Index | None:
        """The index of the run's structures."""
        return self._open_index("index") if self.has("structures") else None

    @cached_property
    def reference(self) -> Index | None:
        """The index that the reference's hits were found in."""
        if not self.has("reference_hits"):
            return None
        if not self.has("reference_index"):
            log.warning("Going on without the reference's hits, since its index is gone")
        return self._open_index("reference_index")

    def _open_index(self, name: str) -> Index | None:
        if not self.has(name):
            return None
        return open_index(self.inputs[name], self.setting("search.model"), self.threads)


def _checked(named: Mapping[str, PathLike]) -> dict[str, Path]:
    inputs = {name: Path(path) for name, path in named.items()}
    for name, path in inputs.items():
        if not path.exists() and not (name == "reference_index" and named_set(path)):
            raise InputError(f"{path}, given as {name}, does not exist")
        if name not in (*INDEXES, SETTINGS) and path.suffix != ".parquet":
            others = ", ".join((*INDEXES, SETTINGS))
            raise InputError(f"{name}={path} is neither a .parquet table nor one of {others}")
    return inputs


def _found_in(folder: Path) -> dict[str, Path]:
    """The inputs that a results folder holds, by name."""
    if (folder / RESULTS.record).exists() and not (folder / "provenance.json").exists():
        raise InputError(
            f"the last run into {folder} did not finish, so its tables may be a mixture of old and"
            " new; run it again, or name the tables with --input"
        )
    tables = [*folder.glob("*.parquet"), *folder.glob("alphabet*/*.parquet")]
    tables += folder.glob("complexes/*.parquet")
    inputs = {path.relative_to(folder).with_suffix("").as_posix(): path for path in tables}
    if (folder / "settings.yaml").is_file():
        inputs[SETTINGS] = folder / "settings.yaml"
    inputs |= {name: folder / name for name in INDEXES if is_index(folder / name)}
    # A reference that is an index already is searched where it lies.
    reference = _paths(_read_settings(inputs.get(SETTINGS)).get("reference"))
    if len(reference) == 1 and is_index(reference[0]):
        inputs["reference_index"] = reference[0]
    if "structures" in inputs:
        _refuse_mixture(inputs)
    return inputs


def _refuse_mixture(inputs: Mapping[str, Path]) -> None:
    """Raise `InputError` if a command has since written other structures' results in the folder."""
    ids = _distinct(inputs["structures"], "id")
    if "skipped" in inputs:  # The classification has a row for a damaged file too.
        ids |= _distinct(inputs["skipped"], "id")
    found = {
        inputs[name]: _distinct(inputs[name], column)
        for name, column in _ID_COLUMNS.items()
        if name in inputs
    }
    if index := inputs.get("index"):
        found[index] = set(read_members(index, read_record(index)).ids)
    for path, theirs in found.items():
        if foreign := theirs - ids:
            raise InputError(
                f"{path} has structures, such as {min(foreign)}, that {inputs['structures']} lacks,"
                " so one of them was replaced after the run; run the workflow again"
            )


def _distinct(table: Path, column: str) -> set[str]:
    with open_parquet(table) as file:
        batches = file.iter_batches(columns=[column])
        return {id_ for batch in batches for id_ in batch[column].unique().to_pylist() if id_}


def _reference_set(results: Results, settings: Mapping[str, Any]) -> str | None:
    """The name of the set that was the run's reference, if it was one."""
    if isinstance(results, Mapping):
        return named_set(results.get("reference_index"))
    reference = _paths(settings.get("reference"))  # The paths there are absolute.
    return set_name(reference[0]) if reference else None


def _read_settings(path: Path | None) -> Mapping[str, Any]:
    if path is None:
        return {}
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError:
        settings = None
    if not isinstance(settings, dict):
        raise InputError(f"{path} is damaged; run the workflow again")
    return settings


def _paths(value: str | list[str] | None) -> list[Path]:
    return [Path(value)] if isinstance(value, str) else [Path(path) for path in value or ()]


def _users_table(settings: Mapping[str, Any], key: str) -> Path | None:
    """The labels or metadata that the run was given, if the file is still there."""
    if not settings.get(key):
        return None
    path = Path(settings[key])
    if not path.is_file():
        log.warning("Going on without the run's %s, since %s is gone", key, path)
        return None
    return path
