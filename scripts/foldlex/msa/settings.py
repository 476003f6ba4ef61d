"""The settings of a multiple alignment."""

from dataclasses import dataclass

from foldlex.core.settings import Settings, setting


@dataclass(frozen=True)
class AlignSettings(Settings):
    """Which member leads, and which of a results folder's structures to align."""

    query: str | None = setting(
        None,
        "The id on which the others are superposed. In a results folder, align it with its hits.",
        unset="the most typical member",
    )
    evalue: float = setting(0.01, "The highest E-value of those hits.", minimum=0)
    cluster: int | None = setting(
        None, "In a results folder, align the cluster of this number.", minimum=0, unset="none"
    )
    level: str = setting("family", "That cluster's level: family, superfamily or fold.")
