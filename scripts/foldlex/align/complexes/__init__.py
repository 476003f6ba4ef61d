"""Align two complexes: map their chains, superpose them as wholes, and compare their interfaces."""
