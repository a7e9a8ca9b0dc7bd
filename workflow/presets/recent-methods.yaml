# Do the methods published after Schmidt's paper beat likelihood, on a GRU or on a small Transformer?
# Copy this file over params.yaml. It uses the sample's text and GRU. Settings that are left out have their defaults.
format: 4

corpus:
  source: austen
  max_tokens: 20
  vocabulary: 3000

vectors:
  normalization: center
  epochs: 15

training:
  learning_rate: 0.015
  weight_decay: 0.03
  average: 0.99
  batch_size: 128
  evaluations_per_epoch: 2
  patience: 1
  curve_sentences: 500

seeds: [1, 2, 3]

# No method is tuned. Distillation appears twice, so that the gain from a teacher can be told
# from the gain from training on the student's own samples.
rows:
  lm: {label: LM, method: likelihood}
  unlikelihood: {label: UNLIKELIHOOD, method: unlikelihood}
  mixce: {label: MIXCE, method: mixce}
  tailr: {label: TAILR, method: tailr, gamma: 0.1, floor: 0.1}
  distilled: {label: DISTILLED, method: distillation, teacher: teacher, beta: 0, on_policy: 0}
  on_policy: {label: ON-POLICY, method: distillation, teacher: teacher, beta: 0, on_policy: 0.5, baseline: distilled}

  # The same methods on a Transformer. *small and *recipe repeat the settings marked &small and &recipe.
  t_lm:
    label: T-LM
    method: likelihood
    model: &small {kind: transformer, hidden: 64}
    training: &recipe {learning_rate: 0.01, warmup_steps: 100, weight_decay: 0.1, precision: float32}
  t_unlikelihood: {label: T-UNLIKELIHOOD, method: unlikelihood, model: *small, training: *recipe}
  t_mixce: {label: T-MIXCE, method: mixce, model: *small, training: *recipe}
  t_tailr: {label: T-TAILR, method: tailr, gamma: 0.1, floor: 0.1, model: *small, training: *recipe}
  t_distilled: {label: T-DISTILLED, method: distillation, teacher: teacher, beta: 0, on_policy: 0, model: *small, training: *recipe}
  t_on_policy:
    label: T-ON-POLICY
    method: distillation
    teacher: teacher
    beta: 0
    on_policy: 0.5
    model: *small
    training: *recipe
    baseline: t_distilled

  teacher: # a better model than the students: it has dropout, and trains more slowly
    label: TEACHER
    method: likelihood
    model: {dropout: 0.2}
    training: {learning_rate: 0.006, weight_decay: 0.3, average: 0.995, patience: 2}

generation:
  temperatures: [0.8, 1.0]
