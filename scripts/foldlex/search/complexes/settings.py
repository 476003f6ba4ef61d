"""The settings of a search of complexes."""

from dataclasses import dataclass

from foldlex.core.settings import Settings, setting


@dataclass(frozen=True)
class ComplexSearchSettings(Settings):
    """Which pairs of complexes to report."""

    min_tm: float = setting(
        0.5, "For complexes: the lowest TM-score of a hit, by either length.", minimum=0, maximum=1
    )
