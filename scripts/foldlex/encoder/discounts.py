"""How much less a match counts for the kind of span that it involves.

A repetitive span, such as a helical bundle or a solenoid, aligns well with much that is unrelated,
and so does a part that is hardly a domain. The discount depends on the span alone, and puts the
scores of different queries, and of the domains of one chain, on one scale.
"""

from typing import NamedTuple

import numpy as np

from foldlex.core.types import Float32s, Floats
from foldlex.encoder.traits import TRAITS

MAX_DISCOUNT = 0.5  # Either way: the weights were fitted on domains, and hold only near them.


class Discounting(NamedTuple):
    """The weights of some of a span's `TRAITS`."""

    length: float = 0.1
    repetition: float = 0.38
    uniformity: float = -0.14
    extent: float = -0.4
    regularity: float = 0.2
    leak: float = 0.6
    trimming: float = 0.17


def span_discounts(traits: Float32s, weights: Discounting) -> Float32s:
    """Each span's discount. A match's strength is divided by e to its spans' `joint_discount`."""
    total = sum(
        weight * traits[:, TRAITS.index(name)] for name, weight in weights._asdict().items()
    )
    return np.clip(total, -MAX_DISCOUNT, MAX_DISCOUNT, dtype=np.float32)


def joint_discount(one: Floats, other: Floats, cosine: Floats) -> Floats:
    """The sum of two discounts; for near copies twice the larger, so none beats the self hit."""
    return one + other + cosine**2 * abs(one - other)
