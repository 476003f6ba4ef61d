"""The jobs that only the workflow has: listing its inputs, joining its skips, and finishing."""

import csv
import json
import logging
import platform
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from foldlex.core.version import __version__, library_versions
from foldlex.io.atomic import atomic_path
from foldlex.structures.listing import InputFile, list_input_files
from foldlex.structures.manifests import manifest_text, read_manifest
from foldlex.workflow.results import (
    BENCHMARK_SUFFIX,
    INPUTS_FILE,
    LOGS,
    PROVENANCE,
    SETTINGS_FILE,
    ResultsFolder,
    last_words,
)

log = logging.getLogger(__name__)

MIN_SAMPLED_SECONDS = 1  # Snakemake samples a job twice a second, so it misses a shorter one.
MIN_SAMPLED_MEGABYTES = 30  # With less, it saw only the job's shell and `cli.job_client`.


def write_manifest(inputs: Sequence[str], output: Path) -> None:
    """List the structure files in these files and folders, with their sizes and time stamps."""
    with atomic_path(output) as partial:
        partial.write_text(manifest_text(list_input_files(inputs)))


def gather_skipped(tables: Iterable[Path], inputs: Sequence[str], output: Path) -> None:
    """Join tables of `id`, `cause`, `detail` and perhaps `file` into one.

    The files in the folders among `inputs` that are not named like structures are added.
    """
    from foldlex.io.tables import read_parquet, write_table
    from foldlex.structures.schema import SKIPPED, skipped_table
    from foldlex.structures.skips import Skip, count_causes, other_files

    skips: list[Skip] = []
    seen: set[tuple] = set()  # Several stages may leave a chain out for one cause.
    for path in tables:
        rows = read_parquet(path).to_pylist()
        of_stage = [Skip(row["id"], row.get("file"), row["cause"], row["detail"]) for row in rows]
        skips += [skip for skip in of_stage if skip[:3] not in seen]
        seen.update(skip[:3] for skip in of_stage)
    others: list[str] = []
    list_input_files(inputs, others)
    skips += other_files(others)
    write_table(skipped_table(skips), output, SKIPPED)
    if skips:
        log.warning("Skipped in all: %s; see %s", count_causes(skips), output.absolute())


def finish_run(settings: Path, results: Sequence[Path], manifest: Path | None) -> None:
    """Write inputs.tsv and then provenance.json beside `settings`, and delete stale results.

    `results` are all that the run was asked for. `manifest` lists the structures that were read.
    """
    from foldlex.workflow.config import read_settings
    from foldlex.workflow.settings import PATH_KEYS, paths_of

    folder, config = settings.parent, read_settings(settings)
    paths = {key: paths_of(config, key) for key in PATH_KEYS}
    listed = {
        key: read_manifest(manifest)
        if key == "structures" and manifest
        else list_input_files(named)
        for key, named in paths.items()
    }
    if config["ids"]:
        listed["downloads"] = list_input_files((folder / "downloads").absolute())
    names = sorted(path.relative_to(folder).as_posix() for path in results)
    record = {
        "finished": _iso_time(datetime.now(UTC).timestamp()),
        "versions": {
            "foldlex": __version__,
            "python": platform.python_version(),
            **library_versions(),
        },
        "results": {name: _made_by(folder / name) for name in names},
        "jobs": _job_costs(folder / LOGS),
    }
    inputs = [path for named in paths.values() for path in named]
    ResultsFolder(folder, inputs).finish([*names, SETTINGS_FILE])
    _write_inputs(listed, folder / INPUTS_FILE)
    with atomic_path(folder / PROVENANCE) as partial:
        partial.write_text(json.dumps(record, indent=1))
    log.info("%s", last_words(folder))


def _write_inputs(listed: dict[str, list[InputFile]], path: Path) -> None:
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as text,
    ):
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        writer.writerow(("setting", "file", "bytes", "modified"))
        for key, files in listed.items():
            writer.writerows((key, f.path, f.size, _iso_time(f.mtime_ns / 1e9)) for f in files)


def _made_by(path: Path) -> dict[str, Any]:
    from foldlex.io.tables import stated_provenance

    stated = stated_provenance(path) if path.suffix == ".parquet" else {}
    kept: dict[str, Any] = {
        key: stated[key] for key in ("version", "model", "codebook") if key in stated
    }
    return {"bytes": path.stat().st_size, **kept}


def _job_costs(logs: Path) -> dict[str, dict[str, float | None]]:
    """Each job's wall time, and its CPU time and memory as Snakemake last sampled them."""
    costs = {}
    for path in sorted(logs.rglob(f"*{BENCHMARK_SUFFIX}")):
        with suppress(KeyError, ValueError, TypeError), path.open() as text:  # It was cut short.
            (row,) = csv.DictReader(text, delimiter="\t")
            is_sampled = float(row["s"]) >= MIN_SAMPLED_SECONDS and row["max_rss"] != "NA"
            is_sampled = is_sampled and float(row["max_rss"]) >= MIN_SAMPLED_MEGABYTES
            costs[path.relative_to(logs).as_posix().removesuffix(BENCHMARK_SUFFIX)] = {
                "seconds": round(float(row["s"]), 2),
                "cpu_seconds": float(row["cpu_time"]) if is_sampled else None,
                "megabytes": round(float(row["max_rss"]) * 2**20 / 1e6) if is_sampled else None,
            }
    return costs


def _iso_time(stamp: float) -> str:
    return datetime.fromtimestamp(stamp, UTC).isoformat(timespec="microseconds")
