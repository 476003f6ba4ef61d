"""The settings of a classification."""

from dataclasses import dataclass

from foldlex.core.settings import Settings, setting


@dataclass(frozen=True)
class ClassifySettings(Settings):
    """How sure a transferred label must be."""

    least_confidence: float = setting(
        0.7, "A label is cut back to the level that has this confidence.", minimum=0, maximum=1
    )
