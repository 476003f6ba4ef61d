"""What the workflow adds to Snakemake's own care of a results folder.

Snakemake decides what to run from the records in its working directory. It takes a file of which
it has no record, or which something else has written since, for current, and it does not miss a
work file whose job failed. `Guard.attach` has all those made again. It also locks the folder and
protects the user's files before the first job.

Snakemake calls no ``onstart`` of a module, and an included file's would replace the host's. So the
guard attaches itself when the first of our rules is asked for its inputs.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.io import IOFile

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.structures.listing import without_suffixes
from foldlex.workflow import workflow_root
from foldlex.workflow.inputs import UserFiles
from foldlex.workflow.results import (
    FAILED_DOWNLOADS,
    LOGS,
    PROVENANCE,
    SWEEP_RESULTS,
    TRAINED_MODEL,
    WORK,
    ResultsFolder,
    lock_folder,
)
from foldlex.workflow.settings import FOLDER_KEYS, PATH_KEYS

READING_CACHE = f"{WORK}/reading.npz"  # No rule's output, so that it survives a rerun.


@contextmanager
def stop_on_error() -> Iterator[None]:
    """End with one line for a user's mistake, where Snakemake would trace the stack."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


class Guard:
    """Watches over one results folder, for Snakemake's `workflow`.

    `targets` are the paths of the default results. `prepare` is called at the start of a real
    run, and returns the text of the work files that jobs need and no rule makes, by name.
    """

    def __init__(
        self,
        workflow: Any,
        folder: Path,
        user_files: UserFiles,
        targets: list[str],
        prepare: Callable[[], dict[str, str]],
    ) -> None:
        self._workflow, self._folder, self._user_files = workflow, folder, user_files
        self._targets, self._prepare = targets, prepare
        self._dag = None

    def is_ours(self, rule: Any) -> bool:
        """Whether a rule is one of foldlex's for this folder, under whichever name."""
        logs = self._folder / LOGS
        is_from_us = _holds_our_rules(str(rule.snakefile))
        return is_from_us and any(Path(log).is_relative_to(logs) for log in rule.log)

    def made_by_host(self, paths: Iterable[str]) -> dict[str, str]:
        """Those of these absolute paths that another workflow's rule makes, as it spells each."""
        rules = [rule for rule in self._workflow.rules if rule.output and not self.is_ours(rule)]
        made = {}
        for path in paths if rules else ():
            for spelling in (path, os.path.relpath(path)):
                if any(rule.is_producer(spelling) for rule in rules):
                    made[path] = spelling
        return made

    def attach(self) -> None:
        """Call while Snakemake builds its graph of jobs. In a dry run, this only reads."""
        workflow = self._workflow
        if not workflow.is_main_process or self._dag is workflow.dag:
            return
        self._dag = workflow.dag
        is_real = workflow.executor_plugin is not None and not (workflow.dryrun or workflow.touch)
        self._check_inputs()
        if is_real and self._results().record.is_marked:
            # Before any time stamp is compared. A read-only folder may well be up to date.
            with suppress(PermissionError):
                lock_folder(self._folder)
        results = self._results()
        outdated = [name for name in results.record.names if self._needs_remaking(name)]
        targets = self._names(self._targets)
        results.check(
            name for name in targets if name in outdated or name not in results.record.names
        )
        workflow.dag.forcefiles.update(str(self._folder / name) for name in outdated)
        if is_real and workflow.scheduler:
            self._start_after_checkpoint()
        elif is_real:
            host_onstart = workflow._onstart

            def onstart(log: Any) -> None:
                self._start()
                host_onstart(log)

            workflow.onstart(onstart)

    def _results(self) -> ResultsFolder:
        return ResultsFolder(self._folder, self._user_files.paths(*PATH_KEYS))

    def _names(self, paths: Iterable[Any]) -> list[str]:
        """The names in the results folder of those paths that lie in it."""
        inside = [Path(path) for path in paths if Path(path).is_relative_to(self._folder)]
        return [path.relative_to(self._folder).as_posix() for path in inside]

    def _check_inputs(self) -> None:
        for key in PATH_KEYS:
            paths = self._user_files.paths(key)
            for path in map(Path, sorted(set(paths) - set(self.made_by_host(paths)))):
                if not path.exists():
                    raise InputError(f"setting {key}: {path} does not exist")
                if key not in FOLDER_KEYS and not path.is_file():
                    raise InputError(f"setting {key}: {path} is not a file")

    def _needs_remaking(self, name: str) -> bool:
        """Whether a file is not as Snakemake last saw it, or lists downloads worth another try."""
        path = self._folder / name
        if name.startswith(f"{LOGS}/"):
            return False
        if not path.is_file():
            # Its job may have failed. Snakemake would keep the results that came from the old one.
            return True
        record = self._workflow.persistence.metadata(IOFile(str(path)))
        if record is None or record.endtime != path.stat().st_mtime:
            return True
        return name == FAILED_DOWNLOADS and _has_transient_failure(path)

    def _start(self) -> None:
        """Runs before the first job, once it is known which jobs there are."""
        dag = self._workflow.dag
        to_run = [job for job in dag.needrun_jobs() if self.is_ours(job.rule)]
        if not to_run:
            return
        with stop_on_error():
            self._check_tables()
            results, notes = self._begin(self._names(f for job in to_run for f in job.products()))
            outputs = set(self._names(file for job in to_run for file in job.output))
            if outputs - {*SWEEP_RESULTS, TRAINED_MODEL} and results.record.owns(PROVENANCE):
                (self._folder / PROVENANCE).unlink()
            if PROVENANCE in outputs:
                planned = self._names(file for job in dag.jobs for file in job.products())
                results.delete_work_except([*planned, *notes, READING_CACHE])

    def _start_after_checkpoint(self) -> None:
        """A host's checkpoint has led to our rules, so their jobs are not known: claim any."""
        rules = filter(self.is_ours, self._workflow.rules)
        products = self._names(file for rule in rules for file in rule.products())
        names = [
            name for name in products if "{" not in name and not (self._folder / name).exists()
        ]
        self._begin(names, [re.sub(r"\{.*?\}", "*", name) for name in products if "{" in name])

    def _begin(
        self, names: list[str], patterns: Iterable[str] = ()
    ) -> tuple[ResultsFolder, list[str]]:
        results, notes = self._results(), self._prepare()
        results.begin([*names, *notes, READING_CACHE], patterns)
        for name, text in notes.items():
            with atomic_path(self._folder / name) as partial:
                partial.write_text(text)
        return results, list(notes)

    def _check_tables(self) -> None:
        """Only the last jobs read the labels and metadata: too late to learn of a mistake."""
        tables = self._user_files.paths("labels", "metadata")
        if self.made_by_host(tables):
            return
        for labels in self._user_files.paths("labels"):
            from foldlex.structures.labels import read_labels

            read_labels(labels)
        for metadata in self._user_files.paths("metadata"):
            from foldlex.report.metadata import Names, read_metadata

            files = self._user_files.files("structures")
            stems = sorted({without_suffixes(Path(f.path).name) for f in files})
            read_metadata(Path(metadata), Names(stems))


@cache  # Every rule is asked about many times.
def _holds_our_rules(snakefile: str) -> bool:
    return Path(snakefile).parent.resolve() == (workflow_root() / "rules").resolve()


def _has_transient_failure(table: Path) -> bool:
    from foldlex.io.tables import read_parquet
    from foldlex.structures.download.fetcher import TRANSIENT_CAUSES

    with suppress(InputError):  # The job that reads it will say that it is damaged.
        return not TRANSIENT_CAUSES.isdisjoint(read_parquet(table, ["cause"])["cause"].to_pylist())
    return False
