"""``foldlex read``, and its steps in a workflow that reads in parts."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foldlex.cli import options, structure_options
from foldlex.cli.outputs import refuse_overwrite

if TYPE_CHECKING:
    from foldlex.structures.listing import InputFile

log = logging.getLogger(__name__)

_skipped = click.option(
    "--skipped",
    type=options.NEW_FILE,
    show_default="OUTPUT with .skipped before its extension",
    help="Table of what was left out, and why.",
)
_cache = click.option(
    "--cache",
    type=options.NEW_FILE,
    help="File (.npz) that keeps this reading, so that the next reads only what has changed.",
)
_manifest = click.argument("manifest", type=options.EXISTING_FILE)


@click.command()
@structure_options.inputs
@options.output_table
@_skipped
@structure_options.narrowing
@_cache
@options.threads
def read(inputs: tuple[Path, ...], **given: Any) -> None:
    """Read every protein chain into one table.

    An INPUT is a PDB, mmCIF or BinaryCIF file, a folder, a tar archive, a Parquet table with
    id, sequence and ca, or an index.
    """
    _write_tables([], inputs, (), [], **given)


@click.command("read-part")
@_manifest
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Part to write: .npz.")
@structure_options.exclude
@options.threads
def read_part(manifest: Path, output: Path, exclude: tuple[str, ...], threads: int | None) -> None:
    """Read the files that one of the workflow's manifests lists."""
    from foldlex.structures.manifests import read_manifest
    from foldlex.structures.reading import write_part
    from foldlex.structures.selection import Selection

    refuse_overwrite([output], [manifest])
    write_part(read_manifest(manifest), output, Selection(None, exclude), threads)


@click.command("read-join")
@_manifest
@click.argument("parts", metavar="[PART]...", nargs=-1, type=options.EXISTING_FILE)
@click.option("--also", multiple=True, type=options.EXISTING, help="A further INPUT. Repeatable.")
@options.output_table
@_skipped
@structure_options.narrowing
@_cache
@options.threads
def read_join(
    manifest: Path, parts: tuple[Path, ...], also: tuple[Path, ...], **given: Any
) -> None:
    """Join parts into the tables of foldlex read.

    Files of MANIFEST that no PART holds unchanged are read now.
    """
    from foldlex.structures.manifests import read_manifest

    # The downloads folder has files of our own, which are nobody's skipped input.
    _write_tables(read_manifest(manifest), also, parts, None, **given)


def _write_tables(
    listed: "list[InputFile]",
    inputs: Sequence[Path],
    parts: Sequence[Path],
    ignored: list[str] | None,
    output: Path,
    skipped: Path | None,
    chains: tuple[str, ...],
    exclude: tuple[str, ...],
    domains: Path | None,
    cache: Path | None,
    threads: int | None,
) -> None:
    from foldlex.io.atomic import check_writable
    from foldlex.io.tables import check_table_path, side_table_path
    from foldlex.structures.listing import Kind, list_input_files, once_each
    from foldlex.structures.reading import read_listed
    from foldlex.structures.selection import Selection

    skipped = skipped or side_table_path(output, "skipped")
    check_table_path(skipped)
    files = once_each([*listed, *list_input_files(inputs, ignored)])
    tables = [Path(file.path) for file in files if file.kind is Kind.TABLE]
    refuse_overwrite([output, skipped, cache], [*inputs, *tables, *parts, domains])
    check_writable(output)
    selection = Selection(chains, exclude)
    structures = read_listed(files, selection, domains, threads, cache, parts, ignored or ())
    structures.write(output)
    structures.write_skipped(skipped)
    left_out = f"; see {skipped} for what was skipped" if structures.skipped.num_rows else ""
    log.info("Wrote %s chains to %s%s", f"{len(structures):,}", output, left_out)


COMMANDS = [read, read_part, read_join]
