"""Amino-acid letters as small numbers."""

import numpy as np
from numpy.typing import NDArray

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
UNKNOWN = len(AMINO_ACIDS)

_CODES = np.full(256, UNKNOWN, np.uint8)
for _letters in (AMINO_ACIDS, AMINO_ACIDS.lower()):
    _CODES[list(_letters.encode())] = range(UNKNOWN)


def encode(letters: str | bytes | NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Each letter's index in `AMINO_ACIDS`, in either case; any other letter is `UNKNOWN`.

    >>> encode("ACyX").tolist()
    [0, 1, 19, 20]
    """
    if isinstance(letters, str):
        letters = letters.encode("ascii", "replace")
    if isinstance(letters, bytes):
        letters = np.frombuffer(letters, np.uint8)
    return _CODES.take(letters)
