"""What a batch teaches, found by aligning it with the network's present residue profiles.

Superposition corrects the alignments of relatives, and so the network teaches itself: no other
aligner is needed. Every array has a fixed size, so that the step is compiled once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.align.pairs import Alignments, align_pairs
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Rows
from foldlex.encoder.encoding import EncodedResidues, content_keys, quantise
from foldlex.encoder.parameters import Scoring
from foldlex.train.batches import MOST_CHAINS, Batch

Array = Any

# The teacher trusts the superposition more, and the profiles less, than a search does.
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
_NO_SEQUENCE = np.zeros((1, 1), np.float32)


class Partners(NamedTuple):
    """Residues that align between relatives, and should have like profiles."""

    cells: Array  # (n, 2)
    weight: Array  # (n,) 0 for padding
    rivals: Array  # (n, n) whether one pair's residue may be set against another's


class Rankings(NamedTuple):
    """Alignments of every two chains, in which relatives should outscore the others."""

    cells: Array  # (cells, 2)
    pair_of_cell: Array  # (cells,) ascending; one past the last pair for padding
    chains: Array  # (pairs, 2); MOST_CHAINS for padding
    slope: Array  # (pairs,) a pair's score is slope · its summed cosines + rest
    rest: Array  # (pairs,)
    related: Array  # (MOST_CHAINS, MOST_CHAINS) weights
    unrelated: Array  # (MOST_CHAINS, MOST_CHAINS) flags


def lessons(
    batch: Batch, vectors: NDArray[np.float32], rng: np.random.Generator
) -> tuple[Partners, Rankings]:
    traces = batch.traces
    encoded = EncodedResidues(
        content_keys(traces), traces.lengths, quantise(vectors), traces.ca, traces.letters
    )
    pairs = np.c_[np.tril_indices(len(traces), -1)][:, ::-1]
    related = batch.folds[pairs[:, 0]] == batch.folds[pairs[:, 1]]
    partners = _partners(batch, encoded, pairs[related], len(vectors) // 3, rng)
    return partners, _rankings(batch, encoded, vectors, pairs, related)


def _align(encoded: EncodedResidues, pairs: Rows, scoring: Scoring) -> tuple[Alignments, Rows]:
    """The alignments, and their path as rows of the batch's residues."""
    found = align_pairs(encoded, encoded, pairs, scoring, _NO_SEQUENCE)
    path = found.path + np.repeat(encoded.offsets[pairs], found.counts, axis=0)
    return found, path.astype(np.int32)


def _partners(
    batch: Batch, encoded: EncodedResidues, pairs: Rows, count: int, rng: np.random.Generator
) -> Partners:
    found, path = _align(encoded, pairs, TEACHER)
    lengths = np.diff(found.offsets)
    pair = np.repeat(np.arange(len(pairs)), lengths)
    shorter = encoded.lengths[pairs].min(axis=1)
    overlap = np.bincount(pair, found.closeness, len(pairs)) / shorter
    trust = np.clip((found.closeness - 0.3) / 0.4, 0, 1) * np.clip(
        (overlap[pair] - 0.3) / 0.15, 0.01, 1
    )
    chance = trust / np.sqrt(lengths[pair])
    usable = np.flatnonzero(chance > 1e-4)
    drawn = usable[np.argsort(rng.exponential(size=len(usable)) / chance[usable])[:count]]
    cells, pair = padded_rows(path[drawn], count), padded_rows(pair[drawn], count, -1)
    fold = np.repeat(batch.folds, batch.traces.lengths)[cells[:, 0]]
    # A residue of a third relative may align just as well, so it is no rival.
    rivals = ((fold[:, None] != fold) & (pair >= 0)) | (pair[:, None] == pair)
    return Partners(cells, (pair >= 0).astype(np.float32), rivals)


def _rankings(
    batch: Batch,
    encoded: EncodedResidues,
    vectors: NDArray[np.float32],
    chains: Rows,
    related: NDArray[np.bool_],
) -> Rankings:
    scoring, most_cells, most_pairs = Scoring(refinements=2), 8 * len(vectors), len(vectors) // 5
    found, path = _align(encoded, chains, scoring)
    scale = batch.traces.lengths[chains].prod(axis=1) ** -0.25
    lengths = np.diff(found.offsets)
    kept = np.lexsort((-found.score * scale, ~related))[:most_pairs]
    kept = kept[np.cumsum(lengths[kept]) <= most_cells]
    cells = path[concat_ranges(found.offsets[kept], lengths[kept])]
    pair = np.repeat(np.arange(len(kept)), lengths[kept])
    cosines = np.einsum("cd,cd->c", vectors[cells[:, 0]], vectors[cells[:, 1]])
    slope = scale[kept] * scoring.weight
    rest = found.score[kept] * scale[kept] - slope * np.bincount(pair, cosines, len(kept))

    one, other = chains[kept].T
    weights, unrelated = np.zeros((2, MOST_CHAINS, MOST_CHAINS), np.float32)
    close = batch.superfamilies[one] == batch.superfamilies[other]
    weights[one, other], unrelated[one, other] = (
        related[kept] * np.where(close, 1, 0.5),
        ~related[kept],
    )
    return Rankings(
        padded_rows(cells, most_cells),
        padded_rows(pair, most_cells, most_pairs),
        padded_rows(chains[kept], most_pairs, MOST_CHAINS),
        padded_rows(slope, most_pairs),
        padded_rows(rest, most_pairs),
        weights + weights.T,
        unrelated + unrelated.T > 0,
    )


def padded_rows(array: np.ndarray, rows: int, fill: int = 0) -> np.ndarray:
    out = np.full((rows, *array.shape[1:]), fill, array.dtype)
    out[: len(array)] = array
    return out
