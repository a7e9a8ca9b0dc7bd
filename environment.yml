# Everything needed to run `snakemake --use-conda` and `dvc repro`:
#   conda env create -f environment.yml && conda activate exposure-bias
name: exposure-bias
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - conda>=24.7.1
  - dvc>=3.67,<4
  - pygtrie=2.5.0 # with 2.6, `dvc pull`, `checkout` and `exp run` crash
  - packaging<26
  - smart_open>=7.5,<8
  - pytorch==2.13.0 # versions with == are those of constraints.txt
  - backports.zstd
  - filelock>=3.15
  - gensim==4.4.0
  - ijson>=3.4
  - jinja2
  - langcodes>=3.4
  - matplotlib-base
  - numpy==2.4.6
  - pandas>=2.2
  - py-rattler
  - pyarrow-core>=17
  - pydantic>=2.9,<3
  - ruamel.yaml>=0.18
  - sacrebleu==2.6.0
  - scipy==1.17.1
  - pip
  - pip:
      - snakemake>=9.27,<9.28
      - snakemake-executor-plugin-slurm>=2.8,<3
      - chardet==7.8.0
      - nltk==3.10.4
      - peft==0.22.0
      - regex==2026.12.23
      - sentencepiece==0.2.3
      - sentencex==1.0.32
      - tensorboardX>=2.6
      - tokenizers==0.23.3
      - transformers==5.27.1
      - --editable .
