"""The items that structures are clustered as: the distinct chains of an index."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldlex.align.matches import Matches
from foldlex.cluster.levels import NONE
from foldlex.core.parallel import in_runs, progress
from foldlex.core.types import Float64s, Floats, Rows
from foldlex.encoder.encoding import EncodedChains, Keys
from foldlex.encoder.spans import span_lengths
from foldlex.index.index import Index
from foldlex.search.scores import match_pairs
from foldlex.structures.skips import TOO_FEW_RESIDUES

# A piece of a chain counts as a domain if it has this many residues,
MIN_DOMAIN_LENGTH = 35
MAX_DOMAIN_LEAK = 0.06  # and if no more than this share of its contacts are with the rest.
_BATCH_PAIRS = 400_000


@dataclass(frozen=True)
class DistinctChains:
    """The members of an index as items. Identical members are one item.

    Items are numbered in the order of their content's digests. So a method that breaks ties by
    item does not depend on the order of the input.
    """

    index: Index
    members: Rows  # (items,) of each item's members, the one with the first id
    item_of: Rows  # (members,)

    @classmethod
    def of(cls, index: Index) -> "DistinctChains":
        """The distinct chains among all the members of `index`."""
        ids = index.structures.ids
        by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__))
        keys, first = np.unique(index.keys[by_id], return_index=True)
        return cls(index, by_id[first], np.searchsorted(keys, index.keys))

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def keys(self) -> Keys:
        """(items,) the digest of each one's content."""
        return self.index.keys[self.members]

    @cached_property
    def lengths(self) -> Rows:
        """(items,) in confident residues."""
        return self.index.lengths[self.members]

    @cached_property
    def encoding_of(self) -> Rows:
        """(items,) each one's row in the index's encodings."""
        return self.index.encoding_of[self.members]

    @cached_property
    def item_of_encoding(self) -> Rows:
        """(encodings,) each one's item, or `NONE` for an encoding that no member has."""
        items = np.full(len(self.index.encodings), NONE)
        items[self.encoding_of] = np.arange(len(self))
        return items

    @cached_property
    def smallest_domains(self) -> Float64s:
        """(items,) the length of the shortest loosely attached domain, or infinity."""
        shards = self.index.encodings.shards
        of_encodings = np.concatenate([_smallest_domains(shard.chains) for shard in shards])
        return of_encodings[self.encoding_of]

    @cached_property
    def unusable_ids(self) -> list[str]:
        """The chains that were read, but are too short or disordered to compare."""
        failures = zip(*self.index.structures.failures(), strict=True)
        ids = {id_ for id_, cause in failures if cause in TOO_FEW_RESIDUES}
        return sorted(ids - set(self.index.structures.ids))

    def take(self, items: Rows) -> "DistinctChains":
        """These items, given in ascending order, with one member each."""
        members = np.sort(self.members[items])  # As they are stored, which is quicker to read.
        item_of = np.searchsorted(items, self.item_of[members])
        return DistinctChains(self.index.take(members), np.argsort(item_of), item_of)


def fill_missing_scores(
    scores: Floats,
    queries: DistinctChains,
    query: Rows,
    targets: DistinctChains,
    target: Rows,
    threads: int | None,
) -> Floats:
    """The `scores` of pairs of items, with each NaN replaced by aligning that pair.

    A member of a wide cluster may have no link to its representative, so no prefilter is applied.
    A pair whose target is `NONE` keeps its NaN.
    """
    missing = np.flatnonzero(np.isnan(scores) & (target != NONE))
    filled = scores.copy()
    for rows, matches in best_matches(queries, query[missing], targets, target[missing], threads):
        filled[missing[rows]] = matches["score"]
    return filled


def best_matches(
    queries: DistinctChains, query: Rows, targets: DistinctChains, target: Rows, threads: int | None
) -> Iterator[tuple[Rows, Matches]]:
    """Some of these pairs of items at a time, and the best match of each, however weak.

    The queries are taken as they are stored, so that the residues of each are needed only once.
    """
    keys = queries.encoding_of[query] * len(targets) + target
    for rows in progress(in_runs(np.argsort(keys, kind="stable"), _BATCH_PAIRS), "Aligning"):
        _, first, pair_of = np.unique(keys[rows], return_index=True, return_inverse=True)
        members = queries.members[query[rows[first]]], targets.members[target[rows[first]]]
        matches, _ = match_pairs(queries.index, targets.index, *members, -np.inf, threads)
        yield rows, matches[matches["copy"] == 0][pair_of]


def _smallest_domains(chains: EncodedChains) -> Float64s:
    """A span cuts its chain in two, and the shorter piece may be a domain."""
    span_length, chain_length = span_lengths(chains.segments), chains.lengths[chains.chain_of_span]
    piece_length = np.minimum(span_length, chain_length - span_length)
    # The same contacts leave both pieces, and a piece has contacts in proportion to its length.
    is_loose = chains.leaks * span_length <= MAX_DOMAIN_LEAK * piece_length
    is_domain = is_loose & (piece_length >= MIN_DOMAIN_LENGTH)
    smallest = np.full(len(chains), np.inf)
    np.minimum.at(smallest, chains.chain_of_span[is_domain], piece_length[is_domain])
    return smallest
