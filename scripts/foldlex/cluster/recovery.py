"""Moved to `levels`."""

from foldlex.cluster.levels import addi_s_level as recovered_level

__all__ = ["recovered_level"]
