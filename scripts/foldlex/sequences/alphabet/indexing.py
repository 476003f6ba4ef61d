"""Indexings: maps from the 20 amino acids to a few symbols, as arrays of shape (20,).

Ward's method finds one by clustering the amino acids. Local search, the earlier and slower
way, changes one letter's symbol at a time while that helps.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from foldlex.core.amino_acids import AMINO_ACIDS
from foldlex.core.logistic import sigmoid
from foldlex.core.types import Float32s, Float64s, Rows
from foldlex.methods.ward import Merges, ward
from foldlex.sequences.alphabet.layout import (
    LETTERS,
    Layout,
    frequencies,
    lay_out,
    likeliest_layout,
)
from foldlex.sequences.alphabet.settings import DEFAULT_SYMBOLS, AlphabetSettings
from foldlex.sequences.fasta import SequenceLike, sequence_text

SYMBOLS = "0123456789abcdefghij"
NO_SYMBOL = "x"
BINS = 5  # Of the positions near an anchor.

# Local search.
RESTARTS = 10
RIDGE = 0.5
MIN_GAIN = 1e-4  # In mean log loss.
MAX_NEWTON_STEPS = 20

# From frequencies in negatives and in positives. Plain log-odds let the two or three most
# excluded letters claim a symbol to themselves; bounded, they all count as "excluded".
CHARACTERISTICS: dict[str, Callable[[Float64s, Float64s], Float64s]] = {
    "bounded-log-odds": lambda negative, positive: np.tanh(np.log(positive / negative)),
    "log-odds": lambda negative, positive: np.log(positive / negative),
    "frequency": lambda negative, positive: np.concatenate([positive, negative]),
}


class Indexings(NamedTuple):
    """All that is learnt from one training set before its tree."""

    layout: Layout
    characteristics: Float64s  # (20, d)
    merges: Merges
    ward: Rows  # (20, 20) Ward's indexing for 1 to 20 symbols
    chosen: Rows  # (20,) of the size and by the method that the settings ask for


def learn_indexings(layouts: list[Layout], settings: AlphabetSettings) -> Indexings:
    """Choose among `layouts` of one training set, and learn the indexings from it alone."""
    layout = likeliest_layout(layouts)
    characteristics = characterise(layout, settings.characteristics)
    merges = ward(characteristics)
    by_size = [merges.labels(size) for size in range(1, LETTERS + 1)]
    symbols = int(settings.symbols or DEFAULT_SYMBOLS)
    if settings.threshold is not None:
        symbols = merges.clusters_within(settings.threshold)
    chosen = by_size[symbols - 1]
    if settings.method != "ward":
        start = chosen if settings.method == "polished" else None
        chosen = local_search(layout, symbols, settings.seed, start)
    ordered = np.array([in_order(indexing, layout) for indexing in by_size])
    return Indexings(layout, characteristics, merges, ordered, in_order(chosen, layout))


def position_bins(width: int) -> Float64s:
    """(bins, width): 1 where a position belongs to a bin."""
    bins = min(BINS, width)
    return (np.arange(width) * bins // max(width, 1) == np.arange(bins)[:, None]).astype(float)


def characterise(layout: Layout, kind: str = AlphabetSettings.characteristics) -> Float64s:
    """(20, d): each amino acid's characteristics in each position bin, then in whole sequences."""
    binned = position_bins(layout.window.shape[1]) @ layout.window_counts()
    counts = np.concatenate([binned, layout.total_counts()[:, None]], axis=1)
    return CHARACTERISTICS[kind](*frequencies(counts)).T


def characteristic_names(layout: Layout, kind: str) -> list[str]:
    """A name for each column of `characterise`."""
    bins = [np.flatnonzero(row) + 1 for row in position_bins(layout.window.shape[1])]
    names = [f"{layout.anchor}_{positions[0]}_{positions[-1]}" for positions in bins] + ["whole"]
    if kind == "frequency":
        return [f"{side}_{name}" for side in ("positives", "negatives") for name in names]
    return names


def in_order(indexing: Rows, layout: Layout) -> Rows:
    """The same groups, numbered from the most typical of positives to the least."""
    negative, positive = (np.bincount(indexing, f) for f in frequencies(layout.total_counts()))
    return np.argsort(np.argsort(negative / positive, kind="stable"))[indexing]


def ward_indexing(
    positives: Iterable[SequenceLike],
    negatives: Iterable[SequenceLike],
    symbols: int,
    anchor: str = AlphabetSettings.anchor,
) -> Rows:
    """The symbol of each letter of `AMINO_ACIDS`, with no tree and no evaluation.

    >>> groups(ward_indexing(["LLIV" * 9, "VILL" * 9], ["DEKK" * 9, "KEDE" * 9], 3))
    ['ILV', 'ACFGHMNPQRSTWY', 'DEK']
    """
    first, second = (list(map(sequence_text, side)) for side in (positives, negatives))
    positive = np.arange(len(first) + len(second)) < len(first)
    layout = likeliest_layout(lay_out(first + second, positive, anchor))
    return in_order(ward(characterise(layout)).labels(symbols), layout)


def groups(indexing: Rows) -> list[str]:
    """The letters of each symbol."""
    letters = np.array(list(AMINO_ACIDS))
    return ["".join(letters[indexing == symbol]) for symbol in range(indexing.max() + 1)]


def rewrite(sequences: Sequence[str], indexing: Rows) -> list[str]:
    """`sequences` in symbols; a residue that is not one of the 20 becomes ``x``."""
    table = bytearray(NO_SYMBOL.encode() * 256)
    for letter, symbol in zip(AMINO_ACIDS, indexing.tolist(), strict=True):
        table[ord(letter)] = table[ord(letter.lower())] = ord(SYMBOLS[symbol])
    table[ord("\n")] = ord("\n")  # All are translated in one call, a line each.
    return "\n".join(sequences).encode().translate(table).decode().split()


def overlap(positives: Sequence[str], negatives: Sequence[str], indexing: Rows) -> int:
    """|ψ(P) ∩ ψ(N)|: how many indexed strings come from both sets."""
    return len(set(rewrite(positives, indexing)).intersection(rewrite(negatives, indexing)))


def local_search(layout: Layout, symbols: int, seed: int = 0, start: Rows | None = None) -> Rows:
    """The best indexing (20,) reached from ten random ones, or from `start` alone.

    An indexing is as good as the training loss of a logistic regression on its symbols' shares
    in each position bin and in the whole sequence.
    """
    shares = layout.shares()
    bins = position_bins(layout.window.shape[1])
    binned = [(bins / bins.sum(axis=1, keepdims=True)).astype(np.float32) @ shares[:, :-1]]
    by_letter = np.ascontiguousarray(np.concatenate([*binned, shares[:, -1:]], axis=1).T)
    random = np.random.default_rng(seed)
    starts = [random.permutation(LETTERS) % symbols for _ in range(RESTARTS)]
    if start is not None:
        starts = [start]
    optima = [_descend(by_letter, layout, indexing) for indexing in starts]
    return min(optima, key=lambda optimum: optimum[0])[1]


def _descend(by_letter: Float32s, layout: Layout, indexing: Rows) -> tuple[float, Rows]:
    """The local optimum from `indexing`, and its loss; `by_letter` is (20, bins + 1, n) shares."""
    indexing, symbols = indexing.copy(), indexing.max() + 1
    weights, target = layout.balanced_weights(), layout.positive.astype(np.float32)
    # The shares of a bin add up to 1, which stands in for an intercept.
    by_symbol = np.array([by_letter[indexing == s].sum(axis=0) for s in range(symbols)])
    design = by_symbol.reshape(-1, len(target))  # A view, which follows each move below.
    loss, slopes = _refit(design, target, weights, np.zeros(len(design), np.float32), np.inf)
    letter = unchanged = 0
    while unchanged < LETTERS:
        unchanged += 1
        for new in range(symbols):
            old = indexing[letter]
            if new == old or np.count_nonzero(indexing == old) == 1:
                continue
            by_symbol[old] -= by_letter[letter]
            by_symbol[new] += by_letter[letter]
            new_loss, new_slopes = _refit(design, target, weights, slopes, loss - MIN_GAIN)
            if new_loss < loss - MIN_GAIN:
                loss, slopes = new_loss, new_slopes
                indexing[letter], unchanged = new, 0
            else:
                by_symbol[old] += by_letter[letter]
                by_symbol[new] -= by_letter[letter]
        letter = (letter + 1) % LETTERS
    return loss, indexing


def _refit(
    design: Float32s,
    target: Float32s,
    weights: Float32s,
    slopes: Float32s,
    to_beat: float,
) -> tuple[float, Float32s]:
    """Newton's method from `slopes`, given up once it plainly will not reach `to_beat`."""
    ridge = RIDGE * np.eye(len(design), dtype=np.float32)
    for _ in range(MAX_NEWTON_STEPS):
        margins = slopes @ design
        probability = sigmoid(margins)
        losses = (
            np.maximum(margins, 0)
            - margins * target
            - np.log(np.maximum(probability, 1 - probability))
        )
        loss = float(losses @ weights + RIDGE / 2 * slopes @ slopes) / len(target)
        gradient = design @ ((probability - target) * weights) + RIDGE * slopes
        scaled = design * np.sqrt(probability * (1 - probability) * weights)
        step = np.linalg.solve(scaled @ scaled.T + ridge, gradient)
        expected_gain = float(step @ gradient) / 2 / len(target)
        if expected_gain < MIN_GAIN / 10 or loss - 2 * expected_gain > to_beat:
            break
        slopes = (slopes - step).astype(np.float32)
    return loss, slopes
