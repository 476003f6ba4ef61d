"""Whether a column of scores calls two things alike when it is high, or when it is low.

The column's name and its values are each asked. The answer stands if one of them gives it and the
other does not contradict it. Otherwise the user has to say.
"""

import logging
import re
from typing import NamedTuple

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import Float64s, Int32s

log = logging.getLogger(__name__)

_SIGNIFICANCE = re.compile(r"(^|_)([epq]_?val(ue)?s?|expect|fdr|p_?adj)($|_)")
_TRANSFORMED = re.compile(r"log|(^|_)(ln|neg\w*|minus|inv\w*)($|_)|^1_")
_LOWER = re.compile(
    r"(^|_)(dist(ance)?s?|euclidean|[a-z]?rms[de]?|rank|dissimilarity|divergence|mismatch|gapopen)"
    r"($|_)"
)
_HIGHER = re.compile(
    r"(^|_)(cosine|bits|bit_?score|(aln|[qt])?tm(_?score)?\d?|[a-z]*lddt|[fpn]?ident(ity)?|seq_?id"
    r"|sim(ilarity)?|z(_?score)?|prob(ability)?|p_(fold|superfamily|family)|corr(elation)?"
    r"|[qt]?cov(erage)?|jaccard|gdt|alnlen|aligned)($|_)"
)
_SCORE = re.compile(r"(^|_)scores?($|_)")  # Usually higher, but the word is used loosely.

TINY = 1e-6  # E-values and p-values fall below this; similarities and distances hardly do.
MIN_TINY_SHARE = 0.1
MIN_SELF_SHARE = 0.9  # Of the items, for their scores against themselves to be evidence.


class Direction(NamedTuple):
    """How to read a column of scores."""

    lower_is_closer: bool
    is_significance: bool  # E-values or p-values, which are compared by their logarithms.


class _SelfScores(NamedTuple):
    are_highest: bool
    are_lowest: bool
    are_zero: bool


def names_significance(name: str) -> bool:
    """Whether a column's name says that it holds E-values or p-values as they are.

    >>> [names_significance(name) for name in ("e_value", "pvalue", "_log10(p_value)")]
    [True, True, False]
    """
    words = _words(name)
    return bool(_SIGNIFICANCE.search(words)) and not _TRANSFORMED.search(words)


def score_direction(
    name: str,
    title: str,
    values: Float64s,
    first: Int32s,
    second: Int32s,
    stated: bool | None,
    options: tuple[str, str],
) -> Direction:
    """Tell which way a column runs, and log it; or raise `InputError` if that is in doubt.

    `name` is empty for a column without a header, and `title` is the name as it was typed.
    `first` and `second` number each pair's items.
    `stated` is the user's own answer to "is lower closer?", and `options` are the ways to answer
    yes and no, for the message.
    """
    others = values[first != second]
    tiny = np.count_nonzero((others > 0) & (others < TINY))
    like_evalues = bool(tiny and tiny >= MIN_TINY_SHARE * len(others) and others.min() >= 0)
    subject = f"the column '{title}'" if name else "the scores"
    if stated is None:
        selves = _self_scores(values, first, second)
        lower, reason = _infer(_words(name), selves, others, like_evalues)
    else:
        lower, reason = stated, "as asked"
    if lower is None:
        raise InputError(
            f"cannot tell which way {subject} should be read: {reason}. Give {options[0]} if "
            f"lower values are closer, or {options[1]} if higher ones are"
        )
    is_distance = bool(_LOWER.search(_words(name)))
    is_significance = lower and (names_significance(name) or (like_evalues and not is_distance))
    log.info("Reading %s with %s values as closer, %s", subject, _side(lower), reason)
    return Direction(lower, is_significance)


def _self_scores(values: Float64s, first: Int32s, second: Int32s) -> _SelfScores:
    """Compare each item's score against itself with its scores against the others."""
    is_self = first == second
    if not is_self.any():
        return _SelfScores(False, False, False)
    items, selves = first[is_self], values[is_self]
    highest, lowest = np.full(first.max() + 1, -np.inf), np.full(first.max() + 1, np.inf)
    other_items, others = first[~is_self], values[~is_self]
    np.maximum.at(highest, other_items, others)
    np.minimum.at(lowest, other_items, others)
    highest, lowest = highest[items], lowest[items]
    telling = np.isfinite(highest) & ((selves != highest) | (selves != lowest))
    needed = max(1, MIN_SELF_SHARE * int(np.sum(telling)))
    return _SelfScores(
        int(np.sum(telling & (selves >= highest))) >= needed,
        int(np.sum(telling & (selves <= lowest))) >= needed,
        not selves.any(),
    )


def _infer(
    words: str, selves: _SelfScores, others: Float64s, like_evalues: bool
) -> tuple[bool | None, str]:
    """Whether lower is closer, or None; and the reason."""
    if not _TRANSFORMED.search(words):
        if _SIGNIFICANCE.search(words) and others.min(initial=0) < 0:
            return None, "it has negative values, which no E-value or p-value has"
        if _SIGNIFICANCE.search(words) or _LOWER.search(words):
            if selves.are_highest:
                return None, "its name says lower, but items score highest against themselves"
            if not _SCORE.search(words) or selves.are_lowest:
                return True, "by its name"
        elif _HIGHER.search(words) or _SCORE.search(words):
            # A matrix of similarities may have zeros on its diagonal, but so do distances.
            if selves.are_lowest and not (selves.are_zero and _HIGHER.search(words)):
                return None, "its name says higher, but items score lowest against themselves"
            if like_evalues and not selves.are_highest and not _HIGHER.search(words):
                return None, "its name says higher, but the values look like E-values"
            return False, "by its name"
    if selves.are_highest:
        return False, "since items score highest against themselves"
    if like_evalues and (
        selves.are_lowest or others.max() > 1
    ):  # Up to 1, they may be probabilities.
        return True, "since they look like E-values"
    return None, "neither a header nor the values show it"


def _words(name: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", name.lower()))


def _side(lower: bool) -> str:
    return "lower" if lower else "higher"
