"""The settings of a search."""

from dataclasses import dataclass

from foldlex.core.errors import InputError
from foldlex.core.settings import Settings, setting
from foldlex.encoder.parameters import Mode

DEFAULT_EVALUE = 10.0


@dataclass(frozen=True)
class SearchSettings(Settings):
    """Which hits to report, and with which columns."""

    mode: Mode = setting(
        "align", "Align the candidates, or only compare their profiles, which is quicker."
    )
    evalue: float = setting(DEFAULT_EVALUE, "The highest E-value of a hit.", minimum=0)
    max_hits: int | None = setting(None, "The most targets for a query.", minimum=1, unset="all")
    measures: bool = setting(False, "Add TM-scores, RMSD, lDDT and the superposition.")
    alignment: bool = setting(False, "Add the aligned sequences.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.measures or self.alignment:
            self.require_alignments()

    def require_alignments(self) -> None:
        """Raise `InputError` in the mode that aligns nothing."""
        if self.mode != "align":
            raise InputError("the profile mode aligns nothing; leave it out for these details")
