# Is there exposure bias in distilgpt2? It follows Arora et al. (2022), on passages of Jane Austen.
# Copy this file over params.yaml, and run `make continuations`. It downloads two models (0.9 GB) from huggingface.co.
# It is sized for two CPU cores. Settings that are left out have their defaults.
format: 4

corpus:
  source: austen
  unit: passage # consecutive sentences, joined
  min_tokens: 110 # these two count words and punctuation marks. The model's tokeniser gives about a tenth more
  max_tokens: 130
  sentences: 400 # passages
  test: 96
  valid: 16

model:
  kind: transformer
  pretrained: distilbert/distilgpt2

training:
  learning_rate: 0.0001
  batch_size: 6
  clip: 1
  max_epochs: 1
  patience: null
  evaluations_per_epoch: 1
  curve_sentences: 2
  checkpoint_seconds: 300 # a checkpoint of this model has 1.5 GB

evaluation:
  train_sentences: 16
  importance_sentences: 4 # kept small, because importance weighting matters only for a VAE
  effect: 1

seeds: [1, 2, 3]

rows:
  lm: {label: LM, method: likelihood}
  unlikelihood: # half of its batches have the sequence-level loss, and the others plain likelihood
    {label: UNLIKELIHOOD, method: unlikelihood, weight: 0, sequences: 0.5, prefix_tokens: 16, continuation_tokens: 64}
  oracle: {label: ORACLE, method: likelihood, model: {pretrained: openai-community/gpt2}}

continuations:
  protocol: arora
  oracle: oracle
  rows: [lm, unlikelihood]
  prompts: 80
  prompt_tokens: 32
  tokens: 80
  decoders: [ancestral, {top_p: 0.9}, greedy]
