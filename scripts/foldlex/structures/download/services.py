"""Where each database is served. Imports nothing heavy, so that `--help` can show it."""

from typing import NamedTuple


class Services(NamedTuple):
    """Base URLs. The PDB, SCOPe and CATH may also be local folders with the server's layout."""

    pdb: str = "https://files.rcsb.org/download"
    alphafold: str = "https://alphafold.ebi.ac.uk"
    scope: str = "https://scop.berkeley.edu/downloads"
    cath: str = "https://download.cathdb.info/cath/releases"


PUBLIC = Services()
