"""Moved to `foldlex.io.tables`."""

from foldlex.io.tables import BATCH_ROWS, column_batches, in_even_batches, table_batches

__all__ = ["BATCH_ROWS", "column_batches", "in_even_batches", "table_batches"]
