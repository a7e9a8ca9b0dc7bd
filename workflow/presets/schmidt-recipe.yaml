# Does ERPO beat the LM under Schmidt's own recipe: Adam at 0.001, with no averaging and no weight decay?
# The text, the vectors and the model are those of novels.yaml. Copy this file over params.yaml, and supply the novels.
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
  learning_rate: 0.001
  weight_decay: 0
  average: 0
  batch_size: 64 # as in paper.yaml
  patience: 3 # stop after three evaluations, which is one epoch, without a better validation NLL
  curve_sentences: 500

seeds: [1, 2, 3]

rows:
  lm: {label: LM, method: likelihood}
  ours_det: {label: OURS-DET, method: erpo, alpha: 0.006, beta: 0.067}
