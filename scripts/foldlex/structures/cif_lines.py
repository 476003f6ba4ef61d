"""Moved to `mmcif`."""

from foldlex.structures.mmcif import without_other_atoms as without_other_atoms
