"""Training batches: stretches of labelled proteins, made to go far by splicing and mutation."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN, encode
from foldlex.core.errors import InputError
from foldlex.core.ragged import concat_ranges
from foldlex.core.types import Float32s, Float64s, Int32s, Mask
from foldlex.sequences.annotated import LIPOPROTEIN, SEC, SIGNAL_TYPES, TAT
from foldlex.sequences.topology.grammar import (
    COLUMNS,
    HELIX,
    INSIDE,
    LOOP,
    MIN_HELIX,
    MIN_SIGNAL,
    OUTSIDE,
    SIGNAL,
    SITES,
)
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
from foldlex.sequences.topology.training.chemistry import INSERTION_COST, substitutes
from foldlex.sequences.topology.training.labelled import Labelled

# Batches have fixed shapes, so that JAX compiles once. The mixtures give the pieces of each kind.
RESIDUES = 7168
MEMBER_MIXTURE = {"membrane": 9, "single": 4, "anchored": 5, "secreted": 8, "start": 10, "oily": 8}
SIGNAL_MIXTURE = {SEC: 24, LIPOPROTEIN: 3, TAT: 3, "anchored": 16, "transit": 2, "start": 16}
BARREL_MIXTURE = {"barrel": 7, "exported": 10, "soluble": 7}
PIECES = sum(MEMBER_MIXTURE.values())
MAX_PIECE, BARREL_PIECE = 600, 256
SPLICED, SUBSTITUTED, INDELS = 0.6, 0.18, 0.015
SIGNAL_SPLICED, SIGNAL_SUBSTITUTED, BARREL_SUBSTITUTED = 0.3, 0.15, 0.45
FILE_POWER = 0.5  # A file is drawn from in proportion to this power of its number of clusters.
MIN_EXAMPLES = 5

# Training raises the weight of the topologies that the labels allow. So an unknown residue teaches
# nothing, and a helix's end may move by SLACK residues, at SLACK_COST each.
RULED_OUT = -8.0
SLACK, SLACK_COST = 2, 0.8
_LOOPS, _HELICES = [LOOP + INSIDE, LOOP + OUTSIDE], [HELIX + INSIDE, HELIX + OUTSIDE]
_ALLOWED = {
    "I": [LOOP + INSIDE],
    "O": [LOOP + OUTSIDE],
    ".": _LOOPS,
    "M": _HELICES,
    "S": [SIGNAL],
    "U": [*_LOOPS, *_HELICES, SIGNAL],
    "h": [*_LOOPS, SIGNAL],  # Anything but a helix.
    "s": [*_LOOPS, *_HELICES],  # Anything but a signal peptide.
}
_PENALTIES = np.full((256, SIGNAL + 1), RULED_OUT, np.float32)
for _label, _states in _ALLOWED.items():
    _PENALTIES[ord(_label), _states] = 0
_NO_SIGNAL = str.maketrans("UhS", "s.s")
_METHIONINE, _ARGININE = AMINO_ACIDS.index("M"), AMINO_ACIDS.index("R")

Item = TypeVar("Item")


class Piece(NamedTuple):
    """A stretch of protein, with a key of `_ALLOWED` for each residue."""

    codes: Codes
    labels: str

    @property
    def signal_end(self) -> int:
        """The length of the signal peptide, or 0."""
        return self.labels.count("S")

    def excerpt(self, start: int, stop: int) -> "Piece":
        """Where a cut falls in a helix, what is left of that helix becomes unknown."""
        labels = self.labels[start:stop]
        if start:
            labels = labels.translate(_NO_SIGNAL)
        margin = min(MIN_HELIX + 1, len(labels))
        if labels.startswith("M"):
            labels = "s" * margin + labels[margin:]
        if labels.endswith("M"):
            labels = labels[:-margin] + "s" * margin
        return Piece(self.codes[start:stop], labels)

    def spliced(self, stop: int, other: "Piece", start: int) -> "Piece":
        """This up to `stop`, then `other` from `start`."""
        codes = np.concatenate([self.codes[:stop], other.codes[start:]])
        return Piece(codes, self.labels[:stop] + other.labels[start:])


class MemberBatch(NamedTuple):
    """Pieces for the grammar, with a penalty on each part that their labels rule out."""

    packed: Packed
    penalties: Float32s  # Added to the logarithms of the grammar's `weights`...
    site_penalties: Float64s  # ...and of its `sites`.


class SignalBatch(NamedTuple):
    """N-termini. Each mask is (proteins, types * SITES + 1), and ends with "no signal peptide"."""

    heads: Codes
    possible: Mask
    correct: Mask


class BarrelBatch(NamedTuple):
    """Pieces with the wanted outputs of a barrel network: 0, 1, or NaN where unknown."""

    codes: Codes
    owners: Int32s
    targets: Float32s  # (residues, BARREL_COLUMNS)


def piece_of(protein: Labelled) -> Piece:
    """The whole protein, with labels that the grammar can satisfy."""
    labels = protein.labels
    if protein.barrel and not protein.has_helix:
        labels = labels.translate(str.maketrans("BIOU", "...h"))  # Its inside is no cytoplasm.
    labels = labels.replace("B", "U")
    # The grammar cannot change sides without a helix, nor be inside after a signal peptide.
    if "IO" in labels or "OI" in labels or "SI" in labels:
        labels = re.sub("[IO]*(IO|OI)[IO]*|(?<=S)I+", lambda run: "." * len(run[0]), labels)
    if protein.signal_end >= SITES or 0 < protein.signal_end < MIN_SIGNAL:
        labels = labels.replace("S", "U")
    elif protein.has_signal is not None:
        labels = labels.replace("U", "s").replace("h", ".")
    return Piece(encode(protein.sequence), labels)


def penalties_of(labels: NDArray[np.uint8]) -> Float32s:
    """(residues, states): how much each label, as a byte, counts against each state."""
    strict = _PENALTIES.take(labels, axis=0)
    penalties, helical, mature = strict.copy(), labels == ord("M"), labels != ord("S")
    for shift in range(1, SLACK + 1):
        across = (helical[shift:] != helical[:-shift]) & mature[shift:] & mature[:-shift]
        left = np.flatnonzero(across)
        for here, there in ((left, left + shift), (left + shift, left)):
            eased = strict[there, :SIGNAL] - SLACK_COST * shift
            penalties[here, :SIGNAL] = np.maximum(penalties[here, :SIGNAL], eased)
    return penalties


class _Source(NamedTuple):
    protein: Labelled
    piece: Piece
    helices: list[tuple[int, int]]
    oiliness: Float32s  # Minus the mean insertion cost of the 17 residues about each, off helices.


class _Pool:
    """Proteins to draw at random: a file, then a cluster of that file, then one of the cluster.

    So neither a large family nor a large file of predictions drowns a small one of structures.
    """

    def __init__(
        self, sources: Iterable[_Source], bias: Callable[[_Source], float] = lambda _: 1.0
    ) -> None:
        self.sources = list(sources)
        keys = [(source.protein.file, source.protein.cluster) for source in self.sources]
        members = Counter(keys)
        clusters = Counter(file for file, _ in members)
        weights = [
            bias(source) * clusters[key[0]] ** (FILE_POWER - 1) / members[key]
            for source, key in zip(self.sources, keys, strict=True)
        ]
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
        self._signals = _Pool(signals)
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
        self._singles = _Pool(s for s in sources if len(s.helices) == 1) or self._membranes
        self._anchors = _Pool(
            (s for s in sources if s.protein.anchored), lambda s: 3 if len(s.helices) == 1 else 1
        )
        self._starts = _Pool(starts, lambda s: 0.03 + _hardness(s.oiliness[:45]))
        self._transits = _Pool(s for s in starts if s.protein.transit) or self._starts
        self._oily = _Pool(
            (s for s in sources if s.protein.has_helix is not None and len(s.helices) < 2),
            lambda s: 0.03 + _hardness(s.oiliness[40:]),
        )
        self._by_type = {
            name: _Pool(s for s in signals if s.protein.signal_type in types)
            for name, types in ((SEC, (SEC, None)), (LIPOPROTEIN, [LIPOPROTEIN]), (TAT, [TAT]))
        }
        self._bacterial = _Pool(
            s for s in signals if s.protein.eukaryote is False and s.protein.signal_type == SEC
        )
        large = [s for s in soluble if len(s.piece.codes) >= 100 and not s.protein.barrel]
        self._barrels = _Pool(s for s in sources if s.protein.barrel)
        self._soluble = _Pool(large) or _Pool(soluble)
        self._exported = _Pool(s for s in large if s.protein.has_signal) or self._soluble
        counted = np.bincount(np.concatenate([s.piece.codes for s in sources]), minlength=PADDING)
        self._substitutes = substitutes(counted[:UNKNOWN] + 1.0)
        self.signal_types = len(SIGNAL_TYPES) if typed else 1

    def member_batch(self, rng: Generator) -> MemberBatch:
        """Pieces of every kind in MEMBER_MIXTURE, as many as fit in RESIDUES."""
        makers = {
            "membrane": self._membrane,
            "single": self._single_helix,
            "anchored": lambda rng: _n_terminus(self._anchored(rng), rng),
            "secreted": lambda rng: _n_terminus(self._secreted(self._signals, rng)[0], rng),
            "start": lambda rng: _n_terminus(self._starts.draw(rng).piece, rng),
            "oily": self._oily_stretch,
        }
        pieces, room = [], RESIDUES
        for kind in rng.permutation(list(Counter(MEMBER_MIXTURE).elements())):
            piece = self._mutated(makers[kind](rng), SUBSTITUTED, rng)
            if (size := len(piece.codes) + 2 * STRIDE) <= room:
                pieces.append(piece)
                room -= size
        packed, labels = _packed(pieces, rng)
        penalties = np.zeros((RESIDUES, COLUMNS), np.float32)
        by_state = penalties_of(labels)
        penalties[:, :SIGNAL] = by_state[:, :SIGNAL]
        in_signal = np.zeros((PIECES, SITES))
        rows = packed.starts[:, None] + np.arange(SITES - 1)
        in_signal[: len(pieces), 1:] = by_state[:, SIGNAL].take(rows, mode="clip")
        heads = np.full((PIECES, HEAD), PADDING, np.uint8)
        heads[: len(pieces)] = packed.heads
        return MemberBatch(packed._replace(heads=heads), penalties, in_signal.cumsum(axis=1))

    def signal_batch(self, rng: Generator) -> SignalBatch:
        """N-termini of every kind in SIGNAL_MIXTURE."""
        kinds = list(Counter(SIGNAL_MIXTURE).elements())
        heads = np.full((len(kinds), HEAD), PADDING, np.uint8)
        correct = np.zeros((len(kinds), self.signal_types, SITES), bool)
        for head, answers, kind in zip(heads, correct, kinds, strict=True):
            signal_type = None
            if kind in SIGNAL_TYPES:
                piece, signal_type = self._secreted(self._by_type[kind] or self._signals, rng)
            elif kind == "anchored":
                piece = self._anchored(rng)
            else:
                piece = (self._transits if kind == "transit" else self._starts).draw(rng).piece
            piece = self._mutated(piece.excerpt(0, HEAD + 5), SIGNAL_SUBSTITUTED, rng)
            head[: len(piece.codes)] = piece.codes[:HEAD]
            if end := min(piece.signal_end, SITES - 1):
                typed = signal_type is not None and self.signal_types > 1
                answers[SIGNAL_TYPES.index(signal_type) if typed else slice(None), end] = True
        possible = possible_sites(heads)[:, : self.signal_types].reshape(len(kinds), -1)
        flat = correct.reshape(len(kinds), -1)
        return SignalBatch(
            heads,
            np.column_stack([possible, np.ones(len(kinds), bool)]),
            np.column_stack([flat & possible, ~flat.any(axis=1)]),
        )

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
            piece = Piece(source.piece.codes[start:stop], labels[start:stop])
            pieces.append(self._mutated(piece, BARREL_SUBSTITUTED, rng))
        packed, letters = _packed(pieces, rng)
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

    def _secreted(self, pool: _Pool, rng: Generator) -> tuple[Piece, str | None]:
        """A signal peptide and its type, perhaps with the end of another of that type."""
        first, second = pool.draw(rng), pool.draw(rng)
        piece, signal_type = first.piece, first.protein.signal_type
        ends, offset = (piece.signal_end, second.piece.signal_end), _any([-7, -7, 2], rng)
        alike = signal_type == second.protein.signal_type and min(ends) + offset >= 3
        # The rarer types have too few examples to do without it.
        if signal_type == TAT and rng.random() < 0.5:
            piece = self._twin_arginines_grafted(piece, second.piece, rng)
        elif alike and rng.random() < (SIGNAL_SPLICED if signal_type in (SEC, None) else 0.7):
            piece = piece.spliced(ends[0] + offset, second.piece, ends[1] + offset)
        return piece, signal_type

    def _twin_arginines_grafted(self, tat: Piece, other: Piece, rng: Generator) -> Piece:
        """A Tat signal up to the end of its motif, then the rest of another signal peptide."""
        if self._bacterial and rng.random() < 0.6:
            other = self._bacterial.draw(rng).piece
        twins = tat.codes[: max(tat.signal_end - 12, 0)].tobytes().rfind(bytes([_ARGININE] * 2))
        start = max(other.signal_end - _any(range(17, 25), rng), 3)
        return tat.spliced(twins + 6, other, start) if twins > 0 else tat

    def _anchored(self, rng: Generator) -> Piece:
        """A protein with an N-terminal helix, or a later helix moved to where that would be."""
        if self._anchors and rng.random() < len(self._anchors) / (len(self._anchors) + 200):
            return self._anchors.draw(rng).piece
        source = self._membranes.draw(rng)
        start = _any(source.helices, rng)[0] - _any(range(2, 25), rng)
        if start <= source.piece.signal_end or source.piece.labels[start] not in "I.O":
            return self._starts.draw(rng).piece
        codes, labels = source.piece.excerpt(start, start + 150)
        return Piece(np.append(np.uint8(_METHIONINE), codes[1:]), labels)

    def _oily_stretch(self, rng: Generator) -> Piece:
        """The part of a protein that looks most like a helix, but is none."""
        source = self._oily.draw(rng)
        mature = source.oiliness[40:] + rng.normal(0, 0.08, len(source.oiliness[40:]))
        middle = 40 + int(mature.argmax()) if len(mature) else 0
        return _window(
            source.piece, middle - _any(range(20, 140), rng), middle + _any(range(20, 140), rng)
        )

    def _mutated(self, piece: Piece, substituted: float, rng: Generator) -> Piece:
        """With similar residues put in, and others dropped or doubled; the first stays."""
        codes, labels = piece
        chance = rng.random((2, len(codes)))
        chance[:, 0] = 0.5
        if end := piece.signal_end:  # The motifs keep their spacing and their key residues.
            chance[0, max(end - 4, 0) : end + 2] = 0.5
            chance[1, max(end - 3, 0) : end : 2] = chance[1, end : end + 1] = 1
            chance[:, :end][:, codes[:end] == _ARGININE] = 0.5
        kept = np.repeat(np.arange(len(codes)), 1 + (chance[0] > 1 - INDELS) - (chance[0] < INDELS))
        draws = (chance[1] * (self._substitutes.shape[1] / substituted)).astype(np.intp)
        changed = np.flatnonzero(draws < self._substitutes.shape[1])
        codes = codes.copy()
        codes[changed] = self._substitutes[codes[changed], draws[changed]]
        return Piece(codes[kept], _bytes(labels)[kept].tobytes().decode())


def _source(protein: Labelled) -> _Source:
    piece = piece_of(protein)
    costs = np.append(INSERTION_COST, 1.0)[piece.codes]
    oiliness = -np.convolve(np.pad(costs, 8, constant_values=2), np.ones(17) / 17, "valid")
    for start, stop in protein.helices:
        oiliness[max(start - 8, 0) : stop + 8] = -9
    return _Source(protein, piece, protein.helices, oiliness.astype(np.float32))


def _hardness(oiliness: Float32s) -> float:
    """How much a stretch that is no helix or signal peptide looks like one, up to 1."""
    return float(np.exp(3 * min(oiliness.max(initial=-9) + 0.25, 0)))


def _by_helix_count(source: _Source) -> float:
    return 1 if len(source.helices) > 1 else 0.2  # Single helices have a share of their own.


def _entries(source: _Source, side: str) -> list[int]:
    """Where the helices start that leave `side`."""
    return [a for a, _ in source.helices if a and source.piece.labels[a - 1] == side]


def _n_terminus(piece: Piece, rng: Generator) -> Piece:
    """Often just the HEAD residues that a signal peptide is judged on."""
    return piece.excerpt(0, max(_any(range(HEAD - 30, 150), rng), HEAD))


def _window(piece: Piece, start: int, stop: int) -> Piece:
    """An excerpt that does not start within the N-terminus."""
    return piece.excerpt(start if SITES < start < len(piece.codes) else 0, stop)


def _packed(pieces: Sequence[Piece], rng: Generator) -> tuple[Packed, NDArray[np.uint8]]:
    """`pieces` in exactly RESIDUES rows, at random phases of the stride, and each row's label."""
    lengths = np.array([len(piece.codes) for piece in pieces])
    shifts = rng.integers(STRIDE, size=len(pieces))
    packed = pack(np.concatenate([piece.codes for piece in pieces]), lengths, shifts)
    labels = np.full(RESIDUES, ord("U"), np.uint8)
    labels[concat_ranges(packed.starts, lengths)] = _bytes("".join(p.labels for p in pieces))
    spare = RESIDUES - len(packed.codes)
    codes = np.append(packed.codes, np.full(spare, PADDING, np.uint8))
    owners = np.append(packed.owners, np.full(spare // STRIDE, len(pieces), np.int32))
    return packed._replace(codes=codes, owners=owners), labels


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


def _bytes(labels: str) -> NDArray[np.uint8]:
    return np.frombuffer(labels.encode(), np.uint8)


def _any(items: Sequence[Item], rng: Generator) -> Item:
    return items[int(rng.random() * len(items))]
