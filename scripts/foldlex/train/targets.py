"""The training targets of a batch, found by aligning it with the network's present vectors.

Superposition corrects the alignments of relatives, and so the network teaches itself: no other
aligner is needed. Every array is padded to a fixed size, so that JAX compiles the step once.
"""

from typing import NamedTuple

import numpy as np

from foldlex.align.pairs import Alignments, align_pairs
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Float32s, Int32s, Mask, Rows
from foldlex.encoder.encoding import EncodedResidues, content_keys, quantise
from foldlex.encoder.network import Array
from foldlex.encoder.parameters import Scoring
from foldlex.train.examples import MAX_CHAINS, Batch

# The teacher trusts the superposition more, and the residue vectors less, than a search does.
TEACHER = Scoring(
    shift=0.2,
    gap_open=0.9,
    gap_extend=0.07,
    weight=0.4,
    radius=3.5,
    refined_shift=0.25,
    refined_gap_open=0.6,
    refined_gap_extend=0.03,
    refinements=3,
    min_gain=0.0,
    hopeless=0.0,
    fit_rounds=8,
)
RANKING_SCORING = Scoring(refinements=2)
_NO_SUBSTITUTION = np.zeros((1, 1), np.float32)  # Amino acids do not count in these alignments.


class Partners(NamedTuple):
    """Pairs of residues that align between relatives, and so should have similar vectors."""

    residues: Array  # (n, 2) rows of the batch
    weight: Array  # (n,) 1, or 0 for padding
    contrasted: Array  # (n, n) whether one pair's residues enter the other's softmax


class Rankings(NamedTuple):
    """Alignments between the batch's chains, in which relatives should outscore the others.

    With its path held fixed, an alignment's score is linear in the cosines of its residues'
    vectors, and can be differentiated: it is ``slope * sum(cosines) + intercept``.
    """

    cells: Array  # (cells, 2) aligned rows of the batch
    pair_of_cell: Array  # (cells,) ascending; one past the last pair for padding
    chains: Array  # (pairs, 2); MAX_CHAINS for padding
    slope: Array  # (pairs,)
    intercept: Array  # (pairs,)
    related: Array  # (MAX_CHAINS, MAX_CHAINS) the weight of each pair of relatives, or 0
    unrelated: Array  # (MAX_CHAINS, MAX_CHAINS) whether a pair is of different folds


class Targets(NamedTuple):
    """What each of the three losses needs."""

    partners: Partners
    rankings: Rankings
    originals: Array  # (residues,) the residue that each is the mirror image of, or -1


def batch_targets(batch: Batch, vectors: Float32s, rng: np.random.Generator) -> Targets:
    """The targets of `batch`, whose residues now have these (padded) `vectors`."""
    traces = batch.traces
    encoded = EncodedResidues(
        content_keys(traces), traces.lengths, quantise(vectors), traces.ca, traces.letters
    )
    later, earlier = np.tril_indices(len(traces), -1)
    pairs = np.column_stack([earlier, later])
    related = batch.folds[earlier] == batch.folds[later]
    return Targets(
        _partners(batch, encoded, pairs[related], len(vectors) // 3, rng),
        _rankings(batch, encoded, vectors, pairs, related),
        padded_rows(batch.originals, len(vectors), -1),
    )


def padded_rows(array: np.ndarray, rows: int, fill: int = 0) -> np.ndarray:
    """`array`, lengthened to this many rows with `fill`."""
    padded = np.full((rows, *array.shape[1:]), fill, array.dtype)
    padded[: len(array)] = array
    return padded


def _align(encoded: EncodedResidues, pairs: Rows, scoring: Scoring) -> tuple[Alignments, Int32s]:
    """The alignments, and their path as rows of the batch's residues."""
    alignments = align_pairs(encoded, encoded, pairs, scoring, _NO_SUBSTITUTION)
    path = alignments.path + np.repeat(encoded.offsets[pairs], alignments.counts, axis=0)
    return alignments, path.astype(np.int32)


def _partners(
    batch: Batch, encoded: EncodedResidues, pairs: Rows, count: int, rng: np.random.Generator
) -> Partners:
    """A sample of `count` aligned pairs of residues, from these `pairs` of relatives."""
    alignments, path = _align(encoded, pairs, TEACHER)
    pair = np.repeat(np.arange(len(pairs)), alignments.counts)
    # Two residues are trusted if they superpose closely, in chains that superpose well overall.
    shorter = encoded.lengths[pairs].min(axis=1)
    overlap = np.bincount(pair, alignments.closeness, len(pairs)) / shorter
    residue_trust = np.clip((alignments.closeness - 0.3) / 0.4, 0, 1)
    chain_trust = np.clip((overlap - 0.3) / 0.15, 0.01, 1)
    weights = residue_trust * chain_trust[pair] / np.sqrt(alignments.counts[pair])
    # Weighted sampling without replacement: the first to finish in a race of exponentials.
    usable = np.flatnonzero(weights > 1e-4)
    drawn = usable[np.argsort(rng.exponential(size=len(usable)) / weights[usable])[:count]]

    residues, pair = padded_rows(path[drawn], count), padded_rows(pair[drawn], count, -1)
    is_real = pair >= 0
    fold = np.repeat(batch.folds, batch.traces.lengths)[residues[:, 0]]
    # A residue of a third relative may align just as well, so only other folds and the same
    # alignment give negatives.
    contrasted = ((fold[:, None] != fold) & is_real) | (pair[:, None] == pair)
    return Partners(residues, is_real.astype(np.float32), contrasted)


def _rankings(
    batch: Batch, encoded: EncodedResidues, vectors: Float32s, pairs: Rows, related: Mask
) -> Rankings:
    """As many of `pairs` as there is room for: relatives first, and then the highest scores."""
    max_cells, max_pairs = 8 * len(vectors), len(vectors) // 5
    alignments, path = _align(encoded, pairs, RANKING_SCORING)
    scale = batch.traces.lengths[pairs].prod(axis=1) ** -0.25  # Longer chains score more by chance.
    scores = alignments.score * scale
    kept = np.lexsort((-scores, ~related))[:max_pairs]
    kept = kept[np.cumsum(alignments.counts[kept]) <= max_cells]

    counts = alignments.counts[kept]
    cells = path[concat_ranges(alignments.offsets[kept], counts)]
    pair_of_cell = np.repeat(np.arange(len(kept)), counts)
    cosines = np.einsum("cd,cd->c", vectors[cells[:, 0]], vectors[cells[:, 1]])
    slope = scale[kept] * RANKING_SCORING.weight
    intercept = scores[kept] - slope * np.bincount(pair_of_cell, cosines, len(kept))

    one, other = pairs[kept].T
    relative_weight = np.where(batch.superfamilies[one] == batch.superfamilies[other], 1, 0.5)
    weights = np.zeros((MAX_CHAINS, MAX_CHAINS), np.float32)
    weights[one, other] = weights[other, one] = np.where(related[kept], relative_weight, 0)
    unrelated = np.zeros((MAX_CHAINS, MAX_CHAINS), bool)
    unrelated[one, other] = unrelated[other, one] = ~related[kept]
    return Rankings(
        padded_rows(cells, max_cells),
        padded_rows(pair_of_cell, max_cells, max_pairs),
        padded_rows(pairs[kept], max_pairs, MAX_CHAINS),
        padded_rows(slope, max_pairs),
        padded_rows(intercept, max_pairs),
        weights,
        unrelated,
    )
