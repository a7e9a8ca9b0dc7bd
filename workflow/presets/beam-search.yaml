# Does beam-search optimization (BSO) beat a tuned baseline at word ordering? BSO starts far behind, so it trains for 20 epochs.
# Copy this file over params.yaml, and run `make table2`. Settings that are left out have their defaults.
format: 4

corpus:
  task: ordering
  source: austen
  max_tokens: 20
  vocabulary: 3000

model: {kind: lstm, hidden: 96, dropout: 0.2, initialization: uniform}

training:
  optimizer: adagrad
  learning_rate: 0.05
  output_learning_rate: 0.1
  criterion: bleu
  valid_beam: 5
  valid_length_penalty: 0
  valid_sentences: 1000
  evaluations_per_epoch: 1
  patience: null
  average: 0
  precision: float32

decoding: {beams: [5, 1, 10], length_penalties: [0]}

seeds: [1, 2, 3]

rows:
  pretraining: {method: likelihood, training: {max_epochs: 5}}
  seq2seq: # the best point that we found in its grid
    {method: likelihood, start_from: pretraining, model: {dropout: 0.35}, training: {max_epochs: 20, patience: 6}}
  bso:
    label: BSO
    method: bso
    start_from: pretraining
    epochs_per_beam: 2 # the training beam grows from 2 to 6, by one after this many epochs
    training: {max_epochs: 20, learning_rate: 0.02, output_learning_rate: 0.2}

# We tried five of these points, with `seeds: [1]` and no patience: each dropout at the rate 0.05, and then the other rates.
tune:
  - {row: seq2seq, grid: {model.dropout: [0.2, 0.35, 0.5], training.learning_rate: [0.025, 0.05, 0.1]}}
