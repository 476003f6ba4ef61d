"""The settings of a download, and where each database is served."""

from dataclasses import dataclass
from typing import NamedTuple

from foldlex.core.settings import Settings, setting


class Services(NamedTuple):
    """Base URLs. The PDB, SCOPe and CATH may also be local folders with the server's layout."""

    pdb: str = "https://files.rcsb.org/download"
    alphafold: str = "https://alphafold.ebi.ac.uk"
    scope: str = "https://scop.berkeley.edu/downloads"
    cath: str = "https://download.cathdb.info/cath/releases"


PUBLIC = Services()


@dataclass(frozen=True)
class DownloadSettings(Settings):
    """What a download does with earlier files, and how hard it presses the servers."""

    keep: bool = setting(False, "Keep earlier downloads that are not on this list.")
    refresh: bool = setting(False, "Download again what is in the cache.")
    connections: int = setting(8, "Downloads at a time.", minimum=1, maximum=32)
    retries: int = setting(5, "Retries of a request.", minimum=0, maximum=10)
