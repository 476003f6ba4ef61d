"""Align the single chains of pairs of complexes, once for each two kinds of chain."""

from collections.abc import Sequence

import numpy as np

from foldlex.align.complexes.complex import NONE, Links
from foldlex.align.pairs import align_pairs
from foldlex.core.ragged import concat_ranges, counts_of, offsets_of
from foldlex.core.types import Float32s, Int32s, Mask, Rows
from foldlex.index.index import Index
from foldlex.search.complexes.collection import EncodedComplex
from foldlex.structures.traces import UNKNOWN

PARTNERS = 3  # A kind of chain is aligned with so many of the other complex, the likest by profile,
AS_LIKE = 0.03  # and with any whose cosine is this near the highest, as imperfect copies' are,
MAX_PARTNERS = 32  # up to about so many.


def link_chains(
    queries: Index, targets: Index, pairs: Sequence[tuple[EncodedComplex, EncodedComplex]]
) -> list[Links]:
    """The links of each of `pairs`, whose encodings are in these two indexes."""
    first, second = _Kinds([pair[0] for pair in pairs]), _Kinds([pair[1] for pair in pairs])
    tables, linked, count = [], [], 0
    for (query, target), top, left in zip(pairs, first.starts, second.starts, strict=True):
        rows, columns = np.nonzero(_likest(query, target))
        table = np.full((len(query.encodings), len(target.encodings)), NONE)
        table[rows, columns] = np.arange(count, count + len(rows))
        tables.append(table[query.kinds.of_chain[:, None], target.kinds.of_chain])
        linked.append((top + rows, left + columns))
        count += len(rows)
    kinds = np.concatenate(linked, axis=1)

    counts, path = _paths(queries, targets, (first, second), kinds)
    offsets = offsets_of(counts)
    one, other = (
        side.letters[np.repeat(side.offsets[kinds[n]], counts) + path[:, n]]
        for n, side in enumerate((first, second))
    )
    same = counts_of((one == other) & (one != UNKNOWN), offsets)
    shorter = np.minimum(first.confident_lengths[kinds[0]], second.confident_lengths[kinds[1]])
    identity = same / np.maximum(shorter, counts)
    return [Links(table, offsets, path, identity) for table in tables]


class _Kinds:
    """The kinds of chain of some complexes, numbered through them all, with their residues."""

    def __init__(self, complexes: Sequence[EncodedComplex]) -> None:
        distinct = {id(each): each for each in complexes}
        first_kinds = offsets_of([len(each.encodings) for each in distinct.values()])
        start_of = dict(zip(distinct, first_kinds.tolist(), strict=False))
        self.starts = [start_of[id(each)] for each in complexes]  # Each one's first kind.
        self.encodings = np.concatenate([each.encodings for each in distinct.values()])

        letters, confident = [], []
        for chains, kinds, *_ in distinct.values():
            for leader in kinds.leaders.tolist():
                residues = slice(chains.offsets[leader], chains.offsets[leader + 1])
                letters.append(chains.letters[residues])
                confident.append(chains.confident[residues])
        self.lengths = np.array([len(each) for each in letters])
        self.offsets = offsets_of(self.lengths)
        self.letters, self._confident = np.concatenate(letters), np.concatenate(confident)
        self.confident_lengths = counts_of(self._confident, self.offsets)

    def positions(self, kinds: Rows, confident: Int32s) -> Rows:
        """The places in their whole chains of residues that are counted among the confident."""
        starts = offsets_of(self.confident_lengths)[kinds]
        return np.flatnonzero(self._confident)[starts + confident] - self.offsets[kinds]


def _likest(query: EncodedComplex, target: EncodedComplex) -> Mask:
    """Which kinds of chain to align: the likest few of each row and of each column."""
    shape = len(query.encodings), len(target.encodings)
    if min(shape) <= PARTNERS:
        return np.ones(shape, bool)
    cosines = query.profiles @ target.profiles.T
    # A chain that is too short or disordered to have a profile is like only others of its sort.
    cosines[np.ix_(query.encodings == NONE, target.encodings == NONE)] = 1
    return _highest_of_rows(cosines) | _highest_of_rows(cosines.T).T


def _highest_of_rows(cosines: Float32s) -> Mask:
    ascending = np.sort(cosines, axis=1)
    lowest = np.maximum(ascending[:, -1] - AS_LIKE, ascending[:, -MAX_PARTNERS:][:, 0])
    return cosines >= np.minimum(ascending[:, -PARTNERS], lowest)[:, None]


def _paths(
    queries: Index, targets: Index, sides: tuple[_Kinds, _Kinds], kinds: Rows
) -> tuple[Rows, Int32s]:
    """The number of cells in the alignment of each of `kinds` (2, links), and all the cells.

    Where a chain has no encoding, the two are paired without gaps about their middles.
    """
    lengths = np.array([side.lengths[kinds[n]] for n, side in enumerate(sides)])
    encodings = np.array([side.encodings[kinds[n]] for n, side in enumerate(sides)])
    is_aligned = (encodings != NONE).all(axis=0)
    (of_query, query), (of_target, target) = (
        np.unique(side, return_inverse=True) for side in encodings[:, is_aligned]
    )
    aligned = align_pairs(
        queries.residues(of_query),
        targets.residues(of_target),
        np.column_stack([query, target]),
        queries.model.scoring,
        queries.model.substitution,
    )
    counts = lengths.min(axis=0)
    counts[is_aligned] = aligned.counts
    path = np.column_stack([concat_ranges(margin, counts) for margin in (lengths - counts) // 2])
    for n, side in enumerate(sides):
        chains = np.repeat(kinds[n, is_aligned], aligned.counts)
        path[np.repeat(is_aligned, counts), n] = side.positions(chains, aligned.path[:, n])
    return counts, path.astype(np.int32)
