"""Options of every command that reads structures; each is passed on to `read_structures`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from foldlex.cli import options
from foldlex.cli.options import EXISTING, EXISTING_FILE
from foldlex.structures.settings import ReadSettings

Command = TypeVar("Command", bound=Callable[..., Any])

inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=EXISTING)
chains = click.option(
    "--chains", multiple=True, metavar="NAMES", help="Keep only these chains, such as A,B."
)
exclude = click.option(
    "--exclude",
    multiple=True,
    metavar="PATTERN",
    help="Leave out ids, files or folders that match, such as '*_unrelaxed*'. Repeatable.",
)
domains = click.option(
    "--domains",
    type=EXISTING_FILE,
    help="Table of residue ranges to cut chains by: structure, range and optionally domain.",
)


def narrowing(command: Command) -> Command:
    """Add ``--chains``, ``--exclude`` and ``--domains``."""
    return chains(exclude(domains(command)))


reading = options.settings(ReadSettings, into="reading")
