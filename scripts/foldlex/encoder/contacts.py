"""Each residue's contacts, and what the encoder is told about each of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, splat, store, total, where_greater
from foldlex.core.types import Float32s, Int32s
from foldlex.structures.traces import Traces
from foldlex.structures.windows.distances import cut_windows
from foldlex.structures.windows.shape import WindowShape

CONTACTS = 16  # The residue itself, then its nearest.
MIN_SEPARATION = 3  # Along the chain: closer residues are always near, and tell nothing.
WINDOW = WindowShape((-3, -1, 0, 1, 3), cap=20.0)
SEPARATION_STEPS = (1, 4, 5, 8, 16, 40, 110)
# A contact's features: two directions and a rotation, the separation's codes, then the window.
_SEPARATION_AT = 3 + 3 + 9
_WINDOW_AT = _SEPARATION_AT + 2 * len(SEPARATION_STEPS)
FEATURES = _WINDOW_AT + WINDOW.size**2
_FADING = np.array([1, 1, 36], np.float32)  # Axes fade below these squared lengths.
CHAIN_OFFSETS = (-2, -1, 0, 1, 2)


class Contacts(NamedTuple):
    """Each residue's nearest residues in space, and a description of each such contact."""

    partners: Int32s  # (residues, CONTACTS) rows of the traces
    along: Int32s  # (residues, 5) rows at CHAIN_OFFSETS, kept within the segment
    windows: Float32s  # (residues · CONTACTS, 25)
    features: Float32s  # (residues · CONTACTS, FEATURES)

    @property
    def distances(self) -> Float32s:
        """(residues, CONTACTS) in Å: the middle of each window."""
        return self.windows[:, WINDOW.size**2 // 2].reshape(-1, CONTACTS)


def find_contacts(traces: Traces) -> Contacts:
    """The contacts of every residue, with their windows and relative orientations."""
    count = len(traces.ca)
    partners = np.empty((count, CONTACTS), np.int32)
    planes = np.zeros((3, count + LANES), np.float32)
    planes[:, :count] = traces.ca.T
    squares, near = np.empty((2, count + 2 * LANES), np.float32)
    _nearest_residues(
        planes, traces.offsets, squares, near, np.empty(count + 1, np.int32), partners
    )

    segment_starts = np.flatnonzero(traces.starts_segment)
    segment = np.cumsum(traces.starts_segment) - 1
    first, last = segment_starts[segment], np.append(segment_starts[1:], count)[segment] - 1
    rows = np.arange(count)
    along = np.clip(rows[:, None] + CHAIN_OFFSETS, first[:, None], last[:, None]).astype(np.int32)

    centres = np.empty((count, CONTACTS, 2), np.int32)
    centres[..., 0], centres[..., 1] = rows[:, None], partners
    windows = cut_windows(traces, centres.reshape(-1, 2), WINDOW)
    contacts = Contacts(partners, along, windows, np.empty((len(windows), FEATURES), np.float32))
    _describe(traces.ca, _frames(traces.ca, along), _SEPARATION_CODES, contacts)
    return contacts


def _separation_codes() -> Float32s:
    """For j − i from −110 to 110: how far it is through each step, forwards and backwards."""
    separation = np.arange(-SEPARATION_STEPS[-1], SEPARATION_STEPS[-1] + 1)[:, None]
    low, high = np.array((0, *SEPARATION_STEPS[:-1])), np.array(SEPARATION_STEPS)
    through = np.clip((np.abs(separation) - low) / (high - low), 0, 1)
    return np.hstack([through, through * np.sign(separation)]).astype(np.float32)


_SEPARATION_CODES = _separation_codes()


def _frames(ca: Float32s, along: Int32s) -> Float32s:
    """Right-handed axes at each residue: along the chain, towards the side chain, and across.

    Distances cannot tell a structure from its mirror image; these can.
    """
    before, after = ca[along[:, 1]], ca[along[:, 3]]
    frames = np.empty((len(ca), 3, 3), np.float32)
    frames[:, 0], frames[:, 1] = after - before, 2 * ca - before - after
    frames[:, 2] = np.cross(frames[:, 0], frames[:, 1])
    # A nearly straight stretch has no clear side, so its axes fade rather than flip with noise.
    frames /= np.sqrt(np.einsum("rak,rak->ra", frames, frames) + _FADING)[..., None]
    return frames


@compiled(allocates=False)
def _nearest_residues(
    planes: Float32s,
    offsets: NDArray[np.int64],
    squares: Float32s,
    near: Float32s,
    rows: Int32s,
    partners: Int32s,
) -> None:
    """Fill `partners`, from the (3, residues + LANES) coordinates in `planes`.

    Only the residues within a radius are ranked. It starts from the last residue's, and grows
    until it holds enough. A residue that has too few partners is its own in the spare ranks.
    `squares`, `near` and `rows` are scratch.
    """
    width = planes.shape[1]
    for chain in range(len(offsets) - 1):
        start, length = offsets[chain], offsets[chain + 1] - offsets[chain]
        radius = 10.0
        for i in range(length):
            for j in range(0, length, LANES):
                square = splat(0)
                for axis in range(3):
                    gap = load(planes, axis * width + start + j) - splat(planes[axis, start + i])
                    square = fma(gap, gap, square)
                store(squares, j, square)
            for j in range(max(i + 1 - MIN_SEPARATION, 0), min(i + MIN_SEPARATION, length)):
                squares[j] = np.inf
            found = 0
            for _ in range(8):
                found, limit = 0, np.float32(radius * radius)
                for j in range(length):
                    near[np.uintp(found)], rows[np.uintp(found)] = squares[j], j
                    found += squares[j] < limit
                if found >= CONTACTS - 1:
                    break
                radius *= 1.4
            store(near, found, splat(np.inf))
            for rank in range(CONTACTS):
                partners[start + i, rank] = start + i
            radius = 10.0
            for k in range(found):
                nearer = splat(0)
                for other in range(0, found, LANES):
                    nearer = nearer + where_greater(
                        splat(near[k]), load(near, other), splat(1), splat(0)
                    )
                rank = 1 + int(total(nearer))
                while rank < CONTACTS and partners[start + i, rank] != start + i:
                    rank += 1  # Ties keep the chain's order.
                if rank < CONTACTS:
                    partners[start + i, rank] = start + rows[k]
                if rank == CONTACTS - 1:
                    radius = np.sqrt(near[k]) + 2


@compiled(allocates=False)
def _describe(ca: Float32s, frames: Float32s, codes: Float32s, contacts: Contacts) -> None:
    """Where each residue lies in the other's axes, how the axes turn, separation and window."""
    partners, along, windows, features = contacts
    farthest = len(codes) // 2
    for residue in range(len(ca)):
        for rank in range(CONTACTS):
            row, partner = np.uintp(residue * CONTACTS + rank), partners[residue, rank]
            separation = np.uintp(farthest + min(max(partner - residue, -farthest), farthest))
            for k in range(_WINDOW_AT - _SEPARATION_AT):
                features[row, _SEPARATION_AT + k] = codes[separation, k]
            for k in range(FEATURES - _WINDOW_AT):
                features[row, _WINDOW_AT + k] = np.float32(2.5) - np.float32(0.25) * windows[row, k]
            i, j = np.uintp(residue), np.uintp(partner)
            if i == j:  # The twist of the chain through the residue stands in.
                i, j = np.uintp(along[residue, 1]), np.uintp(along[residue, 3])
            x, y, z = ca[j, 0] - ca[i, 0], ca[j, 1] - ca[i, 1], ca[j, 2] - ca[i, 2]
            scale = np.float32(1.5) / np.sqrt(x * x + y * y + z * z + np.float32(1))
            for a in range(3):
                u, v, w = frames[i, a, 0], frames[i, a, 1], frames[i, a, 2]
                features[row, a] = (u * x + v * y + w * z) * scale
                seen_back = frames[j, a, 0] * x + frames[j, a, 1] * y + frames[j, a, 2] * z
                features[row, 3 + a] = seen_back * scale
                for b in range(3):
                    turn = u * frames[j, b, 0] + v * frames[j, b, 1] + w * frames[j, b, 2]
                    features[row, 6 + 3 * a + b] = turn
