"""Evidence from the sequences alone: the best stretch without gaps, as BLAST finds it.

A short chain has too little shape to prove anything, and a model of it may be folded wrongly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.core.amino_acids import UNKNOWN
from foldlex.core.types import Float32s, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.spans import Segments, span_lengths

Letters = NDArray[np.uint8]

WORD = 4  # Only a diagonal with this many identical residues in a row is scored.
_LETTER_BITS = 5
_SLOTS = 8191  # Of the table of words; a prime.
# For each residue of the shorter side, which takes about half of them to be identical. A shared
# tag or linker gives less.
MIN_SCORE = 2.4
LAMBDA, K = 0.318, 0.134  # Karlin and Altschul's, for BLOSUM62 without gaps.
USUAL_PAIR = -0.8  # BLOSUM62's mean for two natural proteins is seldom higher.


class Homology(NamedTuple):
    """How alike the sequences of each of some pairs are."""

    score: Float32s  # Of their best stretch; 0 unless it reaches `MIN_SCORE`.
    surprise: Float32s  # −ln of the chance that they match so well; at least 0.
    bias: Float32s  # How much any two of their residues score by their compositions alone.


class _Scratch(NamedTuple):
    """Room for one pair at a time. Its hash table holds the words of the query."""

    letters: Letters  # (2, length)
    counts: Rows  # (2, UNKNOWN + 1) of each amino acid
    words: Rows  # (2, length) the word that ends at each residue, or -1
    last: Rows  # (_SLOTS,) the last residue whose word is in each slot, or -1
    earlier: Rows  # (length,) the one before that
    tried_for: Rows  # (2 · length,) the last pair for which each diagonal was scored

    @classmethod
    def for_length(cls, length: int) -> "_Scratch":
        shapes = (2, UNKNOWN + 1), (2, length), _SLOTS, length, 2 * length
        return cls(np.empty((2, length), np.uint8), *(np.full(shape, -1) for shape in shapes))


def compare_sequences(
    queries: EncodedResidues,
    targets: EncodedResidues,
    pairs: NDArray[np.integer],
    spans: Segments,
    substitution: Float32s,
) -> Homology:
    """Compare the `spans` of `pairs`, with segments joined. `substitution` is BLOSUM62 + ½."""
    starts = np.c_[queries.offsets[pairs[:, 0]], targets.offsets[pairs[:, 1]]]
    letters = [side.amino_acids.view() for side in (queries, targets)]
    for view in letters:
        view.flags.writeable = False  # As mapped files are, so that one compilation serves both.
    bounds, blosum = starts[..., None, None] + spans, substitution - np.float32(0.5)
    scores, bias = np.zeros((2, len(pairs)), np.float32)
    lengths = span_lengths(spans)
    longest = int(lengths.max(initial=0))
    _best_stretches(*letters, bounds, blosum, _Scratch.for_length(longest), scores, bias)
    cells = lengths.prod(axis=1).astype(np.float32)
    return Homology(
        scores, np.maximum(LAMBDA * scores - np.log(K * np.maximum(cells, 100)), 0), bias
    )


@compiled(allocates=False)
def _best_stretches(
    queries: Letters,
    targets: Letters,
    bounds: Rows,
    blosum: Float32s,
    work: _Scratch,
    scores: Float32s,
    biases: Float32s,
) -> None:
    letters, counts, words, last, earlier, tried_for = work
    for pair in range(len(bounds)):
        query = letters[0, : _join(queries, bounds[pair, 0], letters[0])]
        target = letters[1, : _join(targets, bounds[pair, 1], letters[1])]
        _read(query, counts[0], words[0])
        _read(target, counts[1], words[1])
        bias = biases[pair] = _bias(counts, blosum)
        for i in range(len(query)):
            if words[0, i] >= 0:
                slot = _slot(words[0, i])
                earlier[i], last[slot] = last[slot], i
        for j in range(len(target)):
            i = last[_slot(words[1, j])] if words[1, j] >= 0 else -1
            while i >= 0:
                if words[0, i] == words[1, j] and tried_for[i - j + len(target)] != pair:
                    tried_for[i - j + len(target)] = pair
                    score = _on_diagonal(query, target, i - j, blosum, bias)
                    scores[pair] = max(scores[pair], score)
                i = earlier[i]
        for i in range(len(query)):
            last[_slot(words[0, i])] = -1


@compiled(allocates=False)
def _join(letters: Letters, segments: Rows, out: Letters) -> int:
    """Copy these segments into `out`, end to end; their length."""
    length = 0
    for k in range(len(segments)):
        segment, rest = letters[segments[k, 0] : segments[k, 1]], out[length:]
        for i in range(len(segment)):
            rest[i] = segment[i]
        length += len(segment)
    return length


@compiled(allocates=False)
def _slot(word: int) -> np.uintp:
    return np.uintp(word) % np.uintp(_SLOTS)


@compiled(allocates=False)
def _read(letters: Letters, counts: Rows, words: Rows) -> None:
    """Count the amino acids, and number the words. One with an unknown residue gets -1."""
    for letter in range(UNKNOWN + 1):
        counts[letter] = 0
    word, known = 0, 0
    for i in range(len(letters)):
        counts[letters[i]] += 1
        word = ((word << _LETTER_BITS) + letters[i]) % (1 << WORD * _LETTER_BITS)
        known = known + 1 if letters[i] < UNKNOWN else 0
        words[i] = word if known >= WORD else -1


@compiled(allocates=False)
def _bias(counts: Rows, blosum: Float32s) -> float:
    """How much better than usual any two of their residues score, as if both are rich in E."""
    total, in_query, in_target = 0.0, 0, 0
    for a in range(UNKNOWN):
        with_target = 0.0
        for b in range(UNKNOWN):
            with_target += blosum[a, b] * counts[1, b]
        total += with_target * counts[0, a]
        in_query, in_target = in_query + counts[0, a], in_target + counts[1, a]
    return max(total / (in_query * in_target) - USUAL_PAIR, 0.0) if in_query * in_target else 0.0


@compiled(allocates=False)
def _on_diagonal(
    query: Letters, target: Letters, offset: int, blosum: Float32s, bias: float
) -> float:
    """The score of the best stretch of ``query[j + offset]`` with ``target[j]``, if it is high."""
    best, score = 0.0, 0.0
    for j in range(max(-offset, 0), min(len(target), len(query) - offset)):
        score = max(score + blosum[query[j + offset], target[j]] - bias, 0.0)
        best = max(best, score)
    return best if best >= MIN_SCORE * min(len(query), len(target)) else 0.0
