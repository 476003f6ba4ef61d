"""Moved to `foldlex.io.tables`."""

from foldlex.io.tables import table_of

__all__ = ["table_of"]
