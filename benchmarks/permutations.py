"""Circular permutations: how many the default search finds, and what that costs.

    python benchmarks/permutations.py found DATA --index DIR
    python benchmarks/permutations.py cost DATA

DATA is a folder with scope95.parquet, and circular_permutations.parquet, which has pairs of its ids
with TM-align's `tm_score_cp`. DIR is where SCOPe40 is indexed.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from timing import timed_call

from foldlex import (
    build_index,
    compare_structures,
    evaluate_hits,
    read_structures,
    search_structures,
)
from foldlex.align.pairs import align_pairs

CLEAR = 0.6  # As a TM-score with TM-align's -cp.
COLUMNS = ["id", "sequence", "ca"]

main = click.Group(help=__doc__)
data_folder = click.argument("data", type=click.Path(exists=True, path_type=Path))


def scope40(data: Path) -> pd.DataFrame:
    return pd.read_parquet(data / "scope95.parquet").query("in_scope40").set_index("id", drop=False)


@contextmanager
def in_chain_order() -> Iterator[None]:
    """While this lasts, no permutation is looked for."""
    with (
        patch("foldlex.align.matches.align_pairs", lambda *args, find_cuts: align_pairs(*args)),
        patch("foldlex.search.hits.permute"),
    ):
        yield


@main.command()
@data_folder
@click.option("--index", required=True)
def found(data: Path, index: str) -> None:
    """The share of the clear pairs that are listed and marked, and their TM-scores."""
    domains = scope40(data)
    reference = build_index(domains[COLUMNS].reset_index(drop=True), index, threads=1)

    def permuted_tm(query: str, target: str) -> float:
        members = (np.array([reference.structures.ids.index(id_)]) for id_ in (query, target))
        hit = compare_structures(*map(reference.take, members), threads=1).hit
        return max(hit["qtm_permuted"], hit["ttm_permuted"])

    clear = pd.read_parquet(data / "circular_permutations.parquet").query("tm_score_cp >= @CLEAR")
    asked = np.flatnonzero(np.isin(reference.structures.ids, clear["query"]))
    hits = search_structures(reference.take(asked), reference, threads=1).hits
    clear = clear.merge(hits, how="left")
    clear["permuted"] = clear.permuted.eq(True)
    marked = clear[clear.permuted]
    clear["ours"] = pd.Series(map(permuted_tm, marked["query"], marked.target), marked.index)
    splits = clear[["query", "target"]].apply(lambda ids: ids.map(domains.split))
    for name, rows in (
        ("all", clear),
        ("with a test domain", clear[splits.eq("test").any(axis=1)]),
    ):
        lead = (rows.ours - rows.tm_score_cp).dropna()
        print(
            f"{name}: of {len(rows)} pairs, {rows.score.notna().mean():.1%} listed and "
            f"{rows.permuted.mean():.1%} marked; {(lead >= -0.03).mean():.1%} of those within 0.03 "
            "of TM-align or above"
        )


@main.command()
@data_folder
@click.option("--rounds", default=3, help="The quickest of so many runs counts.")
@click.option("--per-fold", default=30, help="The most domains of one fold.")
def cost(data: Path, rounds: int, per_fold: int) -> None:
    """The `test` domains all against all, with and without: CPU time, sensitivity and marks."""
    domains = scope40(data).query("split == 'test'").sample(frac=1, random_state=0)
    domains = domains.groupby(domains.sccs.str.extract(r"(\w\.\d+)")[0]).head(per_fold)
    structures = read_structures(domains[COLUMNS].reset_index(drop=True), threads=1)

    def search() -> tuple[pd.DataFrame, float]:
        result, spent = timed_call(lambda: search_structures(structures, threads=1))
        return result.hits, spent.cpu

    runs: dict[str, list[tuple[pd.DataFrame, float]]] = {"with": [], "without": []}
    for _ in range(rounds):
        runs["with"].append(search())
        with in_chain_order():
            runs["without"].append(search())
    for name, results in runs.items():
        hits, cpu = min(results, key=lambda result: result[1])
        sensitivity = evaluate_hits(hits, domains.sccs).sensitivity.values()
        print(
            f"{name:8}{len(domains)} domains, {cpu:.2f} s; {hits.permuted.sum()} of {len(hits)} "
            f"marked; sensitivity {' '.join(f'{value:.4f}' for value in sensitivity)}"
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
