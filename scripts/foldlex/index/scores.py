"""Stored pair scores: the tiles that a search is cut into, and a file for each tile."""

import hashlib
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldlex.align.matches import MATCH, Matches, swapped
from foldlex.core.types import Mask, Rows
from foldlex.encoder.encoding import Keys
from foldlex.encoder.parameters import Mode
from foldlex.index.index import Index
from foldlex.index.store import find_keys, first_of_each
from foldlex.io.packs import DamagedPack, Pack, write_pack

log = logging.getLogger(__name__)

BANDS = 12  # A side is cut into about this many bands,
MIN_BAND, MAX_BAND = 256, 2048  # of this many encodings each.
_FILE_NAME = re.compile(r"[0-9a-f]{16}-[a-z]+-(self|reference)-[0-9a-f]{16}\.pack")


class Bands:
    """One side of a search: its encodings, cut into bands."""

    def __init__(self, index: Index, bands: Sequence[Rows]) -> None:
        self.encodings = list(bands)
        self.keys = index.encodings.keys
        self.band_of = np.full(len(self.keys), -1)  # (encodings,) -1 if it is in none
        self.position_of = np.zeros(len(self.keys), np.int64)  # (encodings,) within its band
        for number, band in enumerate(bands):
            self.band_of[band], self.position_of[band] = number, np.arange(len(band))

    @classmethod
    def of_queries(cls, index: Index) -> "Bands":
        """In the order of their members, in which their hits are written."""
        asked = index.encoding_of[first_of_each(index.encoding_of)]
        return cls(index, _split(asked, min(_band_width(len(asked)), MAX_BAND)))

    def __len__(self) -> int:
        return len(self.encodings)


class Tile(NamedTuple):
    """A band of queries against a band of targets."""

    row: int
    column: int


@dataclass(frozen=True)
class Tiling:
    """The query × target tiles in which pairs are scored, stored and shared among jobs."""

    rows: Bands
    columns: Bands
    tiles: list[Tile]
    symmetric: bool  # Whether a pair of one index's chains is in the tiles only one way round.
    shortlisted: str = ""  # If the tiles have only some of their pairs, what chose those.

    @classmethod
    def grid(cls, queries: Index, targets: Index) -> "Tiling":
        """Every pair. The targets of a reference are in the order of its shards, where they lie."""
        rows = Bands.of_queries(queries)
        if queries is targets:
            triangle = combinations_with_replacement(range(len(rows)), 2)
            return cls(rows, rows, [Tile(*tile) for tile in triangle], symmetric=True)
        used = np.flatnonzero(np.bincount(targets.encoding_of))
        shards = np.split(used, np.searchsorted(used, targets.encodings.starts))
        width = _band_width(len(used))
        columns = Bands(targets, [band for part in shards for band in _split(part, width)])
        tiles = [Tile(*tile) for tile in product(range(len(rows)), range(len(columns)))]
        if len(queries) < len(used):  # So that the larger side's residues are needed only once.
            tiles.sort(key=lambda tile: tile.column)
        return cls(rows, columns, tiles, symmetric=False)

    def encodings(self, tile: Tile) -> tuple[Rows, Rows]:
        """The queries and the targets of a tile."""
        return self.rows.encodings[tile.row], self.columns.encodings[tile.column]

    def is_diagonal(self, tile: Tile) -> bool:
        """Whether the tile sets a band against itself."""
        return self.symmetric and tile.row == tile.column

    def pairs(self, tile: Tile) -> Mask:
        """(queries, targets) the pairs that belong to the tile: on the diagonal, a triangle."""
        queries, targets = self.encodings(tile)
        every = np.ones((len(queries), len(targets)), bool)
        return np.triu(every) if self.is_diagonal(tile) else every


class _EarlierFile(NamedTuple):
    """A score file from before the index changed, whose bands overlap several of today's."""

    path: Path
    encodings: tuple[Rows, Rows]  # Today's numbers for its queries and targets; -1 if gone.
    bands: tuple[set[int], set[int]]  # The bands that those are in.


class ScoreStore:
    """The score files of one search, in the store of its queries' index.

    A file holds its tile's keys, and the matches of every pair whose prefilter score is above the
    file's threshold. It serves any search whose own threshold is no lower. The file of a
    shortlisted tile serves only that tile. No file is kept open: a large search has more of them
    than a process may map.
    """

    def __init__(
        self, folder: Path, tiling: Tiling, scoring_id: str, mode: Mode, threshold: float
    ) -> None:
        self._folder, self._tiling, self._threshold = folder, tiling, threshold
        against = "self" if tiling.symmetric or tiling.shortlisted else "reference"
        self._prefix = f"{scoring_id}-{mode}-{against}-"
        self._digests = _band_digests(tiling.rows), _band_digests(tiling.columns)
        self._earlier: list[_EarlierFile] = []

    def path(self, tile: Tile) -> Path:
        """The tile's file, which is named by its chains' content."""
        bands = self._digests[0][tile.row] + self._digests[1][tile.column]
        bands += self._tiling.shortlisted.encode()
        return self._folder / f"{self._prefix}{hashlib.sha256(bands).hexdigest()[:16]}.pack"

    def read(self, tile: Tile) -> Matches | None:
        """The tile's matches, or None unless it has a sound file that serves this search."""
        pack = self._open(self.path(tile))
        return self._matches(pack, self._tiling.encodings(tile)) if pack else None

    def write(self, tile: Tile, matches: Matches) -> None:
        """Store all of a tile's matches. In the file, "chain" counts within the tile's bands."""
        tiling, stored = self._tiling, matches.copy()
        arrays = {}
        for side, (name, bands) in enumerate((("rows", tiling.rows), ("columns", tiling.columns))):
            stored["chain"][:, side] = bands.position_of[matches["chain"][:, side]]
            if not tiling.shortlisted:
                arrays[name] = bands.keys[bands.encodings[tile[side]]]
        facts = {"threshold": self._threshold, "shortlisted": tiling.shortlisted}
        write_pack(self.path(tile), [*arrays.items(), ("matches", stored.view(np.uint8))], facts)

    def find_earlier_files(self, tiles: Sequence[Tile]) -> None:
        """If any of `tiles` lacks a file, note the files of other tilings, for `salvage`."""
        present = set(score_files_in(self._folder, self._prefix))
        if self._tiling.shortlisted or not present or present.issuperset(map(self.path, tiles)):
            return
        sides = self._tiling.rows, self._tiling.columns
        orders = [np.argsort(side.keys, kind="stable") for side in sides]
        known: dict[tuple[int, bytes], tuple[Rows, set[int]]] = {}  # Many files share a band.

        def locate(side: int, keys: Keys) -> tuple[Rows, set[int]]:
            name = side, keys.tobytes()
            if name not in known:
                encodings = find_keys(keys, sides[side].keys, orders[side])
                known[name] = (
                    encodings,
                    set(sides[side].band_of[encodings[encodings >= 0]].tolist()),
                )
            return known[name]

        for path in sorted(present - set(map(self.path, self._tiling.tiles))):
            if pack := self._open(path):
                queries, rows = locate(0, pack["rows"])
                targets, columns = locate(1, pack["columns"])
                self._earlier.append(_EarlierFile(path, (queries, targets), (rows, columns)))

    def salvage(self, tile: Tile) -> tuple[Matches, Mask]:
        """The tile's matches in earlier files, and (queries, targets) the pairs that they lack."""
        found, lacking = [np.empty(0, MATCH)], self._tiling.pairs(tile)
        for file in self._earlier:
            forwards = tile.row in file.bands[0] and tile.column in file.bands[1]
            backwards = tile.row in file.bands[1] and tile.column in file.bands[0]
            backwards &= self._tiling.symmetric
            if not (forwards or backwards) or not (pack := self._open(file.path)):
                continue
            matches = self._matches(pack, file.encodings)
            queries, targets = file.encodings
            if np.array_equal(pack["rows"], pack["columns"]) and self._tiling.symmetric:
                matches, backwards = both_ways(matches), False  # It holds only a triangle.
            if forwards:
                found.append(self._claim(tile, matches, queries, targets, lacking))
            if backwards:
                found.append(self._claim(tile, swapped(matches), targets, queries, lacking))
        return np.concatenate(found), lacking

    def remove_earlier_files(self) -> None:
        """Delete the files of other tilings, if every tile of this one has its own by now."""
        present = set(score_files_in(self._folder, self._prefix))
        current = set(map(self.path, self._tiling.tiles))
        if current <= present:
            for path in present - current:
                path.unlink(missing_ok=True)

    def _claim(
        self, tile: Tile, matches: Matches, queries: Rows, targets: Rows, lacking: Mask
    ) -> Matches:
        """Of the `matches` between `queries` and `targets`, those that the tile lacks till now."""
        rows, columns = self._tiling.rows, self._tiling.columns

        def inside(bands: Bands, band: int, encodings: Rows) -> Mask:
            return (encodings >= 0) & (bands.band_of[encodings] == band)

        query, target = matches["chain"].T
        matches = matches[inside(rows, tile.row, query) & inside(columns, tile.column, target)]
        query, target = matches["chain"].T
        matches = matches[lacking[rows.position_of[query], columns.position_of[target]]]

        covered_rows = rows.position_of[queries[inside(rows, tile.row, queries)]]
        covered_columns = columns.position_of[targets[inside(columns, tile.column, targets)]]
        lacking[np.ix_(covered_rows, covered_columns)] = False
        return matches

    def _open(self, path: Path) -> Pack | None:
        try:
            pack = Pack(path)
            is_alike = pack.facts.get("shortlisted", "") == self._tiling.shortlisted
            if is_alike and pack.facts["threshold"] <= self._threshold:
                pack.check_all()
                return pack
        except DamagedPack:
            if path.exists():
                log.warning("%s is damaged; comparing its chains again", path)
        return None

    def _matches(self, pack: Pack, encodings: tuple[Rows, Rows]) -> Matches:
        """A file's matches for this search, with "chain" as `encodings` numbers its two sides."""
        stored = pack["matches"].view(MATCH)
        matches = stored.take(np.flatnonzero(stored["prefilter"] > self._threshold))
        for side in (0, 1):
            matches["chain"][:, side] = encodings[side][matches["chain"][:, side]]
        return matches


def score_files_in(folder: Path, prefix: str = "") -> list[Path]:
    """The score files in a store whose names start with `prefix`."""
    paths = sorted(folder.glob(f"{prefix}*.pack"))
    return [path for path in paths if _FILE_NAME.fullmatch(path.name)]


def both_ways(matches: Matches) -> Matches:
    """Matches within one index, each also from its target's side."""
    between_two = np.flatnonzero(matches["chain"][:, 0] != matches["chain"][:, 1])
    return np.concatenate([matches, swapped(matches.take(between_two))])


def _band_width(encodings: int) -> int:
    return max(-(-encodings // BANDS), MIN_BAND)


def _split(encodings: Rows, width: int) -> list[Rows]:
    return np.array_split(encodings, -(-len(encodings) // width)) if len(encodings) else []


def _band_digests(bands: Bands) -> list[bytes]:
    return [hashlib.sha256(bands.keys[band].tobytes()).digest() for band in bands.encodings]
