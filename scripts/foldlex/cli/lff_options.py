"""Options and inputs of the commands that make and use LFF profiles."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foldlex.cli import options, structure_options
from foldlex.structures.settings import ReadSettings

if TYPE_CHECKING:
    from foldlex.io.tables import TableKind
    from foldlex.structures.collection import Structures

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


def structure_inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add INPUT..., the options of reading, and ``--threads``."""
    return structure_options.inputs(structure_options.reading(options.threads(command)))


def read_inputs(
    inputs: tuple[Path, ...], reading: ReadSettings, threads: int | None
) -> "Structures":
    """The structures in INPUT."""
    from foldlex.domains.reading import read_structures

    return read_structures(inputs, threads=threads, **vars(reading))


def table_or_structures(
    kind: "TableKind", inputs: tuple[Path, ...], reading: ReadSettings, threads: int | None
) -> "Path | Structures":
    """The path of INPUT if it is one table of this kind, used whole; or else its structures."""
    from foldlex.structures.schema import STRUCTURES

    has_table = any(path.is_file() and kind.recognises(path) for path in inputs)
    if has_table and len(inputs) == 1 and reading == ReadSettings():
        return inputs[0]
    if has_table and kind is not STRUCTURES:
        raise click.UsageError(f"a {kind.name} table must be the only INPUT, and is used whole")
    return read_inputs(inputs, reading, threads)
