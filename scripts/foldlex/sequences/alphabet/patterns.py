"""Regular patterns over indexed sequences: ``*`` is any stretch and ``?`` any one residue."""

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from foldlex.core.types import Mask
from foldlex.sequences.alphabet.indexing import SYMBOLS

BEAM = 12  # Patterns that are extended in every way at each step.
ALL_WORDS = 81  # Every word is extended while there are no more than this many of its length.
MAX_SYMBOLS = 20  # In one pattern.
MAX_PARTS = 4
DISCOUNT = 0.92  # For each part of a pattern that a reader has to take in.


class BitText:
    """Sequences end to end as the bits of integers, so that one operation steps through all.

    Each sequence has a bit for every residue and one for its end. A *state* has a bit set
    wherever the pattern read so far may carry on.
    """

    def __init__(self, indexed: Sequence[str]) -> None:
        self._text = np.frombuffer("\n".join([*indexed, ""]).encode(), np.uint8)
        self._everything = (1 << len(self._text)) - 1
        self._ends = self._bits("\n")
        self._residues = self._everything ^ self._ends
        self.starts = (self._ends << 1 | 1) & self._everything
        self.where = cache(self._bits)

    def _bits(self, character: str) -> int:
        packed = np.packbits(self._text == ord(character), bitorder="little")
        return int.from_bytes(packed.tobytes(), "little")

    def advance(self, state: int, pattern: str) -> int:
        """The state after reading `pattern` from `state`."""
        for token in pattern:
            if token == "*":
                # Subtraction borrows from each sequence's start up to its first set bit.
                guarded = state | self._ends
                state |= self._everything ^ guarded ^ (guarded - self.starts)
            else:
                state = (state & (self._residues if token == "?" else self.where(token))) << 1
        return state

    def count(self, state: int, symbol: str) -> int:
        """In how many sequences `symbol` can come next; addition carries it to their ends."""
        return (((state & self.where(symbol)) + self._residues) & self._ends).bit_count()

    def matches(self, pattern: str) -> Mask:
        """Whether each whole sequence fits `pattern`.

        >>> BitText(["0110", "1010", "011"]).matches("0*1?").tolist()
        [True, False, True]
        """
        state = self.advance(self.starts, pattern).to_bytes(len(self._text) // 8 + 1, "little")
        bits = np.unpackbits(np.frombuffer(state, np.uint8), bitorder="little")
        return bits[np.flatnonzero(self._text == ord("\n"))].astype(bool)


class _Stem(NamedTuple):
    """A pattern without its last ``*``, and its states before the final symbol."""

    merit: float
    pattern: str
    before: tuple[int, int]
    hits: tuple[int, int]


def best_pattern(
    texts: tuple[BitText, BitText],
    symbols: int,
    width: int,
    gain: Callable[[int, int], float],
    to_beat: float,
) -> tuple[str | None, float]:
    """The pattern of highest merit, if any is above `to_beat`, and the merit to beat next.

    Merit is the `gain` of its matches in positives and negatives, discounted for its parts.
    A beam of patterns grows by one symbol at a time. Patterns may start anywhere, or at one of
    the first `width` positions. `gain` must be convex: then no extension of a pattern beats
    keeping its matches in one set and losing those in the other, which bounds the search.
    """
    positives, negatives = texts

    def advance(states: tuple[int, int], tokens: str) -> tuple[int, int]:
        return positives.advance(states[0], tokens), negatives.advance(states[1], tokens)

    states = positives.starts, negatives.starts
    open_ends = [("*", advance(states, "*"))]
    for position in range(width):
        open_ends.append(("?" * position, states))
        states = advance(states, "?")

    best = None
    for _ in range(MAX_SYMBOLS):
        stems = []
        for pattern, states in open_ends:
            for symbol in SYMBOLS[:symbols]:
                if (parts := _parts(pattern + symbol)) > MAX_PARTS:
                    continue
                hits = positives.count(states[0], symbol), negatives.count(states[1], symbol)
                merit = gain(*hits) * DISCOUNT**parts
                stems.append(_Stem(merit, pattern + symbol, states, hits))
                if merit > to_beat:
                    best, to_beat = pattern + symbol + "*", merit
        stems = [
            stem
            for stem in stems
            if max(gain(stem.hits[0], 0), gain(0, stem.hits[1])) * DISCOUNT > to_beat
        ]
        beam = heapq.nlargest(BEAM, stems, key=lambda stem: stem.merit)
        chosen = {stem.pattern for stem in beam}
        open_ends = []
        for stem in stems:
            # Short words, runs and counts may match everything until they are long enough to tell.
            word = stem.pattern.removeprefix("*")
            if stem.pattern in chosen:
                joints = ["", "?", "*"]
            elif _parts(stem.pattern) == 1:
                joints = ["", "*"]
            elif word.isalnum() and symbols ** len(word) <= ALL_WORDS:
                joints = [""]
            else:
                continue
            states = advance(stem.before, stem.pattern[-1])
            open_ends += [(stem.pattern + joint, advance(states, joint)) for joint in joints]
    return best, to_beat


def _parts(pattern: str) -> float:
    """How many runs of one token a reader has to take in.

    A count of one symbol, such as ``*2*2*2``, is one part. Any other pattern of over two pieces
    is too hard to read, and has infinitely many.
    """
    pieces = pattern.lstrip("*").split("*")
    if len(set(pieces)) == 1 and len(pieces[0]) == 1:
        return 1
    if len(pieces) > 2:
        return math.inf
    return sum(1 for piece in pieces for _ in groupby(piece))


def motif(pattern: str, letters: Sequence[str]) -> str:
    """`pattern` in amino acids, in the manner of PROSITE; `letters` are those of each symbol.

    >>> motif("*000?1*", ["ILV", "P"])
    '[ILV](3)-x-P'
    >>> motif("??1*00*", ["ILV", "P"]), motif("*0*0*0*", ["ILV", "P"])
    ('P at residue 3, later [ILV](2)', '[ILV] at least 3 times')
    >>> motif("*01?", ["ILV", "P"])
    '[ILV]-P ending at residue -2'
    """

    def spelt(piece: str) -> str:
        elements = []
        for token, run in groupby(piece):
            group = "x" if token == "?" else letters[SYMBOLS.index(token)]
            length = len(list(run))
            element = f"[{group}]" if len(group) > 1 else group
            elements.append(f"{element}({length})" if length > 1 else element)
        return "-".join(elements)

    first, *middle, last = pattern.split("*")
    phrases = []
    if word := first.lstrip("?"):
        phrases.append(f"{spelt(word)} at residue {len(first) - len(word) + 1}")
    for piece, run in groupby(middle):
        times = len(list(run))
        phrases.append(spelt(piece) + (f" at least {times} times" if times > 1 else ""))
    if word := last.rstrip("?"):
        phrases.append(f"{spelt(word)} ending at residue {len(word) - len(last) - 1}")
    return ", later ".join(phrases)
