"""What the main process does to the results folder before, at the start and at the end of a run."""

import atexit
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from foldlex.structures.listing import INDEX_MARKER, list_input_files, without_suffixes
from foldlex.workflow import record
from foldlex.workflow.reruns import files_of, outdated_files, recipe_of
from foldlex.workflow.results import EARLIER, WORK, ResultsFolder, where_to_look, write_if_different
from foldlex.workflow.settings import Config


class Run:
    def __init__(self, folder: Path, config: Config, inputs: Mapping[str, list[Path]]) -> None:
        self._folder = ResultsFolder(folder, (path for paths in inputs.values() for path in paths))
        self._config = config
        self.ignored: dict[str, list[str]] = {key: [] for key in inputs}
        self.listed = {key: list_input_files(inputs[key], self.ignored[key]) for key in inputs}
        self.notes: dict[Path, str] = {}  # Work files to write before Snakemake plans its jobs.
        self.caches: list[Path] = []
        self.sign = folder / WORK / "all.done"
        self._settings_file = folder / record.SETTINGS
        self._records = [folder / record.INPUTS, folder / record.PROVENANCE]  # Of a finished run.
        self._old_notes: dict[Path, tuple[str, int]] = {}
        self._rules: list[Any] = []
        self._outputs: list[Path] = []
        self._logs: list[Path] = []

    def prepare(self, rules: Mapping[Path, Any]) -> bool:
        """See that no user's file is in the way, and write the notes. A dry run does this too.

        `rules` are keyed by the files for their recipes. Returns whether `start` and `finish`
        have work to do even if no job has; Snakemake would then not call them by itself.
        """
        self._rules = list(rules.values())
        self._outputs = [file for rule in self._rules for file in files_of(rule.output)]
        self._logs = [file for rule in self._rules for file in files_of(rule.log)]
        self.notes |= {path: recipe_of(rule, self._folder.path) for path, rule in rules.items()}
        self._folder.check(self._wanted())
        self._folder.claim([*self.notes, self.sign])
        atexit.register(self._restore_notes)
        for path, text in self.notes.items():
            if path.exists() and (old := path.read_text(errors="replace")) != text:
                self._old_notes[path] = old, path.stat().st_mtime_ns
            write_if_different(path, text)
        self.notes = dict.fromkeys(self.notes, "")  # A manifest may be large.
        self.sign.unlink(missing_ok=True)
        return (
            not all(path.is_file() for path in (*self._records, self._settings_file))
            or self._settings_file.read_bytes()
            != self._settings().encode(errors="backslashreplace")
            or any(map(self._folder.is_result, self._folder.leftovers(self._wanted())))
        )

    def start(self, workflow: Any) -> None:
        """Take away what is out of date first, so that a run that fails leaves nothing stale."""
        folder, is_example = self._folder, self._config["example"]
        self._check_tables()
        self._old_notes.clear()
        if is_example:
            _say("No input is named, so this is the example.")
        if not self._records[-1].exists():
            folder.sweep()
        outdated = set() if workflow.touch else outdated_files(self._rules, workflow.dag)
        jobs = list(workflow.dag.needrun_jobs())
        written = {Path(file) for job in jobs for file in job.output}
        folder.set_aside(self._records)  # The settings stay: they may be the --configfile.
        moved = folder.set_aside(
            {*filter(folder.is_result, outdated), *folder.leftovers(self._wanted())}
        )
        if names := [str(path.relative_to(folder.path)) for path in moved if path not in written]:
            _say(f"Out of date or no longer asked for, and moved to {EARLIER}/: {', '.join(names)}")
        logs = [
            Path(f"{log}{end}") for job in jobs for log in job.log for end in ("", record.COSTS)
        ]
        folder.claim(
            [*written, *logs, *self.caches, *self._records, self._settings_file], is_example
        )
        write_if_different(self._settings_file, self._settings())

    def finish(self) -> None:
        folder = self._folder.path
        results = [path for path in self._outputs if self._folder.is_result(path) and path.exists()]
        listed = dict(self.listed)
        if self._config["ids"] and (folder / "downloads").is_dir():
            listed["downloads"] = list_input_files((folder / "downloads").absolute())
        texts = record.inputs_text(listed), record.provenance_text(folder, results, self._logs)
        for path, text in zip(self._records, texts, strict=True):
            write_if_different(path, text)
        self._folder.drop_replaced()
        _say(where_to_look(folder))

    def fail(self, workflow: Any) -> None:
        """Take away a damaged table or index that a job met, for the next run to make again."""
        for job in workflow.scheduler.failed:
            told = "".join(
                log.read_text(errors="replace") for log in files_of(job.log) if log.exists()
            )
            for path in sorted(set(map(Path, job.input)) & set(self._outputs)):
                if path.exists() and _is_damaged(path, told):
                    self._folder.set_aside([path])
                    _say(f"{path} was damaged. Run again, and it will be made anew.")

    def _check_tables(self) -> None:
        """Only the last jobs read them, which is too late to learn of a mistake."""
        if labels := self._config["labels"]:
            from foldlex.structures.labels import read_labels

            read_labels(labels)
        if metadata := self._config["metadata"]:
            from foldlex.report.metadata import read_metadata

            files = self.listed.get("structures", ())
            names = {without_suffixes(Path(file.path).name) for file in files}
            read_metadata(Path(metadata), sorted(names))

    def _restore_notes(self) -> None:
        """A dry run, --dag or the like with other settings must not make results seem old."""
        for path, (text, stamp) in self._old_notes.items():
            with suppress(OSError):
                write_if_different(path, text)
                os.utime(path, ns=(stamp, stamp))

    def _settings(self) -> str:
        return record.settings_text(self._config)

    def _wanted(self) -> set[Path]:
        costs = (Path(f"{log}{record.COSTS}") for log in self._logs)
        others = (*self.notes, *self.caches, *self._records, self._settings_file, self.sign)
        return {*self._outputs, *self._logs, *costs, *others}


def _is_damaged(path: Path, told: str) -> bool:
    """Whether a job's messages blame this input of it."""
    if path.name == INDEX_MARKER:
        return bool(re.search(rf"Error: {re.escape(str(path.parent))}[/ ].*damaged", told))
    return f"{path} cannot be read as Parquet" in told


def _say(message: str) -> None:
    """Beside the jobs' messages; the other stream is Snakemake's."""
    print(message, flush=True)
