"""Fit the network's weights by gradient descent: its operations in JAX, the losses and the loop."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.parallel import progress
from foldlex.core.types import Floats, Rows
from foldlex.encoder.contacts import CHAIN_OFFSETS, FEATURES, find_contacts
from foldlex.encoder.encoding import network_inputs
from foldlex.encoder.network import Array, Inputs, Operations, Weights, residue_vectors
from foldlex.methods.nearest import NearestMedoid
from foldlex.train.examples import MAX_CHAINS, BatchSampler, Examples
from foldlex.train.settings import TrainingSettings
from foldlex.train.targets import Partners, Rankings, Targets, batch_targets, padded_rows

LEARNING_RATE = 0.008
WEIGHT_DECAY = 0.05
PARTNER_TEMPERATURE = 0.07
RANKING_TEMPERATURE = 0.35
MIRROR_WEIGHT = 30.0
LOOKALIKES_AT = (0.08, 0.4)  # After these shares of the steps, lookalikes are found anew.


def _take(table: Array, rows: Array) -> Array:
    return jnp.asarray(table).at[rows].get(mode="promise_in_bounds")


def _dense(x: Array, weights: Array, bias: Array = 0, relu: bool = False) -> Array:
    return jax.nn.relu(x @ weights + bias) if relu else x @ weights + bias


def _add_rows(x: Array, table: Array, rows: Array) -> Array:
    return jax.nn.relu(x + _take(table, rows))


def _sum_contacts(edges: Array, senders: Array, receivers: Array, partners: Array) -> Array:
    messages = edges.reshape(*partners.shape, -1) + _take(senders, partners) + receivers[:, None]
    return jax.nn.relu(messages).sum(axis=1)


def _sum_along(x: Array, taps: Array, along: Array) -> Array:
    return (_take(x, along) * taps).sum(axis=1)


# The twin of `encoder.network.COMPILED`.
DIFFERENTIABLE = Operations(jnp, _dense, _add_rows, _sum_contacts, _sum_along)


def initial_weights(settings: TrainingSettings, rng: np.random.Generator) -> Weights:
    """Random weights of the sizes in `settings`, by the names that `residue_vectors` uses."""

    def matrix(rows: int, columns: int, gain: float = 1) -> Floats:
        return rng.normal(0, gain * rows**-0.5, (rows, columns))

    width, edge = settings.width, settings.edge_width
    weights = {
        "contact": matrix(FEATURES, 2 * edge),
        "words": np.zeros((settings.words, 2 * edge)),
        "edge": matrix(2 * edge, edge),
        "edge_bias": np.zeros(edge),
        "amino_acids": matrix(UNKNOWN + 1, width, 0.5),
        "self": matrix(2 * edge, width),
        "out": matrix(width, settings.depth),
        "out_bias": np.zeros(settings.depth),
    }
    for layer in range(settings.layers):
        weights |= {
            f"theirs{layer}": matrix(width, edge),
            f"theirs_bias{layer}": np.full(edge, 0.5),
            f"own{layer}": matrix(width, edge),
            f"taps{layer}": matrix(len(CHAIN_OFFSETS), width),
            f"widen{layer}": matrix(width + edge, 2 * width),
            f"widen_bias{layer}": np.zeros(2 * width),
            f"narrow{layer}": matrix(2 * width, width, 0.5),
        }
    return {name: array.astype(np.float32) for name, array in weights.items()}


def partner_loss(vectors: Array, partners: Partners) -> Array:
    """InfoNCE: each residue is to pick its aligned partner out from the negatives, both ways."""
    first, second = vectors[partners.residues[:, 0]], vectors[partners.residues[:, 1]]
    logits = first @ second.T / PARTNER_TEMPERATURE
    odds = jnp.exp(logits) * partners.contrasted
    losses = (jnp.log(odds.sum(axis=0)) + jnp.log(odds.sum(axis=1))) / 2 - jnp.diagonal(logits)
    return (partners.weight * losses).mean()


def ranking_loss(vectors: Array, rankings: Rankings) -> Array:
    """A soft hinge: each chain's relatives are to outscore its best unrelated chains."""
    cosines = (vectors[rankings.cells[:, 0]] * vectors[rankings.cells[:, 1]]).sum(axis=1)
    sums = jax.ops.segment_sum(
        cosines, rankings.pair_of_cell, len(rankings.slope), indices_are_sorted=True
    )
    # The padding's chains are out of range, and so are dropped.
    scores = jnp.zeros((MAX_CHAINS, MAX_CHAINS))
    one, other = rankings.chains.T
    scores = scores.at[one, other].set(sums * rankings.slope + rankings.intercept, mode="drop")
    scores = (scores + scores.T) / RANKING_TEMPERATURE
    unrelated_scores = jnp.where(rankings.unrelated, scores, -30)  # As good as minus infinity.
    best_unrelated = jax.nn.logsumexp(unrelated_scores, axis=1, keepdims=True)
    losses = jax.nn.softplus(best_unrelated - scores + 1) * rankings.related
    return losses.sum() / jnp.maximum(rankings.related.sum(), 1)


def mirror_loss(vectors: Array, originals: Array) -> Array:
    """A penalty for each residue whose vector is like that of its mirror image.

    Sheets look much the same in a mirror, and no label says that they must be told apart.
    """
    cosines = (vectors * vectors[originals]).sum(axis=1)
    return MIRROR_WEIGHT * jnp.where(originals >= 0, jax.nn.relu(cosines) ** 2, 0).mean()


def total_loss(vectors: Array, targets: Targets) -> Array:
    """The sum of the three losses, for a batch's residue vectors (residues, depth)."""
    return (
        partner_loss(vectors, targets.partners)
        + ranking_loss(vectors, targets.rankings)
        + mirror_loss(vectors, targets.originals)
    )


def fit_network(
    examples: Examples,
    codebook: NearestMedoid,
    settings: TrainingSettings,
    find_lookalikes: Callable[[Weights], Rows],
    rng: np.random.Generator,
) -> Weights:
    """The network's weights after `settings.steps` steps of the Muon optimiser.

    `find_lookalikes` gives each example's nearest examples of other folds, by the weights so far.
    """
    steps = settings.steps
    rate = optax.warmup_cosine_decay_schedule(
        0, LEARNING_RATE, steps // 20, steps, LEARNING_RATE / 50
    )
    muon = optax.contrib.muon(
        rate, weight_decay=WEIGHT_DECAY, adam_weight_decay=WEIGHT_DECAY, consistent_rms=0.2
    )
    optimiser = optax.chain(optax.clip_by_global_norm(1), muon)

    # A step is compiled in two halves, because the alignments between them are made outside JAX.
    @jax.jit
    def forward(weights: Weights, inputs: Inputs) -> Any:
        return jax.vjp(lambda w: residue_vectors(w, inputs, DIFFERENTIABLE), weights)

    @jax.jit
    def backward(
        weights: Weights, state: Any, vectors: Array, pullback: Any, targets: Targets
    ) -> Any:
        (gradient,) = pullback(jax.grad(total_loss)(vectors, targets))
        updates, state = optimiser.update(gradient, state, weights)
        return optax.apply_updates(weights, updates), state

    sampler = BatchSampler(examples, settings.batch_residues, rng)
    weights = initial_weights(settings, rng)
    state = optimiser.init(weights)
    lookalike_steps = {int(share * steps) for share in LOOKALIKES_AT}
    for step in progress(range(steps), "Training", steps):
        if step in lookalike_steps:
            sampler.lookalikes = find_lookalikes(jax.device_get(weights))
        batch = sampler.draw()
        inputs = network_inputs(batch.traces, find_contacts(batch.traces), codebook)
        vectors, pullback = forward(weights, _padded(inputs, settings.batch_residues))
        targets = batch_targets(batch, np.asarray(vectors), rng)
        weights, state = backward(weights, state, vectors, pullback, targets)
    return jax.device_get(weights)


def _padded(inputs: Inputs, residues: int) -> Inputs:
    """`inputs` for this many residues. Each array has a fixed number of rows for a residue."""
    present = len(inputs.amino_acids)
    return Inputs(*(padded_rows(array, len(array) // present * residues) for array in inputs))
