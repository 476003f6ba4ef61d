"""Fit each kind of network by gradient descent, with JAX."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.random import Generator

from foldlex.accel.dense import aligned
from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.parallel import progress
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.sequences.topology import grammar
from foldlex.sequences.topology.grammar import COLUMNS, ENTER, HELIX, INSIDE, LEAVE, LOOP, OUTSIDE
from foldlex.sequences.topology.network import (
    BARREL_COLUMNS,
    BUMPS,
    HEAD_OUTPUTS,
    PADDING,
    STRIDE,
    Array,
    Member,
    Network,
    Packed,
    dilation,
    member_scores,
    site_scores,
)
from foldlex.sequences.topology.training.chemistry import properties
from foldlex.sequences.topology.training.sampling import (
    PIECES,
    RULED_OUT,
    BarrelBatch,
    MemberBatch,
    Sampler,
    SignalBatch,
)

LEARNING_RATE = 6e-3
MARGIN = 4.0
MEMBER_DECAY, SIGNAL_DECAY, BARREL_DECAY = 0.4, 0.3, 1.0


class Shape(NamedTuple):
    """The size of a network."""

    stride: int
    embedding: int
    channels: int
    layers: int
    outputs: int


SCREEN = Shape(STRIDE, 8, 16, 5, STRIDE * COLUMNS)
CHAIN = Shape(STRIDE, 12, 32, 7, STRIDE * COLUMNS)
TERMINUS = Shape(1, 16, 16, 5, HEAD_OUTPUTS)
SIGNAL = Shape(1, 20, 32, 6, HEAD_OUTPUTS)
BARREL = Shape(STRIDE, 8, 16, 6, STRIDE * BARREL_COLUMNS)


class Run(NamedTuple):
    """What one network is trained with."""

    sampler: Sampler
    indexing: Rows  # The symbol of each amino acid. Those with one symbol stay alike.
    steps: int
    rng: Generator


Tree = Any  # A `Network` or a `Member`, or something of the same structure.


def jax_forward(network: Network, codes: Array, owners: Array, pooling: Array = None) -> Array:
    """`network.forward` for JAX. `pooling` is a matrix that the embedding is multiplied by."""
    embedding = network.embedding if pooling is None else pooling @ network.embedding
    x = (jax.nn.one_hot(codes, PADDING) @ embedding).reshape(len(owners), -1)
    for layer, weights in enumerate(network.weights[:-1]):
        distance = dilation(layer)
        padded = jnp.pad(x, ((distance, distance), (0, 0)))
        padded_owners = jnp.pad(owners, distance, constant_values=-1)
        before, after = (
            padded[at : at + len(x)] * (padded_owners[at : at + len(x)] == owners)[:, None]
            for at in (0, 2 * distance)
        )
        y = jax.nn.relu(jnp.concatenate([before, x, after], 1) @ weights + network.biases[layer])
        x = x + y if layer else y
    return x @ network.weights[-1] + network.biases[-1]


def fit_member(run: Run, shape: Shape) -> Member:
    """Train a chain network of this shape and a terminus network together, through the grammar."""
    pooling = _pooling(run.indexing)

    def gradient(member: Member) -> Member:
        batch = run.sampler.member_batch(run.rng)
        (chain, sites), backward = _member_forward(member, pooling, *batch.packed[:3])
        return _apply(backward, _margin_gradient(np.asarray(chain), np.asarray(sites), batch))

    initial = Member(_initial(shape, 0, run.rng), _initial(TERMINUS, 1, run.rng))
    fitted = _descend(initial, gradient, run.steps, MEMBER_DECAY)
    return Member(*(_finished(network, pooling) for network in fitted))


def fit_signal_network(run: Run) -> Network:
    """Train one softmax over every type and length of signal peptide, and none."""
    pooling = _pooling(run.indexing)

    def gradient(network: Network) -> Network:
        return _signal_gradient(network, pooling, run.sampler.signal_batch(run.rng))

    initial = _initial(SIGNAL, run.sampler.signal_types, run.rng)
    return _finished(_descend(initial, gradient, run.steps, SIGNAL_DECAY), pooling)


def fit_barrel_network(run: Run) -> Network:
    """Train to tell, for each residue, whether it is in a barrel, in a strand, and outside."""
    pooling = _pooling(run.indexing)

    def gradient(network: Network) -> Network:
        return _barrel_gradient(network, pooling, run.sampler.barrel_batch(run.rng))

    initial = _initial(BARREL, 0, run.rng)
    return _finished(_descend(initial, gradient, run.steps, BARREL_DECAY), pooling)


# A member's gradient comes in two halves, between which the grammar runs in numba.
@jax.jit
def _member_forward(member: Member, pooling: Array, *arrays: Array) -> Any:
    packed, run = Packed._make([*arrays, None, None]), partial(jax_forward, pooling=pooling)
    return jax.vjp(lambda free: member_scores(free, packed, run), member)


@jax.jit
def _apply(backward: Callable, score_gradient: tuple[Array, Array]) -> Member:
    return backward(score_gradient)[0]


def _margin_gradient(chain: Array, sites: Array, batch: MemberBatch) -> tuple[Array, Array]:
    """That of the softmax-margin loss: the parts expected without the labels, less those with."""
    weights, sites = grammar.exponentiate(chain, sites)

    def expected(added: Array, added_to_sites: Array) -> tuple[Array, ...]:
        spans = grammar.USUAL_LENGTHS, batch.packed.starts, batch.packed.stops
        return grammar.posteriors(weights * np.exp(added), sites * np.exp(added_to_sites), *spans)

    free = expected(*(MARGIN * part for part in _margins(batch.penalties, batch.site_penalties)))
    held = expected(batch.penalties, batch.site_penalties)
    return (free[0] - held[0]) / PIECES, (free[1] - held[1]).astype(np.float32) / PIECES


def _margins(penalties: Float32s, site_penalties: Float64s) -> tuple[Float32s, Float64s]:
    """A head start for wrong topologies: about 1 for each helix or signal peptide that they add
    or miss. It makes training care for their number, which the likelihood alone does not.
    """
    margins = np.zeros_like(penalties)
    no_helix = penalties[:, [HELIX]] == RULED_OUT
    no_loop = np.maximum(penalties[:, [INSIDE]], penalties[:, [OUTSIDE]]) == RULED_OUT
    margins[:, ENTER:LEAVE] = no_helix
    margins[:, LOOP:HELIX] = no_loop / 16  # About so many residues of either are beyond doubt.
    return margins, (site_penalties < 0).astype(float)


@jax.jit
@jax.grad
def _signal_gradient(network: Network, pooling: Array, batch: SignalBatch) -> Array:
    scores = site_scores(network, batch.heads, partial(jax_forward, pooling=pooling))
    logits = jnp.pad(scores.reshape(len(scores), -1), ((0, 0), (0, 1)))  # "None" scores 0.
    possible, correct = (
        jax.nn.logsumexp(jnp.where(mask, logits, -1e4), axis=1)
        for mask in (batch.possible, batch.correct)
    )
    # A signal peptide without its type's motif is no example.
    return ((possible - correct) * batch.correct.any(axis=1)).mean()


@jax.jit
@jax.grad
def _barrel_gradient(network: Network, pooling: Array, batch: BarrelBatch) -> Array:
    logits = jax_forward(network, batch.codes, batch.owners, pooling).reshape(-1, BARREL_COLUMNS)
    losses = optax.sigmoid_binary_cross_entropy(logits, jnp.nan_to_num(batch.targets))
    return (losses * jnp.isfinite(batch.targets)).sum(axis=1).mean()


def _descend(parameters: Tree, gradient: Callable[[Tree], Tree], steps: int, decay: float) -> Tree:
    """The running average of the parameters over `steps` of descent."""
    optimiser, update = _optimiser(steps, decay)
    state, average = optimiser.init(parameters), parameters
    for _ in progress(range(steps), "training", steps):
        parameters, state, average = update(parameters, state, average, gradient(parameters))
    return average


@cache
def _optimiser(steps: int, decay: float) -> tuple[Any, Callable]:
    """Muon for the convolutions' weights and Adam for the rest, and its compiled step."""

    def convolutions(network: Network) -> Network:
        weights = (*[optax.contrib.MuonDimensionNumbers()] * (len(network.weights) - 1), None)
        return Network(None, weights, (None,) * len(network.biases), None)

    schedule = optax.warmup_cosine_decay_schedule(
        0, LEARNING_RATE, steps // 40, steps, LEARNING_RATE / 10
    )
    optimiser = optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.contrib.muon(
            schedule,
            weight_decay=decay,
            muon_weight_dimension_numbers=lambda parameters: jax.tree.map(
                convolutions, parameters, is_leaf=lambda node: isinstance(node, Network)
            ),
            consistent_rms=0.2,
        ),
    )

    def update(parameters: Tree, state: Any, average: Tree, gradient: Tree) -> Any:
        changes, state = optimiser.update(gradient, state, parameters)
        parameters = optax.apply_updates(parameters, changes)
        return parameters, state, optax.incremental_update(parameters, average, min(6 / steps, 1))

    return optimiser, jax.jit(update)


def _pooling(indexing: Rows) -> Array:
    """The matrix that gives each residue the mean embedding of those with its symbol."""
    symbols = np.append(indexing, indexing.max() + 1)
    same = symbols[:, None] == symbols
    return jnp.asarray(same / same.sum(axis=1), jnp.float32)


def _finished(network: Network, pooling: Array) -> Network:
    pooled = network._replace(embedding=pooling @ network.embedding)
    return jax.tree.map(lambda array: aligned(np.asarray(array)), pooled)


def _initial(shape: Shape, signal_types: int, rng: Generator) -> Network:
    """Random weights, and an embedding that starts from the residues' chemistry."""
    embedding, known = np.zeros((PADDING, shape.embedding)), properties()
    embedding[:UNKNOWN] = rng.normal(0, 0.1, (UNKNOWN, shape.embedding))
    embedding[:UNKNOWN, : known.shape[1]] = known
    layers = [  # The inputs, outputs and gain of each.
        (3 * shape.stride * shape.embedding, shape.channels, 1.4),
        *[(3 * shape.channels, shape.channels, 0.5)] * (shape.layers - 1),
        (shape.channels, shape.outputs, 0.05),
    ]
    weights = tuple(rng.normal(0, gain / np.sqrt(m), (m, n)) for m, n, gain in layers)
    biases = tuple(np.zeros(n) for _, n, _ in layers)
    network = Network(embedding, weights, biases, np.zeros((signal_types, BUMPS.shape[1])))
    return jax.tree.map(lambda array: jnp.asarray(array, jnp.float32), network)
