# Wiseman and Rush's translation experiment, on Multi30k, which is research data. Does BSO beat a tuned baseline?
# Copy this file over params.yaml, and run `make table2`. Settings that are left out have their defaults.
format: 4

corpus:
  task: pairs
  source: multi30k
  address: null # a local copy of Multi30k, as a folder or an archive, to use instead of downloading it
  input_language: de
  language: en
  min_count: 2

model: {kind: lstm, layers: 1, hidden: 256, dropout: 0.2, initialization: uniform}

training:
  optimizer: adagrad
  learning_rate: 0.02
  output_learning_rate: 0.2
  criterion: bleu
  valid_beam: 5
  evaluations_per_epoch: 1
  patience: null
  average: 0
  curve_sentences: 200

decoding: {beams: [5, 1, 10], length_penalties: [1, 0]} # the authors use no length penalty

seeds: [1]

# The pretraining and BSO have the authors' settings.
rows:
  pretraining: {method: likelihood, training: {max_epochs: 3}}
  seq2seq: # the best point of its grid
    method: likelihood
    start_from: pretraining
    model: {dropout: 0.4}
    training: {max_epochs: 21, patience: 3, learning_rate: 0.05}
  bso:
    label: BSO
    method: bso
    cost: bleu
    start_from: pretraining
    epochs_per_beam: 2 # the training beam grows from 2 to 6, by one after this many epochs
    training: {max_epochs: 21, output_learning_rate: 0.1}

tune:
  - {row: seq2seq, grid: {model.dropout: [0.2, 0.4], training.learning_rate: [0.02, 0.05]}}
