"""Score the pairs of two indexes: read what is stored, and align the candidates of the rest.

In all the matches that leave this module, "chain" numbers the encodings of the two indexes.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matches import MATCH, Matches, pair_numbers, score_candidates, swapped
from foldlex.core.errors import InputError
from foldlex.core.parallel import batches_of, in_runs, progress, thread_map
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Mask, PathLike, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.model import ModelSource
from foldlex.encoder.parameters import Mode
from foldlex.index.index import Index
from foldlex.index.scores import Bands, ScoreStore, Tile, Tiling, both_ways
from foldlex.index.sources import open_index
from foldlex.io.atomic import check_writable
from foldlex.io.spool import Spool
from foldlex.methods.graph import members_of
from foldlex.search.candidates import candidates, candidates_of_pairs, prefilter_threshold
from foldlex.search.settings import SearchSettings
from foldlex.search.shortlist import Shortlist, is_shortlisted

log = logging.getLogger(__name__)

_BATCH_CANDIDATES = 16_000  # Enough to be worth a call, and few enough for their paths to fit.
_BATCH_PAIRS, _BATCH_SHORTLISTED = 1024, 32_000  # Of given pairs.


def match_encodings(
    queries: Index,
    targets: Index,
    encodings: tuple[Rows, Rows],
    mode: Mode,
    threshold: float,
    among: Mask | None = None,
) -> Matches:
    """The matches between some distinct encodings of each side; see `candidates` for the rest."""
    a, b = queries.encodings.select(encodings[0]), targets.encodings.select(encodings[1])
    found = candidates(a, b, queries.model.ranking, threshold, among)
    matches = _scored(queries, targets, found, mode)
    for selection in (a, b):
        selection.shard.release()
    return matches


def match_pairs(
    queries: Index, targets: Index, query: Rows, target: Rows, threshold: float, threads: int | None
) -> tuple[Matches, Rows]:
    """The matches of given pairs of members, and which of the pairs each belongs to.

    They are sorted by pair, best first. A pair that fails the prefilter's `threshold` has none;
    with minus infinity every pair has one. Pairs that share a member are best put together.
    """
    asked = np.c_[queries.encoding_of[query], targets.encoding_of[target]]

    def match(pairs: Rows) -> tuple[Matches, Rows]:
        # Identical members share their encodings' matches.
        keys = pair_keys(asked[pairs])
        distinct = asked[pairs[np.unique(keys, return_index=True)[1]]]
        matches = _match_distinct_pairs(queries, targets, distinct, "align", threshold)
        order = np.argsort(found := pair_keys(matches["chain"]), kind="stable")
        starts = np.searchsorted(found, keys, "left", order)
        stops = np.searchsorted(found, keys, "right", order)
        rows = order[concat_ranges(starts, stops - starts)]
        return matches.take(rows), np.repeat(pairs, stops - starts)

    parts = thread_map(match, in_runs(np.arange(len(query)), _BATCH_PAIRS), threads)
    matches, pairs = zip(*parts, strict=True)
    return np.concatenate(matches), np.concatenate(pairs)


def pair_keys(pairs: NDArray[np.integer]) -> Rows:
    """One number for each of (pairs, 2) of encodings."""
    return (pairs[:, 0].astype(np.int64) << 32) + pairs[:, 1]


def residues_of(
    queries: Index, targets: Index, matches: Matches
) -> tuple[EncodedResidues, EncodedResidues, Matches]:
    """Both sides' residues, and a copy of `matches` whose "chain" numbers those, to align them.

    Each side's chains are in the order of their encodings.
    """
    matches, residues = matches.copy(), []
    for side, index in enumerate((queries, targets)):
        encodings, matches["chain"][:, side] = np.unique(
            matches["chain"][:, side], return_inverse=True
        )
        residues.append(index.residues(encodings))
    return residues[0], residues[1], matches


class PairScores:
    """The matches of every pair above a prefilter threshold, a tile at a time.

    In a large set against itself, they are those of the pairs on a `Shortlist`, unless the
    threshold is lower than by default. Only the queries' index is consulted for stored scores.
    """

    def __init__(
        self,
        queries: Index,
        targets: Index,
        mode: Mode,
        threshold: float,
        threads: int | None,
        max_hits: int | None = None,
    ) -> None:
        self.queries, self.targets, self.mode, self.threshold = queries, targets, mode, threshold
        self.threads, self.shortlist = threads, None
        if queries is targets and is_shortlisted(queries, threshold):
            self.shortlist = Shortlist(queries, threshold, max_hits, threads)
        self.tiling = self.shortlist.tiling if self.shortlist else Tiling.grid(queries, targets)
        self.store = None
        if queries.store:
            scoring_id = queries.model.scoring_id
            self.store = ScoreStore(queries.store, self.tiling, scoring_id, mode, threshold)

    def in_tiles(self) -> Iterator[tuple[Tile, Matches, bool]]:
        """Each tile, its matches, and whether it has a file of its own."""
        tiles = self.tiling.tiles
        if self.store:
            self.store.find_earlier_files(tiles)
        results = progress(thread_map(self.of_tile, tiles, self.threads), "Comparing", len(tiles))
        return ((tile, *result) for result, tile in zip(results, tiles, strict=True))

    def of_tile(self, tile: Tile) -> tuple[Matches, bool]:
        """A tile's matches, and whether it has a file of its own."""
        stored = self.store.read(tile) if self.store else None
        if stored is not None:
            return stored, True
        return np.concatenate(self.salvage_and_compute(tile)), False

    def salvage_and_compute(self, tile: Tile) -> tuple[Matches, Matches]:
        """A tile's matches that earlier searches stored, and those that had to be computed."""
        salvaged = computed = np.empty(0, MATCH)
        if self.shortlist:
            batches = in_runs(self.shortlist.pairs(tile), _BATCH_SHORTLISTED)
            sides, how = (self.queries, self.targets), (self.mode, self.threshold)
            return salvaged, np.concatenate(
                [_match_distinct_pairs(*sides, pairs, *how) for pairs in batches]
            )
        if self.store:
            salvaged, lacking = self.store.salvage(tile)
        else:
            lacking = self.tiling.pairs(tile)
        if lacking.any():
            encodings, among = self.tiling.encodings(tile), None if lacking.all() else lacking
            computed = match_encodings(
                self.queries, self.targets, encodings, self.mode, self.threshold, among
            )
        return salvaged, computed


class _Piece(NamedTuple):
    """Some matches that can be read again."""

    read: Callable[[], Matches]
    query_band: int
    target_band: int | None  # Given if the matches are also to be read from their targets' side.


class MatchesByQuery:
    """All the matches of a search, regrouped from tiles to queries. Close it after use.

    Few are in memory: stored tiles are read again when needed, and the others are spooled.
    """

    def __init__(self, scores: PairScores) -> None:
        self._bands, self._spool = Bands.of_queries(scores.queries), Spool()
        self._pieces: list[_Piece] = []
        self.counts = np.zeros(len(scores.queries.encodings), np.int64)  # An upper bound for each.
        symmetric = scores.tiling.symmetric

        def read_again(tile: Tile) -> Matches:
            return scores.of_tile(tile)[0]

        for tile, matches, is_stored in scores.in_tiles():
            if not len(matches):
                continue
            np.add.at(self.counts, matches["chain"] if symmetric else matches["chain"][:, 0], 1)
            if scores.shortlist:
                self._deal_out(both_ways(matches) if symmetric else matches)
            else:
                read = partial(read_again, tile) if is_stored else self._spool.add(matches)
                self._pieces.append(_Piece(read, tile.row, tile.column if symmetric else None))

    def _deal_out(self, matches: Matches) -> None:
        """Spool each band's share of `matches`, whose queries lie all over the index."""
        bands, band_of = np.unique(self._bands.band_of[matches["chain"][:, 0]], return_inverse=True)
        for band, rows in zip(bands.tolist(), members_of(band_of), strict=True):
            self._pieces.append(_Piece(self._spool.add(matches.take(rows)), band, None))

    def close(self) -> None:
        """Delete the spool."""
        self._spool.close()

    def of(self, encodings: Rows) -> Matches:
        """The matches of these queries, sorted by query."""
        asked = np.zeros(len(self.counts), bool)
        asked[encodings] = True
        bands = set(np.unique(self._bands.band_of[encodings]).tolist())
        found = [np.empty(0, MATCH)]
        for read, query_band, target_band in self._pieces:
            as_target = target_band in bands
            if query_band in bands or as_target:
                matches = read()
                query, target = matches["chain"].T
                found.append(matches.take(np.flatnonzero(asked[query])))
                if as_target:
                    rows = np.flatnonzero(asked[target] & (query != target))
                    found.append(swapped(matches.take(rows)))
        return _sorted_by_query(found)


def store_scores(
    index: PathLike,
    reference: PathLike | None = None,
    *,
    mode: Mode = SearchSettings.mode,
    evalue: float | None = SearchSettings.evalue,
    max_hits: int | None = SearchSettings.max_hits,
    exhaustive: bool = SearchSettings.exhaustive,
    part: int = 1,
    parts: int = 1,
    model: ModelSource = None,
    threads: int | None = None,
) -> None:
    """Store in `index` the scores that a search against itself, or against `reference`, needs.

    Only the pairs that it lacks are aligned. The tiles are dealt out among `parts` runs, which may
    overlap; whichever finds every tile stored deletes the files of earlier searches.
    """
    SearchSettings(mode, evalue, max_hits)
    if not 1 <= part <= parts:
        raise InputError(f"there is no part {part} of {parts}")
    queries = targets = open_index(index, model, threads)
    if reference and not Path(reference).samefile(index):
        targets = open_index(reference, queries.model, threads)
    threshold = prefilter_threshold(queries.model.ranking, targets.size, evalue, exhaustive)
    scores = PairScores(queries, targets, mode, threshold, threads, max_hits)
    # A part's tiles are consecutive, so that they share their chains.
    store, tiles = scores.store, scores.tiling.tiles
    tiles = tiles[(part - 1) * len(tiles) // parts : part * len(tiles) // parts]
    assert store and queries.store
    check_writable(queries.store / "scores")

    def fill(tile: Tile) -> int:
        if store.read(tile) is not None:
            return 0
        salvaged, computed = scores.salvage_and_compute(tile)
        store.write(tile, np.concatenate([salvaged, computed]))
        return len(computed)

    store.find_earlier_files(tiles)
    count = sum(progress(thread_map(fill, tiles, threads), "Comparing", len(tiles)))
    store.remove_earlier_files()
    log.info("Part %d of %d is stored, with %s new matches", part, parts, f"{count:,}")


def _match_distinct_pairs(
    queries: Index, targets: Index, pairs: Rows, mode: Mode, threshold: float
) -> Matches:
    ranking = queries.model.ranking
    found = candidates_of_pairs(queries.encodings, targets.encodings, pairs, ranking, threshold)
    return _scored(queries, targets, [found], mode)


def _scored(queries: Index, targets: Index, found: Iterable[Matches], mode: Mode) -> Matches:
    """The matches among the candidates that were `found`."""
    scored, model = [np.empty(0, MATCH)], queries.model
    for batch in _in_batches(found):
        query, target = batch["chain"].T
        is_opposite = queries.encodings.is_mirrored[query] != targets.encodings.is_mirrored[target]
        if mode == "profile":
            scored.append(score_candidates(batch, is_opposite, None, model))
            continue
        a, b, local = residues_of(queries, targets, batch)
        matches = score_candidates(local, is_opposite, (a, b), model)
        for side, encodings in enumerate((query, target)):
            matches["chain"][:, side] = np.unique(encodings)[matches["chain"][:, side]]
        scored.append(matches)
    return np.concatenate(scored)


def _sorted_by_query(parts: list[Matches]) -> Matches:
    """The parts joined. Each match is copied once, since there are millions."""
    query = np.concatenate([part["chain"][:, 0] for part in parts], dtype=np.int64)
    # Sorting numbers that carry their row is much quicker than a stable argsort.
    rows, places = np.arange(len(query)), np.empty_like(query)
    places[np.sort((query << 32) + rows) & 0xFFFFFFFF] = rows
    joined, stop = np.empty(len(query), MATCH), 0
    for part in parts:
        start, stop = stop, stop + len(part)
        joined.put(places[start:stop], part)
    return joined


def _in_batches(parts: Iterable[Matches]) -> Iterator[Matches]:
    """Candidates in batches of a bounded size, never cut within a pair of chains."""
    for matches in map(np.concatenate, batches_of(filter(len, parts), len, _BATCH_CANDIDATES)):
        pair = pair_numbers(matches)
        starts = np.searchsorted(pair, pair[:: 2 * _BATCH_CANDIDATES])
        for start, stop in pairwise([*starts, len(pair)]):
            yield matches[start:stop]
