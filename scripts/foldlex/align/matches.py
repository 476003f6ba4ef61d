"""Matches: scored pairs of spans. A pair of chains has its best one, and one for each repeat.

Every step treats the two sides alike, so a pair scores the same in either order and in any run.
"""

import numpy as np
from numpy.typing import NDArray

from foldlex.align.pairs import Alignments, align_pairs
from foldlex.core.types import Mask, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.model import Model
from foldlex.encoder.parameters import Mode

Matches = NDArray[np.void]  # Of the type MATCH.

# A field with two values has the query's, then the target's. A range is a start and a stop, counted
# among a chain's confident residues. `search.candidates` fills in the first six fields.
MATCH = np.dtype(
    [
        ("chain", np.int32, (2,)),
        ("span", np.int32, (2, 2)),  # The ranges that are compared.
        ("cosine", np.float32),  # Of the spans' profiles.
        ("cost", np.float32),  # Taken off the cosine for using parts of chains.
        ("prefilter", np.float32),  # The highest cosine less cost of this pair of chains.
        ("discount", np.float32),  # The spans' joint discount.
        ("range", np.int32, (2, 2)),  # The ranges that align.
        ("score", np.float32),
        ("aligned", np.int32),  # The number of aligned pairs of residues.
        ("identity", np.float32),  # NaN if the sequences are mostly unknown.
        ("substitution", np.float32),  # The aligned amino acids' summed substitution scores.
        ("copy", np.int32),  # 0 for a pair's best match, then 1, 2, ... for its repeats.
    ]
)
SAME_REGION = 0.3  # Ranges that share this much of the shorter one are the same region.


def score_candidates(
    queries: EncodedResidues,
    targets: EncodedResidues,
    candidates: Matches,
    model: Model,
    mode: Mode,
) -> Matches:
    """Each pair of chains' best match among `candidates`, and its further copies.

    A pair's candidates lie together, the most promising first. Each round scores the first of
    each pair that is left; after a strong match, those elsewhere in the chains get a round too.
    """
    min_repeat_score = model.ranking.min_repeat_score if mode == "align" else np.inf
    pair = pair_numbers(candidates)
    rounds: list[Matches] = []
    while len(candidates):
        tried = _is_first(pair)
        if not rounds:
            tried |= candidates["cost"] == 0  # Whole chains may align better than their best parts.
        scored = candidates[tried]
        if mode == "align":
            _score_by_alignment(scored, align_matches(queries, targets, scored, model), model)
        else:
            _score_by_profile(scored)
        order = np.lexsort((-scored["score"], pair[tried]))
        best = scored[order[_is_first(pair[tried][order])]]
        strong = best["score"] >= min_repeat_score
        rounds.append(best[strong] if rounds else best)

        best_of_pair = np.cumsum(_is_first(pair)) - 1
        covered = same_region(candidates["span"], best["range"][best_of_pair]).all(axis=1)
        is_best = (candidates["span"] == best["span"][best_of_pair]).all(axis=(1, 2))
        left = strong[best_of_pair] & ~covered & ~is_best
        candidates, pair = candidates[left], pair[left]
    return _with_copy_numbers(np.concatenate([np.empty(0, MATCH), *rounds]))


def align_matches(
    queries: EncodedResidues, targets: EncodedResidues, matches: Matches, model: Model
) -> Alignments:
    """The alignment of each match's two spans."""
    return align_pairs(
        queries, targets, matches["chain"], model.scoring, model.substitution, matches["span"]
    )


def pair_numbers(matches: Matches) -> Rows:
    """An ascending number for each run of matches between the same two chains."""
    starts_pair = np.diff(matches["chain"], axis=0, prepend=-1).any(axis=1)
    return np.cumsum(starts_pair, dtype=np.int64)


def same_region(one: NDArray[np.integer], other: NDArray[np.integer]) -> Mask:
    """Whether ranges, along the last axis, overlap enough to be the same part of a chain."""
    shared = np.minimum(one[..., 1], other[..., 1]) - np.maximum(one[..., 0], other[..., 0])
    return shared > SAME_REGION * np.minimum(range_lengths(one), range_lengths(other))


def range_lengths(ranges: NDArray[np.integer]) -> NDArray[np.integer]:
    """The lengths of ranges that lie along the last axis."""
    return ranges[..., 1] - ranges[..., 0]


def swapped(matches: Matches) -> Matches:
    """The same matches with query and target exchanged."""
    other = matches.copy()
    for name in ("chain", "span", "range"):
        other[name] = matches[name][:, ::-1]
    return other


def _score_by_profile(matches: Matches) -> None:
    """The cosine less cost, with its odds reduced by the discount."""
    cosine = np.maximum(matches["cosine"] - matches["cost"], 0)
    discounted = cosine * np.exp(-matches["discount"])
    matches["score"] = discounted / (discounted + (1 - cosine))
    matches["range"], matches["identity"] = matches["span"], np.nan


def _score_by_alignment(matches: Matches, alignments: Alignments, model: Model) -> None:
    """The strength of the shapes and the sequences together, mapped onto 0 to 1."""
    ranking = model.ranking
    scale = range_lengths(matches["span"]).prod(axis=1) ** -ranking.length_power
    shape = alignments.score * scale + ranking.cosine_weight * matches["cosine"]
    sequence = ranking.substitution_weight * alignments.substitution * scale
    strength = np.maximum(shape * np.exp(-matches["discount"]) + sequence, 0)
    strength[alignments.mirrored] = 0
    matches["score"] = strength**2 / (strength**2 + ranking.half_score**2)

    identity = alignments.identical / np.maximum(alignments.known, 1)
    matches["identity"] = np.where(2 * alignments.known > alignments.counts, identity, np.nan)
    matches["range"], matches["aligned"] = alignments.ranges, alignments.counts
    matches["substitution"] = alignments.substitution


def _is_first(groups: Rows) -> Mask:
    return np.diff(groups, prepend=-1) != 0


def _with_copy_numbers(matches: Matches) -> Matches:
    """Sorted by pair of chains, and numbered from the best within each."""
    query, target = matches["chain"].T
    matches = matches[np.lexsort((-matches["score"], target, query))]
    pair = pair_numbers(matches)
    matches["copy"] = np.arange(len(pair)) - np.searchsorted(pair, pair)
    return matches
