"""Give the matches that are circular permutations their alignment in two parts.

Only a search's own results, `compare` and `matrix` do so. Clustering and classification keep to
chain order, since most permutations join different folds.
"""

import numpy as np

from foldlex.align.matches import (
    Matches,
    aligned_parts,
    is_permuted,
    score_by_alignment,
    swapped,
)
from foldlex.align.permutations import cuts_on_a_ring, parts_of
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.types import Mask
from foldlex.encoder.calibration import evidence_of
from foldlex.encoder.discounts import joint_discount
from foldlex.encoder.spans import span_lengths
from foldlex.index.index import Index
from foldlex.search.scores import residues_of

# What a permutation must have. A helix or a strand at one end often fits by chance.
MIN_GAIN = 1.04  # The odds of its score, over those in chain order.
MIN_PART = 4.0  # The summed closeness of its smaller part: about five residues that fit well,
MIN_PART_SHARE = 0.05  # and this share of the shorter span.
LARGE_PART = 15.0  # With this it need not gain: a score from the sequences alone stays as it is.
MIN_TM = 0.5  # By the shorter span, before any optimising.

POOR_SCORES = (0.15, 0.25), (0.22, 0.35)  # At these cosines, few pairs are below these scores.
MAX_RING_LENGTH = 2000
_BATCH_MATCHES = 1000


def permute(
    queries: Index, targets: Index, matches: Matches, threads: int | None, *, thorough: bool = False
) -> None:
    """Overwrite each pair's best match with its permuted alignment, if that is clearly better.

    Only the likely pairs are tried, unless `thorough`.
    """
    is_likely = thorough | _has_cut(matches) | _aligns_too_poorly(matches)
    rows = np.flatnonzero(is_likely & (matches["copy"] == 0) & (matches["score"] > 0))
    if not len(rows):
        return
    # Within one index, a pair that comes both ways round is tried once.
    before = matches[rows]
    is_reversed = (queries is targets) & (before["chain"][:, 0] > before["chain"][:, 1])
    pairs = np.where(is_reversed, swapped(before), before)
    query, target = pairs["chain"].T.astype(np.int64)
    _, first, position = np.unique((target << 32) + query, return_index=True, return_inverse=True)
    batches = in_runs(pairs[first], _BATCH_MATCHES)
    tried = thread_map(lambda batch: _try_cuts(batch, queries, targets), batches, threads)
    after = np.concatenate(list(tried))[position]
    after = np.where(is_reversed, swapped(after), after)

    # Neighbours spoke for the match in chain order, so only the stronger of the two counts.
    after["neighbours"] = np.maximum(evidence_of(before) - after["score"], 0)
    matches[rows] = np.where(is_permuted(after), after, before)


def _has_cut(matches: Matches) -> Mask:
    return (matches["cut"][:, 0] | matches["cut"][:, 1]) > 0


def _aligns_too_poorly(matches: Matches) -> Mask:
    """Whether a pair scores far less than its profiles promise.

    Cut near the middle, neither part may beat a chance alignment of the whole, which has no corner.
    """
    return matches["score"] < np.interp(matches["cosine"], *POOR_SCORES, left=0)


def _try_cuts(matches: Matches, queries: Index, targets: Index) -> Matches:
    """Each match, or its permutation. One without a cut is first aligned on a ring, to get one."""
    best = matches.copy()
    lacking = ~_has_cut(best) & (span_lengths(best["span"]).max(axis=1) <= MAX_RING_LENGTH)
    query_chains, target_chains, local = residues_of(queries, targets, best[lacking])
    best["cut"][lacking] = cuts_on_a_ring(
        query_chains, target_chains, local["chain"], local["span"], queries.model
    )
    # The cut of a match between domains may be that of the whole chains, so both are tried.
    has_cut = _has_cut(best)
    is_partial = has_cut & best["span_number"].any(axis=1)
    whole = _of_whole_chains(best[is_partial], queries, targets)
    best[has_cut] = _better_of(best[has_cut], best[has_cut], queries, targets)
    best[is_partial] = _better_of(best[is_partial], whole, queries, targets)
    return best


def _of_whole_chains(matches: Matches, queries: Index, targets: Index) -> Matches:
    """The same pairs as candidates, with whole chains for their spans."""
    whole, profiles, discounts = matches.copy(), [], []
    for side, index in enumerate((queries, targets)):
        chains = index.encodings.take(matches["chain"][:, side])
        spans = chains.span_offsets[:-1]
        whole["span"][:, side] = chains.segments[spans]
        profiles.append(chains.profiles(spans) / chains.profile_norms[spans, None])
        discounts.append(chains.discounts[spans])
    whole["span_number"], whole["cost"] = 0, 0
    whole["cosine"] = np.minimum((profiles[0] * profiles[1]).sum(axis=1), 1)
    whole["discount"] = joint_discount(discounts[0], discounts[1], whole["cosine"])
    return whole


def _better_of(matches: Matches, rivals: Matches, queries: Index, targets: Index) -> Matches:
    """Each match, or its rival if that is a permutation at its cut, and clearly better."""
    query_chains, target_chains, trial = residues_of(queries, targets, rivals)
    trial["junction"] = 1  # Marks it as permuted, until the true one is known.
    alignments = score_by_alignment(trial, query_chains, target_chains, queries.model)
    trial["chain"], trial["cut"] = rivals["chain"], rivals["cut"]
    parts = parts_of(alignments, trial["cut"])
    starts, stops = parts.ranges[..., 0], parts.ranges[..., 1]
    trial["range"] = np.stack([starts.min(axis=1), stops.max(axis=1)], axis=-1)
    trial["junction"] = np.stack([stops.min(axis=1), starts.max(axis=1)], axis=-1)
    # A further domain that the two share stays covered, but the second part may be that domain.
    own = np.column_stack([span_lengths(aligned_parts(trial, side)) for side in range(2)])
    trial["covered"] = np.maximum(own, matches["covered"])

    before, after = matches["score"], trial["score"]
    shorter, smaller_part = span_lengths(trial["span"]).min(axis=1), parts.closeness.min(axis=1)
    holds = after * (1 - before) >= MIN_GAIN * before * (1 - after)
    holds |= (after == before) & (smaller_part >= LARGE_PART)
    holds &= smaller_part >= np.maximum(MIN_PART, MIN_PART_SHARE * shorter)
    holds &= alignments.rough_tm(shorter) >= MIN_TM
    return np.where(holds, trial, matches)
