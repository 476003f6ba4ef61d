# JSON Schema for config.yaml, whose keys are the only ones allowed.
# A "file" or "path" is made absolute and must exist; at the top level it is an input.
# Mark any other input with `input: true`.
# The limits of the codebook's numbers are in foldlex.lff.settings.
properties:
  structures: { type: [array, "null"], items: { type: string, format: path } }
  ids: { type: [array, "null"], items: { type: string, format: file } }
  reference: { type: [array, "null"], items: { type: string, format: path } }
  labels: { type: [string, "null"], format: file }
  metadata: { type: [string, "null"], format: file }
  sequences: { type: [array, "null"], items: { type: string, format: path } }
  positives: { type: [string, "null"], format: file }
  negatives: { type: [string, "null"], format: file }
  annotated: { type: [string, "null"], format: file }
  uniprot_query: { type: [string, "null"], input: true }

  example: { type: boolean }
  results: { type: string, minLength: 1 }
  relative_to: { type: string }
  seed: { type: integer, minimum: 0 }
  all_against_all: { type: boolean }
  shards: { type: [integer, "null"], minimum: 1, maximum: 4096 }

  read:
    properties:
      chains: { type: [array, "null"], items: { type: string } }
      exclude: { type: [array, "null"], items: { type: string } }
      domains: { type: [string, "null"], format: file }

  codebook:
    properties:
      reuse: { type: [string, "null"], format: file }
      patterns: { type: integer }
      window: { type: integer }
      cap: { type: number }
      proteins: { type: integer }
      windows: { type: integer }
      method: { enum: [clara, pam] }
      samples: { type: integer }
      sample_size: { type: [integer, "null"] }

  distances:
    properties:
      all: { type: boolean }

  similarity:
    properties:
      metric: { enum: [cosine, euclidean] }
      neighbours: { type: integer, minimum: 1 }
      exact: { type: boolean }
      matrix: { type: boolean }

  search:
    properties:
      mode: { enum: [align, profile] }
      evalue: { type: number, minimum: 0 }
      max_hits: { type: [integer, "null"], minimum: 1 }
      measures: { type: boolean }
      alignment: { type: boolean }
      model: { type: [string, "null"], format: file }

  cluster:
    properties:
      method: { enum: [linkage, addi-s, three-way] }
      min_tm: { type: [number, "null"], minimum: 0, maximum: 1 }
      coverage: { type: [number, "null"], minimum: 0, maximum: 1 }

  classify:
    properties:
      least_confidence: { type: number, minimum: 0, maximum: 1 }

  train:
    properties:
      steps: { type: integer, minimum: 20 }
      where: { type: [array, "null"], items: { type: string, pattern: "=" } }

  topology:
    properties:
      model: { type: [string, "null"], format: file }
      plot: { type: [string, "null"] }

  alphabet:
    properties:
      symbols: { type: [integer, "null"], minimum: 1, maximum: 20 }
      threshold: { type: [number, "null"], minimum: 0 }
      method: { enum: [ward, polished, local-search] }
      anchor: { enum: [auto, start, end, none] }
      characteristics: { enum: [bounded-log-odds, log-odds, frequency] }
      depth: { type: integer, minimum: 1, maximum: 8 }

  segments:
    properties:
      features: { type: array, minItems: 1, items: { enum: [transmembrane, signal] } }
      length: { type: [integer, "null"], minimum: 1 }
      experimental: { type: boolean }

  uniprot:
    properties:
      base_url: { type: string }
      most: { type: integer, minimum: 1 }

  sweep:
    properties:
      patterns: { type: [array, "null"], items: { type: integer, minimum: 1 } }
      window: { type: [array, "null"], items: { type: integer, minimum: 2 } }
      proteins: { type: [array, "null"], items: { type: integer, minimum: 1 } }
      method: { type: [array, "null"], items: { enum: [textbook, clara, pam] } }
      seeds: { type: integer, minimum: 1 }
      where: { type: [array, "null"], items: { type: string, pattern: "=" } }
