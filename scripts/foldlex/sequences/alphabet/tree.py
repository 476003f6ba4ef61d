"""Small decision trees whose nodes ask whether an indexed sequence matches a pattern."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.sequences.alphabet.layout import Layout
from foldlex.sequences.alphabet.patterns import BitText, best_pattern

# The best of thousands of patterns reaches about this χ² by chance.
CHANCE_CHI_SQUARE = 16.0
# Below the root, a split must gain this much accuracy, and put this many sequences right.
LEAST_ACCURACY_GAINED, LEAST_PUT_RIGHT = 0.003, 4
# A question may look only at this share of the anchored window, from the anchor.
END_SHARES = (0.4, 0.67, 1.0)


class Node(NamedTuple):
    """The training sequences that came this far, and the question asked of them, if any."""

    positives: int
    negatives: int
    pattern: str | None = None
    within: int | None = None  # Only the first so many residues are asked; negative for the last.


# A node's key is the answers that lead to it: "" is the root, and "ny" is no, then yes.
Tree = dict[str, Node]


def grow_tree(indexed: Sequence[str], layout: Layout, symbols: int, depth: int) -> Tree:
    """Split by Gini impurity with the sets weighing the same, and keep the splits that pay."""
    flip = -1 if layout.anchor == "end" else 1  # A pattern read backwards is a pattern.
    sides = [[s[::flip] for s in compress(indexed, layout.positive == p)] for p in (True, False)]
    unit = 0.5 / len(sides[0]), 0.5 / len(sides[1])

    width, usual = layout.window.shape[1], np.median(layout.lengths)
    ends = [round(width * share) for share in END_SHARES]
    scopes = [None, *(length for length in ends if 5 <= length < 0.75 * usual)]

    def ask(members: list[list[str]], gain: Callable[..., float]) -> tuple[str | None, int | None]:
        best: tuple[str | None, int | None] = None, None
        merit = 0.0
        for within in scopes:
            texts = _text(members[0], within), _text(members[1], within)
            pattern, merit = best_pattern(texts, symbols, 0 if within else width, gain, merit)
            if pattern:
                best = pattern, within
        return best

    def grow(path: str, members: list[list[str]]) -> tuple[Tree, float]:
        """The subtree, and its share of the balanced training error."""
        sizes = len(members[0]), len(members[1])
        leaf, error = {path: Node(*sizes)}, min(sizes[0] * unit[0], sizes[1] * unit[1])
        needed = max(LEAST_ACCURACY_GAINED, LEAST_PUT_RIGHT * max(unit) * bool(path))
        if len(path) == depth or error < needed:
            return leaf, error
        pattern, within = ask(members, lambda *hits: _chi_square(hits, sizes, unit))
        if pattern is None:
            return leaf, error
        matched = [_text(side, within).matches(pattern) for side in members]
        hits = [int(side.sum()) for side in matched]
        if path and _chi_square(hits, sizes, (1, 1)) < CHANCE_CHI_SQUARE:
            return leaf, error
        tree, left = {path: Node(*sizes, pattern[::flip], within and within * flip)}, 0.0
        for answer, wanted in (("y", True), ("n", False)):
            going = [
                list(compress(m, hit == wanted)) for m, hit in zip(members, matched, strict=True)
            ]
            branch, branch_error = grow(path + answer, going)
            tree |= branch
            left += branch_error
        return (tree, left) if error - left >= needed else (leaf, error)

    return grow("", sides)[0]


def _text(indexed: Sequence[str], within: int | None) -> BitText:
    part = slice(within, None) if within and within < 0 else slice(within)
    return BitText([sequence[part] for sequence in indexed])


def _chi_square(hits: Sequence[int], sizes: Sequence[int], unit: Sequence[float]) -> float:
    """Of the weighted two-by-two table; within a node it ranks splits as Gini impurity does."""
    a, b = hits[0] * unit[0], hits[1] * unit[1]
    c, d = (sizes[0] - hits[0]) * unit[0], (sizes[1] - hits[1]) * unit[1]
    margins = (a + b) * (c + d) * (a + c) * (b + d)
    return (a + b + c + d) * (a * d - b * c) ** 2 / margins if margins else 0.0


def positive_share(tree: Tree, path: str) -> float:
    """The share of positives at a node, had the sets been of one size."""
    positives = tree[path].positives / tree[""].positives
    return positives / (positives + tree[path].negatives / tree[""].negatives)


def find_leaves(tree: Tree, indexed: Sequence[str]) -> tuple[NDArray[np.str_], NDArray[np.float64]]:
    """The leaf that each sequence reaches, and that leaf's `positive_share`."""
    paths = sorted(tree, key=len)
    texts = {within: _text(indexed, within) for within in {node.within for node in tree.values()}}
    at = np.zeros(len(indexed), np.intp)
    for number, path in enumerate(paths):
        if (pattern := tree[path].pattern) is not None:
            matched = texts[tree[path].within].matches(pattern)
            answer = np.where(matched, *(paths.index(path + a) for a in "yn"))
            at = np.where(at == number, answer, at)
    return np.array(paths)[at], np.array([positive_share(tree, path) for path in paths])[at]
