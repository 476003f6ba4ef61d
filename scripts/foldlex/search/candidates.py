"""Choose the pairs of spans that are worth aligning, by the cosines of their profiles.

A pair of chains has a prefilter score: the highest cosine between their spans, less the cost of
using parts. A search takes the pairs of chains above a threshold, and then all of each one's
candidates, which depend on the pair alone. So the threshold decides which pairs are found, but
moves no score.
"""

import math
from collections.abc import Iterator

import numpy as np

from foldlex.accel.byte_products import ByteColumns
from foldlex.align.matches import MATCH, Matches
from foldlex.core.ragged import rows_in_groups
from foldlex.core.types import Floats, Mask, Rows
from foldlex.encoder.discounts import joint_discount
from foldlex.encoder.encoding import EncodedChains
from foldlex.encoder.parameters import Ranking
from foldlex.encoder.spans import span_lengths
from foldlex.encoder.traits import trimming
from foldlex.index.store import Selection
from foldlex.search.settings import default_evalue

# The prefilter's threshold follows the share of unrelated targets that the E-value admits. It rises
# with each halving of that share below the first bound, and falls for a doubling above the other.
USUAL_FALSE_RATES = (0.008, 0.01)
RISE_PER_HALVING, MAX_HALVINGS = 0.02, 7
FALL_PER_DOUBLING, MAX_DOUBLINGS = 0.018, 4  # Beyond these, every pair is aligned.
# The size of one matrix product.
_BATCH_QUERY_SPANS, _BATCH_COSINES, _MAX_BATCH_TARGET_SPANS = 500, 250_000, 4000


def prefilter_threshold(
    ranking: Ranking, size: float, evalue: float | None = None, exhaustive: bool = False
) -> float:
    """The prefilter score above which pairs are aligned, for a database size and an E-value.

    In a larger database a hit needs a higher score, which unlike profiles hardly ever reach. A cut
    below the default one does not narrow the search.
    """
    size = max(size, 1)
    rate = max(evalue or 0, default_evalue(size)) / size
    low, high = USUAL_FALSE_RATES
    if exhaustive or rate > high * 2**MAX_DOUBLINGS:
        return -math.inf
    halvings = min(max(math.floor(math.log2(low / rate)), 0), MAX_HALVINGS)
    doublings = max(math.ceil(round(math.log2(rate / high), 6)), 0)
    return ranking.min_cosine + RISE_PER_HALVING * halvings - FALL_PER_DOUBLING * doublings


def candidates(
    queries: Selection,
    targets: Selection,
    ranking: Ranking,
    threshold: float,
    among: Mask | None = None,
) -> Iterator[Matches]:
    """The pairs of spans to score, for every pair of chains whose prefilter score passes.

    `among` (queries, targets) limits the pairs of chains. In the results "chain" numbers the rows
    of the two shards, and a pair's candidates lie together, the most promising first. They are
    its spans above `ranking.min_cosine`, or all of them if it has none such. A `threshold` of minus
    infinity lets every pair in.
    """
    min_cosine = ranking.min_cosine
    floor = min_cosine if threshold >= min_cosine else -np.inf
    for rows in _query_batches(queries, among):
        a = _Spans(queries, rows, ranking)
        query_profiles = ByteColumns(a.chains.profiles[a.spans])
        wanted = np.ones(len(targets.rows), bool) if among is None else among[rows].any(axis=0)
        for columns in _target_batches(targets, np.flatnonzero(wanted), len(a.spans)):
            b = _Spans(targets, columns, ranking)
            cosines = query_profiles.products(b.chains.profiles, b.spans)
            cosines /= np.outer(b.chains.profile_norms[b.spans], a.chains.profile_norms[a.spans])
            cells = np.flatnonzero(cosines > floor)
            j, i = np.divmod(cells, len(a.spans))
            cosine, cost = np.minimum(cosines.ravel()[cells], 1), a.costs[i] + b.costs[j]

            pair = a.position[i] * len(columns) + b.position[j]
            prefilter = np.full(len(rows) * len(columns), -np.inf, np.float32)
            net = (cosine - cost).astype(np.float32)
            np.maximum.at(prefilter, pair, net)
            best = prefilter[pair]
            kept = (best > threshold) & ((net > min_cosine) | (best <= min_cosine))
            if among is not None:
                kept &= among[rows[a.position[i]], columns[b.position[j]]]
            if kept.any():
                spans = a.spans[i[kept]], b.spans[j[kept]]
                values = cosine[kept], cost[kept], best[kept]
                yield _by_promise(a.chains, b.chains, *spans, *values, ranking)


class _Spans:
    """The spans of some chains of a selection."""

    def __init__(self, selection: Selection, positions: Rows, ranking: Ranking) -> None:
        rows = selection.rows[positions]
        self.chains = chains = selection.shard.with_profiles(rows)
        self.spans = spans = chains.spans_of(rows)
        # For each span, its chain's place in `positions`, and what it costs to use it.
        self.position = np.repeat(np.arange(len(rows)), chains.span_counts[rows])
        trimmed = trimming(
            span_lengths(chains.segments[spans]), chains.lengths[rows][self.position]
        )
        costs = ranking.span_cost * chains.is_partial[spans] + ranking.trimming_cost * trimmed
        self.costs = costs + ranking.leak_cost * chains.leaks[spans]


def _query_batches(queries: Selection, among: Mask | None) -> Iterator[Rows]:
    """Queries that need few targets are batched apart, as old chains need only the new ones."""
    kinds = [np.arange(len(queries.rows))]
    if among is not None:
        needed, half = np.count_nonzero(among, axis=1), among.shape[1] / 2
        kinds = [np.flatnonzero(needed > half), np.flatnonzero((needed <= half) & (needed > 0))]
    for positions in kinds:
        counts = queries.shard.chains.span_counts[queries.rows[positions]]
        yield from (positions[batch] for batch in rows_in_groups(counts, _BATCH_QUERY_SPANS))


def _target_batches(targets: Selection, positions: Rows, query_spans: int) -> list[Rows]:
    counts = targets.shard.chains.span_counts[targets.rows[positions]]
    size = min(_BATCH_COSINES // query_spans, _MAX_BATCH_TARGET_SPANS)
    return [positions[batch] for batch in rows_in_groups(counts, size)]


def _by_promise(
    queries: EncodedChains,
    targets: EncodedChains,
    query_span: Rows,
    target_span: Rows,
    cosine: Floats,
    cost: Floats,
    prefilter: Floats,
    ranking: Ranking,
) -> Matches:
    """These pairs of spans as matches, sorted by pair of chains and then by promise."""
    query, target = queries.chain_of_span[query_span], targets.chain_of_span[target_span]
    matches = np.zeros(len(query), MATCH)
    matches["chain"] = np.c_[query, target]
    matches["span"] = np.stack(
        [queries.segments[query_span], targets.segments[target_span]], axis=1
    )
    matches["span_number"] = np.c_[
        query_span - queries.span_offsets[query], target_span - targets.span_offsets[target]
    ]
    matches["cosine"], matches["cost"], matches["prefilter"] = cosine, cost, prefilter
    discounts = queries.discounts[query_span], targets.discounts[target_span]
    matches["discount"] = joint_discount(*discounts, cosine)

    log_lengths = np.log(span_lengths(matches["span"]))
    promise = cosine - cost - ranking.length_cost * abs(log_lengths[:, 0] - log_lengths[:, 1])
    # Ties go by the spans of the chain with the lower key, so that both sides see one order.
    query_leads = queries.keys[query] <= targets.keys[target]
    ties = np.where(query_leads, (query_span << 32) + target_span, (target_span << 32) + query_span)
    return matches.take(np.lexsort((ties, -promise, query * len(targets) + target)))
