"""Apply the rule of `foldlex.io.outputs` to a command, from the types of its parameters.

A `click.Path` for a file that need not exist is an output, and other paths are inputs. So a new
command or option is covered without a line of its own.
"""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from foldlex.io.outputs import command_files
from foldlex.io.ownership import OUTPUTS, OwnedFolder
from foldlex.structures.listing import Kind, files_behind, kind_of


def guard_outputs(command: click.Command) -> click.Command:
    """Make `command` refuse to write over what it reads. A second call changes nothing."""
    callback = command.callback
    if callback is None or hasattr(callback, "guards_outputs"):
        return command

    @functools.wraps(callback)
    def guarded(**given: Any) -> Any:
        inputs, outputs = _sort_paths(command.params, given)
        with command_files(outputs, lambda: files_behind(inputs)):
            result = callback(**given)
        _record_structure_files(outputs, inputs)
        return result

    guarded.guards_outputs = True  # type: ignore[attr-defined]
    command.callback = guarded
    return command


def _sort_paths(
    parameters: Iterable[click.Parameter], given: dict[str, Any]
) -> tuple[list[Path], list[Path]]:
    """The inputs, and the output files.

    A parameter that must be a folder is neither: only its command knows which files in it count.
    """
    inputs, outputs = [], []
    for parameter in parameters:
        value, kind = given.get(parameter.name or ""), parameter.type
        values = value if isinstance(value, tuple | list) else [value]
        if not isinstance(kind, click.Path):
            inputs += [each for each in values if isinstance(each, Path) and each.exists()]
        elif kind.file_okay:
            paths = [Path(each) for each in values if each is not None]
            if kind.exists or kind.dir_okay:
                inputs += paths
            else:
                outputs += paths
    return inputs, outputs


def _record_structure_files(outputs: list[Path], inputs: list[Path]) -> None:
    """Keep an output that lies among the input structures from being read as one next time."""
    folders = [path.resolve() for path in inputs if path.is_dir()]
    for path in outputs:
        is_structure = path.is_file() and kind_of(path.name) not in (None, Kind.TABLE)
        if is_structure and any(map(path.parent.resolve().is_relative_to, folders)):
            with OwnedFolder(path.parent, OUTPUTS).writing(wait=True) as folder:
                folder.adopt(path.name)
