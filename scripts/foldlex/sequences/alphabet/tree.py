"""Small decision trees whose nodes ask whether an indexed sequence matches a pattern."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Float64s
from foldlex.sequences.alphabet.layout import Layout
from foldlex.sequences.alphabet.patterns import BitText, best_pattern

# The best of thousands of patterns reaches about this χ² by chance.
CHANCE_CHI_SQUARE = 16.0
# A split must gain this much accuracy and, below the root, put this many sequences right.
MIN_ACCURACY_GAIN = 0.003
MIN_CORRECTED = 4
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
    """Split by Gini impurity with the sets weighing the same, and keep the splits that pay.

    `indexed` are the sequences of `layout`, written in an alphabet of so many `symbols`.
    """
    # Sets anchored at the end are searched backwards, and their patterns turned round again.
    direction = -1 if layout.anchor == "end" else 1
    sides = [
        [text[::direction] for text in compress(indexed, members)]
        for members in (layout.positive, ~layout.positive)
    ]
    weights = 0.5 / len(sides[0]), 0.5 / len(sides[1])  # Of one positive, and of one negative.

    width, median_length = layout.window.shape[1], np.median(layout.lengths)
    ends = [round(width * share) for share in END_SHARES]
    scopes = [None, *(length for length in ends if 5 <= length < 0.75 * median_length)]

    def best_question(
        members: list[list[str]], gain: Callable[..., float]
    ) -> tuple[str | None, int | None]:
        """The best pattern, and how many residues it is asked within."""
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
        leaf = {path: Node(*sizes)}
        leaf_error = min(sizes[0] * weights[0], sizes[1] * weights[1])
        min_gain = MIN_ACCURACY_GAIN
        if path:
            min_gain = max(min_gain, MIN_CORRECTED * max(weights))
        if len(path) == depth or leaf_error < min_gain:
            return leaf, leaf_error
        pattern, within = best_question(members, lambda *hits: _chi_square(hits, sizes, weights))
        if pattern is None:
            return leaf, leaf_error
        matched = [_text(side, within).matches(pattern) for side in members]
        hits = [int(side.sum()) for side in matched]
        if path and _chi_square(hits, sizes, (1, 1)) < CHANCE_CHI_SQUARE:
            return leaf, leaf_error
        tree = {path: Node(*sizes, pattern[::direction], within * direction if within else None)}
        tree_error = 0.0
        for answer, wanted in (("y", True), ("n", False)):
            subsets = [
                list(compress(side, matches == wanted))
                for side, matches in zip(members, matched, strict=True)
            ]
            branch, branch_error = grow(path + answer, subsets)
            tree |= branch
            tree_error += branch_error
        return (tree, tree_error) if leaf_error - tree_error >= min_gain else (leaf, leaf_error)

    return grow("", sides)[0]


def _text(indexed: Sequence[str], within: int | None) -> BitText:
    part = slice(within, None) if within and within < 0 else slice(within)
    return BitText([sequence[part] for sequence in indexed])


def _chi_square(hits: Sequence[int], sizes: Sequence[int], weights: Sequence[float]) -> float:
    """χ² of the weighted two-by-two table. Within a node, it ranks splits as Gini impurity does."""
    a, b = hits[0] * weights[0], hits[1] * weights[1]
    c, d = (sizes[0] - hits[0]) * weights[0], (sizes[1] - hits[1]) * weights[1]
    margins = (a + b) * (c + d) * (a + c) * (b + d)
    return (a + b + c + d) * (a * d - b * c) ** 2 / margins if margins else 0.0


def positive_share(tree: Tree, path: str) -> float:
    """The share of positives at a node, had the sets been of one size."""
    positives = tree[path].positives / tree[""].positives
    return positives / (positives + tree[path].negatives / tree[""].negatives)


def find_leaves(tree: Tree, indexed: Sequence[str]) -> tuple[NDArray[np.str_], Float64s]:
    """The leaf that each sequence reaches, and that leaf's `positive_share`."""
    paths = sorted(tree, key=len)
    texts = {within: _text(indexed, within) for within in {each.within for each in tree.values()}}
    node = np.zeros(len(indexed), np.intp)  # Each sequence's, as its number in `paths`.
    for number, path in enumerate(paths):
        if (pattern := tree[path].pattern) is not None:
            matched = texts[tree[path].within].matches(pattern)
            answer = np.where(matched, paths.index(f"{path}y"), paths.index(f"{path}n"))
            node = np.where(node == number, answer, node)
    return np.array(paths)[node], np.array([positive_share(tree, path) for path in paths])[node]
