"""Representatives that every member matches, found without aligning every pair."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.byte_products import ByteColumns
from foldlex.align.measures import measure_alignments
from foldlex.align.pairs import align_pairs
from foldlex.cluster.chains import Chains
from foldlex.cluster.levels import Level
from foldlex.cluster.settings import REDUNDANCY
from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.ragged import counts_of, offsets_of
from foldlex.core.types import Float32s, Rows
from foldlex.encoder.encoding import EncodedResidues

TRIES = 16  # A chain is aligned with this many representatives at most, the likest first.
COVERED_WITHIN = 8.0  # Å between aligned residues, once superposed.
CHAINS_A_TASK, _BATCH, _COPIED = 64, 256, 2048


class Matcher:
    """Whole chains against one another: some items of each of `parts`, numbered in turn."""

    def __init__(self, parts: Sequence[tuple[Chains, Rows]], limits: tuple[float, float]) -> None:
        self.model, self.limits = parts[0][0].index.model, np.array(limits)
        self.lengths = np.concatenate([chains.lengths[items] for chains, items in parts])
        like, total = parts[0][0].index.encodings.shards[0].chains, self.lengths.sum()
        self.residues = residues = EncodedResidues(
            keys=np.concatenate(
                [chains.index.keys[chains.members[items]] for chains, items in parts]
            ),
            lengths=self.lengths,
            vectors=np.empty((total, like.vectors.shape[1]), np.int8),
            ca=np.empty((total, 3), np.float32),
            amino_acids=np.empty(total, np.uint8),
        )
        self.profiles = np.empty((len(self.lengths), like.profiles.shape[1]), np.int8)
        self.norms, first = np.empty(len(self.lengths), np.float32), 0
        # A little at a time, so that the encodings are in memory only once.
        for block in (c.encodings(some) for c, items in parts for some in in_runs(items, _COPIED)):
            wholes, stop = block.span_offsets[:-1], first + len(block)
            self.profiles[first:stop] = block.profiles[wholes]
            self.norms[first:stop] = block.profile_norms[wholes]
            rows = slice(residues.offsets[first], residues.offsets[stop])
            residues.vectors[rows], residues.ca[rows] = block.vectors, block.ca
            residues.amino_acids[rows] = block.amino_acids
            first = stop

    def likeness(self, items: Rows, others: Rows) -> Float32s:
        """Cosines, or -1 where a search would not align the pair or the lengths rule it out."""
        products = ByteColumns(self.profiles[items]).products(self.profiles, others).T
        cosines = products / np.outer(self.norms[items], self.norms[others])
        ratio = self.lengths[items, None] / self.lengths[others]
        possible = np.minimum(ratio, 1 / ratio) >= self.limits.max()
        return np.where(possible & (cosines > self.model.ranking.min_cosine), cosines, -1)

    def measure(self, items: Rows, others: Rows, every: bool = False) -> NDArray[np.float64]:
        """(pairs, 2) the TM-score and the coverage, each for the longer chain.

        The TM-score costs more than the alignment, so unless `every` pair needs one, it is left
        at 0 where the coverage fails.
        """
        residues, scoring, pairs = self.residues, self.model.scoring, np.c_[items, others]
        found = align_pairs(residues, residues, pairs, scoring, self.model.substitution)
        longer = np.maximum(self.lengths[items], self.lengths[others])
        near = found.closeness >= 1 / (1 + (COVERED_WITHIN / scoring.radius) ** 2)
        measures = np.c_[np.zeros(len(items)), counts_of(near, found.offsets) / longer]
        rows, counts = every | (measures[:, 1] >= self.limits[1]), np.diff(found.offsets)
        cells = found.path + np.repeat(residues.offsets[pairs], counts, axis=0)
        moving, fixed = (residues.ca[side] for side in cells[np.repeat(rows, counts)].T)
        lengths = np.c_[longer, longer][rows]
        agreement = measure_alignments(fixed, moving, offsets_of(counts[rows]), lengths)
        measures[rows, 0] = agreement.tm[:, 0].clip(max=1)
        return measures

    def meets(self, measures: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (measures[:, 0] >= self.limits[0]) & (measures[:, 1] >= self.limits[1])

    def place(self, items: Rows, chosen: Rows) -> tuple[Rows, np.ndarray, Float32s]:
        """Which of `chosen` each item matches, or -1; the measures; and the cosines tried."""
        cosines = np.pad(self.likeness(items, chosen), ((0, 0), (0, 1)), constant_values=-1)
        place, measures = np.full(len(items), -1), np.full((len(items), 2), np.nan)
        tried, rows = np.full((len(items), TRIES), -1, np.float32), np.arange(len(items))
        for attempt in range(TRIES):
            best = cosines[rows].argmax(axis=1)
            tried[rows, attempt], cosines[rows, best] = cosines[rows, best], -1
            rows, best = (x[tried[rows, attempt] > -1] for x in (rows, best))
            found = self.measure(items[rows], chosen[best])
            met = self.meets(found)
            place[rows[met]], measures[rows[met]], rows = best[met], found[met], rows[~met]
            if not len(rows):
                break
        return place, measures, tried

    def improve(
        self, items: Rows, chosen: Rows, place: Rows, measures: np.ndarray, threads: int | None
    ) -> tuple[Rows, Float32s]:
        """Align each item with its likest other representative, and move it if that is better.

        Changes `place` and `measures`, and returns the runner-up and its TM-score.
        """
        runner_up, next_score = np.full(len(items), -1), np.full(len(items), np.nan, np.float32)

        def improve_some(rows: Rows) -> None:
            cosines = self.likeness(items[rows], chosen)
            cosines[np.arange(len(chosen)) == place[rows, None]] = -1
            rows, other = (x[cosines.max(axis=1) > -1] for x in (rows, cosines.argmax(axis=1)))
            found = self.measure(items[rows], chosen[other], every=True)
            better = self.meets(found) & (found[:, 0] > measures[rows, 0])
            runner_up[rows] = np.where(better, place[rows], other)
            next_score[rows] = np.where(better, measures[rows, 0], found[:, 0])
            place[rows[better]], measures[rows[better]] = other[better], found[better]

        list(thread_map(improve_some, in_runs(np.arange(len(items)), CHAINS_A_TASK), threads))
        return runner_up, next_score


def representative_level(chains: Chains, limits: tuple[float, float], threads: int | None) -> Level:
    """Longest first, each chain joins a representative that it matches, or becomes one."""
    matcher, count = Matcher([(chains, np.arange(len(chains)))], limits), len(chains)
    place, measures = np.full(count, -1), np.ones((count, 2))
    chosen, known = np.empty(count, np.int64), 0

    def against_earlier(items: Rows) -> tuple[Rows, np.ndarray, Float32s]:
        return matcher.place(items, chosen[:known])

    batches = in_runs(np.argsort(-chains.lengths, kind="stable"), _BATCH)
    for batch in progress(batches, "Choosing representatives"):
        parts = zip(
            *thread_map(against_earlier, in_runs(batch, CHAINS_A_TASK), threads), strict=True
        )
        place[batch], measures[batch], tried = map(np.concatenate, parts)
        left, tried = batch[place[batch] < 0], tried[place[batch] < 0]
        cosines = matcher.likeness(left, left)
        for row, item in enumerate(left):
            if place[item] >= 0:
                continue
            place[item], measures[item] = known, 1
            chosen[known] = item
            # The rest of the batch try it if it is among the likest that they have seen.
            rows = np.flatnonzero((place[left] < 0) & (cosines[row] > tried.min(axis=1)))
            if len(rows):
                tried[rows, tried[rows].argmin(axis=1)] = cosines[row, rows]
                found = matcher.measure(left[rows], np.full(len(rows), item))
                met = matcher.meets(found)
                place[left[rows[met]]], measures[left[rows[met]]] = known, found[met]
            known += 1

    items, chosen = np.arange(count), chosen[:known]
    following = matcher.improve(items, chosen, place, measures, threads)
    tm, coverage = measures.T
    return Level(REDUNDANCY, items, place, tm, *following, chosen, {"coverage": coverage})
