"""Options of the commands that make and use LFF profiles."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foldlex.cli import options, structure_options
from foldlex.cli.outputs import refuse_overwrite
from foldlex.cli.structure_options import Command
from foldlex.lff.settings import DEFAULTS, METHODS, CodebookSettings

if TYPE_CHECKING:
    from foldlex.structures.collection import Structures

Options = dict[str, Any]

_SETTINGS = {
    "patterns": (int, "K, the number of medoid windows."),
    "window": (int, "m, the side of a window in residues."),
    "cap": (float, "Longer distances count as this many Å."),
    "proteins": (int, "How many structures windows are drawn from."),
    "windows": (int, "How many windows are drawn in all."),
    "method": (click.Choice(METHODS), "PAM on samples of the windows, or on all of them."),
    "samples": (int, "How many samples CLARA tries."),
    "sample_size": (int, "Windows in each of CLARA's samples.  [default: 40 + 10K]"),
    "seed": (int, "Random seed."),
}

codebook = click.option(
    "--codebook",
    type=options.EXISTING_FILE,
    help="Use an earlier codebook's patterns, divisors and axes instead of learning them.",
)
medoids = click.option(
    "--medoids",
    type=options.EXISTING_FILE,
    required=True,
    help="Table from `foldlex medoids`, or an earlier codebook.",
)


def settings(*names: str) -> Callable[[Command], Command]:
    """Add the options for these `CodebookSettings`, or for all of them."""

    def decorate(command: Command) -> Command:
        for name in reversed(names or _SETTINGS):
            kind, text = _SETTINGS[name]
            flag = f"--{name.replace('_', '-')}"
            command = click.option(flag, type=kind, default=getattr(DEFAULTS, name), help=text)(
                command
            )
        return command

    return decorate


def reading(command: Command) -> Command:
    """Add INPUT..., the options that narrow it, and ``--threads``."""
    return structure_options.inputs(structure_options.narrowing(options.threads(command)))


def settings_in(given: Options, **unused: Any) -> CodebookSettings:
    """The settings among a command's options; `unused` ones are set so as to rule nothing out."""
    names = [field.name for field in fields(CodebookSettings) if field.name in given]
    return CodebookSettings(**unused, **{name: given[name] for name in names})


def structures_in(given: Options) -> "Structures":
    from foldlex.domains.reading import read_structures

    names = ("inputs", "chains", "exclude", "domains", "threads")
    return read_structures(**{name: given[name] for name in names})


def plain_table_in(given: Options) -> Path | None:
    """The INPUT, if it is one table from `foldlex read`, to be used whole."""
    from foldlex.lff.columns import holds
    from foldlex.structures.schema import STRUCTURES

    return (
        given["inputs"][0] if _is_whole(given) and holds(given["inputs"][0], STRUCTURES) else None
    )


def _is_whole(given: Options) -> bool:
    narrowed = given["chains"] or given["exclude"] or given["domains"]
    return len(given["inputs"]) == 1 and not narrowed


def table_in(given: Options, kind: Any) -> Path | None:
    """The INPUT, if it is an earlier step's table of this kind rather than structures."""
    from foldlex.lff.columns import holds

    if not any(holds(path, kind) for path in given["inputs"]):
        return None
    if not _is_whole(given):
        raise click.UsageError(f"a {kind.name} table must be the only INPUT, and is used whole")
    return given["inputs"][0]


def check_outputs(given: Options, *outputs: Path | None) -> None:
    files = (given.get(name) for name in ("domains", "codebook", "medoids", "against"))
    refuse_overwrite(outputs, [*given["inputs"], *files])
