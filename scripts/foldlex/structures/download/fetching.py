"""Moved to `foldlex.structures.download.fetcher`."""

from foldlex.structures.download.fetcher import TRANSIENT_CAUSES as TRANSIENT_CAUSES
