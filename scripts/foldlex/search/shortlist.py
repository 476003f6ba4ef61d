"""The pairs of a large set that are worth comparing, found without meeting every profile.

Each span meets only those in the cells that it probes. The work is then about the number of
related pairs, or with a limit on each chain's targets, about the number of chains.
"""

from collections.abc import Iterator

import numpy as np

from foldlex.accel.byte_products import ByteColumns
from foldlex.accel.nibbles import Packed, products, unpack
from foldlex.core.parallel import in_runs
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Float32s, Rows
from foldlex.index.index import Index
from foldlex.index.scores import MAX_BAND, Bands, Tile, Tiling
from foldlex.io.mapped import Overflow, release_pages, releasing
from foldlex.methods.graph import members_of
from foldlex.search.candidates import prefilter_threshold, span_costs
from foldlex.search.cells import find_cells
from foldlex.search.settings import LARGE_SET

TARGETS_PER_HIT, MIN_TARGETS = 3, 300  # How many are aligned where the hits are limited,
PROBES_PER_TARGET = 0.12  # and how many cells are probed for them.
_BAND_PAIRS = 1_000_000
_BATCH_SPANS = 16_384


def is_shortlisted(index: Index, threshold: float) -> bool:
    """Whether a search of `index` against itself is large, and no wider than by default."""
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
        encodings, chains = index.encodings, np.unique(index.encoding_of)
        self._threshold = threshold
        self._limit = limit = max_hits and max(TARGETS_PER_HIT * max_hits, MIN_TARGETS)
        max_probes = limit and round(PROBES_PER_TARGET * limit)
        self._cells = cells = find_cells(encodings, chains, max_probes, threads)

        # Below, a chain is its place in `_chains`, and a span is as `cells` numbers them.
        counts = encodings.span_counts[chains]
        first_span, home = offsets_of(counts)[:-1], cells.home
        order = np.lexsort((encodings.keys[chains], home[first_span]))
        self._chains, self._first_span, self._counts = (
            chains[order],
            first_span[order],
            counts[order],
        )
        self._chain_of = np.repeat(np.argsort(order), counts)
        self._sizes = np.bincount(home, minlength=cells.size)
        self._gather_spans(index, np.argsort(home, kind="stable"))

        met = np.add.reduceat(self._sizes[cells.probes], cells.offsets[first_span])[order]
        work = met.clip(_BAND_PAIRS // MAX_BAND, limit and max(limit, _BAND_PAIRS // MAX_BAND))
        self._bands = rows_in_groups(work, _BAND_PAIRS)
        self.tiling = Tiling(
            rows=Bands(index, [self._chains[band] for band in self._bands]),
            columns=Bands(index, [self._chains]),
            tiles=[Tile(row, 0) for row in range(len(self._bands))],
            symmetric=not limit,
            shortlisted=f"{threshold} {limit}",
        )

    def pairs(self, tile: Tile) -> Rows:
        """(pairs, 2) the tile's queries and their targets, as encodings, sorted by target."""
        band, cells = self._bands[tile.row], self._cells
        spans = concat_ranges(self._first_span[band], self._counts[band])
        counts = cells.offsets[spans + 1] - cells.offsets[spans]
        prober = np.repeat(spans, counts)
        probed, cell = np.unique(
            cells.probes[concat_ranges(cells.offsets[spans], counts)], return_inverse=True
        )
        best = _BestPairs(band, len(self._chains), self._threshold, self._limit)
        for number, rows in zip(probed.tolist(), members_of(cell), strict=True):
            self._compare(prober[rows], number, best)
        release_pages()
        query, target = best.pairs()
        order = np.lexsort((query, target))
        return np.c_[self._chains[query[order]], self._chains[target[order]]]

    def _compare(self, spans: Rows, cell: int, best: "_BestPairs") -> None:
        """Offer `best` the pairs of these spans with those of a cell."""
        places, query = self._place_of[spans], self._chain_of[spans]
        columns = ByteColumns(unpack(self._profiles, places))
        for others in in_runs(np.arange(*self._cell_offsets[cell : cell + 2]), _BATCH_SPANS // 16):
            target = self._chain_at[others]
            net = products(columns, self._profiles, others)
            net /= np.outer(self._norms[others], self._norms[places])
            net -= np.add.outer(self._costs[others], self._costs[places])
            passes = net > best.floors[query - best.first]
            if not self._limit:
                passes &= target[:, None] > query
            j, i = np.nonzero(passes)
            best.add(query[i], target[j], net[j, i])

    def _gather_spans(self, index: Index, spans: Rows) -> None:
        """Copy the profiles of `spans` in this order, so that each cell's lie together."""
        self._cell_offsets, self._place_of = offsets_of(self._sizes), np.argsort(spans)
        self._chain_at = chain = self._chain_of[spans]
        numbers = spans - self._first_span[chain]
        self._norms, self._costs = np.empty((2, len(spans)), np.float32)

        def batches() -> Iterator[Packed]:
            for places in releasing(in_runs(np.arange(len(spans)), _BATCH_SPANS)):
                some = index.encodings.take(self._chains[chain[places]])
                rows = some.span_offsets[:-1] + numbers[places]
                self._norms[places] = some.profile_norms[rows]
                self._costs[places] = span_costs(some, rows, index.model.ranking)
                yield some.packed_profiles[rows]

        self._profiles = Overflow().join(batches(), len(spans) * index.encodings.profile_size // 2)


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
            rank = np.arange(len(query)) - np.searchsorted(query, query)
            last = order[rank == self._limit - 1]
            self.floors[query[last] - self.first] = best[last]
            pairs, best = pairs[order[rank < self._limit]], best[order[rank < self._limit]]
        self._held, self._added = [(pairs, best)], 0
