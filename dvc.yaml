# The Snakefile is the only graph. DVC versions what it makes.
stages:
  experiment:
    # `CORES=4 dvc repro` uses four cores.
    cmd: sh -c 'snakemake --cores "\${CORES:-all}" all'
    # Only Snakemake knows every input (a user's corpus, vectors and methods), so it is always asked.
    always_changed: true
    params:
      - params.yaml:
    # DVC versions all four, but `dvc push` uploads only the runs, because the others hold sentences of the corpus.
    # To upload those too, change `false` to `true` in the next line that has it.
    outs:
      - data: {persist: true, push: &share_text false}
      - runs: {persist: true}
      - measures: {persist: true, push: *share_text}
      - results: {persist: true, push: *share_text}
metrics:
  - results/metrics.json
  - results/comparisons.json
plots:
  - results/curves.csv:
      x: epoch
      y: valid_nll
      title: Validation NLL of every run
      template: workflow/plots/curves.json
