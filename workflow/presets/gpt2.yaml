# Fine-tune distilgpt2 on passages of Jane Austen, and measure its exposure bias with gpt2 as the oracle.
# Copy this file over params.yaml. It downloads both models (0.9 GB) from huggingface.co, and needs 8 GB of disk.
# It is sized for two CPU cores. Settings that are left out have their defaults.
format: 3

corpus:
  source: austen
  unit: passage # consecutive sentences, joined
  min_tokens: 130 # these two count words and punctuation marks. The model's tokeniser gives about a tenth more
  max_tokens: 170
  sentences: 200 # passages
  test: 40
  valid: 16

model:
  kind: transformer
  pretrained: distilbert/distilgpt2

training:
  learning_rate: 0.0001
  batch_size: 8
  clip: 1
  max_epochs: 1
  evaluations_per_epoch: 2
  curve_sentences: 4
  checkpoint_seconds: 300 # a checkpoint of this model has 1.5 GB

evaluation:
  train_sentences: 16
  importance_sentences: 4 # kept small, because importance weighting matters only for a VAE
  effect: 1

seeds: [1] # so intervals are over prompts and test passages. Add seeds to cover the luck of training

rows:
  stock: {label: STOCK, method: none}
  lm: {label: LM, method: likelihood}
  unlikelihood: {label: UNLIKELIHOOD, method: unlikelihood, weight: 1}
  ss: {label: SS-0.9, method: scheduled_sampling, keep: 0.9}
  erpo: {label: ERPO, method: erpo, alpha: 0.006, gold_share: 0.95}

continuations:
  oracle: openai-community/gpt2
  prompts: 24
  prompt_tokens: 32
  tokens: 128
  decoders: [greedy, {beam: 4}, ancestral, {top_p: 0.9}]
