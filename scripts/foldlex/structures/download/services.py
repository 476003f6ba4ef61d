"""Moved to `foldlex.structures.download.settings`."""

from foldlex.structures.download.settings import Services as Services
