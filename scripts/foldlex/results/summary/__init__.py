"""summary.tsv, which has a row for each chain of a run, and the lines that end the run."""
