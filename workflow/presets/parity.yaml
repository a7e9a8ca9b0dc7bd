# Parity with rare reasoning (Tsilivis et al. 2025). examples/parity.py generates the records, so nothing is downloaded.
# Likelihood learns both kinds of demonstration. Greedy decoding then takes the short one, which is a guess.
format: 4

corpus:
  task: pairs
  source: examples/parity.py
  deduplicate: false # repeats decide how often the model sees reasoning

model: {kind: causal, hidden: 32, layers: 2, heads: 4}

training:
  criterion: nll
  learning_rate: 0.003
  batch_size: 64
  max_steps: 2000
  evaluate_every: 500
  patience: null
  precision: float32 # bfloat16 is slower for a model this small
  weight_decay: 0

evaluation:
  main: examples/final_answer.py # the last token is the answer
  measures: [pass@8]
  effect: {final_answer: 0.02}

decoding:
  strategies: [greedy, {samples: 8}]
  max_tokens: 20

seeds: [1, 2, 3]

rows:
  start: {label: Likelihood, method: likelihood}
