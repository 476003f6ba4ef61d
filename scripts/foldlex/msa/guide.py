"""The guide tree: in which order groups of chains are joined, and which pairs decide each join."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldlex.align.pairs import align_pairs
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.msa.members import Members

PAIRS_PER_JOIN = 12  # More gain nothing. Each member of the smaller group has a partner anyway.
LENGTH_POWER = 0.7  # At 1, a short fragment that fits anywhere would lead the joins.
_BATCH_PAIRS = 256


class Join(NamedTuple):
    """Two groups of members that become one."""

    smaller: Rows
    larger: Rows
    pairs: Rows  # (pairs, 2) a member of each


def plan_joins(members: Members, threads: int | None) -> list[Join]:
    """The joins that make one group of all members.

    Profiles take two fragments for alike, even of different halves. So their tree only picks pairs
    to align, and the scores of those, by the shorter chain's length, make the guide tree.
    """
    encoded, model, cosines = members.encoded, members.index.model, members.similarity

    def joins(similarity: Float64s, known: Float64s) -> list[Join]:
        groups = _average_linkage(similarity, known)
        return [Join(*two, _partners(*two, cosines)) for two in groups]

    def score(pairs: Rows) -> Float32s:
        return align_pairs(encoded, encoded, pairs, model.scoring, model.substitution).score

    pairs = np.concatenate([join.pairs for join in joins(cosines, np.ones_like(cosines))])
    scores = np.concatenate(list(thread_map(score, in_runs(pairs, _BATCH_PAIRS), threads)))
    similarity, known = np.zeros((2, *cosines.shape))
    relative = scores / encoded.lengths[pairs].min(axis=1) ** LENGTH_POWER
    for a, b in (pairs.T, pairs.T[::-1]):
        similarity[a, b], known[a, b] = relative, 1
    return joins(similarity, known)


def _average_linkage(similarity: Float64s, known: Float64s) -> Iterator[tuple[Rows, Rows]]:
    """The smaller and the larger group of each merge, by nearest-neighbour chains.

    Two groups' similarity is the mean over their `known` pairs, which must connect all members.
    """
    sums, counts = similarity * known, known.copy()
    np.fill_diagonal(counts, 0)
    groups = {member: np.array([member]) for member in range(len(sums))}
    path: list[int] = []
    while len(groups) > 1:
        path = path or [next(iter(groups))]
        a = path[-1]
        means = np.divide(sums[a], counts[a], out=np.full(len(sums), -np.inf), where=counts[a] > 0)
        b = int(means.argmax())
        if len(path) == 1 or (means[b] > means[path[-2]] and b not in path):
            path.append(b)
            continue
        a, b = path.pop(), path.pop()
        smaller, larger = sorted((groups.pop(a), groups.pop(b)), key=len)
        groups[a] = np.concatenate([larger, smaller])
        for table in (sums, counts):
            table[a] = table[:, a] = table[a] + table[b]
        counts[a, a] = counts[:, b] = 0
        yield smaller, larger


def _partners(smaller: Rows, larger: Rows, similarity: Float64s) -> Rows:
    """(pairs, 2) each member of the smaller group with the most similar ones of the larger."""
    each = min(-(-PAIRS_PER_JOIN // len(smaller)), len(larger))
    nearest = np.argsort(-similarity[np.ix_(smaller, larger)], axis=1, kind="stable")[:, :each]
    return np.stack([np.repeat(smaller, each), larger[nearest].ravel()], axis=1)
