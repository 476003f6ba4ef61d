"""How readily stretches of residues enter a membrane."""

import numpy as np

from foldlex.core.types import Float64s, Rows
from foldlex.sequences.topology.network import Codes

# fmt: off
# The cost in kcal/mol of entering the membrane (Hessa and others, 2005), by AMINO_ACIDS.
INSERTION_COST = np.array([
    0.11, -0.13, 3.49, 2.68, -0.32, 0.74, 2.06, -0.60, 2.71, -0.55,
    -0.10, 2.05, 2.23, 2.36, 2.58, 0.84, 0.52, -0.31, 0.30, 0.68,
])
# fmt: on
COST_BY_CODE = np.append(INSERTION_COST, [1.0, 3.0])  # Then an unknown residue, and padding.

CORE_LENGTH = 10
_CORE_COSTS = (-0.15, 1.2)  # Beyond these, a core is plainly there, or plainly not.


def hydrophobic_cores(heads: Codes) -> tuple[Float64s, Rows]:
    """The mean insertion cost of each N-terminus's most hydrophobic CORE_LENGTH residues, and the
    number of residues before them.
    """
    sums = COST_BY_CODE[heads].cumsum(axis=1)
    costs = (sums[:, CORE_LENGTH:] - sums[:, :-CORE_LENGTH]) / CORE_LENGTH
    return costs.min(axis=1).clip(*_CORE_COSTS), costs.argmin(axis=1) + 1
