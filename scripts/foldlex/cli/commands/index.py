"""``foldlex index``; ``encode`` and ``score``, which fill its store; and ``fetch-reference``."""

from dataclasses import asdict
from pathlib import Path

import click

from foldlex.cli import options, structure_options
from foldlex.encoder.parameters import Mode
from foldlex.search.settings import SearchSettings, bounded_hits
from foldlex.structures.download.settings import CATH_SETS, SCOPE_SETS
from foldlex.structures.settings import ReadSettings


@click.command()
@structure_options.inputs
@options.output_folder
@click.option("--add", is_flag=True, help="Keep the members that are not among the inputs.")
@click.option(
    "--drop",
    is_flag=True,
    help="Remove the members that are not among the inputs, or whose id an input takes.",
)
@click.option(
    "--vectors/--no-vectors",
    default=None,
    help="Store the residues' vectors too: more room, for quicker searches with many queries.",
)
@structure_options.reading
@options.model
@options.threads
def index(
    inputs: tuple[Path, ...],
    output: Path,
    add: bool,
    drop: bool,
    vectors: bool | None,
    reading: ReadSettings,
    model: Path | None,
    threads: int | None,
) -> None:
    """Encode a set of structures once, to search it often.

    Run again on the same folder, it reads only the files that have changed, and encodes only the
    chains that are new. If the index has members that are not among the inputs, give --add or
    --drop.
    """
    from foldlex.index.build import build_index

    build_index(
        inputs,
        output,
        add=add,
        drop=drop,
        vectors=vectors,
        model=model,
        threads=threads,
        **asdict(reading),
    )


@click.command()
@click.argument("table", type=options.EXISTING_FILE)
@options.output_folder
@options.part
@options.parts
@options.model
@options.threads
def encode(
    table: Path, output: Path, part: int, parts: int, model: Path | None, threads: int | None
) -> None:
    """Encode a part of a TABLE from foldlex read, for foldlex index to find in the same folder.

    Any number of parts may run at once.
    """
    from foldlex.encoder.model import load_model
    from foldlex.index.build import add_encodings
    from foldlex.structures.batches import structure_batches

    if part > parts:
        raise click.UsageError(f"there is no part {part} of {parts}")
    add_encodings(structure_batches(table, part, parts), output, load_model(model), threads)


@click.command()
@click.argument("index", type=options.EXISTING)
@click.argument("reference", type=options.REFERENCE, required=False)
@options.part
@options.parts
@options.settings(SearchSettings, "mode", "evalue", "max_hits", "exhaustive")
@options.bounded
@options.model
@options.threads
def score(
    index: Path,
    reference: Path | None,
    part: int,
    parts: int,
    mode: Mode,
    evalue: float | None,
    max_hits: int | None,
    exhaustive: bool,
    bounded: bool,
    model: Path | None,
    threads: int | None,
) -> None:
    """Store an index's pair scores, against itself or a reference.

    Only the pairs that INDEX lacks are aligned. Search, cluster and classify then only gather them.
    Any number of parts may run at once. REFERENCE is an index, which is only read, or the name of
    a set such as scope40.
    """
    from foldlex.index.references import resolve_reference
    from foldlex.index.sources import open_index
    from foldlex.search.scores import store_scores

    reference, _ = resolve_reference(reference, None, model, threads)
    if bounded:
        max_hits = bounded_hits(max_hits, len(open_index(index, model, threads)))
    store_scores(
        index,
        reference,
        mode=mode,
        evalue=evalue,
        max_hits=max_hits,
        exhaustive=exhaustive,
        part=part,
        parts=parts,
        model=model,
        threads=threads,
    )


@click.command("fetch-reference")
@click.argument("name", type=click.Choice([*SCOPE_SETS, *CATH_SETS], case_sensitive=False))
@options.model
@options.threads
def fetch_reference(name: str, model: Path | None, threads: int | None) -> None:
    """Fetch and index a set into the user's cache, as its first use as a reference would."""
    from foldlex.index.references import cached_set

    cached_set(name, model, threads)


COMMANDS = [index, encode, score, fetch_reference]
