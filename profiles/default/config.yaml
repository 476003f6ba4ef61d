# Snakemake reads this by itself. With it, a plain run carries on after one that was killed.
nolock: true # foldlex locks the results folder itself, with a lock that ends with its process.
rerun-incomplete: true
scheduler: greedy # The default starts a solver for each round of jobs.
max-checksum-file-size: 0 # A run is quicker without them.
