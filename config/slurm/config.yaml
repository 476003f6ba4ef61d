# `snakemake --profile config/slurm`, or `foldlex run --slurm`. See docs/slurm.md.
executor: slurm
jobs: 100
local-cores: 2 # For the small steps, which run where Snakemake does.
retries: 2 # Each with twice the memory and time.
slurm-requeue: true # Slurm alone restarts the job of a dead node, so that it never runs twice at once.
keep-going: true
latency-wait: 60
