# Does a method beat likelihood at translation? German to English on Multi30k, which is research data.
# Copy this file over params.yaml. Settings that are left out have their defaults.
format: 4

corpus:
  task: pairs
  source: multi30k # or your own: {train: [train.de, train.en], valid: [val.de, val.en], test: [test.de, test.en]}
  address: null # a local copy of Multi30k, as a folder or an archive, to use instead of downloading it
  input_language: de
  language: en
  min_count: 2 # a word that occurs less often in training is the unknown word

vectors: {epochs: 10} # for the reward of RAML and ERPO

model: {kind: transformer, layers: 2, hidden: 128, heads: 4, feed_forward: 256, tied: true, dropout: 0.1}

training:
  criterion: bleu # BLEU on the validation set picks the checkpoint. It is greedy unless a row sets valid_beam
  label_smoothing: 0.1
  learning_rate: 0.003
  schedule: cosine
  warmup_steps: 400
  batch_size: 64
  average: 0.99
  max_epochs: 8
  patience: null
  evaluations_per_epoch: 1
  curve_sentences: 200

decoding: {beams: [5, 1, 50], length_penalties: [1, 0]} # Table 1 and the verdicts use the first of each

evaluation: {train_sentences: 2000}

seeds: [1, 2, 3]

# The other rows all go on from START's weights for half an epoch. MORE is the control, and the methods' baseline.
rows:
  start: {label: START, method: likelihood}
  more:
    label: MORE
    method: likelihood
    start_from: start
    model: &plain {dropout: 0}
    training: &further
      {learning_rate: 0.0001, max_steps: 450, batch_size: 32, warmup_steps: 20, evaluations_per_epoch: 4, valid_beam: 5}
  wdrop: {label: WDROP, method: word_dropout, keep: 0.95, start_from: start, model: *plain, training: *further}
  ss: {label: SS, method: scheduled_sampling, keep: 0.9, start_from: start, model: *plain, training: *further}
  raml: {label: RAML, method: raml, gold_share: 0.9, start_from: start, model: *plain, training: *further}
  erpo: {label: ERPO, method: erpo, alpha: 0.006, gold_share: 0.97, start_from: start, model: *plain, training: *further}
  mrt: {label: MRT, method: mrt, samples: 5, alpha: 0.005, start_from: start, model: *plain, training: *further}

# Each row above is the best point of its grid. We searched them with `seeds: [1]`.
tune:
  - {row: more, grid: &shared {training.learning_rate: &rates [0.0001, 0.0003, 0.001], model.dropout: [0, 0.1]}}
  - {row: wdrop, grid: {<<: *shared, keep: [0.8, 0.95]}}
  - {row: ss, grid: {<<: *shared, keep: [0.6, 0.9]}}
  - {row: raml, grid: {<<: *shared, gold_share: [0.9, 0.97]}}
  - {row: erpo, grid: {<<: *shared, gold_share: [0.9, 0.97]}}
  - {row: mrt, grid: {training.learning_rate: *rates, alpha: [0.005, 0.1]}}
