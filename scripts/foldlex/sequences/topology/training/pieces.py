"""Stretches of protein, with a penalty on each state that their labels rule out.

Training raises the weight of the topologies that the penalties leave, so an unknown residue
teaches nothing and the ends of a helix may move a little.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.amino_acids import encode
from foldlex.sequences.topology.grammar import (
    ENTER,
    HELIX,
    INSIDE,
    LEAVE,
    LOOP,
    OUTSIDE,
    SHORTEST_HELIX,
    SIGNAL,
    SITES,
    Doubles,
    Float32s,
)
from foldlex.sequences.topology.training.labelled import Labelled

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
    "u": [*_LOOPS, SIGNAL],
}
_PENALTIES = np.full((256, SIGNAL + 1), RULED_OUT, np.float32)
for _label, _states in _ALLOWED.items():
    _PENALTIES[ord(_label), _states] = 0


class Piece(NamedTuple):
    codes: NDArray[np.uint8]
    penalties: Float32s  # (residues, states)

    @property
    def signal_end(self) -> int:
        """The length of the signal peptide, as far as the grammar can hold it."""
        return int(np.sum(self.penalties[: SITES - 1, :SIGNAL].max(axis=1) == RULED_OUT))

    def excerpt(self, start: int, stop: int) -> "Piece":
        """Where a cut falls in a helix, what is left of that helix becomes unknown."""
        penalties = self.penalties[start:stop].copy()
        if start:
            penalties[:, SIGNAL] = RULED_OUT
            if penalties[0, HELIX] > RULED_OUT:
                penalties[: SHORTEST_HELIX + 1, :SIGNAL] = 0
        if stop < len(self.codes) and penalties[-1, HELIX] > RULED_OUT:
            penalties[-SHORTEST_HELIX - 1 :, :SIGNAL] = 0
        return Piece(self.codes[start:stop], penalties)

    def spliced(self, stop: int, other: "Piece", start: int) -> "Piece":
        """This up to `stop`, then `other` from `start`."""
        return Piece(
            np.concatenate([self.codes[:stop], other.codes[start:]]),
            np.concatenate([self.penalties[:stop], other.penalties[start:]]),
        )


def margins(penalties: Float32s, site_penalties: Doubles) -> tuple[Float32s, Doubles]:
    """A head start for wrong topologies: about 1 for each helix or signal peptide that they add
    or miss. It makes training care for their number, which the likelihood alone does not.
    """
    out = np.zeros_like(penalties)
    no_helix = penalties[:, [HELIX]] == RULED_OUT
    no_loop = np.maximum(penalties[:, [INSIDE]], penalties[:, [OUTSIDE]]) == RULED_OUT
    out[:, ENTER:LEAVE] = no_helix
    out[:, LOOP:HELIX] = no_loop / 16  # About so many residues of either are beyond doubt.
    return out, (site_penalties < 0).astype(float)


def piece_of(protein: Labelled) -> Piece:
    labels = protein.labels
    if "B" in labels and "M" not in labels:
        # A barrel has no helix, and its "inside" is not the cytoplasm.
        labels = labels.translate(str.maketrans("BIOU", "...u"))
    labels = labels.replace("B", "U")
    # The grammar cannot change sides without a helix.
    labels = re.sub(
        "[IO]+", lambda run: "." * len(run[0]) if len(set(run[0])) > 1 else run[0], labels
    )
    labels = re.sub("(?<=S)I+", lambda run: "." * len(run[0]), labels)
    letters = np.frombuffer(labels.encode(), np.uint8)
    strict = _PENALTIES[letters]
    penalties, helical, mature = strict.copy(), letters == ord("M"), letters != ord("S")
    for shift in range(1, SLACK + 1):
        across = (helical[shift:] != helical[:-shift]) & mature[shift:] & mature[:-shift]
        left = np.flatnonzero(across)
        for here, there in ((left, left + shift), (left + shift, left)):
            eased = strict[there, :SIGNAL] - SLACK_COST * shift
            penalties[here, :SIGNAL] = np.maximum(penalties[here, :SIGNAL], eased)
    return Piece(encode(protein.sequence), penalties)
