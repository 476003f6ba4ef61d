"""What makes a rule's files out of date, beyond what Snakemake notices."""

import hashlib
import inspect
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from foldlex.cli import cli

_COMMAND = re.compile(r"-m foldlex (?:--costs \S+ )?([a-z-]+)")
_PARTS = re.compile(r"\{part\b.*?\}-of-(\d+)")


def files_of(patterns: Iterable[Any]) -> list[Path]:
    """The files that a rule's ``input``, ``output`` or ``log`` stands for, in all its parts."""
    files = []
    for name in map(str, patterns):
        if parts := _PARTS.search(name):
            numbers = range(1, int(parts[1]) + 1)
            files += [Path(name.replace(parts[0], f"{k}-of-{parts[1]}")) for k in numbers]
        else:
            files.append(Path(name))
    return files


def recipe_of(rule: Any, folder: Path) -> str:
    """Text that changes with a rule's command, settings, code and list of inputs.

    Snakemake compares these too, but in its working directory: it would take old results for
    current if .snakemake/ were lost, or another working directory had written the same folder.
    """
    commands = (cli.commands[name].callback for name in _COMMAND.findall(rule.shellcmd))
    source = "".join(inspect.getsource(command) for command in commands if command)
    recipe = {
        "shell": rule.shellcmd,
        "command": hashlib.blake2b(source.encode(), digest_size=8).hexdigest(),
        "params": {
            name: value(None) if callable(value) else value for name, value in rule.params.items()
        },
        "input": list(map(str, rule.input)),
    }
    text = json.dumps(recipe, indent=1, default=str)
    return text.replace(json.dumps(f"{folder}/")[1:-1], "") if folder.parts else text


def outdated_files(rules: Iterable[Any], dag: Any) -> set[Path]:
    """The outputs of the jobs about to run, and of the rules outside this run that follow them."""
    outdated = {Path(file) for job in dag.needrun_jobs() for file in job.output}
    judged = {job.rule.name for job in dag.jobs}
    for rule in rules:  # Each is defined after those that it depends on.
        if rule.name not in judged:
            inputs = files_of(file for file in rule.input if not file.is_ancient)
            outputs = files_of(rule.output)
            made = min(_stamps(outputs), default=0)
            if not outdated.isdisjoint(inputs) or max(_stamps(inputs), default=0) > made:
                outdated.update(outputs)
    return outdated


def _stamps(paths: Iterable[Path]) -> list[int]:
    return [path.stat().st_mtime_ns for path in paths if path.exists()]
