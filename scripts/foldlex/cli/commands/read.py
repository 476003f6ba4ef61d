"""``foldlex read``, and its steps in a workflow that reads in parts."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foldlex.cli import options, structure_options
from foldlex.structures.settings import ReadSettings

if TYPE_CHECKING:
    from foldlex.structures.collection import Structures

log = logging.getLogger(__name__)

_cache = click.option(
    "--cache",
    type=options.NEW_FILE,
    help="File (.npz) that keeps this reading, so that the next reads only what has changed.",
)
_manifest = click.argument("manifest", type=options.EXISTING_FILE)


@click.command()
@structure_options.inputs
@options.output_table
@structure_options.skipped
@structure_options.reading
@_cache
@options.threads
def read(
    inputs: tuple[Path, ...],
    output: Path,
    skipped: Path | None,
    reading: ReadSettings,
    cache: Path | None,
    threads: int | None,
) -> None:
    """Read every protein chain into one table.

    An INPUT is a PDB, mmCIF, BinaryCIF or Foldcomp file, a folder, a tar or zip archive, a
    Foldcomp database, a Parquet table with id, sequence and ca, or an index.
    """
    from foldlex.domains.reading import read_structures
    from foldlex.structures.schema import checked_skipped_path

    skipped = checked_skipped_path(output, skipped, cache)
    _write(read_structures(inputs, threads=threads, cache=cache, **vars(reading)), output, skipped)


@click.command("read-part")
@_manifest
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="Part to write: .npz.")
@structure_options.reading
@options.threads
def read_part(manifest: Path, output: Path, reading: ReadSettings, threads: int | None) -> None:
    """Read the files that one of the workflow's manifests lists.

    Only --exclude, --models and --assembly change the part; read-join applies the other settings.
    """
    from foldlex.structures.cache import write_part
    from foldlex.structures.manifests import read_manifest

    write_part(read_manifest(manifest), output, reading, threads)


@click.command("read-join")
@_manifest
@click.argument("parts", metavar="[PART]...", nargs=-1, type=options.EXISTING_FILE)
@click.option("--also", multiple=True, type=options.EXISTING, help="A further INPUT. Repeatable.")
@options.output_table
@structure_options.skipped
@structure_options.reading
@_cache
@options.threads
def read_join(
    manifest: Path,
    parts: tuple[Path, ...],
    also: tuple[Path, ...],
    output: Path,
    skipped: Path | None,
    reading: ReadSettings,
    cache: Path | None,
    threads: int | None,
) -> None:
    """Join parts into the tables of foldlex read.

    Files of MANIFEST that no PART holds unchanged are read now.
    """
    from foldlex.domains.reading import read_manifest_structures
    from foldlex.structures.schema import checked_skipped_path

    skipped = checked_skipped_path(output, skipped, cache)
    _write(
        read_manifest_structures(manifest, parts, also, reading, threads, cache), output, skipped
    )


def _write(structures: "Structures", output: Path, skipped: Path) -> None:
    structures.write(output)
    structures.write_skipped(skipped)
    left_out = f"; see {skipped} for what was skipped" if structures.skipped.num_rows else ""
    log.info("Wrote %s to %s%s", structures.count_in_words, output, left_out)


COMMANDS = [read, read_part, read_join]
