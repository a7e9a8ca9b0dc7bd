# The main rows of inflection.yaml with 100, 1,000 and 10,000 examples. Does their gain last as the data grows?
format: 4

corpus:
  source: inflection
  address: null # a local copy of the data, as a folder or an archive

tasks:
  english_100: {corpus: {language: en, size: low}}
  english_1000: {corpus: {language: en, size: medium}, training: &longer {max_steps: 2400, evaluate_every: 600}}
  english_10000: {corpus: {language: en, size: high}, training: *longer}
  german_100: {corpus: {language: de, size: low}}
  german_1000: {corpus: {language: de, size: medium}, training: *longer}
  german_10000: {corpus: {language: de, size: high}, training: *longer}

model: {kind: transformer, hidden: 64, layers: 2, heads: 4}

training:
  criterion: exact
  batch_size: 20
  max_steps: 1500
  max_epochs: 300
  evaluate_every: 300
  patience: null
  curve_sentences: 100
  precision: float32 # bfloat16 is slower for a model this small

evaluation:
  main: exact
  measures: [edit_distance] # one wrong character loses an exact match, so only this shows a recovery

decoding:
  strategies: [greedy]

seeds: [1, 2, 3]

# Each row keeps the settings that were best with 100 examples.
rows:
  likelihood:
    label: Likelihood
    method: likelihood
    model: &model {dropout: 0.048}
    training: &training {weight_decay: 0.533, learning_rate: 0.0042, label_smoothing: 0.043}
  word_dropout: {label: Word dropout, method: word_dropout, keep: 0.773, model: *model, training: *training}
  scheduled_sampling:
    label: Scheduled sampling
    method: scheduled_sampling
    keep: 0.709
    model: {dropout: 0.08}
    training: {weight_decay: 0.0949, learning_rate: 0.00325, label_smoothing: 0.257}
