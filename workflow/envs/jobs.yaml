# The environment of every rule under `--use-conda`. One for all, so that it is solved once.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch>=2.10,<3 # a range, so that a GPU machine finds a CUDA build
  - backports.zstd
  - filelock>=3.15
  - gensim>=4.4,<5
  - ijson>=3.4
  - jinja2
  - langcodes>=3.4
  - matplotlib-base
  - nltk>=3.9
  - pandas>=2.2
  - pooch
  - py-rattler
  - pyarrow-core>=17
  - pydantic>=2.9,<3
  - regex
  - sacrebleu>=2.4
  - scipy
  - smart_open>=7.5
  - transformers>=5.17,<6
  - pip
  - pip:
      - chardet>=7.8,<8
      - sentencex>=1.0.32,<2
