"""Spans: the parts of a chain that a search compares.

They are the whole chain, each of its domains, and each two domains that are packed together, since
a reference such as SCOPe may call those one. A span is a set of residues, held as a few segments:
an array whose last two axes are (MAX_SEGMENTS, 2), with a start and a stop for each segment in
chain order. Unused segments come last, and are empty.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Float32s, Int32s, Mask, Offsets, Rows
from foldlex.encoder.contacts import Contacts

Segments = NDArray[np.int16]  # A chain has at most 10,000 residues.

MAX_SEGMENTS = 3  # A span with more has its shortest gaps filled.
MIN_GAP = 10  # Residues. A shorter gap is always filled.
MIN_LEFT_OUT = 10  # A span that leaves out fewer residues of its chain is just the whole chain.
TOUCHING = 10.0  # Å
MIN_INTERFACE = 0.03  # Two domains are packed if this share of the smaller's contacts joins them.
MAX_PAIR_LENGTH = 800
MIN_SEGMENT_ALONE, MAX_LEAK_ALONE = 80, 0.2  # For one segment of a domain to be a span too.


class Spans(NamedTuple):
    """The spans of a batch of chains, sorted by chain, with each chain's whole length first."""

    chain: Rows  # (spans,)
    segments: Segments  # (spans, MAX_SEGMENTS, 2) counted within the chain
    leak: Float32s  # (spans,) the share of its contacts that leave the span
    edges: Int32s  # (pieces + 1,) the rows of the batch at which any segment starts or stops
    has_piece: Mask  # (spans, pieces)


def touched_residues(contacts: Contacts) -> Int32s:
    """(residues, CONTACTS) each residue's partners, or itself for one that it does not touch."""
    rows = np.arange(len(contacts.partners), dtype=np.int32)[:, None]
    return np.where(contacts.distances < TOUCHING, contacts.partners, rows)


def find_spans(offsets: Offsets, domains: Int32s, touched: Int32s) -> Spans:
    """The spans of some chains. `domains` has each residue's domain within its chain, or -1."""
    chains, segments, leaks = [], [], []
    for chain, (start, stop) in enumerate(pairwise(offsets.tolist())):
        for span, leak in _spans_of_chain(domains[start:stop], touched[start:stop] - start):
            chains.append(chain)
            segments.append(span)
            leaks.append(leak)

    bounds = np.array(segments) + offsets[chains, None, None]
    edges = np.unique(bounds)
    starts = edges[:-1]
    in_segment = (bounds[..., :1] <= starts) & (starts < bounds[..., 1:])
    has_piece = np.logical_or.reduce(in_segment, axis=1)
    return Spans(
        np.array(chains),
        np.array(segments, np.int16),
        np.array(leaks, np.float32),
        edges.astype(np.int32),
        has_piece,
    )


def as_segments(residues: Mask) -> Segments:
    """(MAX_SEGMENTS, 2) the flagged residues of a chain, with their shortest gaps filled.

    >>> as_segments(np.repeat([True, False, True, False, True], [20, 3, 20, 50, 30])).tolist()
    [[0, 43], [93, 123], [123, 123]]
    """
    framed = np.concatenate([[False], residues, [False]])
    first, *inner, last = np.flatnonzero(framed[1:] != framed[:-1]).tolist()
    gaps = [gap for gap in zip(inner[::2], inner[1::2], strict=True) if gap[1] - gap[0] >= MIN_GAP]
    longest = sorted(gaps, key=lambda gap: gap[0] - gap[1])[: MAX_SEGMENTS - 1]
    bounds = [first, *sorted(end for gap in longest for end in gap)]
    return np.array(bounds + [last] * (2 * MAX_SEGMENTS - len(bounds)), np.int16).reshape(-1, 2)


def span_lengths(segments: NDArray[np.integer]) -> Rows:
    """The number of residues in each span."""
    lengths = segments[..., 1] - segments[..., 0]
    # Adding slices is several times quicker than a sum over so short an axis.
    total = lengths[..., 0].astype(np.int64)
    for segment in range(1, lengths.shape[-1]):
        total += lengths[..., segment]
    return total


def extents(segments: Segments) -> NDArray[np.int16]:
    """Each span's start and stop, whatever it leaves out between them."""
    return np.stack([segments[..., 0, 0], segments[..., -1, 1]], axis=-1)


def shared_residues(one: NDArray[np.integer], other: NDArray[np.integer]) -> Rows:
    """How many residues each two spans have in common."""
    one, other = one[..., :, None, :], other[..., None, :, :]
    shared = np.minimum(one[..., 1], other[..., 1]) - np.maximum(one[..., 0], other[..., 0])
    return np.maximum(shared, 0).sum(axis=(-1, -2))


def within(segments: NDArray[np.integer], ranges: NDArray[np.integer]) -> Segments:
    """Each span cut down to a range, which is a start and a stop. Segments may become empty."""
    start, stop = ranges[..., None, :1], ranges[..., None, 1:]
    return np.minimum(np.maximum(segments, start), stop).astype(np.int16, copy=False)


def _spans_of_chain(domains: Int32s, touched: Int32s) -> list[tuple[Segments, float]]:
    """Each span of one chain, with its leak."""
    length, count = len(domains), domains.max() + 1
    whole = np.full((MAX_SEGMENTS, 2), length, np.int16)
    whole[0, 0] = 0
    spans = [(whole, 0.0)]
    sizes = np.bincount(domains + 1)[1:]
    if count == 0 or sizes[0] > length - MIN_LEFT_OUT:
        return spans

    # Contacts between each two domains. Row and column 0 are for the residues in none.
    residues = np.arange(length)
    first, rank = np.nonzero(touched != residues[:, None])
    second = touched[first, rank]
    pairs = (domains[first] + 1) * (count + 1) + domains[second] + 1
    between = np.bincount(pairs, minlength=(count + 1) ** 2).reshape(count + 1, count + 1)
    totals, between = between[1:].sum(axis=1), between[1:, 1:]
    interface = (between + between.T) / 2 / np.maximum(np.minimum.outer(totals, totals), 1)
    packed = np.triu(interface >= MIN_INTERFACE, 1) & (
        np.add.outer(sizes, sizes) <= MAX_PAIR_LENGTH
    )

    def leak(inside: Mask) -> float:
        own = inside[first]
        return int(np.count_nonzero(own & ~inside[second])) / max(int(np.count_nonzero(own)), 1)

    parts = [domains == domain for domain in range(count)]
    parts += [parts[one] | parts[other] for one, other in zip(*np.nonzero(packed), strict=True)]
    # A long segment of a split domain that keeps to itself may be a domain that the parser missed.
    for segments in filter(_is_split, map(as_segments, parts[:count])):
        for start, stop in segments.tolist():
            inside = (start <= residues) & (residues < stop)
            if stop - start >= MIN_SEGMENT_ALONE and leak(inside) <= MAX_LEAK_ALONE:
                parts.append(inside)
    for inside in parts:
        segments = as_segments(inside)
        if span_lengths(segments) <= length - MIN_LEFT_OUT:
            spans.append((segments, leak(inside)))
    return spans


def _is_split(segments: Segments) -> bool:
    return segments[1, 0] < segments[1, 1]
