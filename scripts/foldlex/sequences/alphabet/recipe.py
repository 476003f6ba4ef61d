"""The settings of an experiment, and everything that is learnt from one training set."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.errors import InputError
from foldlex.methods.ward import Merges, ward
from foldlex.sequences.alphabet.indexing import CHARACTERISTICS, characterise, in_order
from foldlex.sequences.alphabet.layout import ANCHORS, LETTERS, Layout, likeliest_layout
from foldlex.sequences.alphabet.local_search import local_search

USUAL_SYMBOLS = 3
DEEPEST = 8


@dataclass(frozen=True)
class Settings:
    """The options of ``foldlex alphabet``."""

    symbols: int | None = None
    threshold: float | None = None
    method: str = "ward"
    anchor: str = "auto"
    characteristics: str = "bounded-log-odds"
    depth: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        if self.symbols is not None and self.threshold is not None:
            raise InputError("give the number of symbols or a threshold, not both")
        if self.symbols is not None and self.symbols not in range(1, LETTERS + 1):
            raise InputError(f"the number of symbols must be from 1 to {LETTERS}")
        if self.threshold is not None and not 0 <= self.threshold < np.inf:
            raise InputError("the threshold must be a number, 0 or more")
        if self.depth not in range(1, DEEPEST + 1):
            raise InputError(f"the tree's depth must be from 1 to {DEEPEST}")
        for name, choices in {
            "method": ("ward", "polished", "local-search"),
            "anchor": ("auto", *ANCHORS),
            "characteristics": tuple(CHARACTERISTICS),
        }.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}")


class Learnt(NamedTuple):
    layout: Layout
    characteristics: NDArray[np.float64]
    merges: Merges
    indexings: NDArray[np.intp]  # (21, 20): Ward's for 1 to 20 symbols, then the one asked for


def learn_indexings(layouts: list[Layout], settings: Settings) -> Learnt:
    """Choose among `layouts` of one training set, and learn the indexings from it alone."""
    layout = likeliest_layout(layouts)
    characteristics = characterise(layout, settings.characteristics)
    merges = ward(characteristics)
    indexings = [merges.labels(size) for size in range(1, LETTERS + 1)]
    symbols = int(settings.symbols or USUAL_SYMBOLS)
    if settings.threshold is not None:
        symbols = merges.clusters_within(settings.threshold)
    chosen = indexings[symbols - 1]
    if settings.method != "ward":
        start = chosen if settings.method == "polished" else None
        chosen = local_search(layout, symbols, settings.seed, start)
    ordered = [in_order(indexing, layout) for indexing in (*indexings, chosen)]
    return Learnt(layout, characteristics, merges, np.array(ordered))
