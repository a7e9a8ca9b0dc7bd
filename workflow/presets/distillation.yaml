# Does a weak student learn more from its teacher on its own outputs than on gold text (Agarwal et al. 2024)?
# German to English on Multi30k, which is research data. Settings that are left out have their defaults.
format: 4

corpus:
  task: pairs
  source: multi30k
  address: null # a local copy of Multi30k, as a folder or an archive, to use instead of downloading it
  input_language: de
  language: en
  min_count: 5

model: {kind: transformer, layers: 1, hidden: 16, heads: 2, tied: true} # the student

training:
  criterion: bleu
  learning_rate: 0.02
  schedule: cosine
  warmup_steps: 100
  batch_size: 64
  max_epochs: 8
  patience: null
  evaluations_per_epoch: 1
  curve_sentences: 200
  precision: float32

evaluation: {main: bleu, train_sentences: 1000}

decoding: {strategies: [greedy, {beam: 5}]}

seeds: [1, 2, 3]

rows:
  teacher:
    label: Teacher
    method: likelihood
    model: {layers: 2, hidden: 128, heads: 4, feed_forward: 256, dropout: 0.1}
    training: {learning_rate: 0.003, warmup_steps: 300, label_smoothing: 0.1, max_epochs: 6}
  start: {label: Student, method: likelihood}
  # These three go on from the student, for the same number of operations. Those of the teacher's passes count.
  more:
    label: More likelihood
    method: likelihood
    start_from: start
    training: &further {max_operations: 1.0e+12, warmup_steps: 20, evaluate_every: 200, learning_rate: 0.005}
  gold:
    label: Teacher on gold text
    method: distillation
    teacher: teacher
    on_policy: 0
    start_from: start
    training: {<<: *further, learning_rate: 0.001}
  own:
    label: Teacher on own outputs
    method: distillation
    teacher: teacher
    on_policy: 1
    start_from: start
    training: *further
    baseline: gold

# Each of the three is the best point of its grid.
tune:
  - {row: more, seeds: [1], grid: &rates {training.learning_rate: [0.001, 0.005, 0.025]}}
  - {row: gold, seeds: [1], grid: *rates}
  - {row: own, seeds: [1], grid: *rates}
