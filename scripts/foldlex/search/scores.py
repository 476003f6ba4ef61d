"""The matches of two libraries' encodings, a tile at a time: stored ones, or else computed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from foldlex.align.matching import MATCH, Matches
from foldlex.core.parallel import progress, thread_map
from foldlex.encoder.encoding import Keys
from foldlex.index.library import Library
from foldlex.index.salvage import Bands, Salvage
from foldlex.index.score_files import ScoreFolder
from foldlex.index.tiles import Tile, Tiling
from foldlex.io.atomic import check_writable
from foldlex.io.packs import Pack
from foldlex.search.candidates import match_selections
from foldlex.search.settings import Mode


class PairScores:
    """Of the pairs above a likeness of `least`. Only the queries' store is consulted."""

    def __init__(self, queries: Library, targets: Library, mode: Mode, least: float) -> None:
        self.queries, self.targets, self.mode, self.least = queries, targets, mode, least
        self.tiling = Tiling(queries, targets)
        self._files: ScoreFolder | None = None
        self._paths: dict[Tile, Path] = {}
        self._salvage: Salvage | None = None
        self._computed: list[int] = []
        if queries.store:
            mirrored = self.tiling.mirrored
            self._files = ScoreFolder.of(queries.store, queries.model.id, mode, mirrored, least)

    def in_tiles(self, threads: int | None) -> Iterator[tuple[Tile, Matches, Pack | None]]:
        """Each tile's matches, whose "chain" counts within its bands, and their file if any."""

        def obtain(tile: Tile) -> tuple[Tile, Matches, Pack | None]:
            pack = self._stored(tile)
            if pack and self._suffices(pack):
                return tile, self.read(pack), pack
            return tile, self._compare(tile, pack), None

        tiles = self.tiling.tiles
        self._look_for(tiles)
        return iter(progress(thread_map(obtain, tiles, threads), "Comparing", len(tiles)))

    def read(self, pack: Pack) -> Matches:
        assert self._files
        return self._files.read(pack)

    def store(self, part: int, parts: int, threads: int | None) -> int:
        """Write every `parts`th tile, from number `part`; how many matches had to be computed.

        Whichever run finds every tile there deletes the files of earlier searches.
        """
        files, tiling = self._files, self.tiling
        assert files, "only an index has a store"
        check_writable(files.folder / "scores")

        def write(tile: Tile) -> None:
            pack = self._stored(tile)
            if not (pack and self._suffices(pack)):
                files.write(*self._keys(tile), self._compare(tile, pack), tiling.is_diagonal(tile))

        tiles = tiling.tiles[part - 1 :: parts]
        self._look_for(tiles, always=True)
        list(progress(thread_map(write, tiles, threads), "Comparing", len(tiles)))
        present, current = set(files.paths()), set(self._paths.values())
        if current <= present:
            for path in present - current:
                path.unlink(missing_ok=True)
        return sum(self._computed)

    def _look_for(self, tiles: list[Tile], always: bool = False) -> None:
        """Name every tile's file, and if any of `tiles` has none, open those of other searches."""
        files, tiling = self._files, self.tiling
        present = set(files.paths()) if files else set()
        if files is None or not (present or always):
            return
        self._paths = {tile: files.path(*self._keys(tile)) for tile in tiling.tiles}
        others = sorted(present - set(self._paths.values()))
        if others and not present.issuperset(map(self._paths.get, tiles)):
            rows = columns = Bands([self.queries.encodings.keys[band] for band in tiling.rows])
            if not tiling.mirrored:
                columns = Bands([self.targets.encodings.keys[band] for band in tiling.columns])
            self._salvage = Salvage(
                files, list(filter(None, map(files.open, others))), rows, columns
            )

    def _keys(self, tile: Tile) -> tuple[Keys, Keys]:
        rows, columns = self.tiling.bands(tile)
        return self.queries.encodings.keys[rows], self.targets.encodings.keys[columns]

    def _stored(self, tile: Tile) -> Pack | None:
        return self._files.open(self._paths[tile]) if self._files and self._paths else None

    def _suffices(self, pack: Pack) -> bool:
        return pack.facts["least"] <= self.least

    def _compare(self, tile: Tile, own: Pack | None) -> Matches:
        """`own` is the tile's file from a search that wanted only liker pairs."""
        rows, columns = self.tiling.bands(tile)
        most, known = None, [self.read(own) if own else np.empty(0, MATCH)]
        if own or self._salvage or self.tiling.is_diagonal(tile):
            ceiling = own.facts["least"] if own else np.inf
            most = np.full((len(rows), len(columns)), ceiling, np.float32)
            if self.tiling.is_diagonal(tile):
                most[np.tri(len(rows), k=-1, dtype=bool)] = -np.inf
            if self._salvage:
                known.append(self._salvage.fill(tile, most))
            if not (most > self.least).any():
                return np.concatenate(known)
        a, b = self.queries.encodings.select(rows), self.targets.encodings.select(columns)
        computed = match_selections(a, b, self.queries.model, self.mode, self.least, most)
        self._computed.append(len(computed))
        return np.concatenate([*known, computed])
