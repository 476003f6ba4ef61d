"""What can be chosen in a clustering. The command line and the workflow read the defaults here."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from foldlex.core.errors import InputError

Method: TypeAlias = Literal["linkage", "addi-s", "three-way"]
ProfileMethod: TypeAlias = Literal["k-means", "ward", "divisive"]
METHODS, PROFILE_METHODS = get_args(Method), get_args(ProfileMethod)
SET_MEASURES = ("mbc", "jaccard")

LEVELS = ("family", "superfamily", "fold")
REDUNDANCY = "redundancy"  # The one level of a representative set.
MIN_TM, COVERAGE = 0.5, 0.8  # Each holds if only the other is given.
MERGING_SHIFT, MERGING_EVALUE = 0.5, 1e-3


@dataclass(frozen=True)
class ClusterSettings:
    method: Method = "linkage"
    min_tm: float | None = None
    coverage: float | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"the method is one of {', '.join(METHODS)}, not {self.method!r}")
        if self.limits and not all(0 <= limit <= 1 for limit in self.limits):
            raise InputError("the TM-score and the coverage lie between 0 and 1")
        if self.limits and self.method != METHODS[0]:
            raise InputError(f"{self.method} takes no TM-score or coverage; leave out one or other")

    @property
    def limits(self) -> tuple[float, float] | None:
        """The least TM-score and coverage, if redundancy is to be removed."""
        if self.min_tm is None and self.coverage is None:
            return None
        return (
            MIN_TM if self.min_tm is None else self.min_tm,
            COVERAGE if self.coverage is None else self.coverage,
        )
