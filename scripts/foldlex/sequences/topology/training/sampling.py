"""Training batches: stretches of labelled proteins, made to go far by splicing and mutation."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN
from foldlex.core.errors import InputError
from foldlex.core.types import Float32s, Float64s, Int32s, Mask, Rows
from foldlex.sequences.annotated import LIPOPROTEIN, SEC, SIGNAL_TYPES, TAT
from foldlex.sequences.topology.grammar import MIN_HELIX, SIGNAL, SITES
from foldlex.sequences.topology.hydrophobicity import COST_BY_CODE
from foldlex.sequences.topology.network import (
    BARREL_COLUMNS,
    EXTRACELLULAR,
    HEAD,
    IN_BARREL,
    IN_STRAND,
    PADDING,
    STRIDE,
    Codes,
    Packed,
    pack,
    possible_sites,
)
from foldlex.sequences.topology.training.chemistry import substitutes
from foldlex.sequences.topology.training.labelled import Labelled
from foldlex.sequences.topology.training.pieces import (
    RULED_OUT,
    Piece,
    hairpin_turns,
    penalties_of,
    piece_of,
)

# The pieces of each kind in a batch.
MEMBER_MIXTURE = {
    "membrane": 13,
    "single": 7,
    "anchored": 6,
    SEC: 6,
    LIPOPROTEIN: 1,
    TAT: 1,
    "start": 7,
    "oily": 7,
}
SIGNAL_MIXTURE = {SEC: 22, LIPOPROTEIN: 4, TAT: 4, "anchored": 12, "transit": 3, "start": 23}
BARREL_MIXTURE = {"barrel": 7, "exported": 10, "soluble": 7}
MAX_PIECE, BARREL_PIECE = 600, 256
SPLICED, SUBSTITUTED, INDELS = 0.6, 0.1, 0.015
SIGNAL_SPLICED, SIGNAL_SUBSTITUTED, BARREL_SUBSTITUTED = 0.5, 0.1, 0.45
ANCHOR_SPLICED, ANCHOR_TRIMMED, LENGTHENED, MATURE_MOVED = 0.25, 0.25, 0.06, 0.3
MIN_EXAMPLES = 5
# Where two signal peptides are joined, from the cleavage site: in the core, or just after it.
_SIGNAL_JOINTS = [*range(-16, -6), *range(2, 7)]
_TAT_MOTIF = re.compile("[DGNST]RR.[AFILV][FILMV]")
_METHIONINE, _ARGININE = AMINO_ACIDS.index("M"), AMINO_ACIDS.index("R")

Item = TypeVar("Item")


class MemberBatch(NamedTuple):
    """Pieces for the grammar, with a penalty on each part that their labels rule out."""

    packed: Packed
    penalties: Float32s  # Added to the logarithms of the grammar's `weights`...
    site_penalties: Float64s  # ...and of its `sites`.
    doubtful: Mask  # The rows whose label may be a mere prediction.
    turns: Rows  # As `hairpin_turns` finds them.


class SignalBatch(NamedTuple):
    """N-termini. The masks of types and sites are (proteins, types * SITES)."""

    heads: Codes
    possible: Mask
    correct: Mask
    present: Mask  # (proteins,): those with a signal peptide.
    unproven: Mask  # (proteins,): those whose label may be a mere prediction.


class BarrelBatch(NamedTuple):
    """Pieces with the wanted outputs of a barrel network: 0, 1, or NaN where unknown."""

    codes: Codes
    owners: Int32s
    targets: Float32s  # (residues, BARREL_COLUMNS)


class _Source(NamedTuple):
    protein: Labelled
    piece: Piece
    helices: list[tuple[int, int]]
    oiliness: Float32s  # Minus the mean insertion cost of the 17 residues about each, off helices.
    signal_type: str  # A guess, if the protein's is not known.

    @property
    def kin(self) -> tuple[str, bool | None]:
        """What two signal peptides must share to be spliced."""
        return self.signal_type, self.protein.eukaryote


class _Pool:
    """Proteins to draw at random: a cluster, then one of it, so no large family drowns the rest."""

    def __init__(
        self, sources: Iterable[_Source], bias: Callable[[_Source], float] = lambda _: 1.0
    ) -> None:
        self.sources = list(sources)
        keys = [(source.protein.file, source.protein.cluster) for source in self.sources]
        members = Counter(keys)
        weights = [bias(s) / members[key] for s, key in zip(self.sources, keys, strict=True)]
        self._cumulative = np.cumsum(weights).tolist()

    def __len__(self) -> int:
        return len(self.sources)

    def draw(self, rng: Generator) -> _Source:
        return self.sources[bisect(self._cumulative, rng.random() * self._cumulative[-1])]


def rare_classes(proteins: Sequence[Labelled]) -> set[str]:
    """Which of "signal types" and "barrels" have enough examples to be learnt."""
    types = Counter(protein.signal_type for protein in proteins if protein.signal_end)
    counts = {
        "signal types": min(types[LIPOPROTEIN], types[TAT]),
        "barrels": sum(protein.barrel for protein in proteins),
    }
    return {name for name, count in counts.items() if count >= MIN_EXAMPLES}


class Sampler:
    """Draws the batches of each kind of network from labelled proteins.

    Unless `typed`, all signal peptides are of one type.
    """

    def __init__(self, proteins: Sequence[Labelled], typed: bool = False) -> None:
        sources = [_source(protein) for protein in proteins]
        signals = [s for s in sources if s.piece.signal_end]
        soluble = [s for s in sources if s.protein.has_helix is False]
        starts = [s for s in sources if s.protein.has_signal is False and not s.protein.anchored]
        self._membranes = _Pool((s for s in sources if s.helices), _by_helix_count)
        self._signals = _Pool(signals, _by_signal_proof)
        counts = (
            len(self._membranes),
            len(signals),
            sum(s.protein.has_signal is False for s in soluble),
        )
        if min(counts) < MIN_EXAMPLES:
            raise InputError(
                f"training needs {MIN_EXAMPLES} proteins of each kind outside each fold, but has"
                f" {counts[0]} with helices, {counts[1]} with a signal peptide"
                f" and {counts[2]} with neither"
            )
        singles = (s for s in sources if len(s.helices) == 1)
        self._singles = _Pool(singles, _by_helix_proof) or self._membranes
        self._anchors = _Pool((s for s in sources if s.protein.anchored), _by_anchor)
        self._starts = _Pool(starts, lambda s: _by_signal_proof(s) * _resemblance(s.oiliness[:45]))
        self._transits = _Pool(s for s in starts if s.protein.transit) or self._starts
        self._oily = _Pool(
            (s for s in sources if s.protein.has_helix is not None and len(s.helices) < 2),
            lambda s: _by_helix_proof(s) * _resemblance(s.oiliness[40:]),
        )
        self._by_type = {
            name: _Pool((s for s in signals if s.signal_type == name), _by_signal_proof)
            or self._signals
            for name in SIGNAL_TYPES
        }
        self._by_kin = {
            kin: _Pool((s for s in signals if s.kin == kin), _by_signal_proof)
            for kin in {s.kin for s in signals}
        }
        large = [s for s in soluble if len(s.piece.codes) >= 100 and not s.protein.barrel]
        self._barrels = _Pool(s for s in sources if s.protein.barrel)
        self._soluble = _Pool(large) or _Pool(soluble)
        self._exported = _Pool(s for s in large if s.protein.has_signal) or self._soluble
        counted = np.bincount(np.concatenate([s.piece.codes for s in sources]), minlength=PADDING)
        self._substitutes = substitutes(counted[:UNKNOWN] + 1.0)
        self.signal_types = len(SIGNAL_TYPES) if typed else 1

    def member_batch(self, rng: Generator) -> MemberBatch:
        """Pieces of every kind in MEMBER_MIXTURE."""

        def secreted(kind: str, rng: Generator) -> Piece:
            return _n_terminus(self._secreted(kind, rng)[0], rng)

        makers: dict[str, Callable[[Generator], Piece]] = {
            "membrane": self._membrane,
            "single": self._single_helix,
            "anchored": lambda rng: _n_terminus(self._anchored(rng), rng),
            **{kind: partial(secreted, kind) for kind in SIGNAL_TYPES},
            "start": lambda rng: _n_terminus(self._starts.draw(rng).piece, rng),
            "oily": self._oily_stretch,
        }
        pieces = [makers[kind](rng) for kind in Counter(MEMBER_MIXTURE).elements()]
        packed, labels = self._mutated(pieces, SUBSTITUTED, rng)
        by_state = penalties_of(labels)
        in_signal = np.zeros((len(pieces), SITES))
        rows = packed.starts[:, None] + np.arange(SITES - 1)
        in_signal[:, 1:] = by_state[:, SIGNAL].take(rows, mode="clip")
        # A signal peptide may be in doubt, but not its site: a shorter one is no better.
        ends = np.add.reduceat(labels == ord("S"), packed.starts)[:, None]
        site_penalties, sites = in_signal.cumsum(axis=1), np.arange(SITES)
        site_penalties[(sites > 0) & (sites < ends)] = RULED_OUT
        owners = packed.owners.repeat(STRIDE)
        doubtful = np.where(
            labels == ord("S"), _unproven(pieces, "S")[owners], _unproven(pieces, "M")[owners]
        )
        return MemberBatch(
            packed, by_state[:, :SIGNAL], site_penalties, doubtful, hairpin_turns(labels)
        )

    def signal_batch(self, rng: Generator) -> SignalBatch:
        """N-termini of every kind in SIGNAL_MIXTURE."""
        kinds = list(Counter(SIGNAL_MIXTURE).elements())
        pieces, types = [], np.ones((len(kinds), self.signal_types, 1), bool)
        for allowed, kind in zip(types, kinds, strict=True):
            if kind in SIGNAL_TYPES:
                piece, signal_type = self._secreted(kind, rng)
                if signal_type and self.signal_types > 1:
                    allowed[:, 0] = [name == signal_type for name in SIGNAL_TYPES]
            elif kind == "anchored":
                piece = self._anchored(rng)
            else:
                piece = (self._transits if kind == "transit" else self._starts).draw(rng).piece
            if rng.random() < MATURE_MOVED:
                piece = _mature_moved(piece, rng)
            pieces.append(piece.excerpt(0, HEAD + 5))
        packed, labels = self._mutated(pieces, SIGNAL_SUBSTITUTED, rng)
        ends = np.add.reduceat(labels == ord("S"), packed.starts).clip(max=SITES - 1)[:, None, None]
        correct, heads = types & (ends > 0) & (ends == np.arange(SITES)), packed.heads
        possible = possible_sites(heads)[:, : self.signal_types].reshape(len(kinds), -1)
        correct = correct.reshape(len(kinds), -1) & possible
        return SignalBatch(heads, possible, correct, ends.ravel() > 0, _unproven(pieces, "S"))

    def barrel_batch(self, rng: Generator) -> BarrelBatch:
        """Pieces of every kind in BARREL_MIXTURE."""
        pools = {"barrel": self._barrels, "exported": self._exported, "soluble": self._soluble}
        pieces = []
        for kind in Counter(BARREL_MIXTURE).elements():
            source = pools[kind].draw(rng)
            labels = _barrel_labels(source.protein)
            first, last = max(labels.find("B"), 0), labels.rfind("B") % len(labels)
            start = max(_any(range(first - 60, max(last - BARREL_PIECE + 60, first)), rng), 0)
            stop = start + BARREL_PIECE
            pieces.append(Piece(source.piece.codes[start:stop], labels[start:stop]))
        packed, letters = self._mutated(pieces, BARREL_SUBSTITUTED, rng)
        return BarrelBatch(packed.codes, packed.owners, _BARREL_TARGETS.take(letters, axis=0))

    def _membrane(self, rng: Generator) -> Piece:
        """A membrane protein, or a chimera of two, joined at or in helices of one direction."""
        first, second = self._membranes.draw(rng), self._membranes.draw(rng)
        piece, side = first.piece, _any("IO", rng)
        entries = [_entries(source, side) for source in (first, second)]
        if rng.random() < SPLICED and all(entries):
            here, there = (_any(starts, rng) for starts in entries)
            depth = _any(range(8, 19), rng)
            deep = "M" * (depth + 3)
            within = piece.labels.startswith(deep, here) and second.piece.labels.startswith(
                deep, there
            )
            depth = depth if within and rng.random() < 0.45 else -1
            piece = piece.spliced(here + depth, second.piece, there + depth)
        start = piece.labels.find("M") - _any(range(40, 250), rng)
        stop = piece.labels.rfind("M") + _any(range(40, 150), rng)
        if stop - start > MAX_PIECE and rng.random() < 0.7:
            start = _any(range(start, stop - MAX_PIECE), rng)
        return _window(piece, start, min(stop, max(start, 0) + MAX_PIECE))

    def _single_helix(self, rng: Generator) -> Piece:
        source = self._singles.draw(rng)
        start, stop = source.helices[0]
        return _window(
            source.piece, start - _any(range(40, 120), rng), stop + _any(range(40, 120), rng)
        )

    def _secreted(self, kind: str, rng: Generator) -> tuple[Piece, str | None]:
        """A signal peptide of this kind and its type, if known; often a chimera of two."""
        first = self._by_type[kind].draw(rng)
        piece, other = first.piece, self._by_kin[first.kin].draw(rng).piece
        offset = _any(_SIGNAL_JOINTS, rng)
        if first.signal_type == TAT and rng.random() < 0.5:
            piece = self._twin_arginines_grafted(piece, other, rng)
        elif rng.random() < SIGNAL_SPLICED and min(piece.signal_end, other.signal_end) + offset > 1:
            piece = piece.spliced(piece.signal_end + offset, other, other.signal_end + offset)
        lengthened = 0.3 if first.signal_type == TAT else LENGTHENED
        if piece.signal_end < 40 and rng.random() < lengthened:
            # The core, or the motif, may be far from the start, which few examples show.
            lead = self._starts.draw(rng).piece.codes[: _any(range(3, 26), rng)]
            piece = Piece(lead, "S" * len(lead)).spliced(len(lead), piece, 1)
        return piece, TAT if first.signal_type == TAT else first.protein.signal_type

    def _twin_arginines_grafted(self, tat: Piece, other: Piece, rng: Generator) -> Piece:
        """A Tat signal up to the end of its motif, then the rest of another signal peptide.

        That may be a lipoprotein's, as is common in archaea and actinobacteria.
        """
        donors = self._by_kin.get((_any([SEC, SEC, LIPOPROTEIN], rng), False))
        if donors and rng.random() < 0.75:
            other = donors.draw(rng).piece
        twins = tat.codes[: max(tat.signal_end - 12, 0)].tobytes().rfind(bytes([_ARGININE] * 2))
        start = max(other.signal_end - _any(range(17, 25), rng), 3)
        return tat.spliced(twins + 6, other, start) if twins > 0 else tat

    def _anchored(self, rng: Generator) -> Piece:
        """An N-terminal helix; often a chimera of two, or with few residues left before it.

        Databases tend to call such early helices signal peptides, so real examples are scarce.
        """
        piece = self._first_helix(rng)
        start = piece.labels.find("M")
        if start >= 0 and rng.random() < ANCHOR_SPLICED:
            other, depth = self._first_helix(rng), _any(range(2, MIN_HELIX), rng)
            if "M" in other.labels:
                piece = piece.spliced(start + depth, other, other.labels.index("M") + depth)
        if start > 7 and rng.random() < ANCHOR_TRIMMED:
            piece = piece.spliced(1, piece, start - _any(range(1, 7), rng))
        return piece

    def _first_helix(self, rng: Generator) -> Piece:
        """A protein with an N-terminal helix, or a later helix moved to where that would be."""
        if self._anchors and rng.random() < len(self._anchors) / (len(self._anchors) + 200):
            # Trusted in full: weak anchors are the very ones that the networks would overrule.
            return self._anchors.draw(rng).piece._replace(unproven="")
        source = self._membranes.draw(rng)
        start = _any(source.helices, rng)[0] - _any(range(2, 25), rng)
        if start <= source.piece.signal_end or source.piece.labels[start] not in "I.O":
            return self._starts.draw(rng).piece
        piece = source.piece.excerpt(start, start + 150)
        return piece._replace(codes=np.append(np.uint8(_METHIONINE), piece.codes[1:]))

    def _oily_stretch(self, rng: Generator) -> Piece:
        """The part of a protein that looks most like a helix, but is none."""
        source = self._oily.draw(rng)
        mature = source.oiliness[40:] + rng.normal(0, 0.08, len(source.oiliness[40:]))
        middle = 40 + int(mature.argmax()) if len(mature) else 0
        return _window(
            source.piece, middle - _any(range(20, 140), rng), middle + _any(range(20, 140), rng)
        )

    def _mutated(
        self, pieces: Sequence[Piece], substituted: float, rng: Generator
    ) -> tuple[Packed, NDArray[np.uint8]]:
        """`pieces` with some residues substituted, dropped or doubled, and each row's label.

        They start at random phases of the stride.
        """
        codes = np.concatenate([piece.codes for piece in pieces])
        labels = np.frombuffer("".join(piece.labels for piece in pieces).encode(), np.uint8)
        starts = np.cumsum([0, *(len(piece.codes) for piece in pieces[:-1])])
        # First residues stay, and signal peptides keep their motifs' spacing and key residues.
        signal = labels == ord("S")
        sites = np.flatnonzero(signal[:-1] & ~signal[1:])[:, None] + 1
        kept = np.append(starts, np.flatnonzero(signal & (codes == _ARGININE)))
        indel, change = rng.random((2, len(codes)))
        indel.put(np.append(kept, sites + np.arange(-4, 2)), 0.5, mode="clip")
        change[np.append(kept, sites + np.array([-3, -1, 0]))] = 1
        changed = np.flatnonzero(change < substituted)
        draws = rng.integers(self._substitutes.shape[1], size=len(changed))
        codes[changed] = self._substitutes[codes[changed], draws]
        copies = 1 + (indel > 1 - INDELS) - (indel < INDELS)
        lengths, shifts = np.add.reduceat(copies, starts), rng.integers(STRIDE, size=len(pieces))
        packed = pack(codes.repeat(copies), lengths, shifts)
        by_row = np.full(len(packed.codes), ord("U"), np.uint8)
        by_row[packed.codes != PADDING] = labels.repeat(copies)
        return packed, by_row


def _source(protein: Labelled) -> _Source:
    piece = piece_of(protein)
    costs = COST_BY_CODE[piece.codes]
    oiliness = -np.convolve(np.pad(costs, 8, constant_values=2), np.ones(17) / 17, "valid")
    for start, stop in protein.helices:
        oiliness[max(start - 8, 0) : stop + 8] = -9
    return _Source(
        protein, piece, protein.helices, oiliness.astype(np.float32), _signal_type(protein)
    )


def _signal_type(protein: Labelled) -> str:
    """The type of its signal peptide: as stated, or else Tat if it has that motif."""
    if protein.signal_type:
        return protein.signal_type
    if _TAT_MOTIF.search(protein.sequence[: max(protein.signal_end - 10, 0)]):
        return TAT
    return SEC


def _unproven(pieces: Sequence[Piece], label: str) -> Mask:
    """In which of `pieces` this label, or its absence, may be a mere prediction."""
    return np.array([label in piece.unproven for piece in pieces])


def _resemblance(oiliness: Float32s) -> float:
    """How much a stretch that is no helix or signal peptide looks like one, up to about 1."""
    return 0.03 + float(np.exp(3 * min(oiliness.max(initial=-9) + 0.25, 0)))


def _by_helix_proof(source: _Source) -> float:
    return source.protein.weight("M")


def _by_signal_proof(source: _Source) -> float:
    return source.protein.weight("S")


def _by_helix_count(source: _Source) -> float:
    """Single helices have a share of their own in a batch."""
    return _by_helix_proof(source) * (1 if len(source.helices) > 1 else 0.2)


def _by_anchor(source: _Source) -> float:
    """Lone anchors and those of bacteria are the likeliest to be taken for signal peptides."""
    lone, bacterial = len(source.helices) == 1, source.protein.eukaryote is False
    return _by_signal_proof(source) * (3 if lone else 1) * (2 if bacterial else 1)


def _entries(source: _Source, side: str) -> list[int]:
    """Where the helices start that leave `side`."""
    return [a for a, _ in source.helices if a and source.piece.labels[a - 1] == side]


def _n_terminus(piece: Piece, rng: Generator) -> Piece:
    """Often just the HEAD residues that a signal peptide is judged on."""
    return piece.excerpt(0, max(_any(range(HEAD - 30, 150), rng), HEAD))


def _mature_moved(piece: Piece, rng: Generator) -> Piece:
    """The N-terminus, followed by a later stretch of the same protein that has no helix.

    What follows a signal peptide hints at where the protein lives. This shows more such stretches.
    """
    helix = piece.labels.find("M", 0, HEAD)
    if piece.signal_end:
        joint = piece.signal_end + _any(range(5, 25), rng)
    else:
        joint = max(helix, 0) + _any(range(30, 48), rng)
    starts = range(joint + 40, len(piece.codes) - HEAD)
    if not starts:
        return piece
    start = _any(starts, rng)
    later = piece.excerpt(start, start + HEAD)
    return piece if "M" in later.labels else piece.spliced(joint, later, 0)


def _window(piece: Piece, start: int, stop: int) -> Piece:
    """An excerpt that does not start within the N-terminus."""
    return piece.excerpt(start if SITES < start < len(piece.codes) else 0, stop)


def _barrel_labels(protein: Labelled) -> str:
    """A key of `_BARREL_TARGETS` for each residue."""
    if not protein.barrel:
        return "-" * len(protein.labels)
    labels = protein.labels.replace("U", ".")
    first, stop = labels.index("B"), labels.rindex("B") + 1
    return "U" * first + labels[first:stop].replace("S", ".") + "U" * (len(labels) - stop)


_BARREL_TARGETS = np.full((256, BARREL_COLUMNS), np.nan, np.float32)
for _label, _targets in {
    "-": (0, 0, np.nan),  # In no barrel.
    "B": (1, 1, np.nan),
    "I": (1, 0, 0),
    "O": (1, 0, 1),
    ".": (1, 0, np.nan),
}.items():
    _BARREL_TARGETS[ord(_label), [IN_BARREL, IN_STRAND, EXTRACELLULAR]] = _targets


def _any(items: Sequence[Item], rng: Generator) -> Item:
    return items[int(rng.random() * len(items))]
