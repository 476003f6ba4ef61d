"""The message-passing network that turns a residue's contacts into its vector.

It is written once, over a few array operations: compiled ones when searching, and JAX's when
training.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty, dense
from foldlex.accel.simd import LANES, fma, load, maximum, splat, store
from foldlex.core.types import Float32s, Int32s
from foldlex.encoder.contacts import CONTACTS

Array = Any
Weights = Mapping[str, Array]


class Inputs(NamedTuple):
    """What the network is told of a batch of residues; see `encoder.contacts.Contacts`."""

    features: Array  # (residues · CONTACTS, FEATURES)
    words: Array  # (residues · CONTACTS,) each window's nearest medoid
    partners: Array  # (residues, CONTACTS)
    along: Array  # (residues, 5)
    amino_acids: Array  # (residues,)


class Operations(NamedTuple):
    """The array operations that the network is written in."""

    xp: Any  # NumPy, or jax.numpy.
    dense: Callable[..., Array]  # x @ weights + bias, then ReLU if asked
    add_rows: Callable[..., Array]  # relu(x + table[rows])
    sum_contacts: Callable[..., Array]  # Σ_k relu(edges[i, k] + theirs[partners[i, k]] + own[i])
    sum_along: Callable[..., Array]  # Σ_k taps[k] · x[along[i, k]]


def residue_vectors(weights: Weights, inputs: Inputs, ops: Operations) -> Array:
    """(residues, depth) unit vectors. Those of residues that align have a high cosine."""
    hidden = ops.dense(inputs.features, weights["contact"])
    hidden = ops.add_rows(hidden, weights["words"], inputs.words)
    edges = ops.dense(hidden, weights["edge"], weights["edge_bias"])
    state = weights["amino_acids"][inputs.amino_acids]
    state = state + ops.dense(hidden[::CONTACTS], weights["self"])
    for layer in range(sum(name.startswith("taps") for name in weights)):
        x = _normalised(state, ops.xp)
        # A message has a part from the contact, one from the partner and one from the residue.
        theirs = ops.dense(x, weights[f"theirs{layer}"], weights[f"theirs_bias{layer}"])
        own = ops.dense(x, weights[f"own{layer}"])
        contacts = ops.sum_contacts(edges, theirs, own, inputs.partners) * 0.25
        chain = ops.sum_along(x, weights[f"taps{layer}"], inputs.along) + x
        both = ops.xp.concatenate([chain, contacts], axis=1)
        wide = ops.dense(both, weights[f"widen{layer}"], weights[f"widen_bias{layer}"], relu=True)
        state = state + ops.dense(wide, weights[f"narrow{layer}"])
    vectors = ops.dense(_normalised(state, ops.xp), weights["out"], weights["out_bias"])
    return _normalised(vectors, ops.xp) * vectors.shape[1] ** -0.5


def _normalised(x: Array, xp: Any) -> Array:
    return x * (1 / (xp.einsum("ij,ij->i", x, x) / x.shape[1] + 1e-5) ** 0.5)[:, None]


@compiled()
def _add_rows(x: Float32s, table: Float32s, rows: Int32s) -> Float32s:
    width = x.shape[1]
    for i in range(len(x)):
        for c in range(0, width, LANES):
            both = load(x, i * width + c) + load(table, rows[i] * width + c)
            store(x, i * width + c, maximum(both, splat(0)))
    return x


@compiled()
def _sum_contacts(edges: Float32s, theirs: Float32s, own: Float32s, partners: Int32s) -> Float32s:
    width = own.shape[1]
    for i in range(len(own)):
        for c in range(0, width, LANES):
            mine, summed = load(own, i * width + c), splat(0)
            for k in range(CONTACTS):
                edge = load(edges, (i * CONTACTS + k) * width + c)
                message = edge + load(theirs, partners[i, k] * width + c) + mine
                summed = summed + maximum(message, splat(0))
            store(own, i * width + c, summed)
    return own


@compiled()
def _sum_along_into(out: Float32s, x: Float32s, taps: Float32s, along: Int32s) -> Float32s:
    width = x.shape[1]
    for i in range(len(x)):
        for c in range(0, width, LANES):
            summed = splat(0)
            for k in range(len(taps)):
                summed = fma(load(taps, k * width + c), load(x, along[i, k] * width + c), summed)
            store(out, i * width + c, summed)
    return out


def _sum_along(x: Float32s, taps: Float32s, along: Int32s) -> Float32s:
    return _sum_along_into(aligned_empty(*x.shape), x, taps, along)


# `add_rows` and `sum_contacts` write over `x` and `own`, which the network does not use again.
COMPILED = Operations(np, dense, _add_rows, _sum_contacts, _sum_along)
