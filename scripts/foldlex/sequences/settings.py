"""The settings for predicting topologies and for cutting segments from annotated proteins."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from foldlex.core.settings import Settings, setting

SegmentFeature: TypeAlias = Literal["transmembrane", "signal", "signal_or_anchor"]
SEGMENT_FEATURES: tuple[SegmentFeature, ...] = get_args(SegmentFeature)


@dataclass(frozen=True)
class SegmentSettings(Settings):
    """Which sets of positives and negatives to cut from annotated proteins."""

    features: tuple[SegmentFeature, ...] = setting(
        ("transmembrane", "signal"),
        "What the positives are, with one alphabet for each. signal_or_anchor sets signal"
        " peptides against N-terminal membrane anchors.",
    )
    length: int | None = setting(
        None, "Residues in each segment.", minimum=1, unset="21 for transmembrane, otherwise 30"
    )
    experimental: bool = setting(False, "Use only features shown by experiment.")


@dataclass(frozen=True)
class TopologySettings(Settings):
    """Which topology model to use, and which protein to draw."""

    model: Path | None = setting(None, "A model from train-topology.", unset="the one that ships")
    plot: str | None = setting(None, "The id of a protein to draw.", unset="none")
