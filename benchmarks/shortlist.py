"""What a large set's shortlist keeps of the exact search's hits, and what it costs.

    python benchmarks/shortlist.py scope95.parquet --index DIR --where split=test

If faiss and usearch are installed, they find as many targets for each span, from the same profiles.
Times are CPU seconds on one thread. The libraries' searches are scaled up from the queries'.
"""

import math
from importlib.util import find_spec

import click
import numpy as np
import pandas as pd
from timing import timed_call

from foldlex import build_index, search_structures
from foldlex.cli import options
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.cells import CELLS_PER_ROOT, SAMPLE_PER_CELL
from foldlex.search.settings import BOUNDED_HITS
from foldlex.search.shortlist import MIN_TARGETS, Shortlist

EVALUES = (0.01, 1, 100)


def show(name: str, seconds: float, hits: pd.DataFrame, pairs: np.ndarray) -> None:
    """The share of the hits that are among `pairs`: of them all, and as a mean over the queries."""
    found = pd.MultiIndex.from_frame(hits[["query", "target"]]).isin(list(map(tuple, pairs)))
    kept = [hits.assign(found=found)[hits.evalue <= most] for most in EVALUES]
    shares = (f"{x.found.mean():.3f} ({x.groupby('query').found.mean().mean():.3f})" for x in kept)
    print(f"{name:24}{seconds:6.1f} s", *shares, sep="   ", flush=True)


def shortlisted(index, asked: np.ndarray, max_hits: int | None) -> np.ndarray:
    threshold = prefilter_threshold(index.model.ranking, index.size)
    shortlist = Shortlist(index, threshold, max_hits, threads=1)
    pairs = np.concatenate([shortlist.pairs(tile) for tile in shortlist.tiling.tiles])
    sides = (pairs, pairs[:, ::-1]) if shortlist.tiling.symmetric else (pairs,)
    return np.concatenate([side[np.isin(side[:, 0], asked)] for side in sides])


def with_faiss(profiles: np.ndarray):
    import faiss

    faiss.omp_set_num_threads(1)
    units = profiles / np.linalg.norm(profiles, axis=1, keepdims=True).astype(np.float32)
    cells = math.ceil(CELLS_PER_ROOT * math.sqrt(len(units)))
    index = faiss.index_factory(units.shape[1], f"IVF{cells},SQ8", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.min_points_per_centroid, index.nprobe = 3, 1, 24
    index.train(np.random.default_rng(0).permutation(units)[: SAMPLE_PER_CELL * cells])
    index.add(units)
    return lambda spans: index.search(units[spans], MIN_TARGETS)[1]


def with_usearch(profiles: np.ndarray):
    from usearch.index import Index

    index = Index(ndim=profiles.shape[1], metric="cos", dtype="i8")
    index.add(np.arange(len(profiles)), profiles, threads=1)
    return lambda spans: index.search(profiles[spans], MIN_TARGETS, threads=1).keys.astype(int)


@click.command(help=__doc__)
@click.argument("table", type=options.EXISTING_FILE)
@click.option("--index", "folder", required=True)
@options.where("queries")
@click.option("--queries", default=500)
def main(table, folder, where, queries):
    rows = pd.read_parquet(table).sort_values("id", ignore_index=True)
    index = build_index(rows[["id", "sequence", "ca"]], folder)
    for column, value in where.items():
        rows = rows[rows[column].astype(str) == value]
    sample = index.take(np.sort(rows.sample(queries, random_state=0).index))
    hits = search_structures(sample, index).hits
    encoding_of = pd.Series(index.encoding_of, index.structures.ids)
    hits = hits.assign(**{side: hits[side].map(encoding_of) for side in ("query", "target")})
    best = hits.groupby("query").head(BOUNDED_HITS).query("query != target")
    asked = np.unique(sample.encoding_of)

    print(f"{len(index):,} chains. Hits kept at E ≤", *EVALUES)
    shortlisted(index.take(np.arange(500)), asked, None)  # Loads the kernels.
    for name, wanted, max_hits in (
        ("every hit", hits.query("query != target"), None),
        (f"the best {BOUNDED_HITS}", best, BOUNDED_HITS),
    ):
        pairs, cost = timed_call(lambda limit=max_hits: shortlisted(index, asked, limit))
        show(name, cost.cpu, wanted, pairs)

    chains = index.encodings.take(np.arange(len(index.encodings)))
    profiles, spans = chains.profiles(np.arange(len(chains.segments))), chains.spans_of(asked)
    for name, build in (("faiss", with_faiss), ("usearch", with_usearch)):
        if find_spec(name):
            search, building = timed_call(lambda build=build: build(profiles))
            found, searching = timed_call(lambda search=search: search(spans))
            pairs = chains.chain_of_span[np.c_[np.repeat(spans, MIN_TARGETS), found.ravel()]]
            seconds = building.cpu + searching.cpu * len(profiles) / len(spans)
            show(f"the best {BOUNDED_HITS}, {name}", seconds, best, pairs[found.ravel() >= 0])


if __name__ == "__main__":
    main()
