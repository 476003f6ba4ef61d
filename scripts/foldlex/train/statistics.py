"""The parts of a model that come from the data without gradients: words and whitening."""

import numpy as np
from Bio.Align import substitution_matrices
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from foldlex.accel.dense import aligned
from foldlex.core.amino_acids import AMINO_ACIDS
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Float32s
from foldlex.encoder.contacts import find_contacts
from foldlex.encoder.encoding import network_inputs
from foldlex.encoder.network import COMPILED, Weights, residue_vectors
from foldlex.encoder.pooling import Pooling, max_pool
from foldlex.methods.medoids import clara
from foldlex.methods.nearest import NearestMedoid
from foldlex.train.examples import Examples
from foldlex.train.settings import TrainingSettings

CODEBOOK_CHAINS = 300
CODEBOOK_WINDOWS = 100_000
CHIMERAS_A_COMPONENT = 30


def learn_words(examples: Examples, count: int, rng: np.random.Generator) -> Float32s:
    """Medoid contact windows, by CLARA."""
    chains = rng.permutation(len(examples))[:CODEBOOK_CHAINS]
    windows = find_contacts(examples.traces.take(chains)).windows
    windows = windows[rng.permutation(len(windows))[:CODEBOOK_WINDOWS]]
    return windows[clara(windows, count, seed=int(rng.integers(2**31)), threads=1).rows]


def substitution_table() -> Float32s:
    """BLOSUM62 (Henikoff and Henikoff, 1992), raised so that chance pairs score about nothing."""
    blosum = substitution_matrices.load("BLOSUM62")
    table = np.array([[blosum[a][b] + 0.5 for b in AMINO_ACIDS] for a in AMINO_ACIDS], np.float32)
    return np.pad(table, (0, 1))


def all_residue_vectors(examples: Examples, codebook: NearestMedoid, weights: Weights) -> Float32s:
    parts = []
    for chains in rows_in_groups(examples.traces.lengths, 2048):
        traces = examples.traces.take(chains)
        inputs = network_inputs(traces, find_contacts(traces), codebook)
        parts.append(residue_vectors(weights, inputs, COMPILED))
    return np.concatenate(parts)


def reach_of_runs(vectors: Float32s, directions: Float32s, offsets: NDArray[np.int64]) -> Float32s:
    pieces = np.c_[: len(offsets) - 1, 1 : len(offsets)]
    return max_pool(vectors, directions, offsets.astype(np.int32), pieces)


def fit_pooling(
    examples: Examples, vectors: Float32s, settings: TrainingSettings, rng: np.random.Generator
) -> Pooling:
    """Directions towards sampled residues, and a whitening fitted on chimeras of fragments.

    Whitening on whole chains would take the common folds for noise, and hide their members from
    one another.
    """
    traces, weights = examples.traces, examples.group_sizes(0) ** -0.7
    counts = rng.integers(1, 6, CHIMERAS_A_COMPONENT * settings.whitened)
    chains = rng.choice(len(examples), counts.sum(), p=weights / weights.sum())
    lengths = np.minimum(rng.integers(10, 61, len(chains)), traces.lengths[chains])
    starts = traces.offsets[chains] + rng.integers(traces.lengths[chains] - lengths + 1)
    edges = offsets_of(lengths)[offsets_of(counts)]
    fragments = vectors[concat_ranges(starts, lengths)]
    directions = _directions(fragments, settings.directions, rng)
    reach = reach_of_runs(fragments, directions, edges)

    mean = reach.mean(axis=0)
    seed = int(rng.integers(2**31))
    _, spread, axes = randomized_svd(reach - mean, settings.whitened, n_iter=3, random_state=seed)
    damping = (1 - spread[-1] / spread)[:, None] * axes
    return Pooling(directions, mean, aligned(axes.T), aligned(damping))


def _directions(vectors: Float32s, count: int, rng: np.random.Generator) -> Float32s:
    """Turned away from the axes along which most residues lie, which tell little."""
    variances, axes = np.linalg.eigh(np.cov(vectors[::10].T))
    scales = np.maximum(variances, variances.mean() / 10) ** -1.5
    drawn = vectors[rng.integers(len(vectors), size=count)] @ (axes * scales) @ axes.T
    return aligned(drawn.T / np.linalg.norm(drawn, axis=1))


def nearest_of_other_folds(
    examples: Examples, profiles: NDArray[np.int8], count: int = 12
) -> NDArray[np.int64]:
    vectors, nearest = profiles.astype(np.float32), []
    for first in range(0, len(vectors), 512):
        likeness = vectors[first : first + 512] @ vectors.T
        likeness[examples.folds[first : first + 512, None] == examples.folds] = -np.inf
        nearest.append(np.argsort(-likeness, axis=1, kind="stable")[:, :count])
    return np.concatenate(nearest)
