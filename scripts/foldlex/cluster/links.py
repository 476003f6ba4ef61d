"""Links: the matches that are strong enough to join two chains, and what each is evidence of.

A link joins chains only if it covers both. Otherwise a shared domain would put the chains A+B,
B+C and B into one cluster.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matches import Matches
from foldlex.cluster.chains import DistinctChains, best_matches
from foldlex.core.types import Floats, Mask, Rows
from foldlex.encoder.calibration import Calibration
from foldlex.io.spool import Spool
from foldlex.methods.graph import Graph
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.scores import PairScores

LinkRows = NDArray[np.void]  # Of the type LINK.

LINK = np.dtype(
    [
        ("query", np.int32),  # An item of the queries.
        ("target", np.int32),  # An item of the targets.
        ("score", np.float32),  # Of the pair's best match.
        ("identity", np.float32),  # NaN where a sequence is unknown.
        ("covers", np.bool_),  # Whether the pair's matches cover both chains.
    ]
)

MIN_P_FOLD = 0.1  # A weaker match makes no link.
PREFILTER_MARGIN = 0.05  # Pairs that only just pass the prefilter make no cluster better.
MIN_P_FAMILY_IF_CLOSE = 0.5

MIN_COVERAGE = 0.4
MAX_DOMAIN_LEFT_OUT = 0.85  # The unmatched residues, as a share of the chain's smallest domain.
# A close match must also leave out no more than this many residues, or else have this coverage.
MAX_LEFT_OUT_IF_CLOSE, MIN_COVERAGE_IF_CLOSE = 80, 0.6

# Below the fold, a score gains IDENTITY_WEIGHT times the identity's excess over the usual one.
USUAL_IDENTITY, IDENTITY_WEIGHT = 0.15, 2.0
IDENTITY_RANGE = (0.1, 0.4)


class Links:
    """All the links between two sets of chains, spooled to keep memory small. Close it after use.

    They are chosen by score and not by E-value, which depends on the size of the set. If `queries`
    is `targets`, each pair is listed once, either way round.
    """

    def __init__(
        self, queries: DistinctChains, targets: DistinctChains, threads: int | None
    ) -> None:
        model = targets.index.model
        self.calibration = model.calibration["align"]
        threshold = max(
            prefilter_threshold(model.ranking, targets.index.size),
            model.ranking.min_cosine + PREFILTER_MARGIN,
        )
        scores = PairScores(queries.index, targets.index, "align", threshold, threads)
        self._query_count = len(queries)
        self._spool = Spool()
        self._readers = [
            self._spool.add(_links_of(matches, queries, targets, self.calibration))
            for _, matches, _ in scores.in_tiles()
        ]

    def close(self) -> None:
        """Delete the spool."""
        self._spool.close()

    def read_all(self) -> LinkRows:
        """Every link in one array, sorted by query and target."""
        links = np.concatenate([read() for read in self._readers])
        return links.take(np.lexsort((links["target"], links["query"])))

    def graph(self, value: Callable[[LinkRows], Floats], *, covering_only: bool) -> Graph:
        """The links of a set with itself as a graph, each with its `value`."""

        def chunks() -> Iterator[tuple[Rows, Rows, Floats]]:
            for read in self._readers:
                links = read()
                if covering_only:
                    links = links.take(np.flatnonzero(links["covers"]))
                yield links["query"], links["target"], value(links)

        return Graph.from_distinct_pairs(self._query_count, chunks)

    def evidence(self, links: LinkRows, level: str) -> Floats:
        """Each link's probability of joining chains that share `level`; 0 unless it covers both."""
        score = links["score"]
        if level != "fold":
            excess = np.nan_to_num(links["identity"].clip(*IDENTITY_RANGE) - USUAL_IDENTITY)
            score = score + IDENTITY_WEIGHT * excess
        return np.where(links["covers"], self.calibration.probability(score, level), 0)

    def evidence_graph(self, level: str) -> Graph:
        """The graph of the links that cover both chains, each with its `evidence` for `level`."""
        return self.graph(lambda links: self.evidence(links, level), covering_only=True)


def are_close_relatives(
    chains: DistinctChains, one: Rows, other: Rows, threads: int | None
) -> Mask:
    """For each pair of items, whether its link covers both and probably joins a family."""
    calibration, found = chains.index.model.calibration["align"], np.zeros(len(one), bool)
    for rows, matches in best_matches(chains, one, chains, other, threads):
        is_close = calibration.probability(matches["score"], "family") >= MIN_P_FAMILY_IF_CLOSE
        links = _links_of(matches[is_close], chains, chains, calibration, 0)
        found[rows[is_close]] = links["covers"]
    return found


def _links_of(
    matches: Matches,
    queries: DistinctChains,
    targets: DistinctChains,
    calibration: Calibration,
    min_p_fold: float = MIN_P_FOLD,
) -> LinkRows:
    """A link for each pair of chains whose best match is strong enough."""
    is_strong = calibration.probability(matches["score"], "fold") >= min_p_fold
    best = matches.take(np.flatnonzero(is_strong & (matches["copy"] == 0)))
    matched = best["covered"]
    is_close = calibration.probability(best["score"], "superfamily") > 0.5
    query = queries.item_of_encoding[best["chain"][:, 0]]
    target = targets.item_of_encoding[best["chain"][:, 1]]

    links = np.empty(len(best), LINK)
    links["query"], links["target"] = query, target
    links["score"], links["identity"] = best["score"], best["identity"]
    covers_query = _covers(queries, query, matched[:, 0], is_close)
    links["covers"] = covers_query & _covers(targets, target, matched[:, 1], is_close)
    return links


def _covers(
    chains: DistinctChains, items: Rows, matched: NDArray[np.integer], is_close: Mask
) -> Mask:
    """Whether `matched` residues are as good as the whole of each item, with no domain left out."""
    length = chains.lengths[items]
    left_out = length - matched
    misses_loose_domain = left_out > MAX_DOMAIN_LEFT_OUT * chains.smallest_domains[items]
    # A tightly packed domain has no loose cut. It shows only as a long stretch that even a close
    # relative does not match.
    misses_packed_domain = (
        is_close & (left_out > MAX_LEFT_OUT_IF_CLOSE) & (matched < MIN_COVERAGE_IF_CLOSE * length)
    )
    return (matched >= MIN_COVERAGE * length) & ~misses_loose_domain & ~misses_packed_domain
