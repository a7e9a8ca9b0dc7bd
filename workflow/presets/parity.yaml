# Parity with rare reasoning (Tsilivis et al. 2025). examples/parity.py generates the records, so nothing is downloaded.
# Likelihood learns both kinds of demonstration. Greedy decoding then takes the short one, which is a guess.
# Does a reward for the right answer teach the model to reason, where more likelihood does not?
format: 4

corpus:
  task: pairs
  source: examples/parity.py
  deduplicate: false # repeats decide how often the model sees reasoning

model: {kind: causal, hidden: 32, layers: 2, heads: 4}

training:
  criterion: nll
  learning_rate: 0.003
  batch_size: 32
  max_steps: 1000
  evaluate_every: 250
  patience: null
  precision: float32 # bfloat16 is slower for a model this small
  weight_decay: 0

evaluation:
  main: examples/final_answer.py # the last token is the answer
  measures: [pass@1, pass@8]
  effect: {final_answer: 0.02}

decoding:
  strategies: [greedy, {samples: 8}]
  max_tokens: 20

seeds: [1, 2, 3]

rows:
  start: {label: Start, method: likelihood}

  # These three go on for the same number of operations. The likelihood row is the control.
  more:
    label: More likelihood
    method: likelihood
    start_from: start
    training: {criterion: examples/final_answer.py, evaluate_every: 25, max_operations: 3.0e+10, learning_rate: 0.003}
  grpo:
    label: GRPO
    baseline: more
    method: grpo
    reward: examples/final_answer.py
    max_tokens: 20
    start_from: start
    training: {criterion: examples/final_answer.py, evaluate_every: 25, max_operations: 3.0e+10, learning_rate: 0.0001, batch_size: 8}
  expert:
    label: Expert iteration
    baseline: more
    method: expert_iteration
    reward: examples/final_answer.py
    max_tokens: 20
    start_from: start
    training: {criterion: examples/final_answer.py, evaluate_every: 25, max_operations: 3.0e+10, learning_rate: 0.0001, batch_size: 8}

  # These two go on for the same number of updates, on the same examples.
  more_updates:
    label: More likelihood, 100 updates
    method: likelihood
    start_from: start
    training: {criterion: examples/final_answer.py, evaluate_every: 25, max_steps: 100, learning_rate: 0.001, batch_size: 8}
  grpo_updates:
    label: GRPO, 100 updates
    method: grpo
    reward: examples/final_answer.py
    max_tokens: 20
    start_from: start
    baseline: more_updates
    training: {criterion: examples/final_answer.py, evaluate_every: 25, max_steps: 100, learning_rate: 0.0001, batch_size: 8}

# Each row but the start is the best point of this grid, or the first of those that tie.
tune: {seeds: [1], grid: {training.learning_rate: [0.0001, 0.0003, 0.001, 0.003, 0.01]}}
