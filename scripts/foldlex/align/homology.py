"""Evidence from the sequences alone: the best stretch without gaps, as BLAST finds it.

A short chain has too little shape to prove anything, and a model of it may be folded wrongly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.types import Float32s, Int32s, Mask, Rows
from foldlex.encoder.encoding import EncodedResidues

Letters = NDArray[np.uint8]
Places = NDArray[np.int16]

WORD = 4  # Only a diagonal with this many identical residues in a row is scored.
_SLOTS = 1 << 12  # Of the table of words.
# For each residue of the shorter side, which takes about half of them to be identical. A shared
# tag or linker gives less.
MIN_SCORE = 2.4
LAMBDA, K = 0.318, 0.134  # Karlin and Altschul's, for BLOSUM62 without gaps.
USUAL_PAIR = -0.8  # BLOSUM62's mean for two natural proteins is seldom higher.


class Homology(NamedTuple):
    """How alike the sequences of each of some pairs are."""

    surprise: Float32s  # −ln of the chance that they match so well; at least 0.
    bias: Float32s  # How much any two of their residues score by their compositions alone.


def compare_sequences(
    queries: EncodedResidues,
    targets: EncodedResidues,
    pairs: NDArray[np.integer],
    ranges: NDArray[np.integer],
    substitution: Float32s,
) -> Homology:
    """Compare the `ranges` (pairs, 2, 2) of `pairs`. `substitution` is BLOSUM62 plus a half."""
    starts = np.c_[queries.offsets[pairs[:, 0]], targets.offsets[pairs[:, 1]]]
    letters = [side.amino_acids.view() for side in (queries, targets)]
    for view in letters:
        view.flags.writeable = False  # As mapped files are, so that one compilation serves both.
    bounds, blosum = starts[..., None] + ranges, substitution - np.float32(0.5)
    scores, bias = _best_stretches(*letters, bounds, blosum)
    cells = np.diff(ranges.astype(np.float32)).prod(axis=(1, 2))
    return Homology(np.maximum(LAMBDA * scores - np.log(K * np.maximum(cells, 100)), 0), bias)


@compiled()
def _best_stretches(
    queries: Letters, targets: Letters, bounds: Rows, blosum: Float32s
) -> tuple[Float32s, Float32s]:
    scores, biases = np.zeros(len(bounds), np.float32), np.empty(len(bounds), np.float32)
    last, earlier = np.empty(_SLOTS, np.int16), np.empty(1 << 15, np.int16)
    for pair in range(len(bounds)):
        query = queries[bounds[pair, 0, 0] : bounds[pair, 0, 1]]
        target = targets[bounds[pair, 1, 0] : bounds[pair, 1, 1]]
        bias = biases[pair] = _bias(query, target, blosum)
        for diagonal in np.flatnonzero(_shares_word(query, target, last, earlier)):
            score = _on_diagonal(query, target, diagonal - len(target), blosum, bias)
            scores[pair] = max(scores[pair], score)
    return scores, biases


@compiled()
def _shares_word(query: Letters, target: Letters, last: Places, earlier: Places) -> Mask:
    """Whether each diagonal ``i - j + len(target)`` has a word in common.

    `last` and `earlier` are room for a hash table of the query's words: the last place in each
    slot, and the one before each place.
    """
    last[:] = -1
    found = np.zeros(len(query) + len(target), np.bool_)
    for i in range(len(query) - WORD + 1):
        word = _word(query, i)
        if word >= 0:
            earlier[i], last[word % _SLOTS] = last[word % _SLOTS], i
    for j in range(len(target) - WORD + 1):
        word = _word(target, j)
        i = last[word % _SLOTS] if word >= 0 else -1
        while i >= 0:
            found[i - j + len(target)] |= _word(query, i) == word
            i = earlier[i]
    return found


@compiled()
def _word(letters: Letters, start: int) -> int:
    """A number for the word at `start`, or -1 if it has an unknown residue."""
    word, highest = 0, 0
    for k in range(WORD):
        letter = int(letters[np.uintp(start + k)])
        word, highest = word * UNKNOWN + letter, max(highest, letter)
    return word if highest < UNKNOWN else -1


@compiled()
def _bias(query: Letters, target: Letters, blosum: Float32s) -> float:
    """How much better than usual any two of their residues score, as if both are rich in E."""
    of_query, of_target = _counts(query), _counts(target)
    total = 0.0
    for a in range(UNKNOWN):
        for b in range(UNKNOWN):
            total += np.float64(blosum[a, b]) * of_query[a] * of_target[b]
    known = of_query[:UNKNOWN].sum() * of_target[:UNKNOWN].sum()
    return max(total / known - USUAL_PAIR, 0.0) if known else 0.0


@compiled()
def _counts(letters: Letters) -> Int32s:
    counts = np.zeros(UNKNOWN + 1, np.int32)
    for letter in letters:
        counts[letter] += 1
    return counts


@compiled()
def _on_diagonal(
    query: Letters, target: Letters, offset: int, blosum: Float32s, bias: float
) -> float:
    """The score of the best stretch of ``query[j + offset]`` with ``target[j]``, if it is high."""
    best, score = 0.0, 0.0
    for j in range(max(-offset, 0), min(len(target), len(query) - offset)):
        score = max(score + blosum[query[j + offset], target[j]] - bias, 0.0)
        best = max(best, score)
    return best if best >= MIN_SCORE * min(len(query), len(target)) else 0.0
