"""Moved to `naming`."""

from foldlex.structures.naming import UNIPROT_ACCESSION as UNIPROT_ACCESSION
