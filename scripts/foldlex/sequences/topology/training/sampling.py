"""Training batches: a few hundred membrane proteins made to go far by splicing and mutation."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN
from foldlex.core.errors import InputError
from foldlex.sequences.topology.grammar import COLUMNS, HELIX, SIGNAL, SITES, Doubles, Float32s
from foldlex.sequences.topology.network import CHAIN, HEAD, PADDING, Packed, pack
from foldlex.sequences.topology.training.chemistry import INSERTION_COST, substitutes
from foldlex.sequences.topology.training.labelled import Labelled
from foldlex.sequences.topology.training.pieces import Piece, piece_of

RESIDUES = 7168  # In a batch, which has one shape so that JAX compiles once.
MIXTURE = {"membrane": 9, "secreted": 9, "anchored": 2, "plain_start": 20, "oily_stretch": 6}
PIECES = sum(MIXTURE.values())
LONGEST_PIECE = 600
SPLICED, SUBSTITUTED, INDELS = 0.7, 0.18, 0.015
FEWEST_OF_A_KIND = 5

Item = TypeVar("Item")


class Batch(NamedTuple):
    packed: Packed
    penalties: Float32s  # Added to the logarithms of the grammar's `weights`...
    site_penalties: Doubles  # ...and of its `sites`.


class _Source(NamedTuple):
    piece: Piece
    signal_end: int
    helices: list[tuple[int, int]]
    entries: dict[str, list[int]]  # By side, where helices start that leave it.
    known_stop: int
    oiliness: Doubles  # Of the 17 residues about each.


def _source(protein: Labelled) -> _Source:
    piece, helices = piece_of(protein), protein.helices
    entries = {
        side: [a for a, _ in helices if a and protein.labels[a - 1] == side] for side in "IO"
    }
    costs = np.append(INSERTION_COST, 1.0)[piece.codes]
    oiliness = -np.convolve(np.pad(costs, 8, constant_values=2), np.ones(17) / 17, "valid")
    known_stop = len(protein.labels.rstrip("U"))
    return _Source(piece, protein.signal_end, helices, entries, known_stop, oiliness)


class Sampler:
    def __init__(self, proteins: Sequence[Labelled]) -> None:
        sources = [_source(protein) for protein in proteins]
        self._membranes = [source for source in sources if source.helices]
        self._signals = [source for source in sources if source.signal_end and not source.helices]
        self._plains = [source for source in sources if not (source.signal_end or source.helices)]
        counts = [len(kind) for kind in (self._membranes, self._signals, self._plains)]
        if min(counts) < FEWEST_OF_A_KIND:
            raise InputError(
                f"training needs {FEWEST_OF_A_KIND} proteins of each kind outside each fold,"
                f" but has {counts[0]} with helices, {counts[1]} with only a signal peptide"
                f" and {counts[2]} with neither"
            )
        self._by_oily_start = _odds([source.oiliness[:45].max() for source in self._plains])
        self._by_oily_stretch = _odds([source.oiliness.max() for source in self._plains])
        codes = np.concatenate([source.piece.codes for source in sources])
        self._substitutes = substitutes(np.bincount(codes, minlength=PADDING)[:UNKNOWN] + 1.0)
        self._makers = [getattr(self, f"_{kind}") for kind, n in MIXTURE.items() for _ in range(n)]

    def batch(self, random: np.random.Generator) -> Batch:
        pieces, room = [], RESIDUES
        for k in random.permutation(PIECES):
            piece = self._mutated(self._makers[k](random), SUBSTITUTED, random)
            if (size := len(piece.codes) + 2 * CHAIN.stride) <= room:
                pieces.append(piece)
                room -= size
        shifts = random.integers(CHAIN.stride, size=len(pieces))
        packed = pack([piece.codes for piece in pieces], shifts, RESIDUES, PIECES)
        penalties = np.zeros((RESIDUES, COLUMNS), np.float32)
        in_signal = np.zeros((PIECES, SITES))
        for row, start, (codes, own) in zip(in_signal, packed.starts, pieces, strict=False):
            penalties[start : start + len(codes), :SIGNAL] = own[:, :SIGNAL]
            row[1 : len(codes) + 1] = own[: SITES - 1, SIGNAL]
        return Batch(packed, penalties, in_signal.cumsum(axis=1))

    def peptides(
        self, count: int, substituted: float, random: np.random.Generator
    ) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
        """The first HEAD residues of secreted proteins, and their signal peptides' lengths."""
        pieces = [self._mutated(self._secreted(random), substituted, random) for _ in range(count)]
        heads = pack([piece.codes[:HEAD] for piece in pieces]).heads
        return heads, np.array([piece.signal_end for piece in pieces])

    def _membrane(self, random: np.random.Generator) -> Piece:
        """A membrane protein, or a chimera of two, joined at or in helices of one direction."""
        first, second = _any(self._membranes, random), _any(self._membranes, random)
        piece, stop, side = first.piece, first.known_stop + 30, _any("IO", random)
        if random.random() < SPLICED and first.entries[side] and second.entries[side]:
            here, there = _any(first.entries[side], random), _any(second.entries[side], random)
            depth = _any(range(8, 19), random) if random.random() < 0.45 else -1
            for source, entry in ((first, here), (second, there)):
                ahead = source.piece.penalties[entry : entry + depth + 5, HELIX]
                depth = depth if len(ahead) == depth + 5 and ahead.min() > -1 else -1
            piece = piece.spliced(here + depth, second.piece, there + depth)
            stop = here + second.known_stop + 30 - there
        start, stop = 0, min(stop, len(piece.codes))
        if stop > LONGEST_PIECE:
            helix = first.helices[0][0]
            if helix > LONGEST_PIECE - 50:
                start = helix - _any(range(30, 400), random)
            elif random.random() < 0.7:
                start = _any(range(stop - LONGEST_PIECE + 100), random)
        return piece.excerpt(start if start > SITES else 0, min(stop, start + LONGEST_PIECE))

    def _secreted(self, random: np.random.Generator) -> Piece:
        """A signal peptide, perhaps with another's cleavage region, perhaps before helices."""
        first, second = _any(self._signals, random), _any(self._signals, random)
        piece, end = first.piece, first.signal_end
        offset = _any([-7, -7, 2], random)
        if random.random() < SPLICED and min(end, second.signal_end) + offset >= 3:
            piece = piece.spliced(end + offset, second.piece, second.signal_end + offset)
        receptor = _any(self._membranes, random)
        if random.random() < 0.1 and receptor.entries["O"]:
            stop, entry = end + _any(range(20, 90), random), _any(receptor.entries["O"], random)
            before = [b for _, b in receptor.helices if b < entry]
            loop = max(entry - 12, receptor.signal_end, *before)
            return piece.spliced(stop, receptor.piece, loop).excerpt(0, stop + 120)
        return piece.excerpt(0, _any(range(HEAD, 140), random))

    def _anchored(self, random: np.random.Generator) -> Piece:
        """A helix moved to where a signal peptide would be."""
        source = _any(self._membranes, random)
        helix, _ = source.helices[0] if random.random() < 0.6 else _any(source.helices, random)
        start = helix - _any(range(2, 25), random)
        if start <= source.signal_end or source.piece.penalties[start, :HELIX].max() < 0:
            return self._plain_start(random)
        codes, penalties = source.piece.excerpt(start, start + 100)
        return Piece(np.append(np.uint8(AMINO_ACIDS.index("M")), codes[1:]), penalties)

    def _plain_start(self, random: np.random.Generator) -> Piece:
        oily = self._plains[np.searchsorted(self._by_oily_start, random.random())]
        source = oily if random.random() < 0.5 else _any(self._plains, random)
        return source.piece.excerpt(0, _any(range(HEAD, 130), random))

    def _oily_stretch(self, random: np.random.Generator) -> Piece:
        """The part of a protein without helices that looks most like one."""
        oily = self._plains[np.searchsorted(self._by_oily_stretch, random.random())]
        source = oily if random.random() < 0.7 else _any(self._signals, random)
        mature = source.oiliness[40:] + random.normal(0, 0.08, len(source.oiliness[40:]))
        middle = 40 + int(mature.argmax()) if len(mature) else 0
        start = middle - _any(range(20, 160), random)
        return source.piece.excerpt(
            start if start > SITES else 0, middle + _any(range(20, 160), random)
        )

    def _mutated(self, piece: Piece, substituted: float, random: np.random.Generator) -> Piece:
        """With similar residues put in, and others dropped or doubled; the first stays."""
        codes, penalties = piece
        chance = random.random((2, len(codes)))
        chance[:, 0] = 0.5
        if end := piece.signal_end:  # The cleavage motif keeps its spacing and its key residues.
            chance[0, max(end - 4, 0) : end + 2] = 0.5
            chance[1, max(end - 3, 0) : end : 2] = chance[1, end : end + 1] = 1
        kept = np.repeat(np.arange(len(codes)), 1 + (chance[0] > 1 - INDELS) - (chance[0] < INDELS))
        draws = (chance[1] * (self._substitutes.shape[1] / substituted)).astype(np.intp)
        changed = np.flatnonzero(draws < self._substitutes.shape[1])
        codes = codes.copy()
        codes[changed] = self._substitutes[codes[changed], draws[changed]]
        return Piece(codes[kept], penalties.take(kept, axis=0))


def _any(items: Sequence[Item], random: np.random.Generator) -> Item:
    return items[int(random.random() * len(items))]


def _odds(oiliness: list[float]) -> NDArray[np.float64]:
    """Cumulative shares that favour the hydrophobic, which are the hard negatives."""
    weights = np.exp(3 * np.minimum(oiliness, -0.25)).cumsum()
    return weights / weights[-1]
