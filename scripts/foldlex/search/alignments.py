"""What a hit has only on request: its alignment, and the measures of its superposition."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.matches import align_matches
from foldlex.align.measures import Measures, measure_alignments
from foldlex.core.parallel import in_runs, thread_map
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Float32s, Int32s, Offsets, Rows
from foldlex.index.index import Index
from foldlex.search.hits import Hits, MemberMatches
from foldlex.search.scores import match_pairs

_BATCH_HITS = 1000


@dataclass(frozen=True)
class HitAlignments:
    """The alignments of some hits: hit ``h`` aligns ``residues[offsets[h]:offsets[h + 1]]``."""

    hits: Hits
    offsets: Offsets  # (hits + 1,)
    residues: Rows  # (cells, 2) the query's and the target's, as each index's `numbering` counts
    threads: int | None

    @classmethod
    def of(cls, hits: Hits, threads: int | None) -> "HitAlignments":
        """Align the hits again, which costs less than keeping every candidate's path."""
        indexes, counts = (hits.queries, hits.targets), hits.matches["aligned"]
        offsets = offsets_of(counts)
        cells = np.empty((offsets[-1], 2), np.int64)

        def realign(rows: Rows) -> None:
            matches, shards, chains = hits.matches.take(rows), [], []
            for side, index in enumerate(indexes):
                encodings, positions = np.unique(matches["chain"][:, side], return_inverse=True)
                selection = index.encodings.select(encodings)
                matches["chain"][:, side] = selection.rows[positions]
                shards.append(selection.shard)
                chains.append(selection.shard.with_residues(selection.rows))
            alignments = align_matches(chains[0], chains[1], matches, hits.queries.model)
            cells[concat_ranges(offsets[rows], counts[rows])] = alignments.path
            for shard in shards:
                shard.release()

        by_target = np.argsort(hits.matches["chain"][:, 1])
        list(thread_map(realign, filter(len, in_runs(by_target, _BATCH_HITS)), threads))
        for side, members in enumerate((hits.query, hits.target)):
            numbering = indexes[side].numbering
            cells[:, side] = numbering.residues(np.repeat(members, counts), cells[:, side])
        return cls(hits, offsets, cells, threads)

    @cached_property
    def measures(self) -> Measures:
        """TM-scores, RMSD and lDDT, and the transforms that move each target onto its query."""
        hits = self.hits
        lengths = hits.queries.numbering.lengths[hits.query]
        return self.measure(np.c_[lengths, hits.targets.numbering.lengths[hits.target]])

    def measure(self, lengths: Rows) -> Measures:
        """The measures, with the TM-scores normalised by these (hits, 2) lengths."""
        hits = self.hits
        fixed, moving = hits.queries.numbering.ca, hits.targets.numbering.ca

        def measure_batch(first: int) -> Measures:
            offsets = self.offsets[first : first + _BATCH_HITS + 1]
            in_query, in_target = self.residues[offsets[0] : offsets[-1]].T
            of_batch = lengths[first : first + _BATCH_HITS]
            return measure_alignments(
                fixed[in_query], moving[in_target], offsets - offsets[0], of_batch
            )

        parts = thread_map(measure_batch, range(0, max(len(hits), 1), _BATCH_HITS), self.threads)
        return Measures(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def gaps(self) -> Rows:
        """(cells, 2) how many residues of each side go unaligned just before each cell."""
        gaps = np.diff(self.residues, axis=0, prepend=0) - 1
        gaps[self.offsets[:-1]] = 0
        return gaps

    @cached_property
    def ends(self) -> Rows:
        """(hits, 2, 2) each side's first and last aligned residue, from 0 along its whole chain."""
        hits = self.hits
        ends = self.residues[np.c_[self.offsets[:-1], self.offsets[1:] - 1]].swapaxes(1, 2)
        starts = (
            hits.queries.numbering.offsets[hits.query],
            hits.targets.numbering.offsets[hits.target],
        )
        return ends - np.stack(starts, axis=1)[..., None]

    def sum_by_hit(self, per_cell: NDArray[np.integer | np.bool_]) -> Rows:
        """(hits,) the sum over each hit's cells."""
        return np.diff(offsets_of(per_cell)[self.offsets])


class Superpositions(NamedTuple):
    """The best superposition of each of some pairs; all zeros where a search would not align it."""

    aligned: Int32s  # (pairs,) the number of aligned residues
    tm: Float32s  # (pairs,) normalised by the query's length
    rmsd: Float32s  # (pairs,)
    transform: Float32s  # (pairs, 12) three rows of a rotation and a shift, that move the target
    stretch: Int32s  # (pairs, 4) the first and last aligned residue of the query, then the target

    @classmethod
    def empty(cls, pairs: int) -> "Superpositions":
        """For pairs of which none is aligned."""
        return cls(
            aligned=np.zeros(pairs, np.int32),
            tm=np.zeros(pairs, np.float32),
            rmsd=np.zeros(pairs, np.float32),
            transform=np.zeros((pairs, 12), np.float32),
            stretch=np.zeros((pairs, 4), np.int32),
        )


def superpose_pairs(
    queries: Index, targets: Index, query: Rows, target: Rows, threads: int | None
) -> Superpositions:
    """Superpose given pairs of members as a search does. Quickest if like queries are adjacent."""
    found, threshold = Superpositions.empty(len(query)), queries.model.ranking.min_cosine

    def superpose(pairs: Rows) -> None:
        # Indexes of just these members, so that no others are read.
        query_members, in_queries = np.unique(query[pairs], return_inverse=True)
        target_members, in_targets = np.unique(target[pairs], return_inverse=True)
        sides = queries.take(query_members), targets.take(target_members)
        matches, pair = match_pairs(*sides, in_queries, in_targets, threshold, 1)
        matches, pair = matches[matches["copy"] == 0], pair[matches["copy"] == 0]
        members = MemberMatches(in_queries, in_queries[pair], in_targets[pair], matches)
        alignments = HitAlignments.of(Hits.of(*sides, "align", members), 1)
        rows, measures = pairs[pair], alignments.measures
        found.aligned[rows], found.stretch[rows] = (
            matches["aligned"],
            alignments.ends.reshape(-1, 4),
        )
        found.tm[rows], found.rmsd[rows] = measures.tm[:, 0], measures.rmsd
        found.transform[rows] = measures.transform.reshape(-1, 12)

    batches = filter(len, in_runs(np.arange(len(query)), 2 * _BATCH_HITS))
    list(thread_map(superpose, batches, threads))
    return found
