"""Back-propagation through the networks.

Each function gives scores, and a function that turns a loss's gradient by those scores into its
gradient by the network's parameters. They run the same kernels as prediction does, which at these
small sizes takes about three quarters of JAX's time. A test compares them with finite differences.
"""

from collections.abc import Callable

import numpy as np

from foldlex.accel.convolution import TILE, convolve, tap_rows, weight_gradient
from foldlex.accel.dense import aligned
from foldlex.core.types import Float32s, Floats, Int32s
from foldlex.sequences.topology.network import (
    BUMPS,
    GAINS,
    HEAD,
    HEAD_OUTPUTS,
    PADDING,
    PEPTIDE_GAIN,
    SITE_GAIN,
    Codes,
    Network,
    Packed,
    activations,
    as_chain_scores,
    as_site_scores,
    dilation,
    head_steps,
)

Traced = tuple[Float32s, Callable[[Floats], Network]]


def traced(network: Network, codes: Codes, owners: Int32s) -> Traced:
    """The outputs of `network.forward`, and the way back from them."""
    *inputs, outputs = activations(network, codes, owners)

    def back(gradient: Floats) -> Network:
        by_outputs = np.zeros((len(outputs) + TILE, outputs.shape[1]), np.float32)
        by_outputs[:-TILE] = gradient
        ones = np.ones(len(by_outputs), np.float32)  # BLAS sums columns faster than NumPy does.
        weights, biases = [inputs[-1].T @ by_outputs], [ones @ by_outputs]
        by_result = by_outputs @ network.weights[-1].T
        for layer in reversed(range(len(inputs) - 1)):
            (x, result), taps = inputs[layer : layer + 2], tap_rows(owners, dilation(layer))
            by_sums = by_result * (result > (x if layer else 0))  # Where the ReLU was open.
            weights.append(weight_gradient(x, taps, by_sums))
            biases.append(ones @ by_sums)
            # The way back is a convolution too, with each tap transposed and their order reversed.
            mirrored = aligned(network.weights[layer].reshape(3, x.shape[1], -1)[::-1].mT)
            no_bias, skip = np.zeros_like(x[0]), by_result if layer else None
            by_result = convolve(by_sums, taps, mirrored, no_bias, -np.inf, skip)
        one_hot = np.eye(PADDING + 1, PADDING, dtype=np.float32).take(codes, axis=0)
        embedding = one_hot.T @ by_result[:-TILE].reshape(len(codes), -1)
        return Network(embedding, tuple(weights[::-1]), tuple(biases[::-1]), 0 * network.bumps)

    return outputs, back


def traced_chain(network: Network, packed: Packed) -> Traced:
    """`network.chain_scores`, and the way back from them."""
    outputs, back = traced(network, packed.codes, packed.owners)
    return as_chain_scores(outputs), lambda by_scores: back(
        by_scores.reshape(-1, len(GAINS)) * GAINS
    )


def traced_sites(network: Network, heads: Codes) -> Traced:
    """`network.site_scores`, and the way back from them."""
    outputs, back = traced(network, *head_steps(heads))

    def back_from_sites(by_scores: Floats) -> Network:
        by_outputs = np.zeros((len(heads), HEAD, HEAD_OUTPUTS), np.float32)
        by_type = by_outputs[:, :, : 3 * len(network.bumps)].swapaxes(1, 2)
        total = by_scores.sum(axis=2, keepdims=True)
        by_type[:, 0::3] = SITE_GAIN * by_scores
        by_type[:, 1::3] = PEPTIDE_GAIN * (total - by_scores.cumsum(axis=2))
        by_type[:, 2::3] = total / HEAD
        gradient = back(by_outputs.reshape(outputs.shape))
        return gradient._replace(bumps=by_scores.sum(axis=0) @ BUMPS)

    return as_site_scores(outputs, network.bumps), back_from_sites
