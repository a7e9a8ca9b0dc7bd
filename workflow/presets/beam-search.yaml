# Does beam-search optimization beat likelihood at word ordering? BSO starts far behind, so this trains for 20 epochs.
# Copy this file over params.yaml, and run `make table2`. Settings that are left out have their defaults.
format: 3

corpus:
  source: austen
  max_tokens: 20
  vocabulary: 3000

seeds: [1, 2, 3]

rows: # this section is required, but `make table2` does not use it
  lm: {label: LM, method: likelihood}

table2:
  task: ordering
  hidden: 96
  pretrain_epochs: 5 # of likelihood, shared by the systems
  epochs: 20 # then for each system, the baseline too
  first_beam: 2
  last_beam: 6
  epochs_per_beam: 2 # the training beam grows by one after this many epochs
  # These follow the code of Wiseman and Rush.
  initialization: uniform
  bso_adagrad: fresh
  bso_learning_rates: [0.02, 0.2]
  bleu_context: true # matters only with `cost: bleu`
