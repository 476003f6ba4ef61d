"""Take a tile's matches from the score files of earlier searches, which were cut differently."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matching import MATCH, Matches, swapped
from foldlex.core.ragged import offsets_of
from foldlex.encoder.encoding import Keys
from foldlex.index.score_files import ScoreFolder, both_ways
from foldlex.index.tiles import Tile
from foldlex.io.packs import Pack
from foldlex.search.candidates import Ceilings

Places = dict[int, NDArray[np.int32]]  # By band, each key's place in it or -1.


class Bands:
    """Finds the keys of a stored file among the bands of one side."""

    def __init__(self, bands: Sequence[Keys]) -> None:
        keys = np.concatenate(bands)
        self.starts = offsets_of(list(map(len, bands)))
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]
        self._known: dict[bytes, Places] = {}  # Many files have the same band.

    def places(self, keys: Keys) -> Places:
        if (name := keys.tobytes()) not in self._known:
            nearest = np.searchsorted(self._sorted, keys).clip(max=len(self._sorted) - 1)
            found = np.where(self._sorted[nearest] == keys, self._order[nearest], -1)
            band = np.searchsorted(self.starts, found, "right") - 1
            self._known[name] = {
                n: np.where(band == n, found - self.starts[n], -1).astype(np.int32)
                for n in np.unique(band[found >= 0]).tolist()
            }
        return self._known[name]


class _Source(NamedTuple):
    pack: Pack
    rows: Places
    columns: Places
    turned: bool  # Whether its rows are the file's columns.


class Salvage:
    def __init__(self, files: ScoreFolder, packs: list[Pack], rows: Bands, columns: Bands) -> None:
        """`rows` is `columns` in a search of a library against itself."""
        self._files, self._sources = files, []
        for pack in packs:
            places = rows.places(pack["rows"]), columns.places(pack["columns"])
            self._sources.append(_Source(pack, *places, turned=False))
            if rows is columns and not pack.facts["diagonal"]:
                self._sources.append(_Source(pack, *places[::-1], turned=True))
            pack.release()

    def fill(self, tile: Tile, most: Ceilings) -> Matches:
        """The stored matches of the tile up to `most`, which falls to what is still unknown."""
        found = [np.empty(0, MATCH)]
        for source in self._sources:
            if tile.row not in source.rows or tile.column not in source.columns:
                continue
            matches = self._files.read(source.pack)
            if source.pack.facts["diagonal"]:
                matches = both_ways(matches)
            elif source.turned:
                matches = swapped(matches)
            rows, columns = source.rows[tile.row], source.columns[tile.column]
            row, column = rows[matches["chain"][:, 0]], columns[matches["chain"][:, 1]]
            matches["chain"] = np.c_[row, column]
            wanted = (row >= 0) & (column >= 0) & (matches["likeness"] <= most[row, column])
            found.append(matches.take(np.flatnonzero(wanted)))
            unknown, covered = np.full(most.shape[1], np.inf, np.float32), rows[rows >= 0]
            unknown[columns[columns >= 0]] = source.pack.facts["least"]
            most[covered] = np.minimum(most[covered], unknown)
        return np.concatenate(found)
