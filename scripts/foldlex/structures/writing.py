"""Moved to `numbering`."""

from foldlex.structures.numbering import trace_as_pdb as trace_as_pdb
