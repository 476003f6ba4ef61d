"""Keep a command from writing over what it reads."""

from collections.abc import Iterable
from pathlib import Path

from foldlex.core.errors import InputError


def refuse_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raise `InputError` if an output is also an input, or another output."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is already an input or output; choose another name")
        taken.add(path.resolve())
