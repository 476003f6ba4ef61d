"""Set near copies aside, so that a large set is clustered without aligning every related pair.

Each near copy follows a *leader*. Only the leaders are clustered, and the others join them.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from foldlex.accel.byte_products import ByteColumns, int8_norms
from foldlex.accel.nibbles import Packed, pack, products
from foldlex.cluster.chains import DistinctChains
from foldlex.cluster.levels import Level
from foldlex.cluster.links import are_close_relatives
from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.types import Float32s, Rows

MAX_EXACT = 500  # With no more chains than these, each is its own leader.
MIN_COSINE = 0.65  # Between the profiles of a leader and its near copy.
MIN_LENGTH_RATIO = 0.75
SURE_COSINE, SURE_LENGTH_RATIO = 0.85, 0.9  # From these on, an alignment hardly ever objects.
PASSES = 3  # Chains that the alignment rejects get another try, among themselves.
_ROUND_CHAINS, _BATCH_LEADERS = 512, 2048


def find_leaders(chains: DistinctChains, threads: int | None) -> Rows:
    """(items,) the leader of each, which for a leader is itself."""
    leader = np.arange(len(chains))
    waiting = np.argsort(-chains.lengths, kind="stable")
    for _ in range(PASSES if len(chains) > MAX_EXACT else 0):
        proposed, cosines = _leaders_by_profile(chains, waiting, threads)
        follows = proposed != waiting
        copies, proposed = waiting[follows], proposed[follows]
        agree = cosines[follows] >= SURE_COSINE
        agree &= chains.lengths[copies] >= SURE_LENGTH_RATIO * chains.lengths[proposed]
        agree[~agree] = are_close_relatives(chains, copies[~agree], proposed[~agree], threads)
        leader[copies[agree]], waiting = proposed[agree], copies[~agree]
        if not len(waiting):
            break
    return leader


def with_followers(level: Level, leader: Rows) -> Level:
    """A level of the leaders alone, numbered in order, as one of all the items.

    A near copy shares its leader's cluster and next cluster, but its scores are left unknown.
    """
    leaders = np.flatnonzero(leader == np.arange(len(leader)))
    row = np.argsort(level.item)[np.searchsorted(leaders, leader)]
    is_leader = leader == np.arange(len(leader))
    return replace(
        level,
        item=np.arange(len(leader)),
        cluster=level.cluster[row],
        score=np.where(is_leader, level.score[row], np.nan),
        next_cluster=level.next_cluster[row],
        next_score=np.where(is_leader, level.next_score[row], np.nan),
        representatives=leaders[level.representatives],
    )


def _leaders_by_profile(
    chains: DistinctChains, items: Rows, threads: int | None
) -> tuple[Rows, Float32s]:
    """The proposed leader of each of `items`, and their cosine.

    In turn, longest first, each follows the likest leader so far or becomes one.
    """
    encodings, proposed, likeness = chains.index.encodings, [], []
    # Memory is spent only on the rows that come to be used.
    profiles = np.empty((len(items), encodings.profile_size // 2), np.uint8)
    norms, leaders = np.empty(len(items), np.float32), np.empty(0, np.int64)
    for batch in progress(in_runs(items, _ROUND_CHAINS), "Finding near copies"):
        own = encodings.whole_profiles(chains.encoding_of[batch])
        own_norms = int8_norms(own)
        cosines_with = partial(_cosines, ByteColumns(own), own_norms, chains.lengths[batch])
        best, leader = np.full(len(batch), MIN_COSINE, np.float32), batch.copy()

        # No leader is shorter than these, and only the latest can be of a like length.
        lengths = chains.lengths[leaders]
        near = np.flatnonzero(lengths * MIN_LENGTH_RATIO <= chains.lengths[batch[0]])
        parts = list(filter(len, in_runs(near, _BATCH_LEADERS)))
        of_leaders = partial(cosines_with, profiles, norms, lengths)
        for part, cosines in zip(parts, thread_map(of_leaders, parts, threads), strict=True):
            is_better = cosines.max(axis=0) > best
            leader[is_better] = leaders[part[cosines[:, is_better].argmax(axis=0)]]
            best[is_better] = cosines[:, is_better].max(axis=0)

        unplaced = np.flatnonzero(leader == batch)
        within = cosines_with(pack(own), own_norms, chains.lengths[batch], unplaced)
        for row, cosines in zip(unplaced, within, strict=True):
            if leader[row] == batch[row]:
                later = row + 1 + np.flatnonzero(cosines[row + 1 :] > best[row + 1 :])
                leader[later], best[later] = batch[row], cosines[later]

        new = np.flatnonzero(leader == batch)
        rows = slice(len(leaders), len(leaders) + len(new))
        profiles[rows], norms[rows] = pack(own[new]), own_norms[new]
        leaders = np.append(leaders, batch[new])
        proposed.append(leader)
        likeness.append(best)
    return np.concatenate(proposed), np.concatenate(likeness)


def _cosines(
    batch: ByteColumns,
    batch_norms: Float32s,
    batch_lengths: Rows,
    profiles: Packed,
    norms: Float32s,
    lengths: Rows,
    rows: Rows,
) -> Float32s:
    """(rows, batch) the cosines with some longer chains; 0 where those are much longer."""
    cosines = products(batch, profiles, rows) / np.outer(norms[rows], batch_norms)
    return cosines * (MIN_LENGTH_RATIO * lengths[rows, None] <= batch_lengths)
