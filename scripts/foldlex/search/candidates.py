"""Choose the pairs of spans that are worth aligning, by the cosines of their profiles.

A pair of chains has a likeness: the highest cosine between their spans, less the cost of using
parts. A search compares the pairs above some least likeness, and each of those in full, so that
its choice moves no score.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.byte_products import ByteColumns
from foldlex.align.matching import MATCH, Matches, match_candidates, sizes
from foldlex.core.parallel import batches_of
from foldlex.core.ragged import concat_ranges, rows_in_groups
from foldlex.core.types import Rows
from foldlex.encoder.discounts import joint_discount, trimmed
from foldlex.encoder.encoding import Block
from foldlex.encoder.model import Model, Ranking
from foldlex.index.store import Selection
from foldlex.search.settings import DEFAULT_EVALUE, Mode

Ceilings = NDArray[np.float32]  # (a, b) the likeness up to which each pair is to be compared.

SMALL_DATABASE = 6250  # Domains. The least likeness rises at twice this, four times, and so on.
RISE_A_DOUBLING, MOST_DOUBLINGS = 0.02, 7
_QUERY_SPANS, _COSINES, _MOST_TARGET_SPANS = 500, 250_000, 4000  # Multiplied at a time.
_ALIGNED_AT_A_TIME = 16_000


def least_likeness(ranking: Ranking, size: float, evalue: float = DEFAULT_EVALUE) -> float:
    """In a larger database a hit needs a higher score, which unlike profiles hardly ever reach."""
    small = size * DEFAULT_EVALUE / max(evalue, DEFAULT_EVALUE) / SMALL_DATABASE
    doublings = min(int(math.log2(max(small, 1))), MOST_DOUBLINGS)
    return ranking.least_cosine + RISE_A_DOUBLING * doublings


def match_blocks(a: Block, b: Block, model: Model, mode: Mode, only: Rows | None = None) -> Matches:
    """The matches of chains of `a` with chains of `b`.

    `only` lists the pairs of chains to try, each as ``a's chain * len(b) + b's chain``.
    """
    most = np.full((len(a), len(b)), -np.inf, np.float32)
    most.flat[slice(None) if only is None else only] = np.inf
    least = model.ranking.least_cosine
    return match_selections(Selection.of(a), Selection.of(b), model, mode, least, most)


def match_selections(
    a: Selection, b: Selection, model: Model, mode: Mode, least: float, most: Ceilings | None
) -> Matches:
    """For the pairs above a likeness of `least`; "chain" counts within each selection."""
    blocks, found = (a.shard.block, b.shard.block), [np.empty(0, MATCH)]
    for waiting, pair in _in_batches(_candidates(a, b, model.ranking, least, most)):
        if mode == "align":
            a.shard.check_residues(waiting["chain"][:, 0])
            b.shard.check_residues(waiting["chain"][:, 1])
        found.append(match_candidates(*blocks, waiting, pair, model, mode))
    matches = np.concatenate(found)
    for side, (shard, chains) in enumerate((a, b)):
        places = np.empty(len(shard.block), np.int32)
        places[chains] = np.arange(len(chains))
        matches["chain"][:, side] = places[matches["chain"][:, side]]
        shard.release()
    return matches


def _in_batches(parts: Iterator[Matches]) -> Iterator[tuple[Matches, Rows]]:
    """Enough to be worth a call and few enough for their paths to fit; with each pair's number."""
    for matches in map(np.concatenate, batches_of(parts, len, _ALIGNED_AT_A_TIME)):
        pair = np.cumsum(np.diff(matches["chain"], axis=0, prepend=-1).any(axis=1), dtype=np.int64)
        edges = np.searchsorted(pair, pair[:: 2 * _ALIGNED_AT_A_TIME])
        for start, stop in pairwise([*edges, len(pair)]):
            yield matches[start:stop], pair[start:stop]


def _candidates(
    a: Selection, b: Selection, ranking: Ranking, least: float, most: Ceilings | None
) -> Iterator[Matches]:
    """Pairs of spans with like profiles: a pair of chains together, its most promising first."""
    one, other = a.shard.block, b.shard.block
    only = None if most is None else most > least
    for rows in _query_groups(a, only):
        a.shard.check_profiles(a.chains[rows])
        own, row = _spans(a, rows)
        profiles = ByteColumns(one.profiles[own])
        columns = np.arange(len(b.chains)) if only is None else np.flatnonzero(only[rows].any(0))
        at_a_time = min(_COSINES // len(own), _MOST_TARGET_SPANS)
        for group in rows_in_groups(other.span_counts[b.chains[columns]], at_a_time):
            b.shard.check_profiles(b.chains[columns[group]])
            theirs, column = _spans(b, columns[group])
            cosines = profiles.products(other.profiles, theirs)
            cosines /= np.outer(other.profile_lengths[theirs], one.profile_lengths[own])
            cells = np.flatnonzero(cosines > ranking.least_cosine)
            j, i = np.divmod(cells, len(own))
            cosine = np.minimum(cosines.ravel()[cells], 1)
            cost = _costs(one, own, ranking)[i] + _costs(other, theirs, ranking)[j]

            likeness = np.full(len(rows) * len(group), -np.inf, np.float32)
            pair = row[i] * len(group) + column[j]
            np.maximum.at(likeness, pair, (cosine - cost).astype(np.float32))
            kept = (cosine - cost > ranking.least_cosine) & (likeness[pair] > least)
            if most is not None:
                kept &= likeness[pair] <= most[rows[row[i]], columns[group][column[j]]]
            if kept.any():
                found = own[i[kept]], theirs[j[kept]], cosine[kept], cost[kept]
                yield _ranked(one, other, *found, likeness[pair[kept]], ranking)


def _query_groups(a: Selection, only: NDArray[np.bool_] | None) -> Iterator[Rows]:
    """Rows that need few columns are kept apart, as old chains need only the new ones."""
    kinds = [np.arange(len(a.chains))]
    if only is not None:
        needed, half = np.count_nonzero(only, axis=1), only.shape[1] / 2
        kinds = [np.flatnonzero(needed > half), np.flatnonzero((needed <= half) & (needed > 0))]
    for rows in kinds:
        counts = a.shard.block.span_counts[a.chains[rows]]
        yield from (rows[group] for group in rows_in_groups(counts, _QUERY_SPANS))


def _spans(selection: Selection, rows: Rows) -> tuple[Rows, Rows]:
    """The spans of these rows, and to which of them each belongs."""
    block, chains = selection.shard.block, selection.chains[rows]
    counts = block.span_counts[chains]
    return concat_ranges(block.span_offsets[chains], counts), np.repeat(
        np.arange(len(rows)), counts
    )


def _costs(block: Block, own: Rows, ranking: Ranking) -> NDArray[np.floating]:
    trimming = trimmed(sizes(block.ranges[own]), block.lengths[block.chain_of_span[own]])
    cost = ranking.span_cost * block.is_partial[own] + ranking.trimming_cost * trimming
    return cost + ranking.leak_cost * block.leaks[own]


def _ranked(
    a: Block,
    b: Block,
    in_a: Rows,
    in_b: Rows,
    cosine: NDArray[np.floating],
    cost: NDArray[np.floating],
    likeness: NDArray[np.floating],
    ranking: Ranking,
) -> Matches:
    of_a, of_b = a.chain_of_span[in_a], b.chain_of_span[in_b]
    matches = np.zeros(len(in_a), MATCH)
    matches["chain"] = np.c_[of_a, of_b]
    matches["span"] = np.stack([a.ranges[in_a], b.ranges[in_b]], axis=1)
    matches["cosine"], matches["cost"], matches["likeness"] = cosine, cost, likeness
    matches["discount"] = joint_discount(a.discounts[in_a], b.discounts[in_b], cosine)
    lengths = np.log(sizes(matches["span"]))
    promise = cosine - cost - ranking.length_cost * abs(lengths[:, 0] - lengths[:, 1])
    # Ties go by the chains' content, so that the order is the same from either side.
    ties = np.where(a.keys[of_a] <= b.keys[of_b], (in_a << 32) + in_b, (in_b << 32) + in_a)
    return matches.take(np.lexsort((ties, -promise, of_a * len(b) + of_b)))
