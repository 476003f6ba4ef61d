"""Give the matches that are circular permutations their alignment in two parts.

Only a search's own results and `compare` do so. Clustering and classification keep to chain order,
since most permutations join different folds.
"""

import numpy as np

from foldlex.align.matches import Matches, aligned_parts, evidence_of, score_by_alignment
from foldlex.align.permutations import cuts_on_a_ring, parts_of
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.types import Mask, Rows
from foldlex.encoder.discounts import joint_discount
from foldlex.encoder.spans import span_lengths
from foldlex.index.index import Index
from foldlex.search.scores import residues_of

# What a permutation must have. A helix or a strand at one end often fits by chance.
MIN_GAIN = 1.04  # The odds of its score, over those in chain order.
MIN_PART = 4.0  # The summed closeness of its smaller part: about five residues that fit well.
LARGE_PART = 15.0  # With this it need not gain: a score from the sequences alone stays as it is.
MIN_TM = 0.5  # By the shorter span, before any optimising.
POOR_SCORES = (0.1, 0.2), (0.15, 0.4)  # For these cosines, these scores.
MAX_RING_LENGTH = 2000
_BATCH_MATCHES = 1000


def permute(
    queries: Index, targets: Index, matches: Matches, threads: int | None, *, thorough: bool = False
) -> None:
    """Overwrite each pair's best match with its permuted alignment, if that is clearly better.

    Only the likely pairs are tried, unless `thorough`.
    """
    has_cut = (matches["cut"][:, 0] | matches["cut"][:, 1]) > 0
    is_likely = thorough | has_cut | _aligns_too_poorly(matches)
    rows = np.flatnonzero(is_likely & (matches["copy"] == 0) & (matches["score"] > 0))
    rows = rows[np.argsort(matches["chain"][rows, 1])]

    def of_batch(batch: Rows) -> Matches:
        best = matches[batch]
        lacking = ~has_cut[batch] & (span_lengths(best["span"]).max(axis=1) <= MAX_RING_LENGTH)
        with residues_of(queries, targets, best[lacking]) as (query_chains, target_chains, local):
            pairs, model = local["chain"], queries.model
            best["cut"][lacking] = cuts_on_a_ring(
                query_chains, target_chains, pairs, local["span"], model
            )
        rows = np.flatnonzero(best["cut"].any(axis=1))
        best[rows] = _at_their_cuts(best[rows], queries, targets)
        return best

    if len(rows):
        batches = in_runs(rows, _BATCH_MATCHES)
        matches[rows] = np.concatenate(list(thread_map(of_batch, batches, threads)))


def _aligns_too_poorly(matches: Matches) -> Mask:
    """Whether a pair scores far less than its profiles promise.

    Cut near the middle, neither part may beat a chance alignment of the whole, which has no corner.
    """
    return matches["score"] < np.interp(matches["cosine"], *POOR_SCORES, left=0)


def _at_their_cuts(matches: Matches, queries: Index, targets: Index) -> Matches:
    """The cut of a match between domains may be that of the whole chains, so both are tried."""
    partial = np.flatnonzero(matches["span_number"].any(axis=1))
    best = _better_of(matches, matches, queries, targets)
    if len(partial):
        whole = _of_whole_chains(queries, targets, matches[partial])
        best[partial] = _better_of(best[partial], whole, queries, targets)
    return best


def _of_whole_chains(queries: Index, targets: Index, matches: Matches) -> Matches:
    """The same pairs as candidates, with whole chains for their spans."""
    whole, profiles, discounts = matches.copy(), [], []
    for side, index in enumerate((queries, targets)):
        chains = index.encodings.take(matches["chain"][:, side])
        spans = chains.span_offsets[:-1]
        whole["span"][:, side] = chains.segments[spans]
        profiles.append(chains.profiles[spans] / chains.profile_norms[spans, None])
        discounts.append(chains.discounts[spans])
    whole["span_number"], whole["cost"] = 0, 0
    whole["cosine"] = np.minimum((profiles[0] * profiles[1]).sum(axis=1), 1)
    whole["discount"] = joint_discount(discounts[0], discounts[1], whole["cosine"])
    return whole


def _better_of(matches: Matches, rivals: Matches, queries: Index, targets: Index) -> Matches:
    """Each match, or its rival if that is a permutation at its cut, and clearly better."""
    with residues_of(queries, targets, rivals) as (query_chains, target_chains, trial):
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
    # Neighbours spoke for the match in chain order, so only the stronger of the two counts.
    trial["neighbours"] = np.maximum(evidence_of(matches) - trial["score"], 0)

    before, after = matches["score"], trial["score"]
    gains, smaller_part = (
        after * (1 - before) >= MIN_GAIN * before * (1 - after),
        parts.closeness.min(axis=1),
    )
    holds = (gains & (smaller_part >= MIN_PART)) | (
        (after == before) & (smaller_part >= LARGE_PART)
    )
    holds &= alignments.rough_tm(span_lengths(trial["span"]).min(axis=1)) >= MIN_TM
    return np.where(holds, trial, matches)
