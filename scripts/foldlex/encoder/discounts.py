"""How much less a match counts for the kind of span that it involves.

A repetitive span, such as a helical bundle or a solenoid, aligns well with much that is unrelated,
and so does a part that is hardly a domain. The discount depends on the span alone, and puts the
scores of different queries, and of the domains of one chain, on one scale.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Floats
from foldlex.encoder.spans import Spans, span_lengths

Lengths = NDArray[Any]

HELICAL, EXTENDED = 6.0, 9.3  # Å across three bonds: under the first, or over the second.
MAX_DISCOUNT = 0.5  # Either way: the weights were fitted on domains, and hold only near them.
TRIMMING_SCALE = 120  # Residues. A span that leaves out far more is not merely trimmed.


class Discounting(NamedTuple):
    """Weights of a span's traits, each of which is about 0 for a usual domain."""

    length: float = 0.1
    repetition: float = 0.38  # The mean squared cosine between its residues' vectors.
    uniformity: float = -0.14  # Their mean cosine.
    extent: float = -0.4  # Its radius of gyration, for its length.
    regularity: float = 0.2  # The share of it in helices and strands.
    leak: float = 0.6  # The share of its contacts that leave it.
    trimming: float = 0.17  # See `trimming`.


def span_discounts(
    vectors: NDArray[np.int8],
    ca: Floats,
    spans: Spans,
    chain_lengths: Lengths,
    weights: Discounting,
) -> NDArray[np.float32]:
    """Each span's discount. A match's strength is divided by e to its spans' `joint_discount`."""
    length = span_lengths(spans.segments).astype(np.float64)
    # In whole numbers, so that a sum does not depend on the chains before it.
    coordinates = np.rint(ca * 16).astype(np.int64)
    across = np.linalg.norm(np.roll(ca, -3, axis=0) - ca, axis=1)
    regular = (across < HELICAL) | (across > EXTENDED)
    regular[(spans.edges[1:, None] - [1, 2, 3]).ravel()] = False

    def mean(of_pieces: NDArray[np.int64]) -> Floats:
        # The sums are whole numbers that float64 holds exactly.
        return spans.has_piece @ of_pieces.astype(np.float64) / length[:, None]

    def by_piece(values: NDArray[np.integer]) -> NDArray[np.int64]:
        return np.add.reduceat(values, spans.edges[:-1], dtype=np.int64)

    exact = vectors.astype(np.float32)
    moments = [(exact[a:b].T @ exact[a:b]).ravel() for a, b in pairwise(spans.edges.tolist())]
    geometry = mean(by_piece(np.c_[coordinates, np.square(coordinates).sum(axis=1), regular]))
    radius = np.sqrt(np.maximum(geometry[:, 3] - _squares(geometry[:, :3]), 1)) / 16
    traits = (  # In the order of their weights.
        np.log(length / 120),
        np.log(_squares(mean(np.array(moments, np.int64))) / 127**4 / 0.06),
        np.log(np.maximum(_squares(mean(by_piece(vectors))) / 127**2, 0.02) / 0.12),
        np.log(radius / length**0.38 / 2.3).clip(-0.15, 0.2),
        geometry[:, 4] - 0.65,
        spans.leak,
        trimming(length, chain_lengths),
    )
    total = sum(weight * trait for weight, trait in zip(weights, traits, strict=True))
    return np.clip(total, -MAX_DISCOUNT, MAX_DISCOUNT, dtype=np.float32)


def joint_discount(one: Floats, other: Floats, cosine: Floats) -> Floats:
    """The sum of two discounts; for near copies twice the larger, so none beats the self hit."""
    return one + other + cosine**2 * abs(one - other)


def trimming(lengths: Lengths, chain_lengths: Lengths) -> Floats:
    """How far a span is just its chain, trimmed: near 1 if it leaves out little, 0 if nothing."""
    return (lengths < chain_lengths) * np.exp((lengths - chain_lengths) / TRIMMING_SCALE)


def _squares(rows: Floats) -> Floats:
    return np.square(rows).sum(axis=1)
