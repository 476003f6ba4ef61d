"""The hits that can join chains: strong enough, and over the whole of both."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldlex.clustering.chains import Chains
from foldlex.clustering.coverage import covered_in_all, covers
from foldlex.errors import InputError
from foldlex.files.columns import numbers_of
from foldlex.files.tables import read_table, side_table_path
from foldlex.kernels.graph import Graph
from foldlex.search.calibration import domain_count
from foldlex.search.hits import HITS, REPEATS
from foldlex.search.searching import Search
from foldlex.search.settings import SearchSettings

log = logging.getLogger(__name__)

Rows = NDArray[np.int64]

LEAST_P_FOLD = 0.3  # Weaker hits count for nothing.
FURTHER_COSINE = 0.05  # Pairs that only just earn an alignment hardly ever reach that.


class Links(NamedTuple):
    """Between items; a pair may be listed either way round, or both."""

    query: Rows
    target: Rows
    score: NDArray[np.float32]
    identity: NDArray[np.float32]  # NaN where a sequence is unknown.
    whole: NDArray[np.bool_]  # Whether the chains cover each other.

    def whole_graph(self, items: int, values: NDArray[np.floating]) -> Graph:
        rows = self.whole
        return Graph.from_pairs(items, self.query[rows], self.target[rows], values[rows])


def find_links(queries: Chains, targets: Chains, hits: Path | None, threads: int | None) -> Links:
    """Chosen by score, not by E-value; and from `hits` only if it lacks none of them."""
    library = targets.library
    calibration = library.model.calibration["align"]
    scores = np.linspace(0, 1, 1001)
    floor = float(scores[calibration.probability(scores, "fold") >= LEAST_P_FOLD].min(initial=1))
    size = domain_count(library.lengths[library.encoding_of])
    needed = float(calibration.evalue(np.array(floor), queries.block.lengths, size).max())
    least_cosine = library.model.ranking.least_cosine + FURTHER_COSINE
    tables = _stored(hits, targets, needed) if hits else None
    if tables is None:
        ranking = library.model.ranking._replace(least_whole_cosine=least_cosine)
        model = replace(library.model, ranking=ranking)
        asked, once = (replace(x.library.take(x.members), model=model) for x in (queries, targets))
        asked = once if queries is targets else asked
        settings = SearchSettings(evalue=needed)
        tables = Search(asked, once, settings, None, None, threads).tables()
    parts = [_links(best, repeats, (queries, targets), floor) for best, repeats in tables]
    links = Links(*map(np.concatenate, zip(*parts, strict=True)))
    alike = paired_products(queries.profiles, targets.profiles, links.query, links.target)
    alike /= queries.profile_lengths[links.query] * targets.profile_lengths[links.target]
    return Links._make(column[alike > least_cosine] for column in links)


def paired_products(a: np.ndarray, b: np.ndarray, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """The dot product of each ``a[in_a[n]]`` with ``b[in_b[n]]``."""
    products = np.empty(len(in_a), np.float32)
    for rows in (slice(first, first + 256) for first in range(0, len(in_a), 256)):
        products[rows] = np.einsum("nd,nd->n", a[in_a[rows]], b[in_b[rows]], dtype=np.float32)
    return products


def _stored(path: Path, chains: Chains, needed: float) -> Iterator[tuple[pa.Table, ...]] | None:
    hits, provenance = read_table(path, HITS)
    settings = provenance["settings"]
    if provenance["model"] != chains.library.model.id:
        raise InputError(f"{path} was made by another model than the one in use")
    if {provenance["queries"], provenance["targets"]} != {chains.library.digest}:
        raise InputError(f"{path} is not a search of exactly these structures against themselves")
    repeats = side_table_path(path, "repeats")
    faults = {
        "holds no alignments": settings["mode"] != "align",
        "was cut to each query's best hits": settings["max_hits"] is not None,
        f"has no {repeats.name} beside it": not repeats.is_file(),
        f"ends at E = {settings['evalue']:g}, and a set this large needs {np.ceil(needed):g}": (
            settings["evalue"] < needed
        ),
    }
    for fault in filter(faults.get, faults):
        log.info("Searching again: %s %s", path, fault)
        return None
    return iter([(hits, read_table(repeats, REPEATS)[0])])


def _links(hits: pa.Table, repeats: pa.Table, sides: tuple[Chains, Chains], floor: float) -> Links:
    best, further = _columns(hits, sides, floor), _columns(repeats, sides, floor)
    pair, further_pair = (c["q"] * len(sides[1]) + c["t"] for c in (best, further))

    # Domains that sit differently in two chains match one at a time.
    several = np.flatnonzero(np.isin(pair, further_pair))
    group = np.unique(np.r_[pair[several], further_pair], return_inverse=True)[1]
    joined = {name: np.r_[best[name][several], further[name]] for name in best}
    q, t = (
        covered_in_all(group, joined[s + "start"], joined[s + "end"], joined[s + "covered"])
        for s in "qt"
    )
    together = np.minimum(q, t)[group[: len(several)]]

    calibration = sides[0].library.model.calibration["align"]
    close = calibration.probability(best["score"], "superfamily") > 0.5
    whole = np.ones(len(pair), bool)
    for side, chains in zip("qt", sides, strict=True):
        covered, item = best[side + "covered"], best[side]
        covered[several] = np.maximum(covered[several], together)
        whole &= covers(covered, chains.block.lengths[item], chains.smallest_domains[item], close)
    return Links(best["q"], best["t"], best["score"], best["identity"], whole)


def _columns(hits: pa.Table, sides: tuple[Chains, Chains], floor: float) -> dict[str, Any]:
    kept = numbers_of(hits["score"]) >= floor
    rows = {}
    for side, chains in zip(("query", "target"), sides, strict=True):
        ids = chains.library.structures.table["id"].combine_chunks()
        member = numbers_of(pc.index_in(hits[side], ids))
        rows[side[0]] = chains.item_of[member]
        kept &= chains.members[rows[side[0]]] == member  # Once for identical chains.
    columns = {
        "score": numbers_of(hits["score"])[kept],
        "identity": numbers_of(hits["identity"])[kept],
    }
    for side, chains in zip("qt", sides, strict=True):
        columns[side] = rows[side][kept]
        lengths = chains.block.lengths[columns[side]]
        columns[side + "covered"] = np.rint(numbers_of(hits[side + "cov"])[kept] * lengths)
        columns |= {side + end: numbers_of(hits[side + end])[kept] for end in ("start", "end")}
    return columns
