# The defaults. Put your own values in a file for --configfile, or after --config.

# Inputs. Naming any of them switches the whole example off.
structures: null # Files, folders, tar archives, Parquet tables or indexes: one, or a list.
ids: null # Files that list PDB, AlphaFold DB, SCOPe or CATH ids to download.
reference: null # Structures to search against, in the same forms.
labels: null # A table of id and label: for the reference if there is one, else for the structures.
metadata: null # A table of id or accession, and any columns to colour the report's map by.
sequences: null # Protein FASTA files, or structures, to find signal peptides and helices in.
positives: null # Two FASTA files for a small alphabet to tell apart.
negatives: null # The second of those.
annotated: null # UniProt flat text, JSON or TSV, or three-line labels, to cut such sets from.
uniprot_query: null # Or a UniProt query that finds such proteins.

example: true # Run the example when no input is named.
results: results # The folder to write to.
relative_to: . # Where relative paths in these settings start.
seed: 0 # For every random choice.
all_against_all: true # Without it: no similarity, hits or clusters, whose cost is quadratic.
shards: null # How many jobs each large step is cut into; by default it follows the input.

read:
  chains: [] # Keep only these chains.
  exclude: [] # Leave out ids, files or folders that match these patterns.
  domains: null # A table of residue ranges to cut chains by.

codebook:
  reuse: null # An earlier codebook.parquet, whose patterns, divisors and axes are kept.
  patterns: 200 # K, the number of medoid windows.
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
  neighbours: 20 # Listed for each structure.
  exact: false # Try every pair even among over 50,000 structures.
  matrix: false # Also write the whole matrix.

search:
  mode: align # Or profile, which is quicker and aligns nothing.
  evalue: 10.0 # The highest E-value of a hit.
  max_hits: null # The most targets for a query; by default, all.
  measures: false # Add TM-scores, RMSD, lDDT and the superposition.
  alignment: false # Add the aligned sequences.
  model: null # A model from the train target; by default, the shipped one.

cluster:
  method: linkage # Or addi-s, or three-way.
  min_tm: null # With either of these, also choose representatives that each member matches.
  coverage: null # The least aligned share of both chains; min_tm is the least TM-score.

classify:
  least_confidence: 0.7 # A label is cut back to the level that has this confidence.

train:
  steps: 3500 # Batches to learn from.
  where: [] # Only structures with these values in the labels, such as split=train.

topology:
  model: null # A model from foldlex train-topology.
  plot: null # The id of a protein to draw.

alphabet:
  symbols: null # The size of the alphabet: 3 unless a threshold is given.
  threshold: null # Stop before the first merge whose ΔE is above this.
  method: ward # Or polished, or local-search.
  anchor: auto # Or start, end or none.
  characteristics: bounded-log-odds # Or log-odds, or frequency.
  depth: 3 # Of the pattern tree.

segments:
  features: [transmembrane, signal] # One alphabet for each.
  length: null # By default 21 for transmembrane and 30 for signal.
  experimental: false # Use only features shown by experiment.

uniprot:
  base_url: https://rest.uniprot.org # UniProt's REST service.
  most: 100000 # Refuse a query that finds more entries.

sweep: # For snakemake sweep. Each list is tried with the codebook's other settings as they are.
  patterns: [25, 50, 100, 200, 400] # Values of K.
  window: [4, 6, 8, 10, 14] # Values of m.
  proteins: [3, 10, 100, 1000] # Values of P.
  method: [textbook, clara, pam] # textbook is CLARA with samples of 40 + 2K.
  seeds: 3 # Runs of each point.
  where: [] # Only structures with these values in the labels, such as split=train.
