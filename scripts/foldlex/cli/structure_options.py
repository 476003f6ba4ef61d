"""The argument and options of every command that reads structures."""

import click

from foldlex.cli import options
from foldlex.structures.settings import ReadSettings

inputs = click.argument(
    "inputs", metavar="INPUT...", nargs=-1, required=True, type=options.STRUCTURES
)
reading = options.settings(ReadSettings, into="reading")
complexes = click.option(
    "--complexes", is_flag=True, help="Take each structure whole, with all its chains."
)
skipped = click.option(
    "--skipped",
    type=options.NEW_FILE,
    show_default="OUTPUT with .skipped before its extension",
    help="Table of what was left out, and why.",
)
