# Does the sample's answer depend on its recipe? These are five of its rows, with a lower rate and more weight decay.
# Copy this file over params.yaml. Settings that are left out have their defaults.
format: 4

corpus:
  source: austen
  max_tokens: 20
  vocabulary: 3000

vectors:
  normalization: center
  epochs: 15

training:
  learning_rate: 0.006
  weight_decay: 0.3
  average: 0.995
  batch_size: 128
  curve_sentences: 500

seeds: [1, 2, 3]

rows:
  lm: {label: LM, method: likelihood}
  lm_dropout: {label: LM-DROPOUT, method: likelihood, model: {dropout: 0.2}}
  ss_099_det: {label: SS-0.99-DET, method: scheduled_sampling, keep: 0.99}
  raml_det: {label: RAML-DET, method: raml, temperature: 0.067}
  ours_det: {label: OURS-DET, method: erpo, alpha: 0.006, beta: 0.067}
