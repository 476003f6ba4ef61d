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
from foldlex.accel.nibbles import paired_products, products
from foldlex.align.matches import MATCH, Matches
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Floats, Mask, Rows
from foldlex.encoder.discounts import joint_discount
from foldlex.encoder.encoding import EncodedChains
from foldlex.encoder.parameters import Ranking
from foldlex.encoder.spans import span_lengths
from foldlex.encoder.traits import trimming
from foldlex.index.store import Encodings, Selection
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

    `among` (queries, targets) limits the pairs of chains. In the results "chain" numbers encodings,
    and a pair's candidates lie together, the most promising first. They are its spans above
    `ranking.min_cosine`, or all of them if it has none such. A `threshold` of minus infinity lets
    every pair in.
    """
    floor = ranking.min_cosine if threshold >= ranking.min_cosine else -np.inf
    for rows in _query_batches(queries, among):
        a = _Spans(queries, rows, ranking)
        query_profiles = ByteColumns(a.chains.profiles(a.spans))
        wanted = np.ones(len(targets.rows), bool) if among is None else among[rows].any(axis=0)
        for columns in _target_batches(targets, np.flatnonzero(wanted), len(a.spans)):
            b = _Spans(targets, columns, ranking)
            cosines = products(query_profiles, b.chains.packed_profiles, b.spans)
            cosines /= np.outer(b.norms, a.norms)
            j, i = np.divmod(np.flatnonzero(cosines > floor), len(a.spans))
            if among is not None:
                is_wanted = among[rows[a.position[i]], columns[b.position[j]]]
                j, i = j[is_wanted], i[is_wanted]
            yield _passing(a, b, i, j, cosines[j, i], ranking, threshold)


def candidates_of_pairs(
    queries: Encodings, targets: Encodings, pairs: Rows, ranking: Ranking, threshold: float
) -> Matches:
    """The same `candidates`, for distinct (pairs, 2) of encodings that are few among all."""
    (a, query), (b, target) = (
        _spans_of_pairs(encodings, pairs[:, side], ranking)
        for side, encodings in enumerate((queries, targets))
    )
    counts = a.counts[query] * b.counts[target]
    pair, cell = np.repeat(np.arange(len(pairs)), counts), concat_ranges(0 * counts, counts)
    i, j = np.divmod(cell, b.counts[target[pair]])
    i, j = i + offsets_of(a.counts)[query[pair]], j + offsets_of(b.counts)[target[pair]]
    sums = paired_products(
        a.chains.packed_profiles, a.spans[i], b.chains.packed_profiles, b.spans[j]
    )
    return _passing(a, b, i, j, sums / (a.norms[i] * b.norms[j]), ranking, threshold)


def span_costs(chains: EncodedChains, spans: Rows, ranking: Ranking) -> Floats:
    """What is taken off a cosine for using each of these spans, and not its whole chain."""
    lengths = span_lengths(chains.segments[spans]), chains.lengths[chains.chain_of_span[spans]]
    costs = ranking.span_cost * chains.is_partial[spans] + ranking.trimming_cost * trimming(
        *lengths
    )
    return costs + ranking.leak_cost * chains.leaks[spans]


class _Spans:
    """The spans of some chains of a selection."""

    def __init__(self, selection: Selection, positions: Rows, ranking: Ranking) -> None:
        rows = selection.rows[positions]
        self.chains = chains = selection.shard.with_profiles(rows)
        self.encodings, self.counts = selection.encodings[positions], chains.span_counts[rows]
        self.spans = spans = chains.spans_of(rows)
        self.norms = chains.profile_norms[spans]
        # For each span, its chain's place in `positions`, and what it costs to use it.
        self.position = np.repeat(np.arange(len(rows)), self.counts)
        self.costs = span_costs(chains, spans, ranking)


def _spans_of_pairs(encodings: Encodings, chosen: Rows, ranking: Ranking) -> tuple[_Spans, Rows]:
    """The spans of the distinct ones among the `chosen` encodings, and each one's place there."""
    distinct, positions = np.unique(chosen, return_inverse=True)
    return _Spans(encodings.select(distinct), np.arange(len(distinct)), ranking), positions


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


def _passing(
    a: _Spans, b: _Spans, i: Rows, j: Rows, cosine: Floats, ranking: Ranking, threshold: float
) -> Matches:
    """Those of the pairs of spans `i` and `j` that are candidates, in their order."""
    cosine, cost = np.minimum(cosine, 1), a.costs[i] + b.costs[j]
    net = (cosine - cost).astype(np.float32)
    pairs, pair = np.unique(a.position[i] * len(b.counts) + b.position[j], return_inverse=True)
    prefilter = np.full(len(pairs), -np.inf, np.float32)
    np.maximum.at(prefilter, pair, net)
    best = prefilter[pair]
    kept = (best > threshold) & ((net > ranking.min_cosine) | (best <= ranking.min_cosine))
    return _by_promise(a, b, i[kept], j[kept], cosine[kept], cost[kept], best[kept], ranking)


def _by_promise(
    a: _Spans,
    b: _Spans,
    i: Rows,
    j: Rows,
    cosine: Floats,
    cost: Floats,
    prefilter: Floats,
    ranking: Ranking,
) -> Matches:
    """These pairs of spans as matches, sorted by pair of chains and then by promise."""
    queries, targets, query_span, target_span = a.chains, b.chains, a.spans[i], b.spans[j]
    query, target = queries.chain_of_span[query_span], targets.chain_of_span[target_span]
    matches = np.zeros(len(query), MATCH)
    matches["chain"] = np.c_[a.encodings[a.position[i]], b.encodings[b.position[j]]]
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
