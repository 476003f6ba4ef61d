# The jobs' libraries, for `--sdm conda`. foldlex itself is the copy that holds the Snakefile.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - biopython >=1.84
  - charset-normalizer >=3.3
  - click >=8.2
  - filelock >=3.13
  - gemmi >=0.7.5
  - jinja2 >=3.1.6
  - joblib >=1.4
  - lazy-loader >=0.4
  - matplotlib-base >=3.9
  - msgpack-python >=1.0
  - numba >=0.60
  - numpy >=2.0
  - pandas >=2.2
  - plotly >=7.1
  - pyarrow >=17
  - python-xxhash >=3.4
  - pyyaml >=6
  - requests >=2.32
  - scipy >=1.13
  - threadpoolctl >=3.5
  - tqdm >=4.66
