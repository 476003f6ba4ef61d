"""Run the workflow that came with the package, in a results folder."""

import hashlib
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from foldlex.core.parallel import thread_count
from foldlex.workflow import workflow_root
from foldlex.workflow.results import write_if_different

_OWN_EXECUTOR = ("--profile", "--executor", "-e")
SLURM_PROFILE = workflow_root() / "config" / "slurm"


def snakemake_command(
    folder: Path, settings: Mapping[str, Any], cores: int | None, passed_on: Sequence[str]
) -> list[str]:
    """The command that runs the workflow in `folder`; `settings` are written there for it.

    They go in a file because thousands of inputs would not fit in one argument.
    """
    folder = folder.absolute()
    places = {"results": str(folder), "relative_to": str(Path.cwd())}
    text = json.dumps({**settings, **places}, default=str)
    # Named by its content: cluster jobs read it again, after a second run may have been tried.
    digest = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    file = folder / ".snakemake" / f"foldlex-{digest}.json"
    write_if_different(file, text)
    words = [part for word in passed_on for part in _split_configfile(word)]
    # Snakemake keeps only the last --configfile, so this file joins the user's own.
    if (at := max((k for k, word in enumerate(words) if word == "--configfile"), default=-1)) < 0:
        words += ["--configfile", str(file)]
    else:
        ends = (k for k in range(at + 1, len(words)) if words[k].startswith("-"))
        words.insert(next(ends, len(words)), str(file))
    # A cluster's jobs are not bound by the cores of this machine.
    if cores or not any(word.partition("=")[0] in _OWN_EXECUTOR for word in words):
        words = ["--cores", str(thread_count(cores)), *words]
    return [
        *(sys.executable, "-m", "snakemake", "--snakefile", str(workflow_root() / "Snakefile")),
        *("--directory", str(folder), "--keep-going"),
        *words,
    ]


def _split_configfile(word: str) -> list[str]:
    option, _, value = word.partition("=")
    if option not in ("--configfile", "--configfiles"):
        return [word]
    return ["--configfile", value] if value else ["--configfile"]
