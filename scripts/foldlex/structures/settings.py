"""The settings of reading, which every command that takes structures shares."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from foldlex.core.errors import InputError
from foldlex.core.settings import Settings, setting

PlddtChoice: TypeAlias = Literal["auto", "yes", "no"]
ModelChoice: TypeAlias = Literal["distinct", "all"]

MIN_PLDDT = 60.0
AUTO_DOMAINS = "auto"  # In place of a table of domains, has them found.


@dataclass(frozen=True)
class ReadSettings(Settings):
    """Which chains to read, and how. The fields are keywords of `read_structures`."""

    chains: tuple[str, ...] = setting((), "Keep only these chains, such as A,B.")
    exclude: tuple[str, ...] = setting(
        (), "Leave out ids, files or folders that match, such as '*_unrelaxed*'."
    )
    domains: Path | None = setting(
        None, "Cut chains into domains: by a table of residue ranges, or 'auto' to find them."
    )
    models: ModelChoice = setting(
        "distinct", "Of a file with several models, read one for each different protein, or all."
    )
    assembly: int | None = setting(
        None,
        "Build this biological assembly, such as 1, from each file's own records.",
        minimum=1,
        unset="the chains as the file has them",
    )
    plddt: PlddtChoice = setting("auto", "Whether the B-factor column holds pLDDT.")
    min_plddt: float | None = setting(
        None,
        "Mask the residues whose pLDDT is lower.",
        minimum=0,
        maximum=100,
        unset=f"{MIN_PLDDT:g}, or what a table or index records",
    )

    def __post_init__(self) -> None:
        if isinstance(self.plddt, bool):  # As YAML reads yes and no.
            object.__setattr__(self, "plddt", "yes" if self.plddt else "no")
        super().__post_init__()
        if self.min_plddt is not None and 0 < self.min_plddt < 1:  # It would mask nothing.
            raise InputError(
                "min_plddt is on the scale 0 to 100, also for files whose pLDDT runs from 0 to 1; "
                f"give {100 * self.min_plddt:g}, not {self.min_plddt:g}"
            )
