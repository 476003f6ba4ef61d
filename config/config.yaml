# Every setting, with its default. Give your own in a file for --configfile, or after
# --config. Editing this list changes nothing: it is made from the code, by
# python -m foldlex.workflow.settings

structures: [] # Files, folders, archives, Parquet tables or indexes: one, or a list.
ids: [] # Files that list PDB, AlphaFold DB, SCOPe or CATH ids to download.
reference: [] # Structures to search and classify against, or one of scope40, scope95 and cath40.
labels: null # A table of id and label: for the reference if there is one, else for the structures.
metadata: null # A table of id or accession, and any columns to colour the report's map by.
sequences: [] # Protein FASTA files, or structures, to find signal peptides and helices in.
positives: null # A FASTA file to learn a small alphabet for.
negatives: null # A FASTA file to tell the positives from.
annotated: null # UniProt flat text, JSON or TSV, or three-line labels, to cut such sets from.
uniprot_query: null # Or a UniProt query that finds such proteins.
example: true # Run the example when no input is named.
results: results # The folder to write to.
relative_to: . # Where relative paths in these settings start.
seed: 0 # For every random choice.
all_against_all: true # Without it: no similarity, hits or clusters.
complexes: false # Also search and cluster the structures as whole complexes.
shards: null # How many jobs each large step is cut into. Default: by the size of the input.

read:
  chains: [] # Keep only these chains, such as A,B.
  exclude: [] # Leave out ids, files or folders that match, such as '*_unrelaxed*'.
  domains: null # Cut chains into domains: by a table of residue ranges, or 'auto' to find them.
  models: distinct # Of a file with several models, read one for each different protein, or all. Choices: distinct, all.
  assembly: null # Build this biological assembly, such as 1, from each file's own records. Default: the chains as the file has them.
  plddt: auto # Whether the B-factor column holds pLDDT. Choices: auto, yes, no.
  min_plddt: null # Mask the residues whose pLDDT is lower. Default: 60, or what a table or index records.

codebook:
  reuse: null # An earlier codebook.parquet, whose patterns, divisors and axes are kept.
  patterns: 200 # K, the number of medoid windows.
  window: 10 # m, the side of a window in residues.
  cap: 20.0 # Longer distances count as this many Å.
  proteins: 100 # How many structures windows are drawn from.
  windows: 50000 # How many windows are drawn in all.
  method: clara # Run PAM on samples of the windows (clara), or on all of at most 20,000 (pam). Choices: clara, pam.
  samples: 5 # How many samples CLARA tries.
  sample_size: null # Windows in each of CLARA's samples. Default: 40 + 10K.

distances:
  all: false # Also write every structure's distance matrix.

similarity:
  metric: cosine # What to rank by. Choices: cosine, euclidean.
  neighbours: 20 # How many to list for each structure.
  exact: false # Try every pair even among over 50,000 structures.
  matrix: false # Write the whole labelled matrix of the metric.

search:
  mode: align # Align the candidates, or only compare their profiles, which is quicker. Choices: align, profile.
  evalue: null # The highest E-value of a hit. Default: 10; less under 200 targets, and up to 100 over 1,000.
  max_hits: null # The most targets for a query. Default: all, but 100 in a large workflow.
  measures: false # Add TM-scores, RMSD, lDDT and the superposition.
  alignment: false # Add the aligned sequences.
  neighbours: true # Weigh each hit by the query's other hits too.
  exhaustive: false # Align every pair, however unlike their profiles.
  model: null # A model from the train target. Default: the one that ships.

cluster:
  method: linkage # How to join the chains into levels. Choices: linkage, addi-s, three-way.
  min_tm: null # Remove redundancy: the lowest TM-score of a member to its representative. Default: 0.5 if a coverage is given.
  coverage: null # Remove redundancy: the lowest aligned share of both chains. Default: 0.8 if a TM-score is given.

complex_search:
  min_tm: 0.5 # For complexes: the lowest TM-score of a hit, by either length.

complex_cluster:
  min_tm: 0.6 # The lowest TM-score of a member to its representative.
  coverage: 0.0 # The lowest aligned share of both.
  min_interface: 0.3 # For complexes: the lowest score of any chain's interface against the representative's.

classify:
  least_confidence: 0.7 # A label is cut back to the level that has this confidence.

train:
  steps: 6000 # Batches to learn from.
  where: [] # Only structures with these values in the labels, such as split=train.

topology:
  model: null # A model from train-topology. Default: the one that ships.
  plot: null # The id of a protein to draw. Default: none.

alphabet:
  symbols: null # Size of the alphabet. Default: 3.
  threshold: null # Instead of a size, stop before the first merge whose ΔE is above this.
  method: ward # Ward's method; Ward's, then local search; or local search from ten random starts. Choices: ward, polished, local-search.
  anchor: auto # The end from which positions are counted. Choices: auto, start, end, none.
  characteristics: bounded-log-odds # How an amino acid is described to Ward's method. Choices: bounded-log-odds, log-odds, frequency.
  depth: 3 # Most questions on a path through the tree.

segments:
  features: [transmembrane, signal] # What the positives are, with one alphabet for each. signal_or_anchor sets signal peptides against N-terminal membrane anchors. Choices: transmembrane, signal, signal_or_anchor.
  length: null # Residues in each segment. Default: 21 for transmembrane, otherwise 30.
  experimental: false # Use only features shown by experiment.

uniprot:
  base_url: https://rest.uniprot.org # UniProt's REST service.
  most: 100000 # Refuse a query that finds more entries.

sweep:
  patterns: [25, 50, 100, 200, 400] # Values of K.
  window: [4, 6, 8, 10, 14] # Values of m.
  proteins: [3, 10, 100, 1000] # Values of P.
  method: [textbook, clara, pam] # Methods; textbook is CLARA with samples of 40 + 2K. Choices: textbook, clara, pam.
  seeds: 3 # Runs of each point, with seeds from the centre's on.
  where: [] # Only structures with these values in the labels, such as split=train.
