# Wiseman and Rush's translation experiment, at half their width, on part of Multi30k, which is research data.
# Does BSO beat an equally tuned baseline? Settings that are left out have their defaults.
format: 4

corpus:
  task: pairs
  source: multi30k
  address: null # a local copy of Multi30k, as a folder or an archive, to use instead of downloading it
  input_language: de
  language: en
  sentences: 10000
  min_count: 2

model: {kind: lstm, layers: 1, hidden: 128, dropout: 0.2, initialization: uniform}

training:
  optimizer: adagrad
  learning_rate: 0.05
  output_learning_rate: 0.1
  criterion: bleu
  valid_beam: 5
  valid_sentences: 500
  evaluations_per_epoch: 1
  patience: null
  average: 0
  curve_sentences: 200
  precision: float32

evaluation: {main: bleu, train_sentences: 1000}

decoding: {beams: [5, 1, 10], length_penalties: [1, 0]} # the authors use no length penalty

seeds: [1, 2, 3]

rows:
  pretraining: {method: likelihood, training: {max_epochs: 6}}
  seq2seq:
    method: likelihood
    start_from: pretraining
    model: {dropout: 0.233}
    training: {max_epochs: 15, learning_rate: 0.0387}
  bso:
    label: BSO
    method: bso
    cost: bleu
    start_from: pretraining
    epochs_per_beam: 1 # the training beam grows from 2 to 6, by one after this many epochs
    model: {dropout: 0.233}
    training: {max_epochs: 15, learning_rate: 0.0387}

# Both rows are the best point of this search, which we made with `max_epochs: 9`.
tune:
  trials: 3
  seeds: [1]
  ranges: {training.learning_rate: {log: [0.01, 0.15]}, model.dropout: [0.1, 0.5]}
