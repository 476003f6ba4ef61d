"""``foldlex run``, and the steps that only the workflow needs."""

import os
import re
import sys
from difflib import get_close_matches
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options, structure_options
from foldlex.structures.settings import ReadSettings

FASTA_NAME = re.compile(r"\.(fasta|faa|fas|fa)(\.gz)?$", re.I)
CONFIG_OPTIONS = {"--config", "-C", "--configfile", "--configfiles"}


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
    "--reference",
    type=options.REFERENCE,
    help="Structures to search and classify against, or scope40, scope95 or cath40.",
)
@click.option(
    "--sequences", type=options.EXISTING, help="FASTA file to find helices and signals in."
)
@click.option(
    "--positives", type=options.EXISTING_FILE, help="FASTA file to learn an alphabet for."
)
@click.option("--negatives", type=options.EXISTING_FILE, help="FASTA file to tell those from.")
@click.option(
    "--codebook", type=options.EXISTING_FILE, help="An earlier codebook, to use as it is."
)
@click.option("--complexes", is_flag=True, help="Also search and cluster whole complexes.")
@structure_options.reading
def run(
    words: tuple[str, ...],
    output: Path,
    cores: str,
    slurm: bool,
    verbose: bool,
    example: bool,
    codebook: Path | None,
    complexes: bool,
    reading: ReadSettings,
    **other_inputs: Path | None,
) -> None:
    """Run the whole workflow into a results folder.

    Any other option goes to Snakemake and must come after the INPUTs: for example -n,
    --configfile FILE, or --config 'codebook={patterns: 400}'. With any but these last two,
    Snakemake's own output is shown.
    """
    from foldlex.workflow.deployment import start_job_server

    structures = list(takewhile(lambda word: not word.startswith("-"), words))
    for word in structures:
        options.EXISTING(word)
        if FASTA_NAME.search(word):
            raise click.UsageError(f"an INPUT holds structures; for FASTA, give --sequences {word}")
    inputs = {
        key: paths for key, paths in (other_inputs | {"structures": structures}).items() if paths
    }
    if example and inputs:
        raise click.UsageError("--example takes no input")
    if not (example or words or inputs):
        raise click.UsageError("name an INPUT, or give --example")

    passed_on = list(words[len(structures) :])
    flags = {word.partition("=")[0] for word in passed_on if word.startswith("-")}
    if flags - CONFIG_OPTIONS:
        _refuse_unknown(passed_on)
    elif not slurm:
        start_job_server()  # Now, so that it loads while Snakemake does.
    from foldlex.workflow.launch import SLURM_PROFILE, run_workflow

    if slurm:
        if not find_spec("snakemake_executor_plugin_slurm"):
            raise click.UsageError("--slurm needs that extra: pip install 'foldlex[slurm]'")
        passed_on.insert(0, f"--profile={SLURM_PROFILE}")

    defaults = vars(ReadSettings())
    settings: dict[str, Any] = {"example": example, **inputs}
    settings["read"] = {
        name: value for name, value in vars(reading).items() if value != defaults[name]
    }
    if complexes:
        settings["complexes"] = True
    if codebook:
        settings["codebook"] = {"reuse": codebook}
    count = None if cores == "all" else click.IntRange(min=1)(cores)
    quiet = not (verbose or slurm or flags - CONFIG_OPTIONS)
    sys.exit(run_workflow(output, settings, count, passed_on, quiet))


def _refuse_unknown(words: list[str]) -> None:
    """Answer a mistyped option with the nearest of our own."""
    from snakemake.cli import get_argument_parser

    known = [name for parameter in run.params for name in parameter.opts]
    for word in get_argument_parser().parse_known_args(words)[1]:
        if word.startswith("-"):
            name = word.partition("=")[0]
            raise click.NoSuchOption(name, possibilities=get_close_matches(name, known, 1))


@click.command("list-files")
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Manifest to write.")
def list_files(output: Path) -> None:
    """List the structure files in the INPUTs on standard input, each of which ends in a NUL."""
    from foldlex.workflow.steps import write_manifest

    write_manifest(_piped_paths(), output)


@click.command("gather-skipped")
@click.argument("tables", nargs=-1, required=True, type=options.EXISTING_FILE)
@click.option("--piped", is_flag=True, help="Add the other files in the INPUTs, as for list-files.")
@options.output_table
def gather_skipped(tables: tuple[Path, ...], piped: bool, output: Path) -> None:
    """Join tables of skipped inputs."""
    from foldlex.workflow import steps

    steps.gather_skipped(tables, _piped_paths() if piped else [], output)


@click.command()
@click.option(
    "--input",
    "inputs",
    multiple=True,
    required=True,
    metavar="NAME=PATH",
    help="One of the run's tables, or a shard of one. Repeatable.",
)
@click.option("--labels", type=options.EXISTING_FILE, help="Table of the structures' own labels.")
@click.option("--findings", type=options.NEW_FILE, required=True, help="Text file to write.")
@options.output_table
def summarise(inputs: tuple[str, ...], labels: Path | None, findings: Path, output: Path) -> None:
    """Join a run's tables into a row for each chain, and put its findings in words."""
    from foldlex.results.summary.writing import write_summary

    named: dict[str, list[Path]] = {}
    for name, _, path in (pair.partition("=") for pair in inputs):
        named.setdefault(name, []).append(Path(path))
    write_summary(named, labels, output, findings)


@click.command("finish-run")
@click.argument("settings", type=options.EXISTING_FILE)
@click.argument("results", nargs=-1, type=options.EXISTING_FILE)
@click.option("--manifest", type=options.EXISTING_FILE, help="The structure files that were read.")
def finish_run(settings: Path, results: tuple[Path, ...], manifest: Path | None) -> None:
    """Record a run's inputs and RESULTS beside its SETTINGS, and delete earlier runs' others."""
    from foldlex.workflow import steps

    steps.finish_run(settings, results, manifest)


def _piped_paths() -> list[str]:
    """A pipe takes any number of paths, which a command line does not."""
    return [os.fsdecode(path) for path in sys.stdin.buffer.read().split(b"\0") if path]


COMMANDS = [run, list_files, gather_skipped, summarise, finish_run]
