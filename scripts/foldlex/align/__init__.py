"""Pairwise alignment: dynamic programming, superposition and measures of agreement."""
