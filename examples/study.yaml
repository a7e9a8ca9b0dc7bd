# Does word dropout help on my text? Copy this file over params.yaml.
corpus:
  source: books/ # a file, a folder, a glob or an address
  max_tokens: 30 # longer sentences are dropped
  vocabulary: 5000

model:
  hidden: 128

seeds: [1, 2, 3]

rows:
  lm: {label: Baseline, method: likelihood}
  drop: {label: Word dropout, method: word_dropout, keep: 0.95}
