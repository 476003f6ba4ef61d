"""What a hit has only on request: its alignment, and the measures of its superposition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.align.matching import paths_of
from foldlex.align.measures import Agreement, measure_agreement
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Rows
from foldlex.index.library import Library
from foldlex.io.columns import number_column, ragged_column
from foldlex.search.pairs import Pairs

_HITS_A_TASK = 1000


@dataclass(frozen=True)
class Details:
    """Hit ``h`` aligns the residues ``residues[offsets[h]:offsets[h + 1]]``."""

    pairs: Pairs
    libraries: tuple[Library, Library]
    offsets: Rows
    residues: Rows  # (cells, 2) as each library's `numbering` counts them
    threads: int | None

    @classmethod
    def of(cls, pairs: Pairs, queries: Library, targets: Library, threads: int | None) -> "Details":
        """Align the hits again; keeping every candidate's path would cost more."""
        matches, libraries = pairs.matches, (queries, targets)
        counts = matches["aligned"]
        offsets = offsets_of(counts)
        cells = np.empty((offsets[-1], 2), np.int64)

        def realign(rows: Rows) -> None:
            some, shards = matches.take(rows), []
            for library, chains in zip(libraries, some["chain"].T, strict=True):
                encodings, places = np.unique(chains, return_inverse=True)
                shard, own = library.encodings.select(encodings)
                shard.check_residues(own)
                chains[:] = own[places]
                shards.append(shard)
            a, b = shards
            paths = paths_of(a.block, b.block, some, queries.model)
            cells[concat_ranges(offsets[rows], counts[rows])] = paths
            a.release()
            b.release()

        by_target = np.argsort(matches["chain"][:, 1])
        list(thread_map(realign, filter(len, in_runs(by_target, _HITS_A_TASK)), threads))
        for side, members in enumerate((pairs.query, pairs.target)):
            cells[:, side] = libraries[side].numbering.residues(
                np.repeat(members, counts), cells[:, side]
            )
        return cls(pairs, libraries, offsets, cells, threads)

    @cached_property
    def agreement(self) -> Agreement:
        """The transforms move each target onto its query."""
        queries, targets = (library.numbering for library in self.libraries)
        lengths = np.c_[queries.lengths[self.pairs.query], targets.lengths[self.pairs.target]]
        fixed, moving = queries.ca, targets.ca

        def measure(rows: Rows) -> Agreement:
            offsets = self.offsets[np.r_[rows, rows[-1] + 1] if len(rows) else [0]]
            in_query, in_target = self.residues[offsets[0] : offsets[-1]].T
            return measure_agreement(
                fixed[in_query], moving[in_target], offsets - offsets[0], lengths[rows]
            )

        parts = thread_map(measure, in_runs(np.arange(len(lengths)), _HITS_A_TASK), self.threads)
        return Agreement(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def skipped(self) -> Rows:
        """(cells, 2) how many residues of each side go unaligned just before each cell."""
        skipped = np.diff(self.residues, axis=0, prepend=0) - 1
        skipped[self.offsets[:-1]] = 0
        return skipped

    def sums(self, per_cell: NDArray[np.integer | np.bool_]) -> Rows:
        return np.diff(offsets_of(per_cell)[self.offsets])

    def measure_columns(self) -> dict[str, pa.Array]:
        tm, rmsd, lddt, transform = self.agreement
        rows = np.arange(len(tm) + 1)
        return {
            "qtm": number_column(tm[:, 0]),
            "ttm": number_column(tm[:, 1]),
            "rmsd": number_column(rmsd),
            "lddt": number_column(lddt, ~np.isnan(lddt)),
            "rotation": ragged_column(transform[:, :, :3].ravel(), 9 * rows),
            "translation": ragged_column(transform[:, :, 3].ravel(), 3 * rows),
        }

    def alignment_columns(self) -> dict[str, pa.Array]:
        """Within a gap, the query's unaligned residues come first."""
        edges = offsets_of(self.skipped.sum(axis=1) + 1)
        columns = {}
        for side, name in enumerate(("qaln", "taln")):
            letters = self.libraries[side].numbering.letters
            residues, skipped = self.residues[:, side], self.skipped[:, side]
            text = np.full(edges[-1], ord("-"), np.uint8)
            text[edges[1:] - 1] = letters[residues]
            first_column = edges[:-1] + side * self.skipped[:, 0]
            text[concat_ranges(first_column, skipped)] = letters[
                concat_ranges(residues - skipped, skipped)
            ]
            columns[name] = ragged_column(text, edges[self.offsets])
        return columns
