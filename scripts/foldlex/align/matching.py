"""Match the candidates from two blocks of chains: the best alignment, then further copies.

Every step treats the two sides alike, so a pair scores the same in either order and in any run.
"""

import numpy as np
from numpy.typing import NDArray

from foldlex.align.smith_waterman import Alignments, align
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Rows
from foldlex.encoder.encoding import Block
from foldlex.encoder.model import Model
from foldlex.search.settings import Mode

Matches = NDArray[np.void]

# A field with two values has side a's, then side b's. Ranges are a start and a stop, counted
# among a chain's confident residues.
MATCH = np.dtype(
    [
        ("chain", np.int32, (2,)),
        ("span", np.int32, (2, 2)),
        ("range", np.int32, (2, 2)),
        ("cosine", np.float32),
        ("cost", np.float32),  # Of using parts of chains, in units of the cosine.
        ("likeness", np.float32),  # The highest cosine less cost of this pair of chains.
        ("discount", np.float32),  # Of the two spans.
        ("score", np.float32),
        ("aligned", np.int32),
        ("identity", np.float32),
        ("substitution", np.float32),  # The aligned amino acids' summed likeness.
        ("copy", np.int32),  # 0 for a pair's best match, then 1, 2, ...
    ]
)
SAME_REGION = 0.3  # Ranges that share this much of the shorter one are the same region.


def match_candidates(
    a: Block, b: Block, waiting: Matches, pair: Rows, model: Model, mode: Mode
) -> Matches:
    """`pair` numbers the candidates' pairs of chains; a pair's most promising one comes first."""
    ranking = model.ranking
    found = [waiting[:0]]
    while len(waiting):
        tried = _is_first(pair)
        if len(found) == 1:
            tried |= waiting["cost"] == 0  # Whole chains may align better than their best parts.
        scored = _scored(a, b, waiting[tried], model, mode)
        order = np.lexsort((-scored["score"], pair[tried]))
        best = scored[order[_is_first(pair[tried][order])]]
        strong = best["score"] >= (ranking.least_repeat if mode == "align" else np.inf)
        found.append(best if len(found) == 1 else best[strong])
        winner = np.cumsum(_is_first(pair)) - 1
        covered = same_region(waiting["span"], best["range"][winner]).all(axis=1)
        spent = (waiting["span"] == best["span"][winner]).all(axis=(1, 2))
        still = strong[winner] & ~covered & ~spent
        waiting, pair = waiting[still], pair[still]
    return _with_copy_numbers(np.concatenate(found))


def same_region(one: NDArray[np.integer], other: NDArray[np.integer]) -> NDArray[np.bool_]:
    """For ranges along the last axis."""
    shared = np.minimum(one[..., 1], other[..., 1]) - np.maximum(one[..., 0], other[..., 0])
    return shared > SAME_REGION * np.minimum(sizes(one), sizes(other))


def sizes(ranges: NDArray[np.integer]) -> NDArray[np.integer]:
    return ranges[..., 1] - ranges[..., 0]


def swapped(matches: Matches) -> Matches:
    """The same matches, seen from side b."""
    other = matches.copy()
    for name in ("chain", "span", "range"):
        other[name] = matches[name][:, ::-1]
    return other


def paths_of(a: Block, b: Block, matches: Matches, model: Model) -> NDArray[np.int32]:
    """The (cells, 2) aligned residues of each match in turn, counted within their chains."""
    offsets = offsets_of(matches["aligned"])
    cells = np.empty((offsets[-1], 2), np.int32)
    for rows, alignments, sides in _align(a, b, matches, model):
        counts = np.diff(alignments.offsets)
        starts = np.repeat(_starts(a, b, matches[rows]), counts, axis=0)
        cells[concat_ranges(offsets[rows], counts)] = alignments.path[:, sides] - starts
    return cells


def _scored(a: Block, b: Block, matches: Matches, model: Model, mode: Mode) -> Matches:
    if mode == "profile":
        likeness = np.maximum(matches["cosine"] - matches["cost"], 0)
        odds_for = likeness * np.exp(-matches["discount"])
        matches["score"] = odds_for / (odds_for + (1 - likeness))
        matches["range"], matches["identity"] = matches["span"], np.nan
        return matches
    ranking = model.ranking
    for rows, alignments, sides in _align(a, b, matches, model):
        some, known = matches[rows], alignments.known
        ends = np.c_[alignments.offsets[:-1], alignments.offsets[1:] - 1]
        ranges = alignments.path[ends][..., sides].swapaxes(1, 2) + np.arange(2)
        some["range"] = ranges - _starts(a, b, some)[..., None]
        some["aligned"] = np.diff(alignments.offsets)
        identity = alignments.identical / np.maximum(known, 1)
        some["identity"] = np.where(2 * known > some["aligned"], identity, np.nan)
        scale = sizes(some["span"]).prod(axis=1) ** -ranking.length_power
        shape = alignments.score * scale + ranking.cosine_weight * some["cosine"]
        letters = ranking.substitution_weight * alignments.substitution * scale
        strength = np.maximum(shape * np.exp(-some["discount"]) + letters, 0)
        strength[alignments.reflected] = 0
        some["score"] = strength**2 / (strength**2 + ranking.half_score**2)
        some["substitution"] = alignments.substitution
        matches[rows] = some
    return matches


def _align(
    a: Block, b: Block, matches: Matches, model: Model
) -> list[tuple[Rows, Alignments, slice]]:
    """Align each pair of spans with the shorter first, and say which way round that was."""
    runs = matches["span"] + _starts(a, b, matches)[..., None]
    of_a, of_b = sizes(runs).T
    a_first = (of_a < of_b) | ((of_a == of_b) & _a_has_lower_key(a, b, matches))
    results = []
    for chosen, sides in ((a_first, slice(None)), (~a_first, slice(None, None, -1))):
        rows = np.flatnonzero(chosen)
        own = runs[rows, sides].reshape(-1, 4)
        order = np.lexsort((own[:, 3], own[:, 2]))
        first, second = [a.points, b.points][sides]
        results.append(
            (
                rows[order],
                align(first, second, own[order], model.scoring, model.substitution),
                sides,
            )
        )
    return results


def _starts(a: Block, b: Block, matches: Matches) -> Rows:
    return np.c_[a.offsets[matches["chain"][:, 0]], b.offsets[matches["chain"][:, 1]]]


def _a_has_lower_key(a: Block, b: Block, matches: Matches) -> NDArray[np.bool_]:
    return a.keys[matches["chain"][:, 0]] <= b.keys[matches["chain"][:, 1]]


def _is_first(groups: Rows) -> NDArray[np.bool_]:
    return np.diff(groups, prepend=-1) != 0


def _with_copy_numbers(matches: Matches) -> Matches:
    pair = (matches["chain"][:, 0].astype(np.int64) << 32) + matches["chain"][:, 1]
    order = np.lexsort((-matches["score"], pair))
    matches = matches[order]
    matches["copy"] = np.arange(len(order)) - np.searchsorted(pair[order], pair[order])
    return matches
