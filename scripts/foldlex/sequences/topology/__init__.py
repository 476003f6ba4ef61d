"""Signal peptides, membrane helices and their sides, from sequence alone."""
