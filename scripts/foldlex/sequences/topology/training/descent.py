"""Gradient descent: Muon (Jordan and others, 2024) for the convolutions, and Adam for the rest."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldlex.core.types import Float32s
from foldlex.sequences.topology.network import Network

LEARNING_RATE = 6e-3
WARM_UP = 0.025  # The share of the steps over which the rate rises; it then falls to a tenth.
AVERAGED = 1 / 6  # The result is a running average over about this share of the steps.
_MUON_MOMENTUM, _ADAM_MOMENTUM, _ADAM_MEMORY = 0.95, 0.9, 0.999


class Optimiser:
    """Changes `networks` in place, over so many `steps`. Only the convolutions' weights decay."""

    def __init__(self, networks: Sequence[Network], steps: int, decay: float) -> None:
        self._networks, self._steps, self._decay, self._done = networks, steps, decay, 0
        self._matrices, self._others = list(_matrices(networks)), list(_others(networks))
        self._momenta = [np.zeros_like(matrix) for matrix in self._matrices]
        self._mean, self._square = np.zeros((2, sum(a.size for a in self._others)), np.float32)
        self._averages = [array.copy() for array in self._matrices + self._others]

    def step(self, gradients: Sequence[Network]) -> None:
        """Take one step against `gradients`, which are first cut to a norm of 1."""
        self._done += 1
        share = self._done / self._steps
        rate = LEARNING_RATE * min(share / WARM_UP, 0.55 + 0.45 * float(np.cos(np.pi * share)))
        matrices = list(_matrices(gradients))
        others = np.concatenate(list(_others(gradients)), axis=None, dtype=np.float32)
        scale = 1 / max(sum(float(np.vdot(g, g)) for g in [*matrices, others]) ** 0.5, 1)

        for matrix, momentum, gradient in zip(self._matrices, self._momenta, matrices, strict=True):
            momentum *= _MUON_MOMENTUM
            momentum += scale * gradient
            direction = _orthogonalised(scale * gradient + _MUON_MOMENTUM * momentum)
            matrix *= 1 - rate * self._decay
            matrix -= rate * 0.2 * len(matrix) ** 0.5 * direction  # As long a step as Adam's.

        self._mean += (1 - _ADAM_MOMENTUM) * (scale * others - self._mean)
        self._square += (1 - _ADAM_MEMORY) * ((scale * others) ** 2 - self._square)
        changes = self._mean / (np.sqrt(self._square / (1 - _ADAM_MEMORY**self._done)) + 1e-8)
        stops = np.cumsum([array.size for array in self._others])
        for array, stop in zip(self._others, stops, strict=True):
            array -= rate * changes[stop - array.size : stop].reshape(array.shape)

        for average, array in zip(self._averages, self._matrices + self._others, strict=True):
            average += min(1 / (AVERAGED * self._steps), 1) * (array - average)

    def finish(self) -> list[Network]:
        """The networks, set to their running average."""
        for array, average in zip(self._matrices + self._others, self._averages, strict=True):
            array[...] = average
        return list(self._networks)


def _matrices(networks: Sequence[Network]) -> Iterator[Float32s]:
    for network in networks:
        yield from network.weights[:-1]


def _others(networks: Sequence[Network]) -> Iterator[Float32s]:
    for network in networks:
        yield from (network.embedding, network.weights[-1], *network.biases, network.bumps)


def _orthogonalised(matrix: Float32s) -> Float32s:
    """A tall matrix with its singular values brought near 1, by the Newton-Schulz iteration."""
    x = matrix / (np.linalg.norm(matrix) + 1e-8)
    for _ in range(5):
        gram = x.T @ x
        x = 3.4445 * x + x @ (2.0315 * gram @ gram - 4.775 * gram)
    return x
