"""For a pair of chains, the probability that two of their residues belong in one column.

A network of one hidden layer turns a cell's evidence into odds, and the sum over all paths turns
those into probabilities. Together they are a conditional random field, which
`benchmarks/multiple_weights.py` fits to reference alignments.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldlex.accel.dense import dense
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.io.arrays import read_arrays
from foldlex.msa.evidence import Evidence
from foldlex.msa.paths import Gaps, weigh_paths

SHIPPED = Path(__file__).parents[1] / "models" / "msa.npz"
MIN_PROBABILITY = 0.01
# Where either residue is masked, only the sequence counts. These turn BLOSUM62 into log-odds, and
# give each end of a gap half of its usual cost.
MASKED_OFFSET, MASKED_SCALE, MASKED_GAP = -0.17, 0.347, -2.05
_BATCH_CELLS = 1 << 15


class Weights(NamedTuple):
    """The network, and the log-odds of the gaps."""

    hidden: Float32s  # (FEATURES, units)
    hidden_bias: Float32s  # (units,)
    output: Float32s  # (units, 2) for aligning a cell, and for a gap beside it
    output_bias: Float32s  # (2,)
    gaps: Float32s  # The fields of `Gaps`.

    def activations(self, features: Float32s) -> Float32s:
        """(cells, units) the hidden layer."""
        return dense(features, self.hidden, self.hidden_bias, relu=True)

    def log_odds(self, activations: Float32s) -> Float32s:
        """(cells, 2) as `weigh_paths` takes their exponentials."""
        return activations @ self.output + self.output_bias


class LikelyPairs(NamedTuple):
    """The pairs of residues of two chains that may belong together."""

    first: Rows
    second: Rows
    probability: Float64s


@cache
def shipped_weights() -> Weights:
    """The weights that come with foldlex."""
    return Weights(**read_arrays(SHIPPED))


def likely_pairs(evidence: Evidence, substitution: Float32s, weights: Weights) -> LikelyPairs:
    """The cells whose probability is `MIN_PROBABILITY` or more."""
    a, b, (rows, columns) = evidence.first, evidence.second, evidence.band.cells()
    log_odds = np.empty((len(rows), 2), np.float32)
    for start in range(0, len(rows), _BATCH_CELLS):
        batch = slice(start, start + _BATCH_CELLS)
        features = evidence.features(rows[batch], columns[batch], substitution)
        log_odds[batch] = weights.log_odds(weights.activations(features))
    masked = np.flatnonzero(~(a.confident[rows] & b.confident[columns]))
    scores = substitution[a.amino_acids[rows[masked]], b.amino_acids[columns[masked]]]
    log_odds[masked, 0], log_odds[masked, 1] = MASKED_OFFSET + MASKED_SCALE * scores, MASKED_GAP

    probability = weigh_paths(np.exp(log_odds), evidence.band, Gaps(*weights.gaps.tolist())).aligned
    kept = np.flatnonzero(probability >= MIN_PROBABILITY)
    return LikelyPairs(rows[kept], columns[kept], probability[kept])
