"""The matches that can join chains: strong enough, and over the whole of both."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matches import Matches, range_lengths
from foldlex.cluster.chains import Chains
from foldlex.cluster.coverage import covered_in_all, covers
from foldlex.core.types import Rows
from foldlex.io.spool import Spool
from foldlex.methods.graph import Graph
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.scores import PairScores

SomeLinks = NDArray[np.void]

LEAST_P_FOLD = 0.3  # Weaker matches count for nothing.
FURTHER_LIKENESS = 0.05  # Pairs that only just earn an alignment hardly ever reach that.
LINK = np.dtype(
    [
        ("query", np.int32),
        ("target", np.int32),
        ("score", np.float32),
        ("identity", np.float32),  # NaN where a sequence is unknown.
        ("whole", np.bool_),  # Whether the chains cover each other.
    ]
)


class Links:
    """Between items, chosen by score and not by E-value. Close it after use.

    If `queries` is `targets`, each pair is listed once, either way round.
    """

    def __init__(self, queries: Chains, targets: Chains, threads: int | None) -> None:
        ranking = targets.index.model.ranking
        least = prefilter_threshold(ranking, targets.index.size)
        least = max(least, ranking.min_cosine + FURTHER_LIKENESS)
        scores = PairScores(queries.index, targets.index, "align", least)
        self._items, self._spool = len(queries), Spool()
        self._readers = []
        for _, matches, _ in scores.in_tiles(threads):
            self._readers.append(self._spool.add(_links(matches, (queries, targets))))

    def __iter__(self) -> Iterator[SomeLinks]:
        return (read() for read in self._readers)

    def close(self) -> None:
        self._spool.close()

    def joined(self) -> SomeLinks:
        """All in one array, by query and target."""
        links = np.concatenate(list(self))
        return links.take(np.lexsort((links["target"], links["query"])))

    def graph(self, value: Callable[[SomeLinks], NDArray[np.floating]], whole: bool) -> Graph:
        """Among the queries, of all the links or only the `whole` ones."""

        def chunks() -> Iterator[tuple[Rows, Rows, NDArray[np.floating]]]:
            for links in self:
                some = links.take(np.flatnonzero(links["whole"])) if whole else links
                yield some["query"], some["target"], value(some)

        return Graph.from_distinct_pairs(self._items, chunks)


def _links(matches: Matches, sides: tuple[Chains, Chains]) -> SomeLinks:
    """A link for each pair of chains whose best match is strong enough."""
    items = sides[0].item_of_encoding, sides[1].item_of_encoding
    calibration = sides[0].index.model.calibration["align"]
    strong = calibration.probability(matches["score"], "fold") >= LEAST_P_FOLD
    best, further = (
        matches.take(np.flatnonzero(strong & rows))
        for rows in (matches["copy"] == 0, matches["copy"] > 0)
    )
    pair, further_pair = (m["chain"] @ np.array([len(items[1]), 1]) for m in (best, further))

    # Domains that sit differently in two chains match one at a time.
    several = np.flatnonzero(np.isin(pair, further_pair))
    group = np.unique(np.r_[pair[several], further_pair], return_inverse=True)[1]
    ranges = np.concatenate([best["range"][several], further["range"]])
    together = np.minimum(*(covered_in_all(group, *ranges[:, side].T) for side in (0, 1)))

    close = calibration.probability(best["score"], "superfamily") > 0.5
    links = np.empty(len(best), LINK)
    links["score"], links["identity"], links["whole"] = best["score"], best["identity"], True
    for side, (name, chains) in enumerate(zip(("query", "target"), sides, strict=True)):
        links[name] = item = items[side][best["chain"][:, side]]
        covered = range_lengths(best["range"][:, side]).astype(np.float64)
        covered[several] = np.maximum(covered[several], together[group[: len(several)]])
        links["whole"] &= covers(
            covered, chains.lengths[item], chains.smallest_domains[item], close
        )
    return links
