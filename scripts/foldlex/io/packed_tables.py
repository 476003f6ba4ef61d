"""Moved to `foldlex.io.packs`."""

from foldlex.io.packs import PackedTable, table_arrays

__all__ = ["PackedTable", "table_arrays"]
