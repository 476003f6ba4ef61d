"""``foldlex index``, ``search``, ``classify`` and ``compare``."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options, structure_options
from foldlex.cli.outputs import refuse_overwrite
from foldlex.search.settings import DEFAULT_EVALUE, MODES, SearchSettings

log = logging.getLogger(__name__)

mode = click.option(
    "--mode",
    type=click.Choice(MODES),
    default=MODES[0],
    help="Align the candidates, or only compare their profiles, which is quicker.",
)
evalue = click.option(
    "-e", "--evalue", type=click.FloatRange(min=0), default=DEFAULT_EVALUE, help="Highest E-value."
)


@click.command()
@structure_options.inputs
@options.output_folder
@structure_options.narrowing
@options.model
@options.threads
def index(
    inputs: tuple[Path, ...],
    output: Path,
    model: Path | None,
    threads: int | None,
    **narrowing: Any,
) -> None:
    """Make a searchable index of exactly these inputs.

    Run again on the same folder, it reads only the files that have changed, encodes only the
    chains that are new, and drops those that are no longer among the inputs.
    """
    from foldlex.index.build import build_index

    build_index(inputs, output, model=model, threads=threads, **narrowing)


@click.command()
@click.argument("query", type=options.EXISTING)
@click.argument("target", type=options.EXISTING, required=False)
@click.option(
    "-o",
    "--output",
    type=options.NEW_FILE,
    required=True,
    help="Table to write: .parquet, .tsv, or .m8 for Foldseek's 12 columns.",
)
@mode
@evalue
@click.option(
    "--max-hits", type=click.IntRange(min=1), show_default="all", help="Most targets for a query."
)
@click.option("--measures", is_flag=True, help="Add TM-scores, RMSD, lDDT and the superposition.")
@click.option("--alignment", is_flag=True, help="Add the aligned sequences.")
@click.option(
    "--superposed",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for a PDB file of each hit's superposed Cα traces.",
)
@structure_options.narrowing
@options.model
@options.threads
def search(
    query: Path,
    target: Path | None,
    output: Path,
    superposed: Path | None,
    model: Path | None,
    threads: int | None,
    chains: tuple[str, ...],
    exclude: tuple[str, ...],
    domains: Path | None,
    **chosen: Any,
) -> None:
    """Find each QUERY's relatives in TARGET, or among the queries.

    Each is a structure file, a folder, a tar archive, a Parquet table or an index. Further copies
    of repeats, queries without a hit and skipped inputs go to tables beside OUTPUT. --chains and
    --domains narrow QUERY; --exclude narrows both.
    """
    from foldlex.index.folder import narrowed
    from foldlex.search.search import Search, checked_outputs

    settings = SearchSettings(**chosen)
    refuse_overwrite(
        [*checked_outputs(output, settings), superposed], [query, target, domains, model]
    )
    queries = narrowed([query], model, threads, chains=chains, exclude=exclude, domains=domains)
    targets = None
    if target and (chains or domains or not target.samefile(query)):
        targets = narrowed([target], model, threads, exclude=exclude)
    Search(queries, targets, settings, superposed, model, threads).write(output)


@click.command()
@click.argument("query", type=options.EXISTING, nargs=-1, required=True)
@click.argument("reference", type=options.EXISTING)
@options.labels
@options.output_table
@click.option(
    "--least-confidence",
    type=click.FloatRange(0, 1),
    default=0.7,
    help="A label is cut back to the level that has this confidence.",
)
@structure_options.narrowing
@options.model
@options.threads
def classify(
    query: tuple[Path, ...],
    reference: Path,
    labels: Path,
    output: Path,
    least_confidence: float,
    model: Path | None,
    threads: int | None,
    **narrowing: Any,
) -> None:
    """Label each region of each QUERY from a labelled REFERENCE, or say "no match".

    --chains and --domains narrow QUERY; --exclude narrows both.
    """
    from foldlex.classify.transfer import CLASSIFICATION, classification_table
    from foldlex.index.folder import narrowed
    from foldlex.io.tables import write_table
    from foldlex.search.search import encoded_sides
    from foldlex.structures.labels import read_labels

    refuse_overwrite([output], [*query, reference, labels, narrowing["domains"], model])
    known = read_labels(labels)
    queries = narrowed(list(query), model, threads, **narrowing)
    targets = narrowed([reference], model, threads, exclude=narrowing["exclude"])
    sides = encoded_sides(queries, targets, model, threads)
    table = classification_table(*sides, known, least_confidence, threads)
    provenance = {"model": sides[0].model.id, "settings": {"least_confidence": least_confidence}}
    write_table(table, output, CLASSIFICATION, provenance)
    rows = zip(table["level"].to_pylist(), table["label"].to_pylist(), strict=True)
    counts = Counter(f"by {level}" if level else label for level, label in rows)
    summary = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())
    log.info("Wrote %s regions to %s: %s", f"{table.num_rows:,}", output, summary)


@click.command()
@click.argument("a", type=options.EXISTING)
@click.argument("b", type=options.EXISTING)
@click.option("--chain-a", metavar="NAME", help="Use this chain of A.")
@click.option("--chain-b", metavar="NAME", help="Use this chain of B.")
@click.option("--superposed", type=options.NEW_FILE, help="PDB file for both superposed Cα traces.")
@options.model
def compare(
    a: Path,
    b: Path,
    chain_a: str | None,
    chain_b: str | None,
    superposed: Path | None,
    model: Path | None,
) -> None:
    """Explain how alike two structures are, and print their alignment.

    Of several chains, the two that match best are shown.
    """
    from foldlex.index.folder import narrowed
    from foldlex.search.compare import compare_structures

    refuse_overwrite([superposed], [a, b, model])
    sides = narrowed([a], model, None, chains=chain_a), narrowed([b], model, None, chains=chain_b)
    comparison = compare_structures(*sides, model=model)
    click.echo(comparison)
    if superposed:
        comparison.write_superposed(superposed)


COMMANDS = [index, search, classify, compare]
