"""Protein sequences: their letters, and the files that they come in."""
