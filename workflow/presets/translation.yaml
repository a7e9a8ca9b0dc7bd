# Does a method beat likelihood at translation? German to English on Multi30k, which is research data.
# Copy this file over params.yaml. Settings that are left out have their defaults.
format: 3

corpus:
  task: pairs
  source: multi30k # or your own: {train: [train.de, train.en], valid: [val.de, val.en], test: [test.de, test.en]}
  address: null # a local copy of Multi30k, as a folder or an archive, to use instead of downloading it
  input_language: de
  language: en
  min_count: 2 # a word that occurs less often in training is the unknown word

vectors: {epochs: 10} # for ERPO's reward

model: {kind: transformer, layers: 2, hidden: 128, heads: 4, feed_forward: 256, tied: true, dropout: 0.1}

training:
  criterion: bleu # greedy BLEU on the validation set picks the checkpoint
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

# The first row is the baseline. The others all go on from its weights for half an epoch, and MORE is their control.
rows:
  start: {label: START, method: likelihood}
  more:
    label: MORE
    method: likelihood
    start_from: start
    training: &further {max_steps: 450, batch_size: 32, learning_rate: 0.0002, warmup_steps: 20, evaluations_per_epoch: 6}
  ss: {label: SS, method: scheduled_sampling, keep: 0.75, start_from: start, training: *further}
  erpo: {label: ERPO, method: erpo, alpha: 0.006, gold_share: 0.95, start_from: start, training: *further}
  mrt: {label: MRT, method: mrt, samples: 5, start_from: start, training: *further, model: {dropout: 0}}
  bso: {label: BSO, method: bso, cost: bleu, first_beam: 5, last_beam: 5, start_from: start, training: *further}
