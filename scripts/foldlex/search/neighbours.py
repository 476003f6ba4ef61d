"""Evidence from neighbours: a hit counts for more if what resembles its target is found too.

Two things are asked of each hit. Do the query's close relatives resemble the target, as the query
does? And does the query also match the target's own relatives? Both are answered among the
query's best hits, its *witnesses*, by the cosines of their profiles. So the answer depends on the
query and the database alone, and needs nothing that an index does not hold already.

Every step takes a weighted mean, so that no number of similar witnesses can lift a hit above them.
The idea of comparing two items by their neighbours is Mirkin's.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from foldlex.accel.byte_products import ByteColumns
from foldlex.accel.compiling import compiled
from foldlex.align.matches import Matches, aligned_segments
from foldlex.core.parallel import thread_map
from foldlex.core.ragged import rows_in_groups
from foldlex.core.types import Float32s, Mask, Rows
from foldlex.encoder.parameters import Neighbourhood
from foldlex.encoder.spans import shared_residues, span_lengths
from foldlex.index.store import Encodings

_BATCH_MATCHES = 20_000  # Their targets' profiles are in memory together.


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
    supported = own.copy()
    for judged, witnesses in _regions(matches, trust > 0, parameters):
        rows = np.concatenate([witnesses, np.setdiff1d(judged, witnesses, assume_unique=True)])
        spans, of_witnesses = profile_of[rows], profile_of[witnesses]
        cosines = ByteColumns(profiles[of_witnesses]).products(profiles, spans)
        cosines /= np.outer(norms[spans], norms[of_witnesses])
        strengths = _support(cosines, own[rows], cosine[rows], trust[witnesses], parameters)
        is_judged = matches["span_number"][:, 0][rows] == matches["span_number"][judged[0], 0]
        supported[rows[is_judged]] = strengths[is_judged]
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


def _regions(
    matches: Matches, may_witness: Mask, parameters: Neighbourhood
) -> Iterator[tuple[Rows, Rows]]:
    """For each span of each query: its matches, and the best ones to about the same residues."""
    (query, target), (number, target_number) = matches["chain"].T, matches["span_number"].T
    # Ties go by what does not depend on the order in which the matches were found.
    order = np.lexsort((target_number, number, target, -matches["score"], query))
    for start, stop in pairwise(np.flatnonzero(np.diff(query, prepend=-1, append=-1)).tolist()):
        rows = order[start:stop]
        _, first, span_of = np.unique(number[rows], return_index=True, return_inverse=True)
        spans = matches["span"][rows[first], 0]
        longer = np.maximum.outer(span_lengths(spans), span_lengths(spans))
        overlaps = shared_residues(spans[:, None], spans) >= parameters.min_overlap * longer
        for span, is_near in enumerate(overlaps):
            witnesses = rows[is_near[span_of] & may_witness[rows]][: parameters.witnesses]
            if len(witnesses):
                yield rows[span_of == span], witnesses


@compiled(fastmath={"reassoc"})
def _support(
    cosines: Float32s, own: Float32s, cosine: Float32s, trust: Float32s, p: Neighbourhood
) -> Float32s:
    """The strength of each hit, given its witnesses, which are the first hits.

    `cosines` (hits, witnesses) are between their targets, and are written over. `own` is each
    hit's own strength, and `cosine` that of its target with the query.
    """
    hits, count = cosines.shape
    weight, as_relative = np.empty(count, np.float32), np.empty(count, np.float32)
    for w in range(count):
        cosines[w, w] = 0  # No hit is its own witness.
        copies = np.float32(0)
        for other in range(count):
            copies += _ramp(cosines[w, other], p.distinct, p.copy)
        weight[w] = trust[w] / (1 + copies)
        as_relative[w] = weight[w] * _ramp(own[w], p.min_relative, p.sure_relative) ** 2

    # The query's side: the target's mean cosine with the query and its relatives.
    start, total = np.empty(hits, np.float32), np.empty(hits, np.float32)
    relatives = as_relative.sum()
    for hit in range(hits):
        likeness, summed = cosine[hit], np.float32(1)
        for w in range(count):
            likeness += cosines[hit, w] * as_relative[w]
            cosines[hit, w] = weight[w] * _ramp(cosines[hit, w], p.min_link, p.sure_link) ** 2
            summed += cosines[hit, w]
        likeness /= 1 + relatives - (as_relative[hit] if hit < count else 0)
        start[hit] = min(own[hit], p.ceiling) + p.likeness_weight * (likeness - cosine[hit])
        total[hit] = summed

    # The target's side: the mean strength of the target and its relatives, and then of theirs.
    mean = start.copy()
    for _ in range(2):
        earlier = mean[:count].copy()
        for hit in range(hits):
            summed = start[hit]
            for w in range(count):
                summed += cosines[hit, w] * earlier[w]
            mean[hit] = summed / total[hit]

    for hit in range(hits):
        share = p.share * (1 - _ramp(own[hit], p.min_certain, p.certain))
        mean[hit] = max(own[hit] + share * (mean[hit] - min(own[hit], p.ceiling)), 0)
    return mean


@compiled(inline="always")
def _ramp(value: float, low: float, high: float) -> np.float32:
    """0 up to `low`, 1 from `high` on, and a straight line between."""
    share = (np.float32(value) - np.float32(low)) * np.float32(1 / (high - low))
    return min(max(share, np.float32(0)), np.float32(1))
