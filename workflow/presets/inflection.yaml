# Inflection from 100 examples (Cotterell et al. 2017): write a word's form, given its lemma and its tags.
# Does seeing its own outputs help a model, and does plain noise help as much (Nicolai and Silfverberg 2020)?
format: 4

corpus:
  source: inflection # it brings `task: pairs` and `characters: true`
  size: low # 100 training examples; medium has 1,000 and high 10,000
  address: null # a local copy of the data, as a folder or an archive

tasks: # docs/pairs.md lists the other languages
  english: {corpus: {language: en}}
  german: {corpus: {language: de}}
  spanish: {corpus: {language: es}}
  russian: {corpus: {language: ru}}
  georgian: {corpus: {language: ka}}

model: {kind: transformer, hidden: 64, layers: 2, heads: 4}

training:
  criterion: exact
  batch_size: 20
  max_steps: 1500
  max_epochs: 300 # of five steps each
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

# Each row is the best point of its search, below.
rows:
  likelihood:
    label: Likelihood
    method: likelihood
    model: &model {dropout: 0.048}
    training: &training {weight_decay: 0.533, learning_rate: 0.0042, label_smoothing: 0.043}
  word_dropout: {label: Word dropout, method: word_dropout, keep: 0.773, model: *model, training: *training}
  scheduled_sampling: &scheduled_sampling
    label: Scheduled sampling
    method: scheduled_sampling
    keep: 0.709
    model: {dropout: 0.08}
    training: {weight_decay: 0.0949, learning_rate: 0.00325, label_smoothing: 0.257}
  raml: {label: RAML, method: raml, gold_share: 0.903, model: *model, training: *training}
  ocd: &ocd {label: OCD, method: ocd, model: *model, training: *training}

  # MRT needs a trained model to start from, and so has a control of its own.
  more:
    label: More likelihood
    method: likelihood
    start_from: likelihood
    model: {dropout: 0.16}
    training: {max_steps: 150, evaluate_every: 50, weight_decay: 0.0533, learning_rate: 0.000379, label_smoothing: 0.214}
  mrt:
    label: MRT
    method: mrt
    reward: chrf
    alpha: 0.0343
    start_from: likelihood
    model: {dropout: 0.24}
    training: {max_steps: 150, evaluate_every: 50, weight_decay: 0.3, learning_rate: 0.000271, label_smoothing: 0.129}

  # The same runs again, compared with plain noise. They are not trained twice.
  sampling_or_noise: {<<: *scheduled_sampling, label: Scheduled sampling again, baseline: word_dropout}
  ocd_or_noise: {<<: *ocd, label: OCD again, baseline: word_dropout}

# `more` and `mrt` start from the best point of `likelihood`, so run `tune` and `use-best` twice.
tune:
  - trials: 8
    seeds: [1]
    tasks: [english, german]
    ranges:
      training.weight_decay: {log: [0.03, 3]}
      training.learning_rate: {log: [0.0007, 0.007]}
      model.dropout: [0, 0.4]
      training.label_smoothing: [0, 0.3]
  - {row: word_dropout, ranges: &keep {keep: [0.2, 0.9]}}
  - {row: scheduled_sampling, ranges: *keep}
  - {row: sampling_or_noise, ranges: *keep}
  - {row: raml, ranges: {gold_share: [0.6, 0.97]}}
  - {row: more, trials: 4, ranges: &further {training.learning_rate: {log: [0.0001, 0.002]}}}
  - {row: mrt, trials: 4, ranges: {<<: *further, alpha: {log: [0.005, 1]}}}
