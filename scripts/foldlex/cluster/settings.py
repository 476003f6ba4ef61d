"""The settings of each kind of clustering."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from foldlex.core.errors import InputError
from foldlex.core.settings import Settings, setting

Method: TypeAlias = Literal["linkage", "addi-s", "three-way"]
ProfileMethod: TypeAlias = Literal["k-means", "ward", "divisive"]
PROFILE_METHODS = get_args(ProfileMethod)
SET_MEASURES = ("mbc", "jaccard")

LEVELS = ("family", "superfamily", "fold")
REDUNDANCY = "redundancy"  # The one level of a representative set.
MIN_TM, COVERAGE = 0.5, 0.8  # The default of each, if only the other is given.
MERGING_SHIFT, MERGING_EVALUE = 0.5, 1e-3


@dataclass(frozen=True)
class ClusterSettings(Settings):
    """How to cluster structures: into three levels or, with either limit, by representatives."""

    method: Method = setting("linkage", "How to join the chains into levels.")
    min_tm: float | None = setting(
        None,
        f"The lowest TM-score of a member to its representative; {MIN_TM} with coverage alone.",
        minimum=0,
        maximum=1,
    )
    coverage: float | None = setting(
        None,
        f"The lowest aligned share of both chains; {COVERAGE} with a TM-score alone.",
        minimum=0,
        maximum=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.limits and self.method != "linkage":
            raise InputError(f"{self.method} takes no TM-score or coverage; leave out one or other")

    @property
    def limits(self) -> tuple[float, float] | None:
        """The lowest TM-score and coverage, if redundancy is to be removed."""
        if self.min_tm is None and self.coverage is None:
            return None
        return (
            MIN_TM if self.min_tm is None else self.min_tm,
            COVERAGE if self.coverage is None else self.coverage,
        )
