"""Moved to `foldlex.sequences.fasta`."""

from foldlex.sequences.fasta import as_records as as_records
