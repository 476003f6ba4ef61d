"""``foldlex search``, ``classify`` and ``compare``."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foldlex.classify.settings import ClassifySettings
from foldlex.cli import options, structure_options
from foldlex.search.complexes.settings import ComplexSearchSettings
from foldlex.search.settings import LARGE_SET, SearchSettings, bounded_hits
from foldlex.structures.settings import ReadSettings

if TYPE_CHECKING:
    from foldlex.index.sources import Searchable
    from foldlex.structures.labels import Labels

log = logging.getLogger(__name__)


@click.command()
@click.argument("query", type=options.EXISTING)
@click.argument("target", type=options.REFERENCE, required=False)
@click.option(
    "-o",
    "--output",
    type=options.NEW_FILE,
    required=True,
    help="Table to write: .parquet, .tsv, .csv, or .m8 for Foldseek's 12 columns.",
)
@options.settings(SearchSettings, into="settings")
@structure_options.complexes
@options.settings(ComplexSearchSettings)
@click.option(
    "--superposed",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for a file of each hit, superposed, with all atoms.",
)
@options.bounded
@structure_options.reading
@options.model
@options.threads
def search(
    query: Path,
    target: Path | None,
    output: Path,
    settings: SearchSettings,
    complexes: bool,
    min_tm: float,
    superposed: Path | None,
    bounded: bool,
    reading: ReadSettings,
    model: Path | None,
    threads: int | None,
) -> None:
    """Find each query's relatives, in TARGET or among the queries.

    Each is a structure file, a folder, an archive, a Parquet table or an index. Further copies of
    repeats, queries without a hit and skipped inputs go to tables beside OUTPUT. --chains and
    --domains apply to QUERY; the other options of reading apply to both.
    """
    from foldlex.index.sources import as_index, read_searchable
    from foldlex.search.search import check_search_outputs, search_structures

    check_search_outputs(output, settings, superposed, query, target)
    queries, targets = read_searchable([query], reading, model, threads), None
    if target and (target.resolve() != query.resolve() or _for_targets(reading) != reading):
        targets, _ = _read_reference(target, None, reading, model, threads)
    if bounded and not settings.max_hits:
        queries = as_index(queries, model, threads)
        settings = replace(settings, max_hits=bounded_hits(None, len(queries)))
        if settings.max_hits:
            log.warning(
                "There are over %s structures, so each keeps its best %s hits; for more, set %s",
                *(f"{LARGE_SET:,}", settings.max_hits, "search.max_hits"),
            )
    search_structures(
        queries,
        targets,
        **asdict(settings),
        complexes=complexes,
        min_tm=min_tm,
        superposed=superposed,
        output=output,
        model=model,
        threads=threads,
    )


@click.command()
@click.argument("query", type=options.STRUCTURES, nargs=-1, required=True)
@click.argument("reference", type=options.REFERENCE)
@click.option(
    "--labels",
    type=options.EXISTING_FILE,
    show_default="those of scope40 or cath40, or else the ids",
    help="Table of the reference's id and label: SCOPe or CATH codes, or any names.",
)
@options.output_table
@options.settings(ClassifySettings, into="settings")
@structure_options.reading
@options.model
@options.threads
def classify(
    query: tuple[Path, ...],
    reference: Path,
    labels: Path | None,
    output: Path,
    settings: ClassifySettings,
    reading: ReadSettings,
    model: Path | None,
    threads: int | None,
) -> None:
    """Name the fold of each domain of each query, or say that it is new.

    REFERENCE is scope40 or cath40, which are downloaded once, or your own structures. --chains
    and --domains apply to QUERY; the other options of reading apply to both.
    """
    from foldlex.classify.transfer import classify_structures
    from foldlex.index.sources import read_searchable

    targets, known = _read_reference(reference, labels, reading, model, threads)
    queries = read_searchable(query, reading, model, threads)
    classify_structures(
        queries, targets, known, **asdict(settings), output=output, model=model, threads=threads
    )


@click.command()
@click.argument("a", type=options.EXISTING)
@click.argument("b", type=options.EXISTING)
@click.option("--chain-a", metavar="NAME", multiple=True, help="Use this chain of A.")
@click.option("--chain-b", metavar="NAME", multiple=True, help="Use this chain of B.")
@structure_options.complexes
@click.option(
    "--superposed",
    type=options.NEW_FILE,
    help="PDB or mmCIF file for both structures, superposed, with all atoms.",
)
@options.settings(ReadSettings, "plddt", "min_plddt", "models", "assembly", into="reading")
@options.model
def compare(
    a: Path,
    b: Path,
    chain_a: tuple[str, ...],
    chain_b: tuple[str, ...],
    complexes: bool,
    superposed: Path | None,
    reading: ReadSettings,
    model: Path | None,
) -> None:
    """Explain how alike two structures are, and print their alignment.

    Of several chains, the two that match best are shown. With --complexes, all chains are mapped
    and superposed together, and the interfaces are compared.
    """
    from foldlex.index.sources import read_searchable
    from foldlex.search.compare import compare_structures

    first = read_searchable([a], replace(reading, chains=chain_a), model, None)
    second = read_searchable([b], replace(reading, chains=chain_b), model, None)
    comparison = compare_structures(first, second, complexes=complexes, model=model)
    click.echo(comparison)
    if superposed:
        comparison.write_superposed(superposed)


def _read_reference(
    path: Path, labels: Path | None, reading: ReadSettings, model: Path | None, threads: int | None
) -> "tuple[Searchable, Labels | None]":
    from foldlex.index.references import resolve_reference
    from foldlex.index.sources import read_searchable

    found, known = resolve_reference(path, labels, model, threads)
    assert isinstance(found, Path)
    return read_searchable([found], _for_targets(reading), model, threads), known


def _for_targets(reading: ReadSettings) -> ReadSettings:
    """Chain names and residue ranges are those of the queries alone."""
    return replace(reading, chains=(), domains=None)


COMMANDS = [search, classify, compare]
