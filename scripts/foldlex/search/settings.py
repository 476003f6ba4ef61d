"""The settings of a search."""

from dataclasses import dataclass

from foldlex.core.errors import InputError
from foldlex.core.settings import Settings, setting
from foldlex.encoder.parameters import Mode

USUAL_EVALUE = 10.0
LARGE_SET = 20_000  # Chains. A set with more is compared with itself through a shortlist,
BOUNDED_HITS = 100  # and in the workflow each keeps this many hits by default.


def default_evalue(size: float) -> float:
    """The highest E-value that is listed by default, in a database of this size.

    In a large one a few queries have most of the false hits, and most have their first one far
    beyond an E-value of 10. In a small one, 10 would list nearly every target.

    >>> [default_evalue(size) for size in (20, 200, 1000, 5000, 1e6)]
    [1.0, 10.0, 10.0, 50.0, 100.0]
    """
    return min(max(USUAL_EVALUE, size / 100), size / 20, 100.0)


def bounded_hits(max_hits: int | None, queries: int) -> int | None:
    """The workflow's limit on each query's hits, given the user's."""
    return max_hits or (BOUNDED_HITS if queries > LARGE_SET else None)


@dataclass(frozen=True)
class SearchSettings(Settings):
    """Which hits to report, and with which columns."""

    mode: Mode = setting(
        "align", "Align the candidates, or only compare their profiles, which is quicker."
    )
    evalue: float | None = setting(
        None,
        "The highest E-value of a hit.",
        minimum=0,
        unset="10; less under 200 targets, and up to 100 over 1,000",
    )
    max_hits: int | None = setting(
        None, "The most targets for a query.", minimum=1, unset="all, but 100 in a large workflow"
    )
    measures: bool = setting(False, "Add TM-scores, RMSD, lDDT and the superposition.")
    alignment: bool = setting(False, "Add the aligned sequences.")
    neighbours: bool = setting(True, "Weigh each hit by the query's other hits too.")
    exhaustive: bool = setting(False, "Align every pair, however unlike their profiles.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.measures or self.alignment:
            self.require_alignments()

    def require_alignments(self) -> None:
        """Raise `InputError` in the mode that aligns nothing."""
        if self.mode != "align":
            raise InputError("the profile mode aligns nothing; leave it out for these details")
