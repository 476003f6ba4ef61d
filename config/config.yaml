# The defaults. Put your own values in a file for --configfile, or after --config.

# Inputs. Naming any of them switches the whole example off.
structures: null # Files, folders, tar archives, Parquet tables or indexes: one, or a list.
ids: null # Files that list PDB, AlphaFold DB, SCOPe or CATH ids to download.
labels: null # A table of id and label.

example: true # Run the example when no input is named.
results: results # The folder to write to.
relative_to: . # Where relative paths in these settings start.
seed: 0

read:
  chains: [] # Keep only these chains.
  exclude: [] # Leave out ids, files or folders that match these patterns.
  domains: null # A table of residue ranges to cut chains by.

codebook:
  reuse: null # An earlier codebook.parquet, whose patterns, divisors and axes are kept.
  patterns: 100 # K, the number of medoid windows.
  window: 10 # m, the side of a window in residues.
  cap: 20.0 # Longer distances count as this many Å.
  proteins: 100 # How many structures windows are drawn from.
  windows: 50000 # How many windows are drawn in all.
  method: clara # Or pam, with at most 20,000 windows.
  samples: 5 # How many samples CLARA tries.
  sample_size: null # Windows in each: by default 40 + 10K. The textbook's is 40 + 2K.

distances:
  all: false # Also write every structure's distance matrix.

similarity:
  metric: cosine # Or euclidean.
  neighbours: 20
  matrix: false # Also write the whole matrix.
