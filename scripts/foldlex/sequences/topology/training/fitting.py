"""Fit networks by gradient descent: members through the grammar, cleavers by themselves."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from foldlex.accel.dense import aligned
from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.parallel import progress
from foldlex.sequences.topology import grammar
from foldlex.sequences.topology.model import SHAPES
from foldlex.sequences.topology.network import (
    HEAD,
    TERMINUS,
    Array,
    Operations,
    Packed,
    Parameters,
    scores,
    site_scores,
)
from foldlex.sequences.topology.training.chemistry import properties
from foldlex.sequences.topology.training.pieces import margins
from foldlex.sequences.topology.training.sampling import PIECES, Batch, Sampler

LEARNING_RATE, WEIGHT_DECAY = 6e-3, 0.8
CLEAVER_DECAY = 0.1
MARGIN = 4.0
PEPTIDES = 16  # In a cleaver's batch.


def _embed(table: Array, codes: Array) -> Array:
    return jax.nn.one_hot(codes, len(table)) @ table


def _convolve(x: Array, owners: Array, weights: Array, bias: Array, step: int, add: bool) -> Array:
    wide, whose = jnp.pad(x, ((step, step), (0, 0))), jnp.pad(owners, step, constant_values=-1)
    before, after = (
        wide[at : at + len(x)] * (whose[at : at + len(x)] == owners)[:, None]
        for at in (0, 2 * step)
    )
    y = jax.nn.relu(jnp.concatenate([before, x, after], axis=1) @ weights + bias)
    return x + y if add else y


JAX = Operations(_embed, _convolve, lambda x, weights, bias: x @ weights + bias)


def fit_member(
    sampler: Sampler, indexing: NDArray[np.intp], steps: int, random: np.random.Generator
) -> Parameters:
    """The running average of the parameters. Residues with one symbol in `indexing` stay alike."""
    pooling = _pooling(indexing)
    optimiser, forward, update = _member_step(steps)
    parameters = average = _initial(SHAPES["members"], random)
    state = optimiser.init(parameters)
    for _ in progress(range(steps), "training", steps):
        batch = sampler.batch(random)
        (chain, sites), backward = forward(parameters, pooling, batch.packed[:3])
        gradient = _gradient(np.asarray(chain), np.asarray(sites), batch)
        parameters, state, average = update(parameters, state, average, backward, gradient)
    return _finished(average, pooling)


def fit_cleaver(
    sampler: Sampler,
    indexing: NDArray[np.intp],
    steps: int,
    noise: float,
    random: np.random.Generator,
) -> Parameters:
    """As `fit_member`; `noise` is the share of residues substituted and of activations dropped."""
    pooling = _pooling(indexing)
    optimiser, update = _cleaver_step(steps)
    parameters = average = _initial(SHAPES["cleavers"], random)
    state = optimiser.init(parameters)
    shape = (len(TERMINUS.dilations), PEPTIDES * HEAD, TERMINUS.channels)
    masks = [jnp.asarray((random.random(shape) > noise) / (1 - noise)) for _ in range(13)]
    for step in range(steps):
        examples = sampler.peptides(PEPTIDES, noise, random)
        parameters, state, average = update(
            parameters, state, average, pooling, *examples, masks[step % len(masks)]
        )
    return _finished(average, pooling)


def _gradient(chain: Array, sites: Array, batch: Batch) -> tuple[Array, Array]:
    """That of the softmax-margin loss: the parts expected without the labels, less those with."""
    weights, sites = grammar.exponentiate(chain, sites)

    def expected(added: Array, added_to_sites: Array) -> tuple[Array, ...]:
        spans = grammar.USUAL_LENGTHS, batch.packed.starts, batch.packed.stops
        return grammar.posteriors(weights * np.exp(added), sites * np.exp(added_to_sites), *spans)

    free = expected(*(MARGIN * part for part in margins(batch.penalties, batch.site_penalties)))
    held = expected(batch.penalties, batch.site_penalties)
    return (free[0] - held[0]) / PIECES, (free[1] - held[1]).astype(np.float32) / PIECES


def _pooling(indexing: NDArray[np.intp]) -> Array:
    """The matrix that gives each residue the mean embedding of those with its symbol."""
    symbols = np.append(indexing, indexing.max() + 1)
    same = symbols[:, None] == symbols
    return jnp.asarray(same / same.sum(axis=1), jnp.float32)


def _finished(parameters: Parameters, pooling: Array) -> Parameters:
    return {name: aligned(np.asarray(a)) for name, a in _pooled(parameters, pooling).items()}


def _pooled(parameters: Parameters, pooling: Array) -> Parameters:
    return {
        name: pooling @ array if name.endswith("embedding") else array
        for name, array in parameters.items()
    }


def _schedule(steps: int) -> Callable:
    peak = LEARNING_RATE
    return optax.warmup_cosine_decay_schedule(0, peak, steps // 40, steps, peak / 10)


def _descend(
    optimiser: Any, steps: int, parameters: Parameters, state: Any, average: Any, gradient: Any
) -> tuple[Any, Any, Any]:
    changes, state = optimiser.update(gradient, state, parameters)
    parameters = optax.apply_updates(parameters, changes)
    return parameters, state, optax.incremental_update(parameters, average, min(6 / steps, 1))


@cache
def _member_step(steps: int) -> tuple[Any, Callable, Callable]:
    """The optimiser and the two halves of a step, between which the grammar runs in numba."""
    names = SHAPES["members"]
    matrices = {n: optax.contrib.MuonDimensionNumbers() if _is_hidden(n) else None for n in names}
    optimiser = optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.contrib.muon(
            _schedule(steps),
            weight_decay=WEIGHT_DECAY,
            muon_weight_dimension_numbers=matrices,
            consistent_rms=0.2,
        ),
    )

    def forward(parameters: Parameters, pooling: Array, arrays: tuple[Array, ...]) -> Any:
        packed = Packed._make([*arrays, None, None])
        return jax.vjp(lambda free: scores(_pooled(free, pooling), packed, JAX), parameters)

    def update(parameters: Any, state: Any, average: Any, backward: Any, gradient: Any) -> Any:
        return _descend(optimiser, steps, parameters, state, average, *backward(gradient))

    return optimiser, jax.jit(forward), jax.jit(update)


@cache
def _cleaver_step(steps: int) -> tuple[Any, Callable]:
    optimiser = optax.adamw(_schedule(steps), weight_decay=CLEAVER_DECAY)

    def loss(parameters: Any, pooling: Array, heads: Array, ends: Array, masks: Array) -> Array:
        kept = iter(masks)

        def convolve(
            x: Array, owners: Array, weights: Array, bias: Array, step: int, add: bool
        ) -> Array:
            y = _convolve(x * next(kept) if add else x, owners, weights, bias, step, False)
            return x + y if add else y

        ops = Operations(_embed, convolve, lambda x, *layer: JAX.project(x * next(kept), *layer))
        logits = site_scores(_pooled(parameters, pooling), heads, ops)[:, grammar.SHORTEST_SIGNAL :]
        wanted = (ends - grammar.SHORTEST_SIGNAL).clip(0)
        return optax.softmax_cross_entropy_with_integer_labels(logits, wanted).mean()

    def update(parameters: Any, state: Any, average: Any, *batch: Array) -> Any:
        gradient = jax.grad(loss)(parameters, *batch)
        return _descend(optimiser, steps, parameters, state, average, gradient)

    return optimiser, jax.jit(update)


def _is_hidden(name: str) -> bool:
    return name.endswith("weights") and ".out." not in name


def _initial(shapes: dict[str, tuple[int, ...]], random: np.random.Generator) -> Parameters:
    parameters = {}
    for name, shape in shapes.items():
        array = np.zeros(shape)
        if name.endswith("embedding"):
            known = properties()
            array[:UNKNOWN] = random.normal(0, 0.1, (UNKNOWN, shape[1]))
            array[:UNKNOWN, : known.shape[1]] = known
        elif name.endswith("weights"):
            gain = 1.4 if ".0." in name else 0.5 if _is_hidden(name) else 0.05
            array = random.normal(0, gain / np.sqrt(shape[0]), shape)
        parameters[name] = jnp.asarray(array, jnp.float32)
    return parameters
