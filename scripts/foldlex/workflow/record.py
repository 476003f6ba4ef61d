"""What a finished run says of itself: its settings, inputs, versions, models and costs."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from foldlex.core.errors import InputError
from foldlex.core.version import __version__
from foldlex.structures.listing import InputFile
from foldlex.workflow.settings import Config

SETTINGS, INPUTS, PROVENANCE = "settings.yaml", "inputs.tsv", "provenance.json"
COSTS = ".json"  # After the name of a job's log.


def settings_text(config: Config) -> str:
    """In a form that --configfile takes."""
    places = ("example", "results", "relative_to")
    settings = {key: value for key, value in config.items() if key not in places}
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    return f"# foldlex {__version__}\n{text}"


def inputs_text(listed: Mapping[str, Iterable[InputFile]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(("setting", "file", "bytes", "modified"))
    for key, files in listed.items():
        writer.writerows((key, file.path, file.size, _time(file.mtime_ns / 1e9)) for file in files)
    return text.getvalue()


def provenance_text(folder: Path, results: Iterable[Path], logs: Iterable[Path]) -> str:
    """Each job says what it ran on, since it may be old, or have had a conda environment."""
    jobs = {}
    for log in sorted(logs):
        with suppress(OSError, ValueError):  # It did not run, or had no room for this.
            name = log.relative_to(folder / "logs").with_suffix("")
            jobs[str(name)] = json.loads(Path(f"{log}{COSTS}").read_bytes())
    record = {
        "finished": _time(datetime.now(UTC).timestamp()),
        "versions": {"foldlex": __version__, "snakemake": version("snakemake")},
        "results": {str(path.relative_to(folder)): _made_by(path) for path in sorted(results)},
        "jobs": jobs,
    }
    return json.dumps(record, indent=1)


def _made_by(path: Path) -> dict[str, Any]:
    from foldlex.io.tables import stated_provenance

    try:
        about = stated_provenance(path) if path.suffix == ".parquet" else {}
    except InputError as error:
        raise InputError(f"{error}; delete it, and run again") from error
    kept: dict[str, Any] = {
        key: about[key] for key in ("version", "model", "codebook") if key in about
    }
    return {"bytes": path.stat().st_size, **kept}


def _time(stamp: float) -> str:
    return datetime.fromtimestamp(stamp, UTC).isoformat(timespec="microseconds")
