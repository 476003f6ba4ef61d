"""The search on SCOPe: the Progres paper's benchmark, unseen folds, and E-values.

    python benchmarks/sensitivity.py paper scope40 QUERIES
    python benchmarks/sensitivity.py paper STRUCTURES QUERIES --labels LABELS
    python benchmarks/sensitivity.py folds scope95.parquet --index DIR
    python benchmarks/sensitivity.py evalues scope95.parquet --index DIR --chains CHAINS

QUERIES lists an id on each line. DIR is where the table's `in_scope40` rows are indexed.
"""

import logging

import click
import numpy as np
import pandas as pd

from foldlex import build_index, search_structures
from foldlex.index.references import resolve_reference
from foldlex.index.sources import as_index

LEVELS = ("family", "superfamily", "fold")
EVALUES = (0.1, 1, 10)
PROPELLERS = ("b.66", "b.67", "b.68", "b.69", "b.70")

main = click.Group(help=__doc__)
index = click.option("--index", required=True)
split = click.option("--split", default="test")
threads = click.option("--threads", default=2)
neighbours = click.option("--neighbours/--no-neighbours", default=True)


def levels_of(codes):
    """A column for each level, from SCOPe codes by id. Families numbered 0 count as families."""
    parts = codes.str.split(".")
    return pd.DataFrame({level: parts.str[: 4 - n].str.join(".") for n, level in enumerate(LEVELS)})


def with_shared_levels(hits, known):
    """`hits` with whether the two share each level."""
    codes = known.apply(lambda column: pd.factorize(column)[0])
    query, target = (codes.loc[hits[side]].to_numpy() for side in ("query", "target"))
    return hits.assign(**dict(zip(LEVELS, (query == target).T, strict=True)))


def sensitivities(hits, known, queries):
    """For each query, the share of its relatives that are listed before any hit of another fold.

    They are its family with itself, the rest of its superfamily, and the rest of its fold.
    """
    hits = with_shared_levels(hits, known)
    before_false = hits.groupby("query").fold.cummin().astype(bool)
    found = hits[before_false].groupby("query")[list(LEVELS)].sum().reindex(queries, fill_value=0)
    sizes = known.apply(lambda column: column.map(column.value_counts())).loc[queries]
    found, sizes = (np.diff(each.to_numpy(), prepend=0) for each in (found, sizes))
    return pd.DataFrame(found / np.where(sizes > 0, sizes, np.nan), queries, LEVELS)


def show(name, figures):
    print(f"{name:36}", *(f"{figure:7.3f}" for figure in figures))


def in_chain_order(hits):
    """Circular permutations are left out, since most join folds that SCOPe keeps apart."""
    return hits[~hits.permuted]


def search(database, ids, **options):
    rows = pd.Index(database.structures.ids).get_indexer(ids)
    if (rows < 0).any():
        raise click.ClickException(f"{np.sum(rows < 0)} queries are not among the structures")
    return in_chain_order(search_structures(database.take(rows), database, **options).hits)


@main.command()
@click.argument("structures")
@click.argument("queries", type=click.File())
@click.option("--labels", help="Not needed for scope40.")
@neighbours
@threads
def paper(structures, queries, labels, **options):
    """Sensitivity up to the first false hit, as Greener and Jamali measure it."""
    source, labels = resolve_reference(structures, labels, None, options["threads"])
    database, queries = as_index(source, None, options["threads"]), queries.read().split()
    known = levels_of(pd.Series(labels.labels, labels.ids)[database.structures.ids])
    found = sensitivities(search(database, queries, **options), known, queries)
    show(f"{len(queries)} queries, {len(database):,} targets", found.mean())
    for name, some in found.groupby(known.fold.str[0]):
        show(f"class {name}, {len(some)} queries", some.mean())


def scope40(table, folder, threads):
    table = pd.read_parquet(table).query("in_scope40").sort_values("id").set_index("id")
    structures = table[["sequence", "ca"]].reset_index()
    return table.join(levels_of(table.sccs)), build_index(structures, folder, threads=threads)


def few_of_each_fold(table, count):
    return table.sample(frac=1, random_state=0).groupby("fold").head(count).index.sort_values()


@main.command()
@click.argument("table")
@index
@split
@neighbours
@threads
def folds(table, index, split, **options):
    """The same measure as a mean over folds, and how often the probabilities are right."""
    table, database = scope40(table, index, options["threads"])
    known, asked = table[list(LEVELS)], table[(table.split == split) & ~table.paper_query]
    sizes = known.apply(lambda column: column.map(column.value_counts())).loc[asked.index]
    complete = (np.diff(sizes, prepend=1) > 0).all(axis=1)
    queries = few_of_each_fold(asked[complete], 12)
    by_fold = sensitivities(search(database, queries, **options), known, queries).groupby(
        table.fold
    )
    show(f"{len(queries)} queries of {len(by_fold)} folds", by_fold.mean().mean())

    queries = few_of_each_fold(asked, 4).union(asked.index[asked.fold.isin(PROPELLERS)])
    hits = with_shared_levels(search(database, queries, **options), known).query("query != target")
    is_propeller = hits["query"].map(table.fold).isin(PROPELLERS)
    for name, some, level in (
        ("all", hits, "fold"),
        ("propellers", hits[is_propeller], "superfamily"),
        ("others", hits[~is_propeller], "superfamily"),
    ):
        p = some[f"p_{level}"]
        for band, rows in some.groupby(pd.cut(p, [0.1, 0.5, 0.9, 1]), observed=True):
            title = f"{name}, p_{level} in {band}, {len(rows):,} hits: stated, right"
            show(title, rows[[f"p_{level}", level]].mean())


@main.command()
@click.argument("table")
@index
@split
@click.option("--chains", help="A table of whole chains, with the `sccs` of their domains.")
@neighbours
@threads
def evalues(table, index, split, chains, **options):
    """The mean number of hits at each E-value, among targets that are all of other folds."""
    table, database = scope40(table, index, options["threads"])
    rng, is_asked = np.random.default_rng(0), (table.split == split).to_numpy()
    asked = few_of_each_fold(table[is_asked & ~table.paper_query], 4)
    sets = {"domains": database.take(table.index.get_indexer(asked))}
    if chains:
        whole, unseen = pd.read_parquet(chains), set(table.fold[is_asked])
        of_chain = whole.sccs.map(lambda codes: tuple(levels_of(pd.Series(codes)).fold))
        whole = whole.assign(fold=of_chain)[of_chain.map(unseen.issuperset)]
        whole = whole.loc[few_of_each_fold(whole, 4), ["id", "sequence", "ca"]]
        sets["chains"] = as_index(whole, None, options["threads"])
    others = np.flatnonzero(~is_asked)
    show("E-value", EVALUES)
    for name, queries in sets.items():
        for size, draws in ((len(others), 1), (1500, 2), (200, 5)):
            counts = []
            for _ in range(draws):
                targets = database.take(np.sort(rng.choice(others, size, replace=False)))
                hits = in_chain_order(search_structures(queries, targets, **options).hits)
                counts.append([(hits.evalue <= most).sum() / len(queries) for most in EVALUES])
            show(f"{len(queries)} {name}, {size:,} targets", np.mean(counts, axis=0))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
