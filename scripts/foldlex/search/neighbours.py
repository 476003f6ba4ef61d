"""Evidence from neighbours: a hit counts for more if what resembles its target is found too.

Two things are asked of each hit. Do the query's close relatives resemble the target, as the query
does? And does the query also match the target's own relatives? Both are answered among the
query's best hits, its *witnesses*, by the cosines of their profiles. So the answer depends on the
query and the database alone, and needs nothing that an index does not hold already.

Every step takes a weighted mean, so that no number of similar witnesses can lift a hit above them.
The idea of comparing two items by their neighbours is Mirkin's.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldlex.accel.byte_products import ByteColumns
from foldlex.accel.compiling import compiled
from foldlex.align.matches import Matches, aligned_segments
from foldlex.core.parallel import thread_map
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Float32s, Mask, Offsets, Rows
from foldlex.encoder.parameters import Neighbourhood
from foldlex.encoder.spans import shared_residues, span_lengths
from foldlex.index.store import Encodings

_BATCH_MATCHES = 20_000  # Their targets' profiles are in memory together.


class _Regions(NamedTuple):
    """For each span of each query: the best matches to about the same residues, and its own.

    Region ``r`` has ``rows[offsets[r]:offsets[r + 1]]``, with its witnesses first.
    """

    rows: Rows  # Of the matches.
    is_own: Mask  # For each of those.
    offsets: Offsets
    witnesses: Rows  # (regions,) how many


def neighbour_evidence(
    matches: Matches,
    may_witness: Mask,
    targets: Encodings,
    parameters: Neighbourhood,
    threads: int | None,
) -> Float32s:
    """What its neighbours add to each match's score. `matches` are sorted by query."""
    starts = np.flatnonzero(np.diff(matches["chain"][:, 0], prepend=-1))
    bounds = np.append(starts, len(matches))

    def of_queries(queries: Rows) -> Float32s:
        rows = slice(bounds[queries[0]], bounds[queries[-1] + 1])
        return _evidence(matches[rows], may_witness[rows], targets, parameters)

    batches = rows_in_groups(np.diff(bounds), _BATCH_MATCHES)
    return np.concatenate([np.empty(0, np.float32), *thread_map(of_queries, batches, threads)])


def _evidence(
    matches: Matches, may_witness: Mask, targets: Encodings, parameters: Neighbourhood
) -> Float32s:
    score, cosine = matches["score"].copy(), matches["cosine"].copy()
    own = np.sqrt(score / (1 - score))  # The strength, which unlike the score is not squeezed.
    trust = _trust(matches, parameters) * may_witness
    profiles, norms, profile_of = targets.span_profiles(
        matches["chain"][:, 1], matches["span_number"][:, 1]
    )
    rows, is_own, offsets, witnesses = _regions(matches, trust > 0, parameters)
    spans, strengths = profile_of[rows], own[rows]
    columns = norms[spans], strengths, cosine[rows], trust[rows]
    scratch = np.empty((4, np.diff(offsets).max()), np.float32)
    for (start, stop), count in zip(pairwise(offsets.tolist()), witnesses.tolist(), strict=True):
        if count:
            of_witnesses = ByteColumns(profiles[spans[start : start + count]])
            products = of_witnesses.products(profiles, spans[start:stop], lower=True)
            _support(products, *(column[start:stop] for column in columns), parameters, scratch)
    supported = np.empty_like(own)
    supported[rows[is_own]] = strengths[is_own]
    # Neighbours have nothing to say of a copy of the query, or of a mirror image, which scores 0.
    changed = (supported != own) & (cosine < parameters.copy) & (score > 0)
    return np.where(changed, supported**2 / (1 + supported**2) - score, np.float32(0))


def _trust(matches: Matches, parameters: Neighbourhood) -> Float32s:
    """How far each match may speak for others, from 0 to 1.

    A near copy of the query would only repeat it. A target that is mostly left out of the
    alignment may hold a second domain, whose relatives have nothing to do with the query.
    """
    aligned = span_lengths(aligned_segments(matches)[:, 1]) / span_lengths(matches["span"][:, 1])
    covers = np.interp(aligned, (parameters.min_coverage, parameters.full_coverage), (0, 1))
    differs = np.interp(matches["cosine"], (parameters.distinct, parameters.copy), (1, 0))
    return (covers * differs).astype(np.float32)


def _regions(matches: Matches, may_witness: Mask, parameters: Neighbourhood) -> _Regions:
    (query, target), (number, target_number) = matches["chain"].T, matches["span_number"].T
    # Ties go by what does not depend on the order in which the matches were found.
    order = np.lexsort((target_number, number, target, -matches["score"], query))
    query = (query[order] - query[0]).astype(np.int64)
    keys = (query << 16) + number[order]
    _, first, region_of = np.unique(keys, return_index=True, return_inverse=True)
    spans, owner = matches["span"][order[first], 0], query[first]

    def of_same_query(queries: Rows) -> tuple[Rows, Rows]:
        """Each region with each position at which the sorted `queries` have its query."""
        starts = np.searchsorted(queries, owner)
        counts = np.searchsorted(queries, owner, "right") - starts
        return np.repeat(np.arange(len(owner)), counts), concat_ranges(starts, counts)

    one, other = of_same_query(owner)
    longer = np.maximum(span_lengths(spans)[one], span_lengths(spans)[other])
    is_near = shared_residues(spans[one], spans[other]) >= parameters.min_overlap * longer
    own_pair = np.flatnonzero(one == other)

    region, position = of_same_query(query)
    distance = region_of[position] - region
    is_witness = is_near[own_pair[region] + distance] & may_witness[order[position]]
    before = offsets_of(np.bincount(region, is_witness).astype(np.int64))
    is_witness &= np.cumsum(is_witness) - before[region] <= parameters.witnesses
    kept = np.flatnonzero(is_witness | (distance == 0))
    kept = kept[np.argsort(2 * region[kept] + ~is_witness[kept], kind="stable")]
    return _Regions(
        order[position[kept]],
        distance[kept] == 0,
        offsets_of(np.bincount(region[kept])),
        np.bincount(region[is_witness], minlength=len(owner)),
    )


@compiled(allocates=False, fastmath={"reassoc"})
def _support(
    cosines: Float32s,
    norms: Float32s,
    own: Float32s,
    cosine: Float32s,
    trust: Float32s,
    p: Neighbourhood,
    scratch: Float32s,
) -> None:
    """Overwrite each hit's `own` strength with that given its witnesses, which are the first hits.

    `cosines` (hits, witnesses) come as the products of their targets' profiles, which have these
    `norms`. Those above the diagonal are not read, and all are written over. `cosine` is that of
    each hit's target with the query.
    """
    hits, count = cosines.shape
    weight, as_relative, start, total = scratch[0], scratch[1], scratch[2], scratch[3]
    for hit in range(hits):
        for w in range(hit + 1, count):
            cosines[hit, np.uintp(w)] = cosines[np.uintp(w), hit]
        for w in range(count):
            cosines[hit, w] /= norms[hit] * norms[w]
    relatives = np.float32(0)
    for w in range(count):
        cosines[w, w] = 0  # No hit is its own witness.
        copies = np.float32(0)
        for other in range(count):
            copies += _ramp(cosines[w, other], p.distinct, p.copy)
        weight[w], related = trust[w] / (1 + copies), _ramp(own[w], p.min_relative, p.sure_relative)
        as_relative[w] = weight[w] * related * related
        relatives += as_relative[w]

    # The query's side: the target's mean cosine with the query and its relatives.
    for hit in range(hits):
        likeness, summed = cosine[hit], np.float32(1)
        for w in range(count):
            likeness += cosines[hit, w] * as_relative[w]
            link = _ramp(cosines[hit, w], p.min_link, p.sure_link)
            cosines[hit, w] = weight[w] * link * link
            summed += cosines[hit, w]
        mean = likeness / (1 + relatives - (as_relative[hit] if hit < count else 0))
        start[hit] = min(own[hit], p.ceiling) + p.likeness_weight * (mean - cosine[hit])
        total[hit] = summed

    # The target's side: the mean strength of the target and its relatives, and then of theirs.
    earlier = scratch[0]
    for w in range(count):
        earlier[w] = _plus_products(start[w], cosines[w], start) / total[w]
    for hit in range(hits):
        mean = _plus_products(start[hit], cosines[hit], earlier) / total[hit]
        share = p.share * (1 - _ramp(own[hit], p.min_certain, p.certain))
        own[hit] = max(own[hit] + share * (mean - min(own[hit], p.ceiling)), 0.0)


@compiled(allocates=False, fastmath={"reassoc"})
def _plus_products(total: np.float32, weights: Float32s, values: Float32s) -> np.float32:
    for k in range(len(weights)):
        total += weights[k] * values[k]
    return total


@compiled(allocates=False)
def _ramp(value: float, low: float, high: float) -> np.float32:
    """0 up to `low`, 1 from `high` on, and a straight line between."""
    share = (np.float32(value) - np.float32(low)) * np.float32(1 / (high - low))
    return min(max(share, np.float32(0)), np.float32(1))
