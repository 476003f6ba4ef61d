"""Superseded by `distances` and `shape`."""

from foldlex.structures.windows.distances import cut_windows
from foldlex.structures.windows.shape import WindowShape

__all__ = ["WindowShape", "cut_windows"]
