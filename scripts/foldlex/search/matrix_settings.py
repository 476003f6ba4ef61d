"""The settings of a matrix."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from foldlex.core.settings import Settings, setting

Measure: TypeAlias = Literal[
    "tm",
    "tm_confident",
    "rmsd",
    "lddt",
    "score",
    "p_fold",
    "p_superfamily",
    "identity",
    "coverage",
    "cosine",
]
MAX_CHAINS = 10_000  # Their 50 million pairs take about a day on one core.


@dataclass(frozen=True)
class MatrixSettings(Settings):
    """What the cells of a matrix hold."""

    measure: Measure = setting("tm", "What to compute. The TM-score is by the row's length.")
