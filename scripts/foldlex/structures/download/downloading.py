"""Moved to `foldlex.structures.download.folder`."""

from foldlex.structures.download.folder import Downloads as Downloads
from foldlex.structures.download.folder import download_structures as download_structures
