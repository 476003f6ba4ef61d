"""Fit the network's weights by gradient descent."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.parallel import progress
from foldlex.encoder.contacts import CHAIN_OFFSETS, FEATURES, find_contacts
from foldlex.encoder.encoding import network_inputs
from foldlex.encoder.network import Array, Inputs, Operations, Weights, residue_vectors
from foldlex.methods.nearest import NearestMedoid
from foldlex.train.batches import MOST_CHAINS, Batches
from foldlex.train.examples import Examples
from foldlex.train.settings import TrainingSettings
from foldlex.train.targets import Partners, Rankings, lessons, padded_rows

LEARNING_RATE = 0.008
WEIGHT_DECAY = 0.05
PARTNER_TEMPERATURE = 0.07
RANKING_TEMPERATURE = 0.35
MIRROR_WEIGHT = 30.0
LOOKALIKES_AT = (0.08, 0.4)  # Shares of the training after which they are found anew.


def _rows(table: Array, rows: Array) -> Array:
    return jnp.asarray(table).at[rows].get(mode="promise_in_bounds")


def _dense(x: Array, weights: Array, bias: Array = 0, relu: bool = False) -> Array:
    return jax.nn.relu(x @ weights + bias) if relu else x @ weights + bias


def _sum_contacts(edges: Array, theirs: Array, own: Array, partners: Array) -> Array:
    messages = edges.reshape(*partners.shape, -1) + _rows(theirs, partners) + own[:, None]
    return jax.nn.relu(messages).sum(axis=1)


DIFFERENTIABLE = Operations(
    jnp,
    _dense,
    lambda x, table, rows: jax.nn.relu(x + _rows(table, rows)),
    _sum_contacts,
    lambda x, taps, along: (_rows(x, along) * taps).sum(axis=1),
)


def initial_weights(settings: TrainingSettings, rng: np.random.Generator) -> dict[str, Any]:
    def matrix(rows: int, columns: int, gain: float = 1) -> NDArray[np.floating]:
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
    """InfoNCE: each residue is to pick its partner out from the rivals, both ways."""
    logits = vectors[partners.cells[:, 0]] @ vectors[partners.cells[:, 1]].T / PARTNER_TEMPERATURE
    odds = jnp.exp(logits) * partners.rivals
    losses = (jnp.log(odds.sum(axis=0)) + jnp.log(odds.sum(axis=1))) / 2 - jnp.diagonal(logits)
    return (partners.weight * losses).mean()


def ranking_loss(vectors: Array, rankings: Rankings) -> Array:
    """How far each pair of relatives is from outscoring its query's best unrelated chains."""
    cosines = (vectors[rankings.cells[:, 0]] * vectors[rankings.cells[:, 1]]).sum(axis=1)
    sums = jax.ops.segment_sum(cosines, rankings.pair_of_cell, len(rankings.rest), True)
    scores = jnp.zeros((MOST_CHAINS, MOST_CHAINS))
    scores = scores.at[*rankings.chains.T].set(sums * rankings.slope + rankings.rest, mode="drop")
    scores = (scores + scores.T) / RANKING_TEMPERATURE
    rival = jax.nn.logsumexp(jnp.where(rankings.unrelated, scores, -30), axis=1, keepdims=True)
    losses = jax.nn.softplus(rival - scores + 1) * rankings.related
    return losses.sum() / jnp.maximum(rankings.related.sum(), 1)


def mirror_loss(vectors: Array, originals: Array) -> Array:
    """Sheets look much the same in a mirror, and no label says that they must not."""
    cosines = (vectors * vectors[originals]).sum(axis=1)
    return MIRROR_WEIGHT * jnp.where(originals >= 0, jax.nn.relu(cosines) ** 2, 0).mean()


def total_loss(vectors: Array, partners: Partners, rankings: Rankings, originals: Array) -> Array:
    losses = partner_loss(vectors, partners) + ranking_loss(vectors, rankings)
    return losses + mirror_loss(vectors, originals)


def fit_network(
    examples: Examples,
    codebook: NearestMedoid,
    settings: TrainingSettings,
    find_lookalikes: Callable[[Weights], NDArray[np.int64]],
    rng: np.random.Generator,
) -> Weights:
    steps, size = settings.steps, settings.batch_residues
    rate = optax.warmup_cosine_decay_schedule(
        0, LEARNING_RATE, steps // 20, steps, LEARNING_RATE / 50
    )
    muon = optax.contrib.muon(
        rate, weight_decay=WEIGHT_DECAY, adam_weight_decay=WEIGHT_DECAY, consistent_rms=0.2
    )
    optimiser = optax.chain(optax.clip_by_global_norm(1), muon)

    # The step is in two halves, because the alignments in between are not JAX's.
    @jax.jit
    def forwards(weights: Weights, inputs: Inputs) -> Any:
        return jax.vjp(lambda some: residue_vectors(some, inputs, DIFFERENTIABLE), weights)

    @jax.jit
    def backwards(weights: Weights, state: Any, vectors: Array, pull: Any, taught: Any) -> Any:
        slopes = jax.grad(total_loss)(vectors, *taught)
        updates, state = optimiser.update(pull(slopes)[0], state, weights)
        return optax.apply_updates(weights, updates), state

    batches, weights = Batches(examples, size, rng), initial_weights(settings, rng)
    state = optimiser.init(weights)
    for step in progress(range(steps), "Training", steps):
        if step in (int(share * steps) for share in LOOKALIKES_AT):
            batches.lookalikes = find_lookalikes(jax.device_get(weights))
        batch = batches.draw()
        inputs = network_inputs(batch.traces, find_contacts(batch.traces), codebook)
        residues = len(batch.traces.ca)
        padded = Inputs(*(padded_rows(array, len(array) // residues * size) for array in inputs))
        vectors, pull = forwards(weights, padded)
        taught = *lessons(batch, np.asarray(vectors), rng), padded_rows(batch.originals, size, -1)
        weights, state = backwards(weights, state, vectors, pull, taught)
    return jax.device_get(weights)
