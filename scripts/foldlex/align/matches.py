"""Matches: scored pairs of spans. A pair of chains has its best one, and one for each repeat.

Every step treats the two sides alike, so a pair scores the same in either order and in any run.
"""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.align.homology import compare_sequences
from foldlex.align.pairs import Alignments, align_pairs
from foldlex.align.permutations import rotated
from foldlex.core.ragged import ranks
from foldlex.core.types import Mask, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.model import Model
from foldlex.encoder.spans import (
    MAX_SEGMENTS,
    Segments,
    extents,
    shared_residues,
    span_lengths,
    within,
)

Matches = NDArray[np.void]  # Of the type MATCH.

# A field with two values has the query's, then the target's. Residues are counted among a
# chain's confident ones. `search.candidates` fills in the first seven fields.
MATCH = np.dtype(
    [
        ("chain", np.int32, (2,)),
        ("span", np.int16, (2, MAX_SEGMENTS, 2)),  # The segments that are compared.
        ("span_number", np.int16, (2,)),  # Among its chain's spans.
        ("cosine", np.float32),  # Of the spans' profiles.
        ("cost", np.float32),  # Taken off the cosine for using parts of chains.
        ("prefilter", np.float32),  # The highest cosine less cost of this pair of chains.
        ("discount", np.float32),  # The spans' joint discount.
        ("range", np.int16, (2, 2)),  # From the first aligned residue to the last.
        ("covered", np.int16, (2,)),  # How many residues match; see `_add_coverage`.
        ("score", np.float32),
        ("neighbours", np.float32),  # What a search's other hits add to it; 0 until then.
        ("aligned", np.int32),  # The number of aligned pairs of residues.
        ("identity", np.float32),  # NaN if the sequences are mostly unknown.
        ("substitution", np.float32),  # Summed over the aligned amino acids, less their bias.
        ("copy", np.int32),  # 0 for a pair's best match, then 1, 2, ... for its repeats.
        ("cut", np.int16, (2,)),  # Not 0 if it may be a circular permutation; see `Alignments`.
        # 0 unless `search.permutations` has made it one. Then the residues between its two parts.
        ("junction", np.int16, (2, 2)),
    ]
)
USUAL_CLOSENESS = 0.75  # Of the aligned residues of relatives.
SAME_REGION = 0.3  # Spans that share this much of the shorter one are the same region.


def score_candidates(
    candidates: Matches,
    is_opposite: Mask,
    residues: tuple[EncodedResidues, EncodedResidues] | None,
    model: Model,
) -> Matches:
    """Each pair of chains' best match among `candidates`, and its further copies.

    A pair's candidates lie together, the most promising first. Each round scores the first of
    each pair that is left; after a strong match, those elsewhere in the chains get a round too.
    Without the two sides' `residues`, only their profiles count. `is_opposite` flags the candidates
    of which one chain is of the other hand.
    """
    min_repeat_score = model.ranking.min_repeat_score if residues else np.inf
    pair = pair_numbers(candidates)
    rounds: list[Matches] = []
    while len(candidates):
        tried = _is_first(pair)
        if not rounds:
            tried |= candidates["cost"] == 0  # Whole chains may align better than their best parts.
        scored = candidates[tried]
        if residues:
            score_by_alignment(scored, *residues, model)
        else:
            _score_by_profile(scored)
        # The network can hardly tell a small, irregular chain from its mirror image.
        scored["score"][is_opposite[tried]] = 0
        order = np.lexsort((-scored["score"], pair[tried]))
        best = scored[order[_is_first(pair[tried][order])]]
        if not rounds:
            _inherit_cuts(best, scored, pair[tried])
        strong = best["score"] >= min_repeat_score
        rounds.append(best[strong] if rounds else best)

        best_of_pair = np.cumsum(_is_first(pair)) - 1
        rows = np.flatnonzero(strong[best_of_pair])
        spans, winners = candidates["span"][rows], best[best_of_pair[rows]]
        covered = same_region(spans, aligned_segments(winners)).all(axis=1)
        is_winner = (spans == winners["span"]).all(axis=(1, 2, 3))
        rows = rows[~covered & ~is_winner]
        candidates, pair, is_opposite = candidates[rows], pair[rows], is_opposite[rows]
    matches = _with_copy_numbers(np.concatenate([np.empty(0, MATCH), *rounds]))
    _add_coverage(matches)
    return matches


def align_matches(
    queries: EncodedResidues, targets: EncodedResidues, matches: Matches, model: Model
) -> Alignments:
    """The alignment of each match's two spans, of which one is rotated in a permutation."""
    spans, permuted = matches["span"], is_permuted(matches)
    if permuted.any():
        spans = rotated(spans, np.where(permuted[:, None], matches["cut"], 0))
    pairs = matches["chain"]
    return align_pairs(
        queries, targets, pairs, model.scoring, model.substitution, spans, find_cuts=True
    )


def is_permuted(matches: Matches) -> Mask:
    """Which matches are circular permutations, aligned in two parts."""
    return matches["junction"][:, 0, 0] > 0


def pair_numbers(matches: Matches) -> Rows:
    """An ascending number for each run of matches between the same two chains."""
    starts_pair = np.diff(matches["chain"], axis=0, prepend=-1).any(axis=1)
    return np.cumsum(starts_pair, dtype=np.int64)


def aligned_segments(matches: Matches) -> Segments:
    """(matches, 2, MAX_SEGMENTS, 2) the part of each side's span that lies in the aligned range."""
    return within(matches["span"], matches["range"])


def aligned_parts(matches: Matches, side: int) -> Segments:
    """One side's `aligned_segments`, for permutations too: twice as many, in the aligned order."""
    spans, ranges = matches["span"][:, side], matches["range"][:, side]
    segments = np.zeros((len(matches), 2 * MAX_SEGMENTS, 2), np.int16)
    segments[:, :MAX_SEGMENTS] = within(spans, ranges)
    rows = np.flatnonzero(is_permuted(matches))
    (start, stop), (early_stop, late_start) = ranges[rows].T, matches["junction"][rows, side].T
    early, late = np.c_[start, early_stop], np.c_[late_start, stop]
    parts = (early, late) if side == 0 else (late, early)
    segments[rows] = np.concatenate([within(spans[rows], part) for part in parts], axis=1)
    return segments


def same_region(one: Segments, other: Segments) -> Mask:
    """Whether spans overlap enough to be the same part of a chain."""
    shorter = np.minimum(span_lengths(one), span_lengths(other))
    return shared_residues(one, other) > SAME_REGION * shorter


def swapped(matches: Matches) -> Matches:
    """The same matches with query and target exchanged."""
    other = matches.copy()
    for name in ("chain", "span", "span_number", "range", "covered", "cut", "junction"):
        other[name] = matches[name][:, ::-1]
    return other


def _score_by_profile(matches: Matches) -> None:
    """The cosine less cost, with its odds reduced by the discount."""
    cosine = np.maximum(matches["cosine"] - matches["cost"], 0)
    discounted = cosine * np.exp(-matches["discount"])
    matches["score"] = discounted / (discounted + (1 - cosine))
    matches["range"] = extents(matches["span"])
    matches["identity"] = np.nan


def score_by_alignment(
    matches: Matches, queries: EncodedResidues, targets: EncodedResidues, model: Model
) -> Alignments:
    """Align `matches`, and score the strength of their shapes and sequences from 0 to 1."""
    ranking, alignments = model.ranking, align_matches(queries, targets, matches, model)
    scale = span_lengths(matches["span"]).prod(axis=1) ** -ranking.length_power
    shape = alignments.score * scale + ranking.cosine_weight * matches["cosine"]
    sequence = ranking.substitution_weight * alignments.substitution * scale
    stretch, surprise, bias = compare_sequences(
        queries, targets, matches["chain"], matches["span"], model.substitution
    )
    by_sequence = ranking.max_by_sequence * np.tanh(surprise / ranking.sure_by_sequence)
    strength = np.maximum(shape * np.exp(-matches["discount"]) + sequence, 0)
    # The shape still counts a little, to tell two forms of one sequence apart.
    strength = np.maximum(strength, by_sequence + 0.3 * strength)
    strength[alignments.mirrored] = 0
    matches["score"] = strength**2 / (strength**2 + ranking.half_score**2)

    identity = alignments.identical / np.maximum(alignments.known, 1)
    matches["identity"] = np.where(2 * alignments.known > alignments.counts, identity, np.nan)
    matches["range"], matches["aligned"] = alignments.ranges, alignments.counts
    letters = alignments.substitution - USUAL_CLOSENESS * bias * alignments.known
    # Where the shapes differ, their alignment may miss what the sequences have in common.
    is_by_sequence = (stretch > 0) & (ranking.max_by_sequence > 0)
    matches["substitution"] = np.where(is_by_sequence, np.maximum(letters, stretch), letters)
    matches["cut"] = alignments.cut
    return alignments


def _inherit_cuts(best: Matches, scored: Matches, pair: Rows) -> None:
    """A permutation of whole chains may score less in chain order than one of its domains does."""
    rows = np.flatnonzero(scored["cut"].any(axis=1))
    winners = (np.cumsum(_is_first(pair)) - 1)[rows]
    has_none = ~best["cut"][winners].any(axis=1)
    best["cut"][winners[has_none]] = scored["cut"][rows[has_none]]


def _is_first(groups: Rows) -> Mask:
    return np.diff(groups, prepend=-1) != 0


def _with_copy_numbers(matches: Matches) -> Matches:
    """Sorted by pair of chains, and numbered from the best within each."""
    query, target = matches["chain"].T
    matches = matches[np.lexsort((-matches["score"], target, query))]
    pair = pair_numbers(matches)
    matches["copy"] = ranks(pair)
    return matches


def _add_coverage(matches: Matches) -> None:
    """Fill in "covered": a match's own residues, and for a pair's best those of its other domains.

    A further match counts if it is elsewhere in both chains, as when two domains are joined by a
    flexible linker. One that only pairs a domain with another copy of it does not.
    """
    segments = aligned_segments(matches)
    covered = span_lengths(segments)
    if matches["copy"].any():
        scratch = np.zeros((2, 1 << 15), bool), np.zeros(2, np.int64)
        _cover_further_domains(segments, matches["copy"].copy(), covered, *scratch)
    matches["covered"] = covered


@compiled(allocates=False)
def _cover_further_domains(
    segments: Segments, copy: NDArray[np.int32], covered: Rows, taken: Mask, new: Rows
) -> None:
    for best in range(len(copy) - 1):
        if copy[best] != 0 or copy[best + 1] == 0:
            continue
        stop = best + 1
        while stop < len(copy) and copy[stop] != 0:
            stop += 1
        for row in range(best, stop):
            for side in range(2):
                new[side] = 0
                for k in range(segments.shape[2]):
                    for residue in range(segments[row, side, k, 0], segments[row, side, k, 1]):
                        new[side] += not taken[side, residue]
            if min(new[0] / covered[row, 0], new[1] / covered[row, 1]) >= 1 - SAME_REGION:
                _mark(taken, segments[row], True)
                if row > best:
                    covered[best, 0] += new[0]
                    covered[best, 1] += new[1]
        for row in range(best, stop):
            _mark(taken, segments[row], False)


@compiled(allocates=False)
def _mark(taken: Mask, segments: Segments, value: bool) -> None:
    for side in range(2):
        for k in range(segments.shape[1]):
            for residue in range(segments[side, k, 0], segments[side, k, 1]):
                taken[side, residue] = value
