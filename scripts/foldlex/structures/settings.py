"""The settings of reading, which every command that takes structures shares."""

from dataclasses import dataclass
from pathlib import Path

from foldlex.core.settings import Settings, setting


@dataclass(frozen=True)
class ReadSettings(Settings):
    """Which chains to read, and how. The fields are keywords of `read_structures`."""

    chains: tuple[str, ...] = setting((), "Keep only these chains, such as A,B.")
    exclude: tuple[str, ...] = setting(
        (), "Leave out ids, files or folders that match, such as '*_unrelaxed*'."
    )
    domains: Path | None = setting(
        None, "Table of residue ranges to cut chains by: structure, range and optionally domain."
    )
