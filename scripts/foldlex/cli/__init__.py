"""The ``foldlex`` command. Command modules import their stage only when they run."""

import atexit
import gc
import importlib
import logging
import pkgutil
import sys
from pathlib import Path

import click

from foldlex.cli import commands, options
from foldlex.core.caches import provide_user_cache
from foldlex.core.errors import InputError
from foldlex.core.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="foldlex")
@click.option("--traceback", is_flag=True, help="Show where an error arose.")
@click.option("--costs", type=options.NEW_FILE, help="JSON file for the time and memory taken.")
def cli(traceback: bool, costs: Path | None) -> None:
    """Compare, search and map protein structures, and annotate their sequences."""
    if costs:
        from foldlex.cli.costs import write_costs_at_exit

        write_costs_at_exit(costs)


for _module in pkgutil.iter_modules(commands.__path__):
    for _command in importlib.import_module(f"{commands.__name__}.{_module.name}").COMMANDS:
        cli.add_command(_command)


def main() -> None:
    gc.set_threshold(100_000)  # Collecting during imports and at exit costs a tenth of a short run.
    atexit.register(gc.freeze)
    provide_user_cache()
    logger = logging.getLogger("foldlex")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        cli(prog_name="foldlex")
    except (InputError, OSError) as error:
        if "--traceback" in sys.argv:
            raise
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
