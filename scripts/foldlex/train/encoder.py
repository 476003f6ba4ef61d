"""Fit the encoder of a search model: its words, its network, and the pooling of spans."""

from dataclasses import replace

import numpy as np
from Bio.Align import substitution_matrices
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from foldlex.accel.dense import aligned
from foldlex.core.amino_acids import AMINO_ACIDS
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Float32s, Offsets, Rows
from foldlex.encoder.contacts import find_contacts
from foldlex.encoder.encoding import network_inputs
from foldlex.encoder.model import Model
from foldlex.encoder.network import COMPILED, Weights, residue_vectors
from foldlex.encoder.pooling import Pooling, max_pool, span_profiles
from foldlex.methods.medoids import clara
from foldlex.methods.nearest import NearestMedoid
from foldlex.train.examples import Examples
from foldlex.train.settings import MIN_STEPS, TrainingSettings

# The words are chosen among this many contact windows, from this many chains.
CODEBOOK_WINDOWS, CODEBOOK_CHAINS = 100_000, 300
CHIMERAS_PER_AXIS = 30  # For each axis of the whitening.
LOOKALIKES_PER_CHAIN = 12
_BATCH_RESIDUES, _BATCH_CHAINS = 2048, 512


def fit_encoder(examples: Examples, settings: TrainingSettings) -> Model:
    """All of a model but its calibration."""
    from foldlex.train.optimiser import fit_network  # Only the worker processes need load JAX.

    rng = np.random.default_rng(settings.seed)
    medoids = _learn_words(examples, settings.words, rng)
    codebook = NearestMedoid(medoids)

    def find_lookalikes(weights: Weights) -> Rows:
        vectors = _all_residue_vectors(examples, codebook, _aligned_weights(weights))
        pooling = _fit_pooling(examples, vectors, settings, rng)
        pooled = max_pool(vectors, pooling.directions, examples.traces.offsets)
        return nearest_of_other_folds(examples, span_profiles(pooled, pooling))

    weights = _aligned_weights(fit_network(examples, codebook, settings, find_lookalikes, rng))
    vectors = _all_residue_vectors(examples, codebook, weights)
    pooling = _fit_pooling(examples, vectors, settings, rng)
    return Model(medoids, weights, pooling, _substitution_table())


def fit_encoder_without(examples: Examples, held_out: Rows, settings: TrainingSettings) -> Model:
    """An encoder that has not seen `held_out`, which is half of the examples.

    It takes half the steps, and so as many passes over its data as the encoder that is kept.
    """
    others = examples.take(np.setdiff1d(np.arange(len(examples)), held_out))
    return fit_encoder(others, replace(settings, steps=max(settings.steps // 2, MIN_STEPS)))


def nearest_of_other_folds(examples: Examples, profiles: NDArray[np.int8]) -> Rows:
    """For each example, those of other folds whose `profiles` are nearest to its own."""
    vectors, nearest = profiles.astype(np.float32), []
    for start in range(0, len(vectors), _BATCH_CHAINS):
        batch = slice(start, start + _BATCH_CHAINS)
        products = vectors[batch] @ vectors.T
        products[examples.folds[batch, None] == examples.folds] = -np.inf
        nearest.append(np.argsort(-products, axis=1, kind="stable")[:, :LOOKALIKES_PER_CHAIN])
    return np.concatenate(nearest)


def _learn_words(examples: Examples, count: int, rng: np.random.Generator) -> Float32s:
    """Medoid contact windows, by CLARA."""
    chains = rng.permutation(len(examples))[:CODEBOOK_CHAINS]
    windows = find_contacts(examples.traces.take(chains)).windows
    windows = windows[rng.permutation(len(windows))[:CODEBOOK_WINDOWS]]
    return windows[clara(windows, count, seed=int(rng.integers(2**31)), threads=1).rows]


def _substitution_table() -> Float32s:
    """BLOSUM62 (Henikoff and Henikoff, 1992), raised so that chance pairs score about nothing.

    A last row and column of zeros stand for the unknown amino acid.
    """
    blosum = substitution_matrices.load("BLOSUM62")
    table = np.array([[blosum[a][b] + 0.5 for b in AMINO_ACIDS] for a in AMINO_ACIDS], np.float32)
    return np.pad(table, (0, 1))


def _aligned_weights(weights: Weights) -> Weights:
    """Copies that are aligned in memory, as the compiled network needs them."""
    return {name: aligned(array) for name, array in weights.items()}


def _all_residue_vectors(examples: Examples, codebook: NearestMedoid, weights: Weights) -> Float32s:
    vectors = []
    for chains in rows_in_groups(examples.traces.lengths, _BATCH_RESIDUES):
        traces = examples.traces.take(chains)
        inputs = network_inputs(traces, find_contacts(traces), codebook)
        vectors.append(residue_vectors(weights, inputs, COMPILED))
    return np.concatenate(vectors)


def _fit_pooling(
    examples: Examples, vectors: Float32s, settings: TrainingSettings, rng: np.random.Generator
) -> Pooling:
    """The directions to project on, and the whitening of the pooled projections.

    Whitening damps the axes along which spans vary most. Among whole chains those axes are the
    common folds themselves, whose members would then no longer look alike. So it is fitted on
    chimeras, which have real local structure but no fold.
    """
    residues, offsets = _chimeras(examples, CHIMERAS_PER_AXIS * settings.whitened, rng)
    vectors = vectors[residues]
    directions = _draw_directions(vectors, settings.directions, rng)
    pooled = max_pool(vectors, directions, offsets)
    mean = pooled.mean(axis=0)
    _, singular_values, axes = randomized_svd(
        pooled - mean, settings.whitened, n_iter=3, random_state=int(rng.integers(2**31))
    )
    # Each axis is shrunk to the spread of the last one.
    damping = (1 - singular_values[-1] / singular_values)[:, None] * axes
    return Pooling(directions, mean, aligned(axes.T), aligned(damping))


def _chimeras(examples: Examples, count: int, rng: np.random.Generator) -> tuple[Rows, Offsets]:
    """The residues of `count` chimeras, end to end. Each is 1 to 5 fragments of 10 to 60."""
    traces, weights = examples.traces, examples.fold_sizes**-0.7
    fragment_counts = rng.integers(1, 6, count)
    chains = rng.choice(len(examples), fragment_counts.sum(), p=weights / weights.sum())
    lengths = np.minimum(rng.integers(10, 61, len(chains)), traces.lengths[chains])
    starts = traces.offsets[chains] + rng.integers(traces.lengths[chains] - lengths + 1)
    return concat_ranges(starts, lengths), offsets_of(lengths)[offsets_of(fragment_counts)]


def _draw_directions(vectors: Float32s, count: int, rng: np.random.Generator) -> Float32s:
    """(depth, count) unit vectors towards sampled residues.

    They are turned away from the axes along which most residues lie, since those tell little.
    """
    variances, axes = np.linalg.eigh(np.cov(vectors[::10].T))
    scales = np.maximum(variances, variances.mean() / 10) ** -1.5
    drawn = vectors[rng.integers(len(vectors), size=count)] @ (axes * scales) @ axes.T
    return aligned(drawn.T / np.linalg.norm(drawn, axis=1))
