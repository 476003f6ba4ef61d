"""The convolutional networks that score the parts of a topology.

Each is a residual stack of dilated convolutions of width 3. Those that read a whole chain take
four residues a step, which makes them four times cheaper. Those that read the N-terminus take one,
since a cleavage site must be exact.

The functions that turn a network's outputs into scores work on NumPy and on JAX arrays, so that
prediction and training share them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.dense import aligned_empty, dense
from foldlex.accel.simd import LANES, fma, load, maximum, splat, splat_at, store
from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Float32s, Int32s, Mask, Rows
from foldlex.sequences.topology.grammar import COLUMNS, MIN_SIGNAL, SITES

Array = Any  # NumPy's or JAX's.
Codes = NDArray[np.uint8]  # Residues, as `encode` numbers them.

PADDING = UNKNOWN + 1
STRIDE = 4  # Residues in a step of a network that reads whole chains.
HEAD = SITES  # Residues at the N-terminus, which alone decide on a signal peptide.
HEAD_OUTPUTS = 16
# The outputs of a barrel network for each residue, as logits. The fourth is unused.
IN_BARREL, IN_STRAND, EXTRACELLULAR, BARREL_COLUMNS = 0, 1, 2, 4

# Loops and helices add up a score a residue, so theirs start small.
_GAINS = np.array([0.1, 0.1, 0.3, 0.3, 1, 1, 1, 1] * STRIDE, np.float32)
_OFFSETS = np.array([0, 0, 0, 0, -1.5, -1.5, 0, 0] * STRIDE, np.float32)
# Gaussians from which a smooth preference for each length of signal peptide is built.
_CENTRES, _WIDTHS = np.array([[0, 10, 16, 22, 30, 42, 60], [1, 4, 4, 5, 7, 10, 14]], np.float32)
BUMPS = 5 * np.exp(-0.5 * ((np.arange(SITES, dtype=np.float32)[:, None] - _CENTRES) / _WIDTHS) ** 2)
_TILE = 6  # Rows convolved together: their sums just fill the registers of AVX2.


class Network(NamedTuple):
    """The parameters of one network."""

    embedding: Array  # (PADDING, features)
    weights: tuple[Array, ...]  # (3 * inputs, channels) for each convolution, then the projection.
    biases: tuple[Array, ...]
    bumps: Array  # (types of signal peptide, bumps); no rows if it reads whole chains.


class Member(NamedTuple):
    """Two networks that were trained together to score the parts of the grammar."""

    chain: Network
    terminus: Network


class Packed(NamedTuple):
    """Proteins laid end to end: protein p is ``codes[starts[p]:stops[p]]``."""

    codes: Codes
    owners: Int32s  # The protein of each step of STRIDE residues.
    heads: Codes  # (proteins, HEAD)
    starts: Rows
    stops: Rows

    @property
    def lengths(self) -> Rows:
        """The number of residues in each protein."""
        return self.stops - self.starts

    def subset(self, chosen: Rows | Mask, max_length: int | None = None) -> "Packed":
        """The `chosen` proteins, perhaps only their first residues."""
        lengths = self.lengths[chosen]
        if max_length is not None:
            lengths = lengths.clip(max=max_length)
        return pack(self.codes[concat_ranges(self.starts[chosen], lengths)], lengths)


def pack(codes: Codes, lengths: Rows, shifts: Rows | int = 0) -> Packed:
    """Lay out concatenated proteins so that each starts a step, or `shifts` residues into it."""
    steps = -(-(lengths + shifts) // STRIDE)
    starts = (np.cumsum(steps) - steps) * STRIDE + shifts
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), steps)
    padded = np.full(len(owners) * STRIDE, PADDING, np.uint8)
    padded[concat_ranges(starts, lengths)] = codes
    positions = np.arange(HEAD)
    heads = padded.take(starts[:, None] + positions, mode="clip")
    heads[positions >= lengths[:, None]] = PADDING
    return Packed(padded, owners, heads, starts, starts + lengths)


def dilation(layer: int) -> int:
    """The distance between a layer's taps: 1, then 1, 2, 4, 8 and 16 over and over."""
    return 2 ** ((layer - 1) % 5) if layer else 1


def forward(network: Network, codes: Codes, owners: Int32s) -> Float32s:
    """The outputs (steps, columns). A step sees only the steps that have the same owner."""
    steps = len(owners)
    table = np.concatenate([network.embedding, np.zeros_like(network.embedding[:1])])
    x = np.empty((steps + _TILE, len(network.weights[0]) // 3), np.float32)
    table.take(codes, axis=0, out=x[:steps].reshape(-1, table.shape[1]), mode="clip")
    buffers = aligned_empty(2, steps + _TILE, len(network.biases[0]))
    for layer, weights in enumerate(network.weights[:-1]):
        x[steps:] = 0
        out, bias = buffers[layer % 2], network.biases[layer]
        _convolve(out.ravel(), x.ravel(), owners, weights.ravel(), bias, dilation(layer), layer > 0)
        x = out
    return dense(x[:steps], network.weights[-1], network.biases[-1])


Forward = Callable[[Network, Array, Array], Array]  # `forward`, or its counterpart for JAX.


def member_scores(member: Member, packed: Packed, run: Forward = forward) -> tuple[Array, Array]:
    """The logarithms of the grammar's `weights` (residues, 8) and `sites` (proteins, SITES)."""
    sites = site_scores(member.terminus, packed.heads, run)[:, 0]
    return chain_scores(member.chain, packed, run), sites


def chain_scores(network: Network, packed: Packed, run: Forward = forward) -> Array:
    """(residues, 8): the score of each residue as each part of the grammar."""
    scores = run(network, packed.codes, packed.owners)
    scores *= _GAINS
    scores += _OFFSETS
    return scores.reshape(-1, COLUMNS)


def site_scores(network: Network, heads: Array, run: Forward = forward) -> Array:
    """(proteins, types, SITES): the score of a signal peptide of each type and length.

    It adds up scores of the cleavage site, of each residue before it, of the whole N-terminus
    (which tells a bacterium's from a eukaryote's) and of the length.
    """
    owners = np.repeat(np.arange(len(heads), dtype=np.int32), HEAD)
    outputs = run(network, heads.ravel(), owners).reshape(len(heads), HEAD, HEAD_OUTPUTS)
    used = outputs[:, :, : 3 * len(network.bumps)].swapaxes(1, 2)
    cleavage, peptide, whole = used[:, 0::3], used[:, 1::3], used[:, 2::3]
    before = peptide.cumsum(2) - peptide
    return 2 * cleavage + 0.2 * before + whole.mean(2, keepdims=True) + network.bumps @ BUMPS.T - 4


def possible_sites(heads: Codes) -> Mask:
    """(proteins, 3, SITES): where a signal peptide of each of `SIGNAL_TYPES` could be cut.

    A lipoprotein is cut before its cysteine, and a Tat signal well after twin arginines.
    """
    sec = (heads != PADDING) & (np.arange(SITES) >= MIN_SIGNAL)
    arginine = heads == AMINO_ACIDS.index("R")
    after_twins = np.zeros_like(sec)
    after_twins[:, 12:] = np.logical_or.accumulate(arginine[:, :-12] & arginine[:, 1:-11], axis=1)
    return np.stack([sec, sec & (heads == AMINO_ACIDS.index("C")), sec & after_twins], axis=1)


@compiled()
def _convolve(
    out: Float32s,
    x: Float32s,
    owners: Int32s,
    weights: Float32s,
    bias: Float32s,
    distance: int,
    residual: bool,
) -> None:
    """The ReLU of a convolution of width 3, added to `x` if `residual`; all arrays are flat.

    `x` and `out` have _TILE spare rows, which are zero in `x`. Its width is a multiple of 4.
    """
    rows, columns = len(owners), len(bias)
    width = len(weights) // (3 * columns)
    # Where each tap of each row reads: a tap beyond its protein reads a spare row.
    sources = np.full((3, rows + _TILE), rows * width, np.int64)
    for row in range(rows):
        sources[1, row] = row * width
    for row in range(rows - distance):
        if owners[row] == owners[row + distance]:
            sources[0, row + distance], sources[2, row] = row * width, (row + distance) * width
    for row in range(0, rows, _TILE):
        for left in range(0, columns, LANES):
            a = b = c = d = e = f = load(bias, left)
            at = left
            for tap in range(3):
                s0, s1, s2 = sources[tap, row], sources[tap, row + 1], sources[tap, row + 2]
                s3, s4, s5 = sources[tap, row + 3], sources[tap, row + 4], sources[tap, row + 5]
                for first in range(0, width, 4):
                    for offset in range(4):  # A fixed count, which the compiler unrolls.
                        k, w = first + offset, load(weights, at)
                        at += columns
                        a, b = fma(splat_at(x, s0 + k), w, a), fma(splat_at(x, s1 + k), w, b)
                        c, d = fma(splat_at(x, s2 + k), w, c), fma(splat_at(x, s3 + k), w, d)
                        e, f = fma(splat_at(x, s4 + k), w, e), fma(splat_at(x, s5 + k), w, f)
            for k, total in enumerate((a, b, c, d, e, f)):
                store(out, (row + k) * columns + left, maximum(total, splat(0.0)))
        if residual:
            for k in range(row * columns, (row + _TILE) * columns, LANES):
                store(out, k, load(out, k) + load(x, k))
