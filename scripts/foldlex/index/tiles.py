"""Cut the pairs of a search into tiles, each a band of queries against a band of targets."""

from typing import NamedTuple

import numpy as np

from foldlex.core.types import Rows
from foldlex.index.library import Library, first_of_each

BANDS, NARROWEST, WIDEST = 12, 256, 2048  # So many bands, of between so many encodings.


class Tile(NamedTuple):
    row: int  # The band of queries ...
    column: int  # ... and of targets.


class Tiling:
    """It depends on the two libraries alone. If they are one, each pair is in it one way round.

    Queries are in the order of their members, in which their hits are written. The targets of a
    reference are in the order of its shards, so that they are read where they lie.
    """

    def __init__(self, queries: Library, targets: Library) -> None:
        self.mirrored = queries is targets
        asked = queries.encoding_of[first_of_each(queries.encoding_of)]
        self.rows = self.columns = _bands(asked, min(_width(len(asked)), WIDEST))
        if not self.mirrored:
            used = np.flatnonzero(np.diff(targets.by_encoding[1]))
            shards = np.split(used, np.searchsorted(used, targets.encodings.starts))
            self.columns = [band for own in shards for band in _bands(own, _width(len(used)))]
        self.tiles = [
            Tile(row, column)
            for row in range(len(self.rows))
            for column in range(row if self.mirrored else 0, len(self.columns))
        ]

    def bands(self, tile: Tile) -> tuple[Rows, Rows]:
        return self.rows[tile.row], self.columns[tile.column]

    def is_diagonal(self, tile: Tile) -> bool:
        return self.mirrored and tile.row == tile.column


def _width(count: int) -> int:
    return max(-(-count // BANDS), NARROWEST)


def _bands(encodings: Rows, width: int) -> list[Rows]:
    return np.array_split(encodings, -(-len(encodings) // width)) if len(encodings) else []
