"""The ``foldlex`` command: the list of its commands, its help page and its entry point.

A command's module is imported only when that command is asked for, and the module in turn
imports its stage only when the command runs.
"""

import atexit
import gc
import importlib
import logging
import sys
from collections.abc import Iterator, Mapping

import click

from foldlex.core.caches import provide_user_cache
from foldlex.core.errors import InputError
from foldlex.core.version import __version__

# By heading: each command's module in `commands`, and a summary of at most 64 characters.
MAIN_COMMANDS = {
    "The whole analysis": {
        "run": ("run", "Run every step on your inputs, into a results folder."),
        "report": ("report", "Write a results folder's interactive page."),
    },
    "Getting structures": {
        "download": ("download", "Fetch structures from the PDB, AlphaFold DB, SCOPe or CATH."),
        "read": ("read", "Read every protein chain into one table."),
        "index": ("index", "Encode a set of structures once, to search it often."),
    },
    "Comparing structures": {
        "domains": ("domains", "Divide chains into domains, without a reference."),
        "search": ("search", "Find each structure's relatives."),
        "compare": ("search", "Align two structures, and say how alike they are."),
        "align": ("align", "Align a family: its columns, tree and superposition."),
        "matrix": ("matrix", "Write the TM-score of every pair, and draw its heat map."),
        "classify": ("search", "Name each structure's fold from a labelled reference."),
        "cluster": ("cluster", "Sort structures into families, superfamilies and folds."),
        "profile": ("lff", "Describe structures by their local feature frequencies (LFF)."),
    },
    "Sequences": {
        "topology": ("topology", "Find signal peptides, membrane helices and their sides."),
        "alphabet": ("alphabet", "Learn readable rules that tell two sets of sequences apart."),
    },
}

# By topic: each command's module. The help page only names them.
MORE_COMMANDS = {
    "results": {"figures": "report", "layout": "report", "score": "index"},
    "clusters": {
        "assign": "cluster",
        "cluster-table": "cluster",
        "cluster-profiles": "cluster",
        "merge-families": "cluster",
    },
    "LFF": {
        "codebook": "lff",
        "similarity": "lff",
        "map": "lff",
        "plot": "lff",
        "sweep": "sweep",
        "distances": "lff_steps",
        "sample": "lff_steps",
        "medoids": "lff_steps",
        "count": "lff_steps",
        "normalise": "lff_steps",
    },
    "sequences": {
        "plot-topology": "topology",
        "alphabet-apply": "alphabet",
        "segments": "alphabet",
        "uniprot": "alphabet",
    },
    "evaluation": {
        "evaluate": "evaluate",
        "evaluate-clusters": "cluster",
        "evaluate-topology": "topology",
        "breakdown": "sweep",
    },
    "training": {"train": "train", "train-topology": "topology"},
}

# Only the workflow calls these, so the help page leaves them out.
WORKFLOW_STEPS = {
    "read-part": "read",
    "read-join": "read",
    "encode": "index",
    "fetch-reference": "index",
    "list-files": "run",
    "gather-skipped": "run",
    "summarise": "run",
    "finish-run": "run",
}


class _LazyCommands(Mapping[str, click.Command]):
    """Every command by its name, taken on demand from the `COMMANDS` list of its module."""

    def __init__(self) -> None:
        self._modules = dict(WORKFLOW_STEPS)
        for commands in MAIN_COMMANDS.values():
            self._modules |= {name: module for name, (module, _) in commands.items()}
        for modules in MORE_COMMANDS.values():
            self._modules |= modules

    def __getitem__(self, name: str) -> click.Command:
        from foldlex.cli.outputs import guard_outputs

        module = importlib.import_module(f"foldlex.cli.commands.{self._modules[name]}")
        (command,) = (command for command in module.COMMANDS if command.name == name)
        command.hidden = name in WORKFLOW_STEPS
        return guard_outputs(command)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


class _Group(click.Group):
    """A group whose help page lists the commands under headings, and imports none of them."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(name) for commands in MAIN_COMMANDS.values() for name in commands)
        for heading, commands in MAIN_COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), summary) for name, (_, summary) in commands.items()]
                )
        with formatter.section("More commands"):
            formatter.write_dl(
                [(f"{topic}:", ", ".join(names)) for topic, names in MORE_COMMANDS.items()]
            )


@click.group(
    cls=_Group,
    commands=_LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="'foldlex COMMAND --help' explains a command and its options.",
)
@click.version_option(__version__, prog_name="foldlex")
@click.option("--traceback", is_flag=True, help="Show where an error arose.")
def cli(traceback: bool) -> None:
    """Compare, search and map protein structures, and annotate their sequences."""


def main() -> None:
    """Run the command line. A user's error is one line on stderr, and exit status 2."""
    # Collecting garbage during imports and at exit would cost a tenth of a short run.
    gc.set_threshold(250_000)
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
