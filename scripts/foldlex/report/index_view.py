"""What the report takes from an index: each chain's search profile, and superpositions."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.align.matching import Matches
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.types import Float32s, Rows
from foldlex.encoder.model import ModelSource, load_model
from foldlex.index.folder import Searchable, as_library
from foldlex.index.library import Library
from foldlex.search.candidates import match_blocks
from foldlex.search.details import Details
from foldlex.search.pairs import Pairs

_PAIRS_A_TASK, _PAIRS_A_TILE = 2000, 100


class Superpositions(NamedTuple):
    """A row for each pair; `aligned` is 0 where the search would not align it."""

    aligned: NDArray[np.int32]
    tm: Float32s  # Normalised by the query's length.
    rmsd: Float32s
    transform: Float32s  # (pairs, 12) three rows of a rotation and a shift, that move the target
    stretch: NDArray[np.int32]  # (pairs, 4) first and last aligned place in the query, the target

    @classmethod
    def empty(cls, pairs: int) -> "Superpositions":
        numbers = (np.zeros(shape, np.float32) for shape in (pairs, pairs, (pairs, 12)))
        aligned, stretch = np.zeros(pairs, np.int32), np.zeros((pairs, 4), np.int32)
        return cls._make([aligned, *numbers, stretch])


@dataclass(frozen=True)
class IndexView:
    library: Library

    @classmethod
    def of(
        cls, source: "Searchable | Path", model: ModelSource, threads: int | None
    ) -> "IndexView":
        return cls(as_library(source, load_model(model), threads))

    @property
    def ids(self) -> list[str]:
        return self.library.structures.ids

    @property
    def accessions(self) -> list[str | None]:
        return self.library.structures.table["accession"].to_pylist()

    @property
    def provenance(self) -> dict[str, str]:
        return {"model": self.library.model.id, "structures": self.library.digest}

    def columns(self, members: Rows, names: list[str]) -> pa.Table:
        """Columns of the members' structures table."""
        return self.library.take(members).structures.table.select(names)

    def profiles(self, members: Rows) -> NDArray[np.int8]:
        """(members, size) of whole chains."""
        return self.library.encodings.whole_profiles(self.library.encoding_of[members])

    def superpose(
        self, targets: "IndexView", query: Rows, target: Rows, threads: int | None
    ) -> Superpositions:
        """Align these pairs of members as the search does. Quickest if like queries are near."""
        found = Superpositions.empty(len(query))

        def fill(rows: Rows) -> None:
            sides = _only(self.library, query[rows]), _only(targets.library, target[rows])
            matched, some = _superpose(*sides)
            for whole, part in zip(found, some, strict=True):
                whole[rows[matched]] = part

        list(thread_map(fill, filter(len, in_runs(np.arange(len(query)), _PAIRS_A_TASK)), threads))
        return found


def _only(library: Library, members: Rows) -> tuple[Library, Rows]:
    """A library of these members, and their numbers there."""
    distinct, numbers = np.unique(members, return_inverse=True)
    return library.take(distinct), numbers


def _superpose(
    one: tuple[Library, Rows], other: tuple[Library, Rows]
) -> tuple[NDArray[np.bool_], Superpositions]:
    (queries, query), (targets, target) = one, other
    in_a, in_b = queries.encoding_of[query], targets.encoding_of[target]
    matches = _best_matches(queries, targets, in_a, in_b)
    where = {tuple(pair): row for row, pair in enumerate(matches["chain"].tolist())}
    rows = np.array(
        [where.get(pair, -1) for pair in zip(in_a.tolist(), in_b.tolist(), strict=True)]
    )
    matched = rows >= 0
    if not matched.any():
        return matched, Superpositions.empty(0)
    query, target, matches = query[matched], target[matched], matches[rows[matched]]
    unused = np.zeros(len(query), bool)
    pairs = Pairs(query, target, np.zeros(len(query)), unused, unused, matches, query)
    details = Details.of(pairs, queries, targets, 1)
    ends = details.residues[np.c_[details.offsets[:-1], details.offsets[1:] - 1]]
    ends -= np.c_[queries.numbering.offsets[query], targets.numbering.offsets[target]][:, None]
    tm, rmsd, _, transform = details.agreement
    stretch = ends.swapaxes(1, 2).reshape(-1, 4).astype(np.int32)
    found = Superpositions(matches["aligned"], tm[:, 0], rmsd, transform.reshape(-1, 12), stretch)
    return matched, found


def _best_matches(queries: Library, targets: Library, in_a: Rows, in_b: Rows) -> Matches:
    """For pairs of encodings, a few at a time: all their profiles are compared with each other."""
    (own_a, a), (own_b, b) = (np.unique(side, return_inverse=True) for side in (in_a, in_b))
    one, other = queries.encodings.take(own_a), targets.encodings.take(own_b)
    found = []
    for first in range(0, len(a), _PAIRS_A_TILE):
        tile = slice(first, first + _PAIRS_A_TILE)
        (rows, i), (columns, j) = (np.unique(x[tile], return_inverse=True) for x in (a, b))
        blocks = one.take(rows), other.take(columns)
        some = match_blocks(*blocks, queries.model, "align", only=i * len(columns) + j)
        some["chain"] = np.c_[own_a[rows][some["chain"][:, 0]], own_b[columns][some["chain"][:, 1]]]
        found.append(some[some["copy"] == 0])
    return np.concatenate(found)
