"""Superseded by `graph`."""

from foldlex.methods.graph import SetMeasure, set_similarities

__all__ = ["SetMeasure", "set_similarities"]
