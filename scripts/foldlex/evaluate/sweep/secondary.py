"""Helices and sheets, estimated from Cα distances alone."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from foldlex.core.types import Float32s, Rows

RUNG = 6.0  # Cα atoms that face each other across a sheet are nearer than this, in Å.


@dataclass(frozen=True)
class SecondaryStructure:
    """How much of a chain is helix and sheet."""

    helix: float  # The share of residues that start a helical turn.
    strand: float  # The share of residues in a rung.
    rungs: int
    parallel_rungs: int


def secondary_structure(ca: Float32s) -> SecondaryStructure:
    """Estimate the secondary structure of an (n, 3) Cα trace; fewer than five residues have none.

    A helical residue is near those three and four on. A rung of a sheet is a pair of extended
    residues in contact whose neighbours are in contact too, in the same or in opposite order.
    """
    if len(ca) < 5:
        return SecondaryStructure(0.0, 0.0, 0, 0)

    def distance(first: Rows, second: Rows) -> Float32s:
        return np.linalg.norm(ca[first] - ca[second], axis=1)

    turns, inner = np.arange(len(ca) - 4), np.arange(1, len(ca) - 1)
    three, four = distance(turns, turns + 3), distance(turns, turns + 4)
    helical = (np.abs(three - 5.2) < 0.6) & (np.abs(four - 6.2) < 0.7)
    extended = inner[distance(inner - 1, inner + 1) > 5.9]
    contacts = extended[KDTree(ca[extended]).query_pairs(RUNG, output_type="ndarray")]
    i, j = contacts[contacts[:, 1] - contacts[:, 0] >= 3].T
    parallel = (distance(i - 1, j - 1) < RUNG) & (distance(i + 1, j + 1) < RUNG)
    antiparallel = (distance(i - 1, j + 1) < RUNG) & (distance(i + 1, j - 1) < RUNG)
    rungs = parallel | antiparallel
    strand = len(np.union1d(i[rungs], j[rungs])) / len(inner)
    return SecondaryStructure(float(helical.mean()), strand, int(rungs.sum()), int(parallel.sum()))
