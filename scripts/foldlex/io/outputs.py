"""The rule for every file that foldlex writes.

No output replaces an input. An output that the user did not name, such as a table beside
``--output`` or a picture in an output folder, replaces only its own earlier version. That is told
from the file's content, so nothing else has to be kept in the user's folder.

A function that writes several files calls `check_outputs` before it starts to work. The command
line wraps every command in `command_files`, which tells this module what the command reads and
which files the user named.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from foldlex.core.errors import InputError
from foldlex.io.atomic import check_writable

# Says whether an existing file is an earlier version of some output.
Recogniser: TypeAlias = Callable[[Path], bool]

HEAD_BYTES = 1 << 16  # How much of a file a recogniser looks at.


@dataclass(frozen=True)
class _Command:
    named: frozenset[str]  # The real paths of the outputs that the user named.
    inputs: Callable[[], Iterable[str | os.PathLike[str]]]


_running: list[_Command] = []  # Not a context variable, since worker threads must see it too.


def check_outputs(
    named: Iterable[str | os.PathLike[str] | None] = (),
    implied: Mapping[Path, Recogniser] | None = None,
    inputs: Iterable[str | os.PathLike[str] | None] = (),
) -> None:
    """Raise `InputError` if writing these files would destroy one that the user keeps.

    `named` are outputs whose names the user gave. `implied` are those whose names foldlex chose,
    each with a way to recognise its earlier version. `inputs` are the files that are read; inside
    a command, its inputs count as well. Raises `OSError` for an output that cannot be written.
    """
    named_paths, implied = [Path(path) for path in named if path], implied or {}
    outputs = [path for path in (*named_paths, *implied) if path.is_file() or not path.exists()]
    _refuse_repeats(outputs, implied)
    for path in outputs:
        check_writable(path)
    _refuse_inputs(outputs, inputs)
    for path, is_ours in implied.items():
        _refuse_foreign(path, is_ours)


@contextmanager
def command_files(
    named: Iterable[Path], inputs: Callable[[], Iterable[str | os.PathLike[str]]]
) -> Iterator[None]:
    """Check the outputs that a command's user named, and apply the rule while the command runs.

    `inputs` lists the files that the command reads. It is called only if an output exists.
    """
    named = list(named)
    _running.append(_Command(frozenset(map(os.path.realpath, named)), inputs))
    try:
        check_outputs(named)
        yield
    finally:
        _running.pop()


def check_replaceable(path: Path, is_ours: Recogniser) -> None:
    """A writer's last check, which holds even if a command left `path` out of `check_outputs`."""
    if _running and os.path.realpath(path) not in _running[-1].named:
        _refuse_foreign(path, is_ours)


def starts_like(pattern: str) -> Recogniser:
    """A recogniser for text files whose start matches a regular expression."""
    return lambda path: re.match(pattern, head_of(path).decode(errors="replace")) is not None


def head_of(path: Path) -> bytes:
    """The first `HEAD_BYTES` of a file."""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _refuse_repeats(outputs: list[Path], implied: Mapping[Path, Recogniser]) -> None:
    seen: set[str] = set()
    named_in_command = _running[-1].named if _running else frozenset()
    for path in outputs:
        real = os.path.realpath(path)
        if real in seen or (path in implied and real in named_in_command):
            raise InputError(f"{path} is already an input or output; choose another name")
        seen.add(real)


def _refuse_inputs(outputs: list[Path], inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    existing = {_identity(path): path for path in outputs if path.exists()}
    if not existing:
        return
    for source in chain(inputs, _running[-1].inputs() if _running else ()):
        if source and (identity := _identity(source)) and identity in existing:
            raise InputError(
                f"{existing[identity]} is already an input or output; choose another name"
            )


def _identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    """Equal for all names of one file: through links, or in another letter case on a Mac."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of many files is slow)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _refuse_foreign(path: Path, is_ours: Recogniser) -> None:
    if path.is_dir() or (path.is_file() and not is_ours(path)):
        raise InputError(
            f"{path} would be replaced, but it is not an earlier output of this kind; "
            "move it, or choose another name for the output"
        )
