"""The settings for predicting topologies and for cutting segments from annotated proteins."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from foldlex.core.errors import InputError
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


@dataclass(frozen=True)
class TopologyTrainingSettings(Settings):
    """How to train a topology model."""

    members: int = setting(3, "The size of the ensemble to train for each fold.", minimum=1)
    steps: int = setting(4500, "Batches for each of the main networks.", minimum=1)
    symbols: int | None = setting(
        None,
        "Index the residues with so many symbols first, by Ward's method.",
        minimum=2,
        maximum=20,
        unset="all 20 letters",
    )
    indexing: Path | None = setting(
        None, "Or index them by an indexing.parquet of `foldlex alphabet`.", unset="none"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.symbols and self.indexing:
            raise InputError("give --symbols or --indexing, not both")
