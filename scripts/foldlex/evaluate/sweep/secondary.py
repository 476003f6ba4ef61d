"""Helices and sheets, estimated from Cα distances alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldlex.structures.windows.distances import distance_matrix

RUNG = 6.0  # Cα atoms that face each other across a sheet are nearer than this, in Å.


@dataclass(frozen=True)
class SecondaryStructure:
    helix: float  # The share of residues that start a helical turn.
    strand: float  # The share of residues in a rung.
    rungs: int
    parallel_rungs: int


def secondary_structure(ca: NDArray[np.float32]) -> SecondaryStructure:
    """The estimate for one (n, 3) trace; none for fewer than five residues.

    A helical residue is near those three and four on. A rung of a sheet is a pair of extended
    residues in contact whose neighbours are in contact too, in the same or in opposite order.
    """
    if len(ca) < 5:
        return SecondaryStructure(0.0, 0.0, 0, 0)
    distances = distance_matrix(ca)
    three, four = distances.diagonal(3)[:-1], distances.diagonal(4)
    helical = (np.abs(three - 5.2) < 0.6) & (np.abs(four - 6.2) < 0.7)
    extended = distances.diagonal(2) > 5.9
    near = distances < RUNG
    rungs = np.triu(near[1:-1, 1:-1] & np.outer(extended, extended), 3)
    parallel = rungs & near[:-2, :-2] & near[2:, 2:]
    antiparallel = rungs & near[:-2, 2:] & near[2:, :-2]
    paired = parallel | antiparallel
    strand = (paired.any(axis=0) | paired.any(axis=1)).mean()
    return SecondaryStructure(
        float(helical.mean()), float(strand), int(paired.sum()), int(parallel.sum())
    )
