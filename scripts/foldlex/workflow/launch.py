"""Run the workflow that came with the package, in a results folder."""

import hashlib
import io
import json
import os
import shutil
import signal
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any

from snakemake import cli as snakemake_cli
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

from foldlex.core.errors import InputError
from foldlex.core.parallel import thread_count
from foldlex.io.atomic import atomic_path
from foldlex.io.ownership import RESULTS
from foldlex.structures.download.settings import CACHE_VARIABLE
from foldlex.workflow import terminal, workflow_root
from foldlex.workflow.results import PROVENANCE, last_words

SLURM_PROFILE = workflow_root() / "config" / "slurm"

# With any of these options, Snakemake only describes the workflow.
_DESCRIBING = (
    *("dryrun", "lint", "list_rules", "list_target_rules"),
    *("dag", "rulegraph", "filegraph", "d3dag", "summary", "detailed_summary"),
)


def run_workflow(
    folder: Path,
    settings: Mapping[str, Any],
    cores: int | None = None,
    options: Sequence[str] = (),
    quiet: bool = True,
) -> int:
    """Run Snakemake in this process, with `folder` as its working directory. Returns the status.

    `options` are Snakemake's own. `settings` go over those of a --configfile among them, and under
    those of a --config. If `quiet`, only the jobs' starts and messages and any errors are shown.
    """
    folder = folder.absolute()
    parser, args = _parse(options)
    if cache := os.getenv(CACHE_VARIABLE):  # The jobs start in the results folder.
        os.environ[CACHE_VARIABLE] = str(Path(cache).expanduser().absolute())
    # A cluster's jobs are not bound by the cores of this machine.
    if cores or (args.cores is None and args.executor in (None, "local")):
        args.cores = thread_count(cores)
    if quiet:
        LoggerPluginRegistry().register_plugin("snakemake_logger_plugin_foldlex", terminal)
        args.logger = ["foldlex"]
    finished_before = _finish_time(folder)
    only_describes = any(getattr(args, name) for name in _DESCRIBING)
    with _stand_in(folder) if only_describes else _in_results(folder) as places:
        args.directory, results, settings_folder = places
        config = {**settings, "results": str(results), "relative_to": str(Path.cwd())}
        args.configfile = [*(args.configfile or ()), _config_file(config, settings_folder)]
        status = _call_snakemake(parser, args)
    if quiet and status == 0 and finished_before and _finish_time(folder) == finished_before:
        print(f"Nothing to be done.\n{last_words(folder)}")
    return status


def _parse(options: Sequence[str]) -> tuple[Any, Namespace]:
    root = workflow_root()
    words = ["--snakefile", str(root / "Snakefile"), "--keep-going"]
    words += ["--workflow-profile", str(root / "profiles" / "default"), *options]
    # Snakemake announces its profiles here, and answers a mistake with pages of its usage.
    with redirect_stderr(io.StringIO()) as messages:
        try:
            return snakemake_cli.parse_args(words)
        except SystemExit:
            raise InputError(messages.getvalue().rpartition("error: ")[2].strip()) from None


@contextmanager
def _in_results(folder: Path) -> Iterator[tuple[Path, Path, Path]]:
    """The working directory, the results folder and a folder for the settings, for a real run."""
    records = folder / ".snakemake"
    created = [path for path in (records, *records.parents) if not path.exists()]
    try:
        yield folder, folder, records
    except SystemExit:  # The workflow refused to start.
        if created and not (folder / RESULTS.record).exists():
            shutil.rmtree(records)
            with suppress(OSError):
                for path in created[1:]:
                    path.rmdir()
        raise


@contextmanager
def _stand_in(folder: Path) -> Iterator[tuple[Path, Path, Path]]:
    """The same three for a dry run, with a temporary folder for whatever does not exist yet."""
    with tempfile.TemporaryDirectory() as name:
        spare = Path(name)
        directory = folder if (folder / ".snakemake").is_dir() else spare
        yield directory, folder if folder.exists() else spare, spare


def _config_file(config: Mapping[str, Any], folder: Path) -> Path:
    """Thousands of inputs would not fit in one argument of a cluster job's command."""
    text = json.dumps(config, default=os.fspath)
    # Named by its content: cluster jobs read it again, after a second run may have been tried.
    path = folder / f"foldlex-{hashlib.blake2b(text.encode(), digest_size=8).hexdigest()}.json"
    with atomic_path(path) as partial:
        partial.write_text(text)
    return path


def _call_snakemake(parser: Any, args: Namespace) -> int:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        terminal.LogHandler.is_silent = True  # The jobs did not fail: they were stopped.
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    succeeded = False
    with suppress(KeyboardInterrupt):
        succeeded = snakemake_cli.args_to_api(args, parser)
    if interrupted:
        print("\nStopped. The same command carries on from here.", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0 if succeeded else 1


def _finish_time(folder: Path) -> int | None:
    with suppress(OSError):
        return (folder / PROVENANCE).stat().st_mtime_ns
    return None
