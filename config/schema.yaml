# JSON Schema for config.yaml, whose keys are the only ones allowed.
# A "file" or "path" is made absolute and must exist; at the top level it is an input.
# Mark any other input with `input: true`.
# The limits of the codebook's numbers are in foldlex.lff.settings.
properties:
  structures: { type: [array, "null"], items: { type: string, format: path } }
  ids: { type: [array, "null"], items: { type: string, format: file } }
  labels: { type: [string, "null"], format: file }

  example: { type: boolean }
  results: { type: string, minLength: 1 }
  relative_to: { type: string }
  seed: { type: integer, minimum: 0 }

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
      matrix: { type: boolean }
