"""``foldlex run``, and the step that only the workflow needs."""

import os
import re
import sys
from difflib import get_close_matches
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from foldlex.cli import lff_options, options, structure_options
from foldlex.cli.outputs import refuse_overwrite

OTHER_INPUTS = ("ids", "labels", "metadata", "reference", "sequences", "positives", "negatives")
FASTA_NAME = re.compile(r"\.(fasta|faa|fas|fa)(\.gz)?$", re.I)
SETTING_OPTIONS = {"--config", "-C", "--configfile", "--configfiles"}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="INPUT... [SNAKEMAKE OPTIONS]", nargs=-1, type=click.UNPROCESSED)
@options.output_folder
@click.option(
    "-c", "--cores", "--threads", metavar="N", default="all", help="Cores to use, or 'all'."
)
@click.option("--slurm", is_flag=True, help="Send the large jobs to a Slurm cluster.")
@click.option("-v", "--verbose", is_flag=True, help="Show all of Snakemake's output.")
@click.option("--example", is_flag=True, help="Run the offline example, with no INPUT.")
@click.option("--ids", type=options.EXISTING_FILE, help="File that lists ids to download.")
@click.option("--labels", type=options.EXISTING_FILE, help="Table of id and label.")
@click.option("--metadata", type=options.EXISTING_FILE, help="Table to colour the report by.")
@click.option(
    "--reference", type=options.EXISTING, help="Structures to search and classify against."
)
@click.option(
    "--sequences", type=options.EXISTING, help="FASTA file to find helices and signals in."
)
@click.option(
    "--positives", type=options.EXISTING_FILE, help="FASTA file to learn an alphabet for."
)
@click.option("--negatives", type=options.EXISTING_FILE, help="FASTA file to tell those from.")
@lff_options.codebook
@structure_options.narrowing
def run(
    words: tuple[str, ...], output: Path, cores: str, slurm: bool, example: bool, **given: Any
) -> None:
    """Run the whole workflow into a results folder.

    Any other option goes to Snakemake and must come after the INPUTs: for example -n,
    --configfile FILE, or --config 'codebook={patterns: 400}'. With any but these last two,
    Snakemake's own output is shown.
    """
    from foldlex.workflow.launch import SLURM_PROFILE, snakemake_command
    from foldlex.workflow.terminal import run_quietly

    inputs = list(takewhile(lambda word: not word.startswith("-"), words))
    for word in inputs:
        options.EXISTING(word)
        if FASTA_NAME.search(word):
            raise click.UsageError(f"an INPUT holds structures; for FASTA, give --sequences {word}")
    passed_on = words[len(inputs) :]
    steers = {word.partition("=")[0] for word in passed_on if word[:1] == "-"} - SETTING_OPTIONS
    if steers:
        _refuse_unknown(passed_on)
    others = {name: given[name] for name in OTHER_INPUTS if given[name]}
    if example and (inputs or others):
        raise click.UsageError("--example takes no input")
    if not (example or words or others):
        raise click.UsageError("name an INPUT, or give --example")
    if slurm and not find_spec("snakemake_executor_plugin_slurm"):
        raise click.UsageError("--slurm needs the extra of that name: pip install 'foldlex[slurm]'")
    settings = {
        "structures": inputs,
        **others,
        "read": {name: given[name] for name in ("chains", "exclude", "domains") if given[name]},
        "codebook": given["codebook"] and {"reuse": given["codebook"]},
    }
    command = snakemake_command(
        output,
        {"example": example, **{name: value for name, value in settings.items() if value}},
        None if cores == "all" else click.IntRange(min=1)(cores),
        [*[f"--profile={SLURM_PROFILE}"] * slurm, *passed_on],
    )
    if steers or slurm or given["verbose"]:
        os.execv(command[0], command)
    sys.exit(run_quietly(command, output))


def _refuse_unknown(words: tuple[str, ...]) -> None:
    """Snakemake would answer a mistyped option with pages of its usage."""
    from snakemake.cli import get_argument_parser

    for word in get_argument_parser().parse_known_args(list(words))[1]:
        if word.startswith("-"):
            name, own = word.partition("=")[0], (name for p in run.params for name in p.opts)
            raise click.NoSuchOption(name, possibilities=get_close_matches(name, list(own), 1))


@click.command("gather-skipped", hidden=True)
@click.argument("tables", nargs=-1, required=True, type=options.EXISTING_FILE)
@click.option("--other-files", type=options.EXISTING_FILE, help="JSON list of files not read.")
@options.output_table
def gather(tables: tuple[Path, ...], other_files: Path | None, output: Path) -> None:
    """Join tables of skipped inputs."""
    from foldlex.workflow.skipped import gather_skipped

    refuse_overwrite([output], tables)
    gather_skipped(tables, output, other_files)


COMMANDS = [run, gather]
