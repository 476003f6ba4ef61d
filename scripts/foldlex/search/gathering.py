"""Regroup a search's matches from tiles to queries, with few of them in memory."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matching import MATCH, Matches, swapped
from foldlex.core.types import Rows
from foldlex.index.tiles import Tile
from foldlex.io.spool import Spool
from foldlex.search.scores import PairScores


class Gathered:
    """Every match of `scores`, to be asked for by query. Close it after use."""

    def __init__(self, scores: PairScores, threads: int | None) -> None:
        self._tiling = tiling = scores.tiling
        self._readers: dict[Tile, Callable[[], Matches]] = {}
        self._spool = Spool()
        self.counts = np.zeros(len(scores.queries.encodings), np.int64)  # Of each query, at most.
        for tile, matches, pack in scores.in_tiles(threads):
            if not len(matches):
                continue
            for side, band in enumerate(tiling.bands(tile)[: 1 + tiling.mirrored]):
                self.counts[band] += np.bincount(matches["chain"][:, side], minlength=len(band))
            self._readers[tile] = partial(scores.read, pack) if pack else self._spool.add(matches)

    def close(self) -> None:
        self._spool.close()

    def of(self, encodings: Rows) -> Matches:
        """The matches of these queries, in no order; "chain" numbers the encodings."""
        tiling, asked = self._tiling, np.zeros(len(self.counts), bool)
        asked[encodings] = True
        is_asked = [asked[band].any() for band in tiling.rows]
        found = [np.empty(0, MATCH)]
        for tile, read in self._readers.items():
            turned = tiling.mirrored and is_asked[tile.column]
            if is_asked[tile.row] or turned:
                matches, (rows, columns) = read(), tiling.bands(tile)
                query, target = rows[matches["chain"][:, 0]], columns[matches["chain"][:, 1]]
                found.append(_renumbered(matches, query, target, asked[query]))
                if turned:
                    chosen = asked[target] & (query != target)
                    found.append(swapped(_renumbered(matches, query, target, chosen)))
        return np.concatenate(found)


def _renumbered(matches: Matches, query: Rows, target: Rows, chosen: NDArray[np.bool_]) -> Matches:
    rows = np.flatnonzero(chosen)
    some = matches.take(rows)
    some["chain"][:, 0], some["chain"][:, 1] = query[rows], target[rows]
    return some
