"""The pairs of a large set that are worth comparing, found without trying every pair.

A span is compared only with those in the K-Means cells that it probes (see `cells.py`).
The work then grows with the number of related pairs or, if each chain's targets are limited, with
the number of chains.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldlex.accel.byte_products import ByteColumns
from foldlex.accel.nibbles import Packed, products, unpack
from foldlex.core.parallel import in_runs
from foldlex.core.ragged import concat_ranges, offsets_of, ranks, rows_in_groups
from foldlex.core.types import Float32s, Offsets, Rows
from foldlex.index.index import Index
from foldlex.index.scores import MAX_BAND, Bands, Tile, Tiling
from foldlex.io.mapped import Overflow, release_pages, releasing
from foldlex.methods.graph import members_of
from foldlex.search.candidates import prefilter_threshold, span_costs
from foldlex.search.cells import Cells, find_cells
from foldlex.search.settings import LARGE_SET

# With `max_hits`, a chain is aligned with this many targets for each hit, and at least MIN_TARGETS.
TARGETS_PER_HIT, MIN_TARGETS = 3, 300
PROBES_PER_TARGET = 0.12  # The most cells that a span then probes, for each of those targets.
_BAND_PAIRS = 1_000_000
_BATCH_SPANS, _BATCH_TARGETS = 16_384, 1024


def is_shortlisted(index: Index, threshold: float) -> bool:
    """Whether `index` is large, and the prefilter's `threshold` no lower than its default."""
    is_large = int(np.count_nonzero(np.bincount(index.encoding_of))) > LARGE_SET
    return is_large and threshold >= prefilter_threshold(index.model.ranking, index.size)


class Shortlist:
    """Lists the likely pairs within an index, a band of chains at a time.

    Chains are taken in the order of their cells, so that a band's targets are few and shared.
    Without `max_hits`, each pair is listed once. With it, each chain has its own likest targets.
    """

    def __init__(
        self, index: Index, threshold: float, max_hits: int | None, threads: int | None
    ) -> None:
        limit = max(TARGETS_PER_HIT * max_hits, MIN_TARGETS) if max_hits else None
        max_probes = round(PROBES_PER_TARGET * limit) if limit else None
        used = np.unique(index.encoding_of)
        cells = find_cells(index.encodings, used, max_probes, threads)
        counts = index.encodings.span_counts[used]
        first_span = offsets_of(counts)[:-1]
        order = np.lexsort((index.encodings.keys[used], cells.home[first_span]))

        # From here on a chain is its place in `order`, and a span is as `cells` numbers them.
        self._threshold, self._limit, self._cells = threshold, limit, cells
        self._encodings = used[order]
        self._first_span, self._span_counts = first_span[order], counts[order]
        chain = np.repeat(np.argsort(order), counts)
        number = np.arange(len(chain)) - self._first_span[chain]
        self._spans = _spans_by_cell(index, self._encodings, chain, number, cells)

        sizes = np.diff(self._spans.cell_offsets)
        pairs = np.add.reduceat(sizes[cells.probes], cells.offsets[first_span])[order]
        work = np.maximum(np.minimum(pairs, limit) if limit else pairs, _BAND_PAIRS // MAX_BAND)
        self._bands = rows_in_groups(work, _BAND_PAIRS)
        self.tiling = Tiling(
            rows=Bands(index, [self._encodings[band] for band in self._bands]),
            columns=Bands(index, [self._encodings]),
            tiles=[Tile(row, 0) for row in range(len(self._bands))],
            symmetric=limit is None,
            shortlisted=f"{threshold} {limit}",
        )

    def pairs(self, tile: Tile) -> Rows:
        """(pairs, 2) the tile's queries and their targets, as encodings, sorted by target."""
        band, cells = self._bands[tile.row], self._cells
        spans = concat_ranges(self._first_span[band], self._span_counts[band])
        counts = cells.offsets[spans + 1] - cells.offsets[spans]
        probers = np.repeat(self._spans.row_of[spans], counts)
        probed = cells.probes[concat_ranges(cells.offsets[spans], counts)]
        best = _BestPairs(band, len(self._encodings), self._threshold, self._limit)
        for probes in members_of(probed):
            self._compare(probers[probes], probed[probes[0]], best)
        release_pages()
        query, target = best.pairs()
        return self._encodings[np.c_[query, target][np.lexsort((query, target))]]

    def _compare(self, rows: Rows, cell: int, best: "_BestPairs") -> None:
        """Offer `best` the pairs of the spans in these rows with those of a cell."""
        spans = self._spans
        columns, query = ByteColumns(unpack(spans.profiles, rows)), spans.chain[rows]
        for others in in_runs(np.arange(*spans.cell_offsets[cell : cell + 2]), _BATCH_TARGETS):
            target = spans.chain[others]
            net = products(columns, spans.profiles, others)
            net /= np.outer(spans.norms[others], spans.norms[rows])
            net -= np.add.outer(spans.costs[others], spans.costs[rows])
            passes = net > best.floors[query - best.first]
            if self._limit is None:
                passes &= target[:, None] > query
            j, i = np.nonzero(passes)
            best.add(query[i], target[j], net[j, i])


class _SpansByCell(NamedTuple):
    """A row for each span, with those of a cell together."""

    row_of: Rows  # (spans,) by a span's number in `Cells`
    cell_offsets: Offsets
    chain: Rows
    profiles: Packed
    norms: Float32s
    costs: Float32s


def _spans_by_cell(
    index: Index, encodings: Rows, chain: Rows, number: Rows, cells: Cells
) -> _SpansByCell:
    """Copy the spans' profiles, norms and costs into the order of their home cells.

    For each span, `chain` is its chain's place in `encodings`, and `number` its place in the chain.
    """
    order = np.lexsort((number, chain, cells.home))  # So that no tie goes by the input's order.
    norms, costs = np.empty((2, len(order)), np.float32)

    def batches() -> Iterator[Packed]:
        for rows in releasing(in_runs(np.arange(len(order)), _BATCH_SPANS)):
            some = index.encodings.take(encodings[chain[order[rows]]])
            spans = some.span_offsets[:-1] + number[order[rows]]
            norms[rows] = some.profile_norms[spans]
            costs[rows] = span_costs(some, spans, index.model.ranking)
            yield some.packed_profiles[spans]

    profiles = Overflow().join(batches(), len(order) * index.encodings.profile_size // 2)
    offsets = offsets_of(np.bincount(cells.home, minlength=cells.size))
    return _SpansByCell(np.argsort(order), offsets, chain[order], profiles, norms, costs)


class _BestPairs:
    """Collects the pairs of a band of chains: each one's `limit` best, or all above `threshold`."""

    def __init__(self, band: Rows, chains: int, threshold: float, limit: int | None) -> None:
        self.first, self._chains, self._limit = int(band[0]), chains, limit
        self.floors = np.full(len(band), threshold, np.float32)  # No lower score can be kept.
        # Each chain is its own best target.
        self._held = [(band * chains + band, np.full(len(band), np.inf, np.float32))]
        self._added = 0

    def add(self, query: Rows, target: Rows, scores: Float32s) -> None:
        """Offer these pairs. One may come again, for other spans."""
        self._held.append((query * self._chains + target, scores))
        self._added += len(scores)
        if self._added > _BAND_PAIRS:
            self._prune()

    def pairs(self) -> tuple[Rows, Rows]:
        """The queries and the targets."""
        self._prune()
        return np.divmod(self._held[0][0], self._chains)

    def _prune(self) -> None:
        offered, scores = map(np.concatenate, zip(*self._held, strict=True))
        pairs, pair_of = np.unique(offered, return_inverse=True)
        best = np.full(len(pairs), -np.inf, np.float32)
        np.maximum.at(best, pair_of, scores)
        if self._limit:
            query = pairs // self._chains
            order = np.lexsort((-best, query))
            rank = ranks(query)
            last = order[rank == self._limit - 1]
            self.floors[query[last] - self.first] = best[last]
            pairs, best = pairs[order[rank < self._limit]], best[order[rank < self._limit]]
        self._held, self._added = [(pairs, best)], 0
