"""Moved to `foldlex.evaluate.measures`."""

from foldlex.evaluate.measures import b_cubed

__all__ = ["b_cubed"]
