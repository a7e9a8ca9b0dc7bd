# The Snakefile is the only graph. DVC versions what it makes.
stages:
  experiment:
    # `CORES=4 dvc repro` uses four cores.
    cmd: sh -c 'snakemake --cores "\${CORES:-all}" all'
    # Only Snakemake knows every input (a user's corpus, vectors and methods), so it is always asked.
    always_changed: true
    params:
      - params.yaml:
    # Only the workflow writes in these two folders. It fills data/, runs/, measures/ and results/ from them.
    outs:
      - .exposure-bias/versioned: {persist: true}
      # To version and push all that holds sentences of your own text too, change `false` to `true` here.
      - .exposure-bias/private: {persist: true, cache: &share_text false}
metrics:
  - .exposure-bias/versioned/metrics.json
  - .exposure-bias/versioned/comparisons.json
plots:
  - .exposure-bias/versioned/curves.csv:
      x: epoch
      y: valid_nll
      title: Validation NLL of every run
      template: workflow/plots/curves.json
