"""The networks that score a grammar's parts, written once for NumPy and for JAX.

Both are stacks of dilated convolutions. The chain's reads four residues a step, which makes it
four times cheaper; the N-terminus's reads one, since a cleavage site must be exact.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.amino_acids import UNKNOWN
from foldlex.sequences.topology.grammar import COLUMNS, SITES

Array = Any  # NumPy's or JAX's.
Parameters = dict[str, Array]

PADDING = UNKNOWN + 1
HEAD = 80  # How much of the N-terminus is read for a signal peptide.


class Stack(NamedTuple):
    name: str
    stride: int
    embedding: int
    channels: int
    dilations: tuple[int, ...]
    outputs: int


CHAIN = Stack("chain", 4, 8, 32, (1, 1, 2, 4, 8), 4 * COLUMNS)
TERMINUS = Stack("terminus", 1, 16, 16, (1, 1, 2, 4, 8, 16), 16)

# Loops and helices add up a score a residue, so theirs start small.
_GAINS = np.array([0.1, 0.1, 0.3, 0.3, 1, 1, 1, 1] * CHAIN.stride, np.float32)
_OFFSETS = np.array([0, 0, 0, 0, -1.5, -1.5, 0, 0] * CHAIN.stride, np.float32)
# Bumps from which a smooth preference for each length of signal peptide is built.
_CENTRES, _WIDTHS = np.array([[0, 10, 16, 22, 30, 42, 60], [1, 4, 4, 5, 7, 10, 14]], np.float32)
BUMPS = 5 * np.exp(-0.5 * ((np.arange(SITES, dtype=np.float32)[:, None] - _CENTRES) / _WIDTHS) ** 2)


class Operations(NamedTuple):
    """What the networks need from an array library."""

    embed: Callable[[Array, Array], Array]  # (table, codes); zeros for PADDING.
    # (x, owners, weights, bias, dilation, residual): the ReLU of a convolution of width 3 that
    # sees only rows with the same owner, added to x if residual.
    convolve: Callable[[Array, Array, Array, Array, int, bool], Array]
    project: Callable[[Array, Array, Array], Array]  # (x, weights, bias)


class Packed(NamedTuple):
    """Proteins laid end to end: protein p is ``codes[starts[p]:stops[p]]``."""

    codes: NDArray[np.uint8]
    owners: NDArray[np.int32]  # The protein of each step of CHAIN.
    heads: NDArray[np.uint8]  # (proteins, HEAD)
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]

    def subset(self, kept: NDArray[np.bool_]) -> tuple["Packed", NDArray[np.intp]]:
        """The proteins that are `kept`, and where their `codes` lie in this one's."""
        steps = kept[self.owners]
        rows = np.flatnonzero(np.repeat(steps, CHAIN.stride))
        starts = np.searchsorted(rows, self.starts[kept])
        stops = starts + (self.stops - self.starts)[kept]
        return Packed(self.codes[rows], self.owners[steps], self.heads[kept], starts, stops), rows


def pack(
    proteins: Sequence[NDArray[np.uint8]],
    shifts: NDArray[np.int64] | int = 0,
    residues: int = 0,
    places: int = 0,
) -> Packed:
    """Each protein starts its own step, or `shifts` residues into it.

    The arrays are padded to hold at least so many `residues` and `places` for proteins.
    """
    lengths = np.array([len(codes) for codes in proteins], np.int64)
    steps = -(-(lengths + shifts) // CHAIN.stride)
    starts = (np.cumsum(steps) - steps) * CHAIN.stride + shifts
    spare = max(residues // CHAIN.stride - steps.sum(), 0)
    owners = np.repeat(np.arange(len(proteins) + 1, dtype=np.int32), [*steps, spare])
    flat = np.full(len(owners) * CHAIN.stride, PADDING, np.uint8)
    heads = np.full((max(len(proteins), places), HEAD), PADDING, np.uint8)
    for head, start, codes in zip(heads, starts.tolist(), proteins, strict=False):
        flat[start : start + len(codes)] = codes
        head[: len(codes)] = codes[:HEAD]
    return Packed(flat, owners, heads, starts, starts + lengths)


def scores(parameters: Parameters, packed: Packed, ops: Operations) -> tuple[Array, Array]:
    """The logarithms of the grammar's `weights` (residues, 8) and `sites` (proteins, SITES)."""
    chain = _run(CHAIN, parameters, packed.codes, packed.owners, ops)
    chain *= _GAINS
    chain += _OFFSETS
    return chain.reshape(-1, COLUMNS), site_scores(parameters, packed.heads, ops)


def site_scores(parameters: Parameters, heads: Array, ops: Operations) -> Array:
    """A site's score is its own, plus those of the residues before it and that of its place."""
    owners = np.repeat(np.arange(len(heads), dtype=np.int32), HEAD)
    out = _run(TERMINUS, parameters, heads.ravel(), owners, ops).reshape(len(heads), HEAD, -1)
    cleavage, peptide = out[:, :SITES, 0], out[:, :SITES, 1]
    return 2 * cleavage + 0.2 * (peptide.cumsum(1) - peptide) + BUMPS @ parameters["bumps"] - 4


def _run(
    stack: Stack, parameters: Parameters, codes: Array, owners: Array, ops: Operations
) -> Array:
    def layer(name: str | int) -> tuple[Array, Array]:
        return parameters[f"{stack.name}.{name}.weights"], parameters[f"{stack.name}.{name}.bias"]

    x = ops.embed(parameters[f"{stack.name}.embedding"], codes).reshape(len(owners), -1)
    for depth, dilation in enumerate(stack.dilations):
        x = ops.convolve(x, owners, *layer(depth), dilation, depth > 0)
    return ops.project(x, *layer("out"))


def parameter_shapes(*stacks: Stack) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {"bumps": (BUMPS.shape[1],)}
    for stack in stacks:
        shapes[f"{stack.name}.embedding"] = (PADDING, stack.embedding)
        width = stack.stride * stack.embedding
        for depth in range(len(stack.dilations)):
            shapes[f"{stack.name}.{depth}.weights"] = (3 * width, stack.channels)
            shapes[f"{stack.name}.{depth}.bias"] = (stack.channels,)
            width = stack.channels
        shapes[f"{stack.name}.out.weights"] = (width, stack.outputs)
        shapes[f"{stack.name}.out.bias"] = (stack.outputs,)
    return shapes
