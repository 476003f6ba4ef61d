"""What a hit has only on request: its alignment, and its chains' best superposition."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align import measures
from foldlex.align.matches import align_matches, is_permuted
from foldlex.align.tm_align import Coordinates, inverse, superpose
from foldlex.core.parallel import in_runs, thread_count, thread_map
from foldlex.core.ragged import concat_ranges, offsets_of
from foldlex.core.types import Float32s, Int32s, Offsets, Rows
from foldlex.encoder.spans import span_lengths
from foldlex.index.index import Index
from foldlex.search.hits import Hits, MemberMatches
from foldlex.search.permutations import permute
from foldlex.search.scores import match_pairs, residues_of

GAP = -1  # In place of a residue.
_BATCH_HITS = 1000
_BATCH_SUPERPOSITIONS = 128


@dataclass(frozen=True)
class AlignedResidues:
    """An alignment for each of some hits: ``h`` pairs ``residues[offsets[h]:offsets[h + 1]]``.

    It is in the query's order. In a circular permutation, the target's residues jump back once.
    """

    hits: Hits
    offsets: Offsets  # (hits + 1,)
    residues: Rows  # (cells, 2) the query's and the target's, as each index's `numbering` counts
    transform: Float32s  # (hits, 3, 4) a rotation and a shift that move the target onto the query
    threads: int | None

    @property
    def counts(self) -> Rows:
        """(hits,) the number of aligned pairs of residues."""
        return np.diff(self.offsets)

    @cached_property
    def rmsd(self) -> Float32s:
        """(hits,) in Å, after a least-squares fit of the aligned residues."""
        return self._measured(measures.rmsd)

    @cached_property
    def lddt(self) -> Float32s:
        """(hits,) among the aligned residues, with the query as the reference."""
        return self._measured(measures.lddt)

    @cached_property
    def reverse_lddt(self) -> Float32s:
        """The same with the target as the reference."""
        return self._measured(lambda query, target, offsets: measures.lddt(target, query, offsets))

    @cached_property
    def gaps(self) -> Rows:
        """(cells, 2) how many residues of each side go unaligned just before each cell."""
        gaps = np.maximum(np.diff(self.residues, axis=0, prepend=0) - 1, 0)
        gaps[self.offsets[:-1]] = 0
        return gaps

    @property
    def columns(self) -> tuple[Rows, Offsets]:
        """The alignments with their gaps: (columns, 2) residues or `GAP`, and each hit's offset.

        Within a gap, the query's unaligned residues come first.
        """
        gaps = self.gaps
        edges = offsets_of(gaps.sum(axis=1) + 1)  # A cell takes its gaps, then its own column.
        columns = np.full((edges[-1], 2), GAP)
        columns[edges[1:] - 1] = self.residues
        for side, starts in enumerate((edges[:-1], edges[:-1] + gaps[:, 0])):
            unaligned = concat_ranges(self.residues[:, side] - gaps[:, side], gaps[:, side])
            columns[concat_ranges(starts, gaps[:, side]), side] = unaligned
        return columns, edges[self.offsets]

    @cached_property
    def ends(self) -> Rows:
        """(hits, 2, 2) each side's first and last aligned residue, from 0 along its whole chain."""
        hits = self.hits
        bounds = [
            end.reduceat(self.residues, self.offsets[:-1]) for end in (np.minimum, np.maximum)
        ]
        ends = np.stack(bounds, axis=2)
        starts = (
            hits.queries.numbering.offsets[hits.query],
            hits.targets.numbering.offsets[hits.target],
        )
        return ends - np.stack(starts, axis=1)[..., None]

    def sum_by_hit(self, per_cell: NDArray[np.integer | np.bool_]) -> Rows:
        """(hits,) the sum over each hit's cells."""
        return np.diff(offsets_of(per_cell)[self.offsets])

    def _measured(self, measure: Callable[[Float32s, Float32s, Offsets], Float32s]) -> Float32s:
        query_ca, target_ca = self.hits.queries.numbering.ca, self.hits.targets.numbering.ca

        def of_batch(first: int) -> Float32s:
            offsets = self.offsets[first : first + _BATCH_HITS + 1]
            in_query, in_target = self.residues[offsets[0] : offsets[-1]].T
            return measure(query_ca[in_query], target_ca[in_target], offsets - offsets[0])

        firsts = range(0, max(len(self.hits), 1), _BATCH_HITS)
        return np.concatenate(list(thread_map(of_batch, firsts, self.threads)))


@dataclass(frozen=True)
class Superposed(AlignedResidues):
    """The superposition of each hit that has the best TM-score, and the residues that it pairs."""

    tm: Float32s  # (hits, 2) normalised by the query's length, and by the target's


@dataclass(frozen=True)
class HitAlignments(AlignedResidues):
    """The alignments on which hits were scored. They are local, and weigh more than geometry."""

    @classmethod
    def of(cls, hits: Hits, threads: int | None) -> "HitAlignments":
        """Align the hits again, which costs less than keeping every candidate's path."""
        indexes, counts = (hits.queries, hits.targets), hits.matches["aligned"]
        offsets = offsets_of(counts)
        cells, transform = np.empty((offsets[-1], 2), np.int64), np.empty((len(hits), 3, 4), "f4")

        def realign(rows: Rows) -> None:
            queries, targets, matches = residues_of(*indexes, hits.matches.take(rows))
            alignments = align_matches(queries, targets, matches, hits.queries.model)
            path = alignments.path
            if is_permuted(matches).any():  # The query may be the side that was rotated.
                hit = np.repeat(np.arange(len(rows)), counts[rows])
                path = path[np.argsort((hit << 16) + path[:, 0], kind="stable")]
            cells[concat_ranges(offsets[rows], counts[rows])] = path
            transform[rows] = alignments.transform

        by_target = np.argsort(hits.matches["chain"][:, 1])
        list(thread_map(realign, filter(len, in_runs(by_target, _BATCH_HITS)), threads))
        for side, members in enumerate((hits.query, hits.target)):
            numbering = indexes[side].numbering
            cells[:, side] = numbering.residues(np.repeat(members, counts), cells[:, side])
        return cls(hits, offsets, cells, transform, threads)

    @cached_property
    def superposed(self) -> Superposed:
        """As TM-align superposes the whole chains: in chain order, masked residues included."""
        return self._superpose(np.arange(len(self.hits)))

    @cached_property
    def superposed_permutations(self) -> Superposed:
        """The same in two parts, for just the hits that are circular permutations."""
        return self._superpose(np.flatnonzero(is_permuted(self.hits.matches)), in_two_parts=True)

    @cached_property
    def confident_tm(self) -> Float32s:
        """(hits, 2) the TM-scores of the chains without their masked residues."""
        tm, hits = self.superposed.tm.copy(), self.hits
        sides = (hits.queries, hits.query), (hits.targets, hits.target)
        masked = sum(index.numbering.lengths[rows] - index.lengths[rows] for index, rows in sides)
        rows = np.flatnonzero(masked)
        tm[rows] = self._superpose(rows, with_masked=False).tm
        return tm

    def _superpose(
        self, rows: Rows, with_masked: bool = True, in_two_parts: bool = False
    ) -> Superposed:
        """These hits. A repeat keeps to its own part of the chains, and to its own start."""
        all_ca = [index.numbering.ca for index in (self.hits.queries, self.hits.targets)]

        def of_batch(batch: Rows) -> tuple[Rows, Rows, Float32s, Float32s]:
            hits = self.hits.take(batch)
            sides = [_residues_to_superpose(hits, side, with_masked) for side in range(2)]
            if in_two_parts:
                sides[1] = _rotated_targets(hits, sides[1])
            query, target = (
                Coordinates(ca[side.residues], side.counts)
                for ca, side in zip(all_ca, sides, strict=True)
            )
            found = superpose(query, target, self.transform[batch, None], thorough=hits.is_best)
            cells = [
                side.residues[path + np.repeat(offsets_of(side.counts)[:-1], found.counts)]
                for side, path in zip(sides, found.path.T, strict=True)
            ]
            tm = found.tm_by(np.column_stack([side.lengths for side in sides]))
            return found.counts, np.column_stack(cells), found.transform, tm

        parts = thread_map(of_batch, in_runs(rows, _BATCH_SUPERPOSITIONS), self.threads)
        counts, cells, transform, tm = map(np.concatenate, zip(*parts, strict=True))
        hits = self.hits.take(rows)
        return Superposed(hits, offsets_of(counts), cells, transform, self.threads, tm)


class _Residues(NamedTuple):
    """Some residues of one side of each of some hits."""

    residues: Rows  # End to end, as the index's `numbering` counts.
    counts: Rows  # (hits,)
    lengths: Rows  # (hits,) by which a TM-score is normalised


def _residues_to_superpose(hits: Hits, side: int, with_masked: bool) -> _Residues:
    index, members = ((hits.queries, hits.query), (hits.targets, hits.target))[side]
    numbering, spans = index.numbering, hits.matches["span"][:, side].astype(np.int64)
    lengths = (numbering.lengths if with_masked else index.lengths)[members]
    spans[hits.is_best] = 0
    spans[hits.is_best, 0, 1] = lengths[hits.is_best]
    counts = span_lengths(spans)
    positions = concat_ranges(spans[..., 0].ravel(), np.diff(spans).ravel())
    chains = np.repeat(members, counts)
    residues = numbering.offsets[chains] + positions
    is_among_confident = np.repeat(~(hits.is_best & with_masked), counts)
    residues[is_among_confident] = numbering.residues(
        chains[is_among_confident], positions[is_among_confident]
    )
    return _Residues(residues, counts, lengths)


def _rotated_targets(hits: Hits, whole: _Residues) -> _Residues:
    """The whole targets of permuted hits, each from the middle of its junction round to there."""
    numbering, junction = hits.targets.numbering, hits.matches["junction"][:, 1]
    starts = numbering.offsets[hits.target]
    cut = numbering.residues(hits.target, junction.sum(axis=1) // 2) - starts
    runs = np.c_[starts + cut, starts].ravel(), np.c_[whole.counts - cut, cut].ravel()
    return whole._replace(residues=concat_ranges(*runs))


class Superpositions(NamedTuple):
    """The best superposition of each of some pairs; all zeros where there is none."""

    aligned: Int32s  # (pairs,) the number of aligned residues
    tm: Float32s  # (pairs,) normalised by the query's length
    rmsd: Float32s  # (pairs,)
    transform: Float32s  # (pairs, 12) three rows of a rotation and a shift, that move the target
    stretch: Int32s  # (pairs, 4) the first and last aligned residue of the query, then the target
    permuted: Int32s  # (pairs,) 1 for a circular permutation, which is superposed in chain order

    @classmethod
    def empty(cls, pairs: int) -> "Superpositions":
        """For pairs of which none is aligned."""
        return cls(
            aligned=np.zeros(pairs, np.int32),
            tm=np.zeros(pairs, np.float32),
            rmsd=np.zeros(pairs, np.float32),
            transform=np.zeros((pairs, 12), np.float32),
            stretch=np.zeros((pairs, 4), np.int32),
            permuted=np.zeros(pairs, np.int32),
        )


def superpose_pairs(
    queries: Index, targets: Index, query: Rows, target: Rows, threads: int | None
) -> Superpositions:
    """Superpose given pairs of members as a search does. Quickest if like queries are adjacent."""
    found, target_tm = Superpositions.empty(len(query)), np.zeros(len(query), np.float32)
    # Within one index, a pair that is also asked for the other way round is superposed once.
    mirrors, originals = np.empty((2, 0), np.int64)
    if queries is targets:
        mirrors, originals = _mirrored_pairs(query, target)

    def of_batch(pairs: Rows) -> None:
        # Indexes of just these members, so that no others are read.
        query_members, in_queries = np.unique(query[pairs], return_inverse=True)
        target_members, in_targets = np.unique(target[pairs], return_inverse=True)
        sides = queries.take(query_members), targets.take(target_members)
        matches, pair = match_pairs(*sides, in_queries, in_targets, -np.inf, 1)
        matches, pair = matches[matches["copy"] == 0], pair[matches["copy"] == 0]
        permute(*sides, matches, 1)
        members = MemberMatches(in_queries, in_queries[pair], in_targets[pair], matches)
        best = HitAlignments.of(Hits.of(*sides, members), 1).superposed
        rows = pairs[pair]
        found.aligned[rows], found.stretch[rows] = best.counts, best.ends.reshape(-1, 4)
        (found.tm[rows], target_tm[rows]), found.rmsd[rows] = best.tm.T, best.rmsd
        found.permuted[rows] = is_permuted(matches)
        found.transform[rows] = best.transform.reshape(-1, 12)

    pairs = np.delete(np.arange(len(query)), mirrors)
    size = min(2 * _BATCH_HITS, max(len(pairs) // thread_count(threads) + 1, _BATCH_SUPERPOSITIONS))
    list(thread_map(of_batch, filter(len, in_runs(pairs, size)), threads))
    for column in (found.aligned, found.rmsd, found.permuted):
        column[mirrors] = column[originals]
    found.tm[mirrors] = target_tm[originals]
    found.stretch[mirrors] = np.roll(found.stretch[originals], 2, axis=1)
    found.transform[mirrors] = inverse(found.transform[originals].reshape(-1, 3, 4)).reshape(-1, 12)
    return found


def _mirrored_pairs(query: Rows, target: Rows) -> tuple[Rows, Rows]:
    """The pairs that are an earlier one the other way round, and those earlier ones."""
    keys = (np.minimum(query, target) << 32) + np.maximum(query, target)
    _, firsts, key = np.unique(keys, return_index=True, return_inverse=True)
    mirrors = np.flatnonzero(query != query[firsts[key]])
    return mirrors, firsts[key[mirrors]]
