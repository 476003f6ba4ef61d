"""Search and compare whole complexes."""
