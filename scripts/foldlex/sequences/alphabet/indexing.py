"""Indexings: maps from the 20 amino acids to a few symbols, as arrays of shape (20,)."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from foldlex.core.amino_acids import AMINO_ACIDS, encode
from foldlex.core.types import Float64s
from foldlex.methods.ward import ward
from foldlex.sequences.alphabet.layout import Layout, frequencies, lay_out, likeliest_layout

SYMBOLS = "0123456789abcdefghij"
NO_SYMBOL = "x"
BINS = 5


# From frequencies in negatives and in positives. Plain log-odds let the two or three most
# excluded letters claim a symbol to themselves; bounded, they all count as "excluded".
CHARACTERISTICS: dict[str, Callable[[Float64s, Float64s], Float64s]] = {
    "bounded-log-odds": lambda negative, positive: np.tanh(np.log(positive / negative)),
    "log-odds": lambda negative, positive: np.log(positive / negative),
    "frequency": lambda negative, positive: np.concatenate([positive, negative]),
}


def position_bins(width: int) -> Float64s:
    """(bins, width): 1 where a position belongs to a bin."""
    bins = min(BINS, width)
    return (np.arange(width) * bins // max(width, 1) == np.arange(bins)[:, None]).astype(float)


def characterise(layout: Layout, kind: str = "bounded-log-odds") -> Float64s:
    """(20, d): each amino acid's characteristics in each position bin, then in whole sequences."""
    binned = position_bins(layout.window.shape[1]) @ layout.window_counts()
    counts = np.concatenate([binned, layout.total_counts()[:, None]], axis=1)
    return CHARACTERISTICS[kind](*frequencies(counts)).T


def characteristic_names(layout: Layout, kind: str) -> list[str]:
    """A name for each column of `characterise`."""
    bins = map(np.flatnonzero, position_bins(layout.window.shape[1]))
    names = [*(f"{layout.anchor}_{at[0] + 1}_{at[-1] + 1}" for at in bins), "whole"]
    if kind == "frequency":
        return [f"{side}_{name}" for side in ("positives", "negatives") for name in names]
    return names


def in_order(indexing: NDArray[np.intp], layout: Layout) -> NDArray[np.intp]:
    """The same groups, numbered from the most typical of positives to the least."""
    negative, positive = (np.bincount(indexing, f) for f in frequencies(layout.total_counts()))
    return np.argsort(np.argsort(negative / positive, kind="stable"))[indexing]


def ward_indexing(
    positives: Sequence[str], negatives: Sequence[str], symbols: int, anchor: str = "auto"
) -> NDArray[np.intp]:
    """The symbol of each letter of `AMINO_ACIDS`, with no tree and no evaluation.

    >>> groups(ward_indexing(["LLIV" * 9, "VILL" * 9], ["DEKK" * 9, "KEDE" * 9], 3))
    ['ILV', 'ACFGHMNPQRSTWY', 'DEK']
    """
    positive = np.arange(len(positives) + len(negatives)) < len(positives)
    layout = likeliest_layout(lay_out([*positives, *negatives], positive, anchor))
    return in_order(ward(characterise(layout)).labels(symbols), layout)


def groups(indexing: NDArray[np.intp]) -> list[str]:
    """The letters of each symbol."""
    letters = np.array(list(AMINO_ACIDS))
    return ["".join(letters[indexing == symbol]) for symbol in range(indexing.max() + 1)]


def rewrite(sequences: Sequence[str], indexing: NDArray[np.intp]) -> list[str]:
    """`sequences` in symbols; a residue that is not one of the 20 becomes ``x``."""
    symbols = np.frombuffer(SYMBOLS.encode(), np.uint8)[indexing]
    table = bytearray(np.append(symbols, np.uint8(ord(NO_SYMBOL)))[encode(bytes(range(256)))])
    table[ord("\n")] = ord("\n")
    return "\n".join(sequences).encode().translate(table).decode().split()


def overlap(positives: Sequence[str], negatives: Sequence[str], indexing: NDArray[np.intp]) -> int:
    """|ψ(P) ∩ ψ(N)|: how many indexed strings come from both sets."""
    return len(set(rewrite(positives, indexing)).intersection(rewrite(negatives, indexing)))
