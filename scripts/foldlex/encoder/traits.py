"""What kind of thing a span is: long or short, helical, repetitive, compact, and of which hand."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Float32s, Floats
from foldlex.encoder.spans import Spans, span_lengths
from foldlex.structures.traces import Traces

Lengths = NDArray[Any]

# Each is about 0 for a usual domain.
TRAITS = (
    "length",
    "repetition",  # The mean squared cosine between its residues' vectors.
    "uniformity",  # Their mean cosine.
    "extent",  # Its radius of gyration, for its length.
    "regularity",  # The share of it in helices and strands.
    "leak",  # The share of its contacts that leave it.
    "trimming",  # See `trimming`.
    "helix",  # The share of it in helices.
    "large_sheets",  # 1 if it is long and has hardly any helix, as a β-propeller.
)
HELICAL, EXTENDED = 6.0, 9.3  # Å across three bonds: under the first, or over the second.
TRIMMING_SCALE = 120  # Residues. A span that leaves out far more is not merely trimmed.


def span_traits(
    vectors: NDArray[np.int8], ca: Floats, spans: Spans, chain_lengths: Lengths
) -> Float32s:
    """(spans, traits) in the order of `TRAITS`."""
    length = span_lengths(spans.segments).astype(np.float64)
    # In whole numbers, so that a sum does not depend on the chains before it.
    coordinates = np.rint(ca * 16).astype(np.int64)
    across = np.linalg.norm(np.roll(ca, -3, axis=0) - ca, axis=1)
    secondary = np.c_[across < HELICAL, across > EXTENDED]
    secondary[(spans.edges[1:, None] - [1, 2, 3]).ravel()] = False

    def mean(of_pieces: NDArray[np.int64]) -> Floats:
        # The sums are whole numbers that float64 holds exactly.
        return spans.has_piece @ of_pieces.astype(np.float64) / length[:, None]

    def by_piece(values: NDArray[np.integer]) -> NDArray[np.int64]:
        return np.add.reduceat(values, spans.edges[:-1], dtype=np.int64)

    exact = vectors.astype(np.float32)
    moments = [(exact[a:b].T @ exact[a:b]).ravel() for a, b in pairwise(spans.edges.tolist())]
    geometry = mean(by_piece(np.c_[coordinates, np.square(coordinates).sum(axis=1), secondary]))
    centre, square, helix, strand = geometry[:, :3], *geometry[:, 3:].T
    radius = np.sqrt(np.maximum(square - _squares(centre), 1)) / 16
    traits = (
        np.log(length / 120),
        np.log(_squares(mean(np.array(moments, np.int64))) / 127**4 / 0.06),
        np.log(np.maximum(_squares(mean(by_piece(vectors))) / 127**2, 0.02) / 0.12),
        np.log(radius / length**0.38 / 2.3).clip(-0.15, 0.2),
        helix + strand - 0.65,
        spans.leak,
        trimming(length, chain_lengths),
        helix - 0.35,
        np.interp(length, (200, 300), (0, 1)) * np.interp(helix, (0.15, 0.25), (1, 0)),
    )
    return np.stack(traits, axis=1, dtype=np.float32)


def trimming(lengths: Lengths, chain_lengths: Lengths) -> Floats:
    """How far a span is just its chain, trimmed: near 1 if it leaves out little, 0 if nothing."""
    return (lengths < chain_lengths) * np.exp((lengths - chain_lengths) / TRIMMING_SCALE)


def handedness(traces: Traces) -> Floats:
    """(chains,) positive for a natural protein and negative for its mirror image, as a z-score.

    The dihedral angle τ of four Cα atoms is near 50° in a helix, and from −170° to −100° in strands
    and polyproline. So sin 2τ is positive in all of them, and changes its sign in a mirror.
    """
    bonds = np.diff(traces.ca, axis=0)
    normals = np.cross(bonds[:-1], bonds[1:])
    sine = np.linalg.norm(bonds[1:-1], axis=1) * (bonds[:-2] * normals[1:]).sum(axis=1)
    angles = np.arctan2(sine, (normals[:-1] * normals[1:]).sum(axis=1))
    segment = np.cumsum(traces.starts_segment)
    unbroken = np.flatnonzero(segment[:-3] == segment[3:])
    chain = np.searchsorted(traces.offsets, unbroken, "right") - 1
    sums = np.bincount(chain, np.sin(2 * angles[unbroken]), len(traces))
    return sums / np.sqrt(np.maximum(np.bincount(chain, minlength=len(traces)), 1) / 2)


def _squares(rows: Floats) -> Floats:
    return np.square(rows).sum(axis=1)
