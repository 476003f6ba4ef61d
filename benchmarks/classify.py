"""Classification: real chains, unseen families and folds, and what is called new.

    python benchmarks/classify.py chains cath_chains.parquet
    python benchmarks/classify.py unseen scope95.parquet --index DIR
    python benchmarks/classify.py novelty scope95.parquet INPUT... --index DIR

DIR is where the reference is indexed: the table's `in_scope40` rows, if it has that column.
"""

import logging
import zlib

import click
import numpy as np
import pandas as pd

from foldlex import build_index, classify_structures, read_structures
from foldlex.classify.settings import ClassifySettings

UNKNOWN_TOPOLOGY = "999_999"
MIN_OVERLAP = 0.6
ROUNDS = 8  # Each takes this share of the queries' families, or folds, out of the reference.

main = click.Group(help=__doc__)
threads = click.option("--threads", default=2)
index = click.option("--index", required=True)


def residues_of(text):
    """The residue numbers of a range such as 1..20,40..60."""
    ends = [map(int, segment.split("..")) for segment in text.split(",")]
    return {number for first, last in ends for number in range(first, last + 1)}


def cut_domains(chains):
    rows = []
    for chain in chains.itertuples():
        for number, topology in enumerate(chain.topologies, 1):
            inside = chain.domain == number
            if topology != UNKNOWN_TOPOLOGY and inside.sum() >= 10:
                sequence = "".join(np.array(list(chain.sequence))[inside])
                ca, residues = chain.ca.reshape(-1, 3)[inside], set(np.flatnonzero(inside) + 1)
                rows.append((f"{chain.id}.{number}", sequence, ca, chain.id, residues, topology))
    return pd.DataFrame(rows, columns=["id", "sequence", "ca", "chain_id", "residues", "topology"])


@main.command()
@click.argument("table")
@threads
def chains(table, threads):
    """Domains of whole chains that get their place and topology, against those given cut."""
    table = pd.read_parquet(table)
    table = table[table.domain.map(max) > 1]
    is_query = table.id.map(lambda id_: zlib.crc32(id_[:4].lower().encode()) % 2 == 0)
    reference, domains = cut_domains(table[~is_query]), cut_domains(table[is_query])
    domains = domains[domains.topology.isin(reference.topology)]
    labels, columns = reference.set_index("id").topology, ["id", "sequence", "ca"]

    def classify(queries):
        found = classify_structures(queries[columns], reference[columns], labels, threads=threads)
        return found[found.level.notna()]

    given = classify(domains).sort_values("length").groupby("query").label.last()
    whole = classify(table[is_query])

    def is_found(domain):
        rows = whole[(whole["query"] == domain.chain_id) & (whole.label == domain.topology)]
        true, found = domain.residues, map(residues_of, rows["range"])
        return any(len(true & each) >= MIN_OVERLAP * len(true | each) for each in found)

    domains = domains.assign(
        cut=domains.id.map(given) == domains.topology,
        whole=[is_found(domain) for domain in domains.itertuples()],
        split=domains.chain_id.map(table.set_index("id").split),
    )
    for name, some in (("all", domains), *domains.groupby("split")):
        print(
            f"{name}: of {len(some)} domains, {some.cut.mean():.3f} given cut and "
            f"{some.whole.mean():.3f} in their chains: {some.whole.sum() / some.cut.sum():.3f}"
        )


def scope40(table, folder, threads):
    table = pd.read_parquet(table)
    table = table[table.in_scope40] if "in_scope40" in table else table
    table = table.sort_values("id", ignore_index=True)
    return table, build_index(table[["id", "sequence", "ca"]], folder, threads=threads)


@main.command()
@click.argument("table")
@index
@click.option("--split", default="test")
@click.option("--queries", default=400, help="How many to draw.")
@click.option("--least-confidence", default=ClassifySettings.least_confidence)
@threads
def unseen(table, index, split, queries, **options):
    """Domains whose family, or fold, is taken out of the reference. The longest row counts."""
    table, reference = scope40(table, index, options["threads"])
    parts, has_family = table.sccs.str.split("."), ~table.sccs.str.endswith(".0")
    superfamily = parts.str[:3].str.join(".")
    fold = parts.str[:2].str.join(".")
    asked = table[(table.split == split) & has_family].sample(queries, random_state=0)
    for absent, group in (("family", table.sccs), ("fold", fold)):
        tables, has_fold = [], []
        for part in range(ROUNDS):
            out = group.isin(np.unique(group[asked.index])[part::ROUNDS])
            members = np.flatnonzero(out & table.id.isin(asked.id))
            # A domain that SCOPe has put in no family may be of the query's.
            out |= ~has_family & superfamily.isin(superfamily[members])
            others, labels = np.flatnonzero(~out), table.sccs[~out].set_axis(table.id[~out])
            has_fold.extend(fold[members].isin(fold[~out]))
            sides = reference.take(members), reference.take(others)
            tables.append(classify_structures(*sides, labels, **options))
        rows = pd.concat(tables).sort_values("length").groupby("query").tail(1)
        labelled = rows[rows.level.notna()]
        truth = labelled["query"].map(table.set_index("id").sccs)
        right = [f"{a}.".startswith(f"{b}.") for a, b in zip(truth, labelled.label, strict=True)]
        print(
            f"{absent} taken out: {len(labelled) / len(rows):.3f} labelled, {np.mean(right):.3f} "
            f"of those rightly; {(rows.novelty == 'new').mean():.3f} called new"
        )
        fold_of = fold.set_axis(table.id)
        has_target = rows["query"].map(fold_of) == rows.target.map(fold_of)
        print(f"  fold in the reference {np.mean(has_fold):.3f}, as target {has_target.mean():.3f}")


@main.command()
@click.argument("table")
@click.argument("inputs", nargs=-1)
@index
@click.option("--chains", default=400, help="How many to draw from each input, at most.")
@click.option("--exclude", multiple=True)
@threads
def novelty(table, inputs, index, chains, exclude, threads):
    """The share of each input's chains that have a domain called new."""
    table, reference = scope40(table, index, threads)
    for source in inputs:
        queries = read_structures(source, exclude=exclude, threads=threads)
        queries = queries.take(np.sort(np.random.default_rng(0).permutation(len(queries))[:chains]))
        labels = table.set_index("id").sccs
        rows = classify_structures(queries, reference, labels, threads=threads)
        new = rows[rows.novelty == "new"]
        print(f"{source}: {new['query'].nunique()} of {len(queries)} chains have a new domain")
        print(rows.novelty.value_counts().to_dict())
        print(new[["query", "range", "plddt", "target_label", "tm", "ttm"]].head(10))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
