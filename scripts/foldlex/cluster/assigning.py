"""Moved to `assignment`."""

from foldlex.cluster.assignment import assign_structures

__all__ = ["assign_structures"]
