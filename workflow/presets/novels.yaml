# Schmidt's question at a tenth of his scale: does ERPO beat the LM by the 0.14 nats that he reports,
# and does it gain more than dropout?
# Copy this file over params.yaml, and supply English novels as plain text files, such as those of Project Gutenberg.
# Settings that are left out have their defaults.
format: 4

corpus:
  source: novels.tar.bz2 # or a folder
  max_tokens: 20
  sentences: 100000
  test: 10000
  valid: 4000
  vocabulary: 10000

vectors:
  epochs: 15

model:
  hidden: 256

training:
  learning_rate: 0.003
  weight_decay: 0 # the paper mentions none
  average: 0.995
  batch_size: 128
  patience: 3 # stop after three evaluations, which is one epoch, without a better validation NLL
  curve_sentences: 500

seeds: [1, 2, 3]

rows: # these have the same settings as the sample's rows, but the word vectors are whitened and not only centred
  lm: {label: LM, method: likelihood}
  lm_dropout: {label: LM-DROPOUT, method: likelihood, model: {dropout: 0.2}}
  ss_099_det: {label: SS-0.99-DET, method: scheduled_sampling, keep: 0.99}
  raml_det: {label: RAML-DET, method: raml, temperature: 0.067}
  ours_det: {label: OURS-DET, method: erpo, alpha: 0.006, beta: 0.067}
