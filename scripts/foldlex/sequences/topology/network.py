"""The convolutional networks that score the parts of a topology.

Each is a residual stack of dilated convolutions of width 3. Those that read a whole chain take
four residues a step, which makes them four times cheaper. Those that read the N-terminus take one,
since a cleavage site must be exact.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.convolution import TILE, convolve, tap_rows
from foldlex.accel.dense import dense
from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Float32s, Int32s, Mask, Rows
from foldlex.sequences.topology.grammar import COLUMNS, MIN_SIGNAL, SITES

Codes = NDArray[np.uint8]  # Residues, as `encode` numbers them.

PADDING = UNKNOWN + 1
STRIDE = 4  # Residues in a step of a network that reads whole chains.
HEAD = SITES  # Residues at the N-terminus, which alone decide on a signal peptide.
HEAD_OUTPUTS = 16
# The outputs of a barrel network for each residue, as logits. The fourth is unused.
IN_BARREL, IN_STRAND, EXTRACELLULAR, BARREL_COLUMNS = 0, 1, 2, 4

# Loops and helices add up a score a residue, so theirs start small.
GAINS = np.array([0.1, 0.1, 0.3, 0.3, 1, 1, 1, 1] * STRIDE, np.float32)
_OFFSETS = np.array([0, 0, 0, 0, -1.5, -1.5, 0, 0] * STRIDE, np.float32)
SITE_GAIN, PEPTIDE_GAIN = 2, 0.2  # Likewise for a cleavage site, and each residue before it.
# Gaussians from which a smooth preference for each length of signal peptide is built.
_CENTRES, _WIDTHS = np.array([[0, 10, 16, 22, 30, 42, 60], [1, 4, 4, 5, 7, 10, 14]], np.float32)
BUMPS = 5 * np.exp(-0.5 * ((np.arange(SITES, dtype=np.float32)[:, None] - _CENTRES) / _WIDTHS) ** 2)


class Network(NamedTuple):
    """The parameters of one network."""

    embedding: Float32s  # (PADDING, features)
    weights: tuple[Float32s, ...]  # (3 * inputs, channels) a convolution, then the projection.
    biases: tuple[Float32s, ...]
    bumps: Float32s  # (types of signal peptide, bumps); no rows if it reads whole chains.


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


def activations(network: Network, codes: Codes, owners: Int32s) -> Iterator[Float32s]:
    """The embedded residues, each convolution's result, and the outputs; a row a step.

    A step sees only the steps that have the same owner. All but the outputs end in TILE spare rows.
    """
    table = np.concatenate([network.embedding, np.zeros_like(network.embedding[:1])])
    x = np.empty((len(owners) + TILE, len(network.weights[0]) // 3), np.float32)
    x[-TILE:] = 0
    table.take(codes, axis=0, out=x[:-TILE].reshape(-1, table.shape[1]), mode="clip")
    for layer, weights in enumerate(network.weights[:-1]):
        yield x
        taps = tap_rows(owners, dilation(layer))
        x = convolve(x, taps, weights, network.biases[layer], 0.0, x if layer else None)
    yield x
    yield dense(x[:-TILE], network.weights[-1], network.biases[-1])


def forward(network: Network, codes: Codes, owners: Int32s) -> Float32s:
    """The last of the `activations` alone."""
    return deque(activations(network, codes, owners), maxlen=1)[0]


def head_steps(heads: Codes) -> tuple[Codes, Int32s]:
    """The codes and owners of N-termini, for a network that takes one residue a step."""
    return heads.ravel(), np.repeat(np.arange(len(heads), dtype=np.int32), HEAD)


def chain_scores(network: Network, packed: Packed) -> Float32s:
    """(residues, 8): the logarithms of the grammar's `weights`."""
    return as_chain_scores(forward(network, packed.codes, packed.owners))


def as_chain_scores(outputs: Float32s) -> Float32s:
    """`chain_scores` from the network's outputs, which it overwrites."""
    outputs *= GAINS
    outputs += _OFFSETS
    return outputs.reshape(-1, COLUMNS)


def site_scores(network: Network, heads: Codes) -> Float32s:
    """(proteins, types, SITES): the score of a signal peptide of each type and length."""
    return as_site_scores(forward(network, *head_steps(heads)), network.bumps)


def as_site_scores(outputs: Float32s, bumps: Float32s) -> Float32s:
    """`site_scores` from the network's outputs.

    It adds up scores of the cleavage site, of each residue before it, of the whole N-terminus
    (which tells a bacterium's from a eukaryote's) and of the length.
    """
    by_type = outputs.reshape(-1, HEAD, HEAD_OUTPUTS)[:, :, : 3 * len(bumps)].swapaxes(1, 2)
    cleavage, peptide, whole = by_type[:, 0::3], by_type[:, 1::3], by_type[:, 2::3]
    before = peptide.cumsum(2) - peptide
    by_length = bumps @ BUMPS.T - 4
    return SITE_GAIN * cleavage + PEPTIDE_GAIN * before + whole.mean(2, keepdims=True) + by_length


def possible_sites(heads: Codes) -> Mask:
    """(proteins, 3, SITES): where a signal peptide of each of `SIGNAL_TYPES` could be cut.

    A lipoprotein is cut before its cysteine, and a Tat signal well after twin arginines.
    """
    sec = (heads != PADDING) & (np.arange(SITES) >= MIN_SIGNAL)
    arginine = heads == AMINO_ACIDS.index("R")
    after_twins = np.zeros_like(sec)
    after_twins[:, 12:] = np.logical_or.accumulate(arginine[:, :-12] & arginine[:, 1:-11], axis=1)
    return np.stack([sec, sec & (heads == AMINO_ACIDS.index("C")), sec & after_twins], axis=1)
