"""What is known of the amino acids before training."""

import numpy as np
from Bio.Align import substitution_matrices
from numpy.typing import NDArray

from foldlex.core.amino_acids import AMINO_ACIDS, UNKNOWN
from foldlex.sequences.topology.hydrophobicity import INSERTION_COST

# fmt: off
_VOLUMES = np.array([  # In Å³ (Zamyatnin, 1972).
    88.6, 108.5, 111.1, 138.4, 189.9, 60.1, 153.2, 166.7, 168.6, 166.7,
    162.9, 114.1, 112.7, 143.8, 173.4, 89.0, 116.1, 140.0, 227.8, 193.6,
])
# fmt: on


def _among(letters: str) -> NDArray[np.float64]:
    return np.array([letter in letters for letter in AMINO_ACIDS], float)


def properties() -> NDArray[np.float64]:
    """(20, 8), centred: the embedding that training starts from."""
    columns = np.column_stack(
        [
            INSERTION_COST,
            _VOLUMES,
            _among("KR"),
            _among("DE"),
            _among("WY") + 0.5 * _among("FH"),  # At home in the interface.
            _among("P") + 0.4 * _among("GND"),  # Helix breakers.
            _among("VIT"),  # β-branched.
            _among("A") + 0.5 * _among("LSC"),  # Common in signal peptides.
        ]
    )
    return (columns - columns.mean(axis=0)) / columns.std(axis=0) * [1, *[0.6] * 7]


def substitutes(frequencies: NDArray[np.floating], draws: int = 256) -> NDArray[np.uint8]:
    """(21, draws): other residues for each, as often as BLOSUM62 has them take its place."""
    blosum = substitution_matrices.load("BLOSUM62")
    half_bits = np.array([[blosum[a][b] for b in AMINO_ACIDS] for a in AMINO_ACIDS])
    odds = 2 ** (half_bits / 2) * frequencies * (1 - np.eye(UNKNOWN))
    shares = (odds / odds.sum(axis=1, keepdims=True)).cumsum(axis=1)
    rows = [np.searchsorted(row, (np.arange(draws) + 0.5) / draws) for row in shares]
    return np.array([*rows, np.full(draws, UNKNOWN)], np.uint8)
