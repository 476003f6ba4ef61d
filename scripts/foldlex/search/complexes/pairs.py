"""Choose the pairs of complexes that are worth aligning, and align given pairs."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from foldlex.align.complexes.alignment import ComplexAlignment, align_complexes
from foldlex.align.complexes.complex import NONE
from foldlex.align.geometric import Scratch
from foldlex.core.parallel import thread_map
from foldlex.core.ragged import rows_in_groups
from foldlex.core.types import Rows
from foldlex.search.complexes.collection import Complexes
from foldlex.search.complexes.links import link_chains
from foldlex.search.hits import find_hits
from foldlex.search.settings import SearchSettings

MIN_HIT_SHARE = 0.3  # Of one complex's confident residues, in chains that have a hit in the other.
# The default E-value of those hits: for each target, or in all.
FALSE_RATE, MIN_EVALUE = 0.001, 2.0
_BATCH_CHAINS = 600


class Candidates:
    """Which complexes may be alike, to judge by the profiles of their chains."""

    def __init__(
        self, queries: Complexes, targets: Complexes, settings: SearchSettings, threads: int | None
    ) -> None:
        evalue = settings.evalue
        if evalue is None:
            evalue = max(MIN_EVALUE, FALSE_RATE * targets.index.size)
        # Aligning the chains first finds no more complexes, and takes longer than all the rest.
        by_profile = SearchSettings(mode="profile", evalue=evalue)
        batches = find_hits(queries.index, targets.index, by_profile, threads)
        query, target = np.concatenate([(hits.query, hits.target) for hits in batches], axis=1)
        shape = len(queries.index), len(targets.index)
        hits = csr_array((np.ones(len(query), bool), (query, target)), shape)
        self._is_all_against_all = queries is targets
        if self._is_all_against_all:  # E-values differ by direction.
            hits = hits + hits.T
        self._query_shares, self._target_shares = _shares(queries), _shares(targets).T.tocsr()
        self._hit_by_query = (self._query_shares @ hits > 0).tocsr()  # (queries, targets' chains)
        self._hit_in_target = (hits @ self._target_shares > 0).tocsr()  # (queries' chains, targets)

    def of(self, queries: Rows) -> Rows:
        """(pairs, 2) these queries, each with the targets that may be like it."""
        of_query = self._query_shares[queries] @ self._hit_in_target
        of_target = self._hit_by_query[queries] @ self._target_shares
        rows, targets = (of_query.maximum(of_target) >= MIN_HIT_SHARE).nonzero()
        pairs = np.column_stack([queries[rows], targets])
        if self._is_all_against_all:  # A complex of very short chains has no hit, even to itself.
            pairs = np.concatenate([pairs[pairs[:, 0] != pairs[:, 1]], np.c_[queries, queries]])
        return pairs


def align_complex_pairs(
    queries: Complexes, targets: Complexes, pairs: Rows, min_tm: float, threads: int | None
) -> Iterator[ComplexAlignment | None]:
    """The alignment of each of `pairs` (n, 2), or None where no TM-score reaches `min_tm`.

    A result depends neither on the other pairs, nor on which of the two is the query.
    """

    def align_batch(rows: Rows) -> list[ComplexAlignment | None]:
        batch = [(queries.load(q), targets.load(t)) for q, t in pairs[rows].tolist()]
        longest = np.array([max(each.residues.lengths.max() for pair in batch for each in pair)])
        work, found = Scratch.for_pairs(longest, longest), []
        all_links = link_chains(queries.index, targets.index, batch)
        for (query, target), links in zip(batch, all_links, strict=True):
            one, other = query.residues, target.residues
            # One order for both directions, so that their results agree.
            if (len(one), one.ca[0].tolist()) <= (len(other), other.ca[0].tolist()):
                found.append(align_complexes(one, other, links, min_tm, work))
            else:
                reverse = align_complexes(other, one, links.swapped(), min_tm, work)
                found.append(reverse.swapped() if reverse else None)
        return found

    chains = queries.chain_counts[pairs[:, 0]] + targets.chain_counts[pairs[:, 1]]
    for batch in thread_map(align_batch, rows_in_groups(chains, _BATCH_CHAINS), threads):
        yield from batch


def _shares(complexes: Complexes) -> csr_array:
    """(complexes, members) the share of a complex's confident residues that a member stands for."""
    chains = np.flatnonzero(complexes.member_of != NONE)
    lengths, owners = complexes.confident_lengths[chains], complexes.complex_of[chains]
    shares = lengths / np.bincount(owners, lengths)[owners]
    shape = len(complexes), len(complexes.index)
    return csr_array((shares, (owners, complexes.member_of[chains])), shape)
