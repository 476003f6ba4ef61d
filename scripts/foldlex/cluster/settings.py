"""The settings of each kind of clustering."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from foldlex.core.errors import InputError
from foldlex.core.settings import Settings, setting

Method: TypeAlias = Literal["linkage", "addi-s", "three-way"]
ProfileMethod: TypeAlias = Literal["k-means", "ward", "divisive"]
SetMeasure: TypeAlias = Literal["mbc", "jaccard"]

LEVELS = ("family", "superfamily", "fold")
REDUNDANCY = "redundancy"  # The name of the one level of a representative set.
COMPLEX = "complex"  # And of the one level of complexes.


class Limits(NamedTuple):
    """What each member of a representative set must reach against its representative."""

    min_tm: float
    coverage: float


DEFAULT_LIMITS = Limits(min_tm=0.5, coverage=0.8)  # Each applies if only the other is given.


@dataclass(frozen=True)
class ClusterSettings(Settings):
    """How to cluster structures: into three levels or, with either limit, by representatives."""

    method: Method = setting("linkage", "How to join the chains into levels.")
    min_tm: float | None = setting(
        None,
        "Remove redundancy: the lowest TM-score of a member to its representative.",
        minimum=0,
        maximum=1,
        unset=f"{DEFAULT_LIMITS.min_tm} if a coverage is given",
    )
    coverage: float | None = setting(
        None,
        "Remove redundancy: the lowest aligned share of both chains.",
        minimum=0,
        maximum=1,
        unset=f"{DEFAULT_LIMITS.coverage} if a TM-score is given",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.limits and self.method != "linkage":
            raise InputError(f"{self.method} takes no TM-score or coverage; leave out one or other")

    @property
    def limits(self) -> Limits | None:
        """The lowest TM-score and coverage, if redundancy is to be removed."""
        if self.min_tm is None and self.coverage is None:
            return None
        return Limits(
            DEFAULT_LIMITS.min_tm if self.min_tm is None else self.min_tm,
            DEFAULT_LIMITS.coverage if self.coverage is None else self.coverage,
        )


@dataclass(frozen=True)
class ComplexClusterSettings(Settings):
    """What each complex must reach against its representative."""

    min_tm: float = setting(
        0.6, "The lowest TM-score of a member to its representative.", minimum=0, maximum=1
    )
    coverage: float = setting(0.0, "The lowest aligned share of both.", minimum=0, maximum=1)
    min_interface: float = setting(
        0.3,
        "For complexes: the lowest score of any chain's interface against the representative's.",
        minimum=0,
        maximum=1,
    )


@dataclass(frozen=True)
class ProfileClusterSettings(Settings):
    """How to cluster LFF profiles."""

    method: ProfileMethod = setting(
        "k-means", "Intelligent K-Means, or Ward's hierarchy by merging or by splitting."
    )
    clusters: int | None = setting(
        None,
        "How many clusters to cut a hierarchy into.",
        minimum=1,
        unset="as many as K-Means finds",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.clusters is not None and not self.is_hierarchy:
            raise InputError("only a hierarchy (ward or divisive) takes a number of clusters")

    @property
    def is_hierarchy(self) -> bool:
        """Whether the method makes a tree."""
        return self.method != "k-means"


@dataclass(frozen=True)
class SimilaritySettings(Settings):
    """How ADDI-S treats the user's own similarities."""

    overlap: bool = setting(False, "Let an item be in several clusters.")
    sets: SetMeasure | None = setting(
        None, "Compare items by their sets of neighbours.", unset="by their scores"
    )


@dataclass(frozen=True)
class MergeSettings(Settings):
    """How to merge families by the homologues that their members find."""

    sets: SetMeasure = setting("mbc", "How two families' sets of homologues are compared.")
    shift: float = setting(
        0.5, "Taken off each similarity: a higher shift merges less.", minimum=0, maximum=1
    )
    evalue: float = setting(1e-3, "The highest E-value of a hit that counts.", minimum=0)
