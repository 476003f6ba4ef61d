"""Stretches of a chain that may be domains.

A chain is cut where few contacts cross, and every short run of the pieces that keeps most of its
contacts to itself is a span. Cutting too often costs only time, since runs rejoin the pieces.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.core.types import Int32s
from foldlex.encoder.contacts import Contacts

TOUCHING = 10.0  # Å
SHORTEST_PIECE = 22
LONGEST_PIECE = 220  # A longer one is cut however many contacts cross.
LOOSE_CUT = 4.5  # Crossing contacts for each residue of the smaller side, roughly.
MOST_PIECES = 6
LONGEST_SPAN = 800
MOST_LEAK = 0.2
FEWEST_CONTACTS = 4  # A residue, within the span. Unfolded tails have fewer, and all look alike.


class Spans(NamedTuple):
    """Sorted by chain, with each chain's whole length first."""

    edges: Int32s  # (pieces + 1,) rows at which the pieces start, and the last one's end
    pieces: Int32s  # (spans, 2) the first piece, and the one after the last
    leak: NDArray[np.float32]  # (spans,) share of its contacts that leave the span


def find_spans(offsets: NDArray[np.int64], contacts: Contacts) -> Spans:
    rows = np.arange(len(contacts.partners), dtype=np.int32)[:, None]
    partners = np.where(contacts.distances < TOUCHING, contacts.partners, rows)
    starts_piece = np.zeros(len(partners) + 1, bool)
    starts_piece[offsets] = True
    _cut(partners, starts_piece)
    edges = np.flatnonzero(starts_piece).astype(np.int32)
    piece_of = (np.cumsum(starts_piece) - 1).astype(np.int32)

    count = len(edges) - 1
    pairs = (piece_of[rows] * count + piece_of[partners])[partners != rows]
    shared = np.zeros((count + 1, count + 1))  # Contacts between pieces, summed over both axes.
    shared[1:, 1:] = (
        np.bincount(pairs, minlength=count**2).reshape(count, count).cumsum(0).cumsum(1)
    )

    chain_edges = piece_of[offsets]
    first = np.repeat(np.arange(count), MOST_PIECES)
    stop = first + np.tile(np.arange(1, MOST_PIECES + 1), count)
    chain = np.searchsorted(chain_edges, first, side="right") - 1
    partial = (stop <= chain_edges[chain + 1]) & (stop - first < np.diff(chain_edges)[chain])
    first, stop, chain = first[partial], stop[partial], chain[partial]
    inside = shared[stop, stop] - shared[first, stop] - shared[stop, first] + shared[first, first]
    leak = 1 - inside / np.maximum(shared[stop, -1] - shared[first, -1], 1)
    length = edges[stop] - edges[first]
    kept = (length <= LONGEST_SPAN) & (leak <= MOST_LEAK) & (inside >= FEWEST_CONTACTS * length)

    chains = np.arange(len(offsets) - 1)
    order = np.argsort(np.r_[chains, chain[kept]], kind="stable")
    pieces = np.c_[np.r_[chain_edges[:-1], first[kept]], np.r_[chain_edges[1:], stop[kept]]]
    leaks = np.r_[np.zeros(len(chains)), leak[kept]]
    return Spans(edges, pieces[order].astype(np.int32), leaks[order].astype(np.float32))


@compiled()
def _cut(partners: Int32s, starts_piece: NDArray[np.bool_]) -> None:
    """Halve each piece at its loosest point, for as long as that point is loose."""
    change = np.empty(len(starts_piece), np.int32)
    start = 0
    while start < len(partners):
        stop = start + 1
        while not starts_piece[stop]:
            stop += 1
        for i in range(start, stop + 1):
            change[i] = 0
        for i in range(start, stop):
            for k in range(partners.shape[1]):
                j = partners[i, k]
                if start <= j < stop:
                    change[np.uintp(min(i, j) + 1)] += 1
                    change[np.uintp(max(i, j) + 1)] -= 1
        crossing, best = 0, start
        loosest = np.inf if stop - start > LONGEST_PIECE else LOOSE_CUT
        for at in range(start + 1, stop - SHORTEST_PIECE + 1):
            crossing += change[at]
            tightness = (crossing + 1) * (1 / (at - start) + 1 / (stop - at))
            if at - start >= SHORTEST_PIECE and tightness < loosest:
                best, loosest = at, tightness
        if best == start:
            start = stop
        else:
            starts_piece[best] = True
