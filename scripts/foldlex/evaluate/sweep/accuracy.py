"""Superseded by `breakdown`."""

from foldlex.evaluate.sweep.breakdown import break_down_hits

__all__ = ["break_down_hits"]
