"""Read structures, and cut them into domains on the way."""

from foldlex.structures.reading import read_structures as read_structures
