"""Labelled stretches of protein, and which states of the grammar their labels allow."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.amino_acids import encode
from foldlex.core.types import Float32s, Rows
from foldlex.sequences.topology.grammar import (
    HELIX,
    INSIDE,
    LOOP,
    MIN_HELIX,
    MIN_SIGNAL,
    OUTSIDE,
    SIGNAL,
    SITES,
)
from foldlex.sequences.topology.network import Codes
from foldlex.sequences.topology.training.labelled import Labelled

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
_SHORT_LOOP = re.compile(b"(?<=M)[IO.s]{1,8}(?=M)")
_NO_SIGNAL = str.maketrans("UhS", "s.s")


class Piece(NamedTuple):
    """A stretch of protein, with a key of `_ALLOWED` for each residue."""

    codes: Codes
    labels: str
    unproven: str = ""  # As in `AnnotatedProtein`.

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
        return Piece(self.codes[start:stop], labels, self.unproven)

    def spliced(self, stop: int, other: "Piece", start: int) -> "Piece":
        """This up to `stop`, then `other` from `start`."""
        codes = np.concatenate([self.codes[:stop], other.codes[start:]])
        unproven = max(self.unproven, other.unproven, key=len)
        return Piece(codes, self.labels[:stop] + other.labels[start:], unproven)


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
    return Piece(encode(protein.sequence), labels, protein.unproven)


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
    penalties[hairpin_turns(labels), HELIX:SIGNAL] = RULED_OUT  # Slack must not join two helices.
    return penalties


def hairpin_turns(labels: NDArray[np.uint8]) -> Rows:
    """The middle residue of each short loop between two helices."""
    loops = _SHORT_LOOP.finditer(labels.tobytes())
    return np.array([(loop.start() + loop.end()) // 2 for loop in loops], np.int64)
