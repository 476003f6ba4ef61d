# foldlex 0.1.0
structures:
- /data/project/pdbs
labels: /data/project/labels.tsv
codebook:
  reuse: null
  patterns: 8
  window: 10
  cap: 20.0
  proteins: 100
  windows: 100
  method: clara
  samples: 5
  sample_size: null
ids: null
reference: null
metadata: null
sequences: null
positives: null
negatives: null
annotated: null
uniprot_query: null
seed: 0
all_against_all: true
shards: null
read:
  chains: []
  exclude: []
  domains: null
distances:
  all: false
similarity:
  metric: cosine
  neighbours: 20
  exact: false
  matrix: false
search:
  mode: align
  evalue: 10.0
  max_hits: null
  measures: false
  alignment: false
  model: null
cluster:
  method: linkage
  min_tm: null
  coverage: null
classify:
  least_confidence: 0.7
train:
  steps: 3500
  where: []
topology:
  model: null
  plot: null
alphabet:
  symbols: null
  threshold: null
  method: ward
  anchor: auto
  characteristics: bounded-log-odds
  depth: 3
segments:
  features:
  - transmembrane
  - signal
  length: null
  experimental: false
uniprot:
  base_url: https://rest.uniprot.org
  most: 100000
sweep:
  patterns:
  - 25
  - 50
  - 100
  - 200
  - 400
  window:
  - 4
  - 6
  - 8
  - 10
  - 14
  proteins:
  - 3
  - 10
  - 100
  - 1000
  method:
  - textbook
  - clara
  - pam
  seeds: 3
  where: []
