# Does sequence-level unlikelihood end the loops of greedy decoding? It fine-tunes distilgpt2 on passages of Jane Austen.
# Copy this file over params.yaml. It downloads the model (0.4 GB). Settings that are left out have their defaults.
format: 3

corpus:
  source: austen
  unit: passage
  min_tokens: 60
  max_tokens: 90
  sentences: 360 # passages
  test: 48
  valid: 12

model: {pretrained: distilbert/distilgpt2}

training:
  learning_rate: 0.0001
  batch_size: 6
  clip: 1
  max_epochs: 1
  patience: null
  evaluations_per_epoch: 1
  curve_sentences: 2
  checkpoint_seconds: 300

evaluation: {train_sentences: 4, importance_sentences: 4, effect: 1}

seeds: [1]

rows:
  lm: {label: LM, method: likelihood}
  sequences: # half of its batches are plain likelihood
    {label: SEQUENCES, method: unlikelihood, weight: 0, sequences: 0.5, prefix_tokens: 16, continuation_tokens: 64}

continuations: {oracle: lm, prompts: 32, prompt_tokens: 16, tokens: 64, decoders: [greedy]}
