"""Circular permutations: the same shape, but with the chain's ends in another place.

`align_pairs` aligns the larger part of such a pair, and proposes a *cut* if more would fit. One
side is then *rotated*: read from the cut to its end, and on from its start. Aligned again, by the
same rules, the pair has two *parts*, of which the query's first is the target's last.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.pairs import Alignments, align_pairs
from foldlex.core.types import Float32s, Int32s, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.model import Model
from foldlex.encoder.spans import Segments, span_lengths, within

_END = np.iinfo(np.int16).max


class Parts(NamedTuple):
    """The two parts of some rotated alignments: up to the rotated side's end, and after it."""

    ranges: Rows  # (pairs, 2, 2, 2) for each part and each side, a start and a stop
    closeness: Float32s  # (pairs, 2) summed over each part. At 0 it is empty, and has no range.


def rotated(spans: Segments, cut: NDArray[np.integer]) -> Segments:
    """Spans with twice the segments, whose residues from `cut` on come first.

    >>> rotated(np.array([[0, 30], [50, 90]]), np.array(60)).tolist()
    [[60, 60], [60, 90], [0, 30], [50, 60]]
    """
    after = np.stack([cut, np.full_like(cut, _END)], axis=-1)
    before = np.stack([np.zeros_like(cut), cut], axis=-1)
    return np.concatenate([within(spans, after), within(spans, before)], axis=-2)


def cuts_on_a_ring(
    queries: EncodedResidues,
    targets: EncodedResidues,
    pairs: NDArray[np.integer],
    spans: Segments,
    model: Model,
) -> Int32s:
    """(pairs, 2) cuts as `align_pairs` proposes them, found by writing the longer side out twice.

    That costs three alignments, but does not need either part to be found on its own.
    """
    lengths = span_lengths(spans)
    query_leads = queries.keys[pairs[:, 0]] <= targets.keys[pairs[:, 1]]
    is_target = np.where(lengths[:, 0] == lengths[:, 1], query_leads, lengths[:, 0] < lengths[:, 1])
    is_ring = np.c_[~is_target, is_target]
    twice = np.concatenate([spans, np.where(is_ring[..., None, None], spans, 0)], axis=2)
    found = align_pairs(queries, targets, pairs, model.scoring, model.substitution, twice)
    starts = found.offsets[:-1]
    goes_back = np.diff(found.path, axis=0, prepend=0) < 0
    goes_back[starts] = False
    return np.where(np.logical_or.reduceat(goes_back, starts), found.path[starts], 0)


def parts_of(alignments: Alignments, cut: NDArray[np.integer]) -> Parts:
    """The parts of alignments whose spans were rotated at (pairs, 2) `cut`."""
    path, starts, stops = alignments.path, alignments.offsets[:-1], alignments.offsets[1:]
    is_first = (path >= np.repeat(cut, alignments.counts, axis=0)).all(axis=1)
    middles = starts + np.add.reduceat(is_first, starts, dtype=np.int64)
    first_cells, last_cells = np.c_[starts, middles], np.c_[middles, stops] - 1
    ends = [path.take(cells, axis=0, mode="clip") for cells in (first_cells, last_cells)]
    closeness = np.c_[is_first, ~is_first] * alignments.closeness[:, None]
    return Parts(np.stack([ends[0], ends[1] + 1], axis=-1), np.add.reduceat(closeness, starts))
