"""The settings of a download, where each database is served, and the names of the sets."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from foldlex.core.settings import Settings, setting

# Each set of domains, and the sequence identity that its members stay under.
SCOPE_SETS = {"scope40": 40, "scope95": 95}
CATH_SETS = {"cath40": 40}
SCOPE_RELEASE = "2.08"
CATH_RELEASE = "v4_4_0"  # Pinned: the folder of the latest release has been found empty.
CACHE_VARIABLE = "FOLDLEX_CACHE"


class Services(NamedTuple):
    """Base URLs. The PDB, SCOPe and CATH may also be local folders with the server's layout."""

    pdb: str = "https://files.rcsb.org/download"
    alphafold: str = "https://alphafold.ebi.ac.uk"
    scope: str = "https://scop.berkeley.edu/downloads"
    cath: str = "https://download.cathdb.info/cath/releases"


PUBLIC = Services()


def url_variable(service: str) -> str:
    """The environment variable that holds the base URL of one of the `Services`."""
    return f"FOLDLEX_{service.upper()}_URL"


def release_of(name: str) -> str:
    """The release of SCOPe or CATH that the set of this name is taken from."""
    return SCOPE_RELEASE if name in SCOPE_SETS else CATH_RELEASE


def set_name(source: object) -> str | None:
    """The set that a text or path spells, in any letter case, or None.

    >>> set_name("SCOPe40"), set_name("./scope40")
    ('scope40', None)
    """
    name = os.fspath(source).lower() if isinstance(source, str | os.PathLike) else None
    return name if name in SCOPE_SETS or name in CATH_SETS else None


def named_set(source: object, folder: Path = Path()) -> str | None:
    """As `set_name`, but None if `folder` has a file or folder of that name, which then wins."""
    name = set_name(source)
    return None if name is None or os.path.lexists(Path(folder, str(source))) else name


@dataclass(frozen=True)
class DownloadSettings(Settings):
    """What a download does with earlier files, and how hard it presses the servers."""

    keep: bool = setting(False, "Keep earlier downloads that are not on this list.")
    refresh: bool = setting(False, "Download again what is in the cache.")
    connections: int = setting(8, "Downloads at a time.", minimum=1, maximum=32)
    retries: int = setting(5, "Retries of a request.", minimum=0, maximum=10)
