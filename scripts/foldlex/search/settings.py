"""What can be chosen in a search. The command line and the workflow read the defaults here."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from foldlex.errors import InputError

Mode: TypeAlias = Literal["align", "profile"]
MODES: tuple[Mode, ...] = ("align", "profile")
MOST_EVALUE = 10.0
LEAST_CONFIDENCE = 0.7


@dataclass(frozen=True)
class SearchSettings:
    mode: Mode = "align"
    evalue: float = MOST_EVALUE
    max_hits: int | None = None
    measures: bool = False
    alignment: bool = False

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"the mode is {' or '.join(MODES)}, not {self.mode!r}")
        if not self.evalue >= 0 or (self.max_hits is not None and self.max_hits < 1):
            raise InputError("the E-value cannot be negative, and max_hits is at least 1")
        if self.measures or self.alignment:
            self.require_alignments()

    def require_alignments(self) -> None:
        if self.mode != "align":
            raise InputError("the profile mode aligns nothing; leave it out for these details")
