"""Proteins with their membrane segments, sides and signal peptides marked."""

from typing import NamedTuple

SIGNAL, HELIX, STRAND, INSIDE, OUTSIDE = "SMBIO"
SOLUBLE = "."  # Not in the membrane, on a side that is not stated.
UNCERTAIN = "U"  # Evidence neither for nor against anything.

SEC, LIPOPROTEIN, TAT = SIGNAL_TYPES = ("sec", "lipoprotein", "tat")

# The letters of TMbed, DeepTMHMM, TMHMM and SignalP.
_SPELLINGS = {
    SIGNAL: "SsTL",
    HELIX: "MmHh",
    STRAND: "Bb",
    INSIDE: "Ii1",
    OUTSIDE: "Oo2Pp",
    SOLUBLE: ".",
    UNCERTAIN: "Uu",
}
LABEL_OF = {letter: label for label, letters in _SPELLINGS.items() for letter in letters}


class Region(NamedTuple):
    """A stretch with one label; positions are 1-based and inclusive."""

    label: str
    start: int
    end: int


class AnnotatedProtein(NamedTuple):
    """A sequence and its regions. Residues in no region are `SOLUBLE`."""

    id: str
    sequence: str
    regions: tuple[Region, ...]
    signal_type: str | None = None  # One of `SIGNAL_TYPES`, where the source tells.
    transit: bool = False  # Whether it has a transit peptide, for a mitochondrion or a plastid.
    # Those of the labels SIGNAL and HELIX whose presence or absence may be a mere prediction.
    unproven: str = ""

    @property
    def labels(self) -> str:
        """One label a residue. Where regions overlap, the later one shows.

        >>> AnnotatedProtein("p", "MKLLAE", (Region(HELIX, 3, 5), Region(OUTSIDE, 6, 6))).labels
        '..MMMO'
        """
        labels = [SOLUBLE] * len(self.sequence)
        for label, start, end in self.regions:
            labels[start - 1 : end] = label * (end - start + 1)
        return "".join(labels)
