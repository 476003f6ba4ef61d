"""The results folder: its layout, its lock, and what a run may replace or delete in it."""

import json
import logging
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from foldlex.core.errors import InputError
from foldlex.io.atomic import PARTIAL
from foldlex.io.ownership import INDEX_MARKER, RESULTS, OwnedFolder, acquire_lock
from foldlex.io.pictures import PICTURE_SUFFIXES

log = logging.getLogger(__name__)

SETTINGS_FILE, INPUTS_FILE, PROVENANCE = "settings.yaml", "inputs.tsv", "provenance.json"
SUMMARY_FILE = "summary.tsv"
WORK, LOGS, FIGURES = "work", "logs", "figures"
FINDINGS = f"{WORK}/findings.txt"
BENCHMARK_SUFFIX = ".benchmark.tsv"
FAILED_DOWNLOADS = f"{WORK}/failed_downloads.parquet"

# Made only for the targets sweep and train, so that no other run waits for them.
SWEEP_RESULTS = ("sweep.parquet", "sweep.png", "breakdown.parquet")
TRAINED_MODEL = "model.npz"

# Up to this size a result's checksum is recorded, so that a user's edit of it is never lost.
MAX_CHECKSUM_BYTES = 64_000_000


class ResultsFolder:
    """A results folder, which need not exist yet. Making one only reads.

    Files are named by their paths below the folder. `inputs` are the paths that the run reads.
    """

    def __init__(self, path: Path, inputs: Iterable[str] = ()) -> None:
        self.path = path
        self.record = OwnedFolder(path, RESULTS)
        self._inputs = set(map(os.path.realpath, inputs))
        if os.path.realpath(path) in self._inputs:
            raise InputError(f"{path.resolve()} is an input; results need a folder of their own")

    def check(self, names: Iterable[str]) -> None:
        """Raise `InputError` if writing one of these would replace an input or a user's file."""
        for name in names:
            path = (self.path / name).absolute()
            if self._is_input(name):
                raise InputError(
                    f"{path} is an input, and this run would replace it; "
                    "move it, or use another results folder"
                )
            if self.record.is_free(name):
                continue
            if name not in self.record.names:
                self.record.check([name])
            elif _is_foldlex_table(path):  # One of the commands wrote over it.
                self.record.adopt(name)
            else:
                raise InputError(
                    f"{path} was changed or damaged after the run that wrote it; "
                    "move or delete it, and run again to have it made anew"
                )

    def begin(self, names: Collection[str], patterns: Iterable[str] = ()) -> None:
        """Lock the folder and take these files for the run, unless `check` refuses one."""
        self.check(names)
        lock_folder(self.path)
        self.record = OwnedFolder(self.path, RESULTS)
        self.check(names)
        self._disown_edited_pictures()
        self.record.claim(names, patterns)
        if not (self.path / PROVENANCE).exists():
            self._delete_partial_files()

    def delete_work_except(self, wanted: Collection[str]) -> None:
        """Delete the work files and logs of earlier runs, such as shards of another number."""
        results = [name for name in self.record.names if not _is_work(name)]
        self._delete_all_but({*wanted, *results})

    def finish(self, results: Collection[str]) -> None:
        """Record `results` as they are now, and delete earlier runs' other results."""
        for name in results:
            path = self.path / name
            is_editable = name not in (SETTINGS_FILE, "report.html") and path.name != INDEX_MARKER
            if is_editable and path.stat().st_size <= MAX_CHECKSUM_BYTES:
                self.record.adopt(name)
        kept = filter(self._outlives_its_run, self.record.names)
        deleted = self._delete_all_but({*results, INPUTS_FILE, PROVENANCE, *kept})
        for folder in (FIGURES, "topology"):  # Release 0.1 had their files at the top.
            if moved := [name for name in deleted if f"{folder}/{name}" in results]:
                log.info("Now in %s/: %s", folder, ", ".join(moved))
                deleted = [name for name in deleted if name not in moved]
        if deleted:
            log.info("Deleted, as no longer asked for or out of date: %s", ", ".join(deleted))

    def _disown_edited_pictures(self) -> None:
        """Release 0.1 recorded no checksums, but its provenance has the size of each picture."""
        with suppress(OSError, ValueError, KeyError):
            results = json.loads((self.path / PROVENANCE).read_bytes())["results"]
            for name in filter(self.record.has_no_checksum, results):
                path = self.path / name
                is_picture = path.suffix in PICTURE_SUFFIXES and path.is_file()
                if is_picture and path.stat().st_size != results[name]["bytes"]:
                    self.record.disown(name)

    def _outlives_its_run(self, name: str) -> bool:
        if name in SWEEP_RESULTS:
            made, structures = self.path / name, self.path / "structures.parquet"
            with suppress(FileNotFoundError):
                return made.stat().st_mtime >= structures.stat().st_mtime
        # These cannot be made again, or only in hours. Release 0.1 set results aside in earlier/.
        return (
            _is_work(name) or name in (TRAINED_MODEL, "uniprot.tsv") or name.startswith("earlier/")
        )

    def _delete_all_but(self, wanted: set[str]) -> list[str]:
        deleted = self.record.remove_all_but({*wanted, *filter(self._is_input, self.record.names)})
        self.record.claim()  # This saves the record.
        folders = {parent for name in deleted for parent in Path(name).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):  # It holds something else.
                (self.path / folder).rmdir()
        return deleted

    def _is_input(self, name: str) -> bool:
        """Whether this file is named as an input, or its index is."""
        path = self.path / name
        return os.path.realpath(path.parent if path.name == INDEX_MARKER else path) in self._inputs

    def _delete_partial_files(self) -> None:
        """Delete what a killed run left half written, on whichever machine."""
        found = list(self.path.glob(".*.partial"))
        for folder in {name.partition("/")[0] for name in self.record.names if "/" in name}:
            found += (self.path / folder).rglob(".*.partial")
        for path in found:
            if PARTIAL.fullmatch(path.name):
                path.unlink(missing_ok=True)


def lock_folder(folder: Path) -> None:
    """Make the folder if need be, and keep other runs out until this process ends."""
    _held_lock(folder.resolve())


def last_words(folder: Path) -> str:
    """What a finished run found, and where to look."""
    folder, lines = folder.resolve(), [""]
    if (folder / FINDINGS).is_file():
        lines += (folder / FINDINGS).read_text("utf-8").splitlines()
        lines.append(f"\nEach protein has a row in {folder / SUMMARY_FILE}")
    return "\n".join([*lines, f"Open {folder / 'report.html'} in a browser"])


@cache  # It keeps the lock alive. A host may load the workflow twice for one folder.
def _held_lock(folder: Path) -> object:
    return acquire_lock(folder, RESULTS)


def _is_work(name: str) -> bool:
    return name.startswith((f"{WORK}/", f"{LOGS}/"))


def _is_foldlex_table(path: Path) -> bool:
    from foldlex.io.tables import stated_provenance

    with suppress(InputError):
        return path.suffix == ".parquet" and bool(stated_provenance(path))
    return False
