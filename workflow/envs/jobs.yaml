# The environment of every rule under `--use-conda`. One for all, so that it is solved once.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch>=2.10,<3 # a range, so that a GPU machine finds a CUDA build
  - filelock>=3.15
  - gensim>=4.4,<5
  - jinja2
  - matplotlib-base
  - nltk>=3.9
  - pandas>=2.2
  - pooch
  - py-rattler
  - pydantic>=2.9,<3
  - sacrebleu>=2.4
  - scipy
  - transformers>=5.17,<6
  - pip
  - pip:
      - sentencex>=1.0.32,<2
