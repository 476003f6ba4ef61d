"""Superseded by `runs`."""

from foldlex.evaluate.sweep.runs import sweep_settings

__all__ = ["sweep_settings"]
