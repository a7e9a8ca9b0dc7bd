# The sample experiment: Schmidt's comparison, small enough for a laptop.
# docs/settings.md has every setting's default. workflow/presets/ has other files to copy over this one.
format: 2

corpus:
  # austen, bookcorpus or lee; a file, folder, glob or address; or {train: ..., valid: ..., test: ...}
  source: austen
  address: null # a mirror or a local copy of a download
  sha256: null # a download's checksum; austen and bookcorpus know their own
  encoding: auto # or a codec, such as utf-8 or cp1252
  format: auto # text, table (CSV or TSV), jsonl or json; Parquet is always recognised
  field: text # the column that holds the text: its name, or its number from 1
  layout: auto # lines (a sentence on each), paragraphs (one on each line) or prose (hard-wrapped)
  tokenize: auto # false if the text is tokenised already
  language: en # a code such as de or zh; it decides sentence ends, punctuation and lower-casing
  lowercase: true
  markup: drop # HTML tags, headings and end-of-text markers; or keep
  unit: sentence # or passage, which joins consecutive sentences up to max_tokens
  min_tokens: 1
  max_tokens: 20 # longer sentences are dropped
  deduplicate: true
  sentences: null # the size of a uniform subset; null takes all
  test: 0.1 # a share of the subset, or a number of sentences
  valid: 0.1 # likewise, cut from what is left for training
  vocabulary: 3000
  subwords: false # true learns that many subwords in place of whole words
  seed: 0

vectors:
  source: word2vec # trained on the training split; or a file, an address or a gensim-data name
  sha256: null # for an address
  normalization: center # for the reward of RAML and ERPO: whiten, center or unit (the paper's)
  algorithm: skipgram # or cbow. This and the next three apply to `source: word2vec`
  dimensions: 100
  window: 5
  epochs: 15
  seed: 0

model:
  kind: gru # or transformer; see gpt2.yaml for a pretrained one
  hidden: 128 # units in the decoder and in the encoder
  code: 32 # dimensions of z
  dropout: 0 # on the decoder's inputs and outputs
  tied: false # whether the output layer shares the embeddings' weights
  embeddings: center # they start from the word vectors: center, unit, whiten or reward (as above); or random
  embedding_scale: 0.3 # their standard deviation at the start

training:
  learning_rate: 0.015 # Adam
  schedule: constant # plateau halves the rate whenever validation does not improve; or cosine
  warmup_steps: 0
  weight_decay: 0.1 # as in AdamW
  average: 0.99 # the decay of an average of the weights, which is what gets evaluated; 0 for none
  kl_warmup: 0 # epochs over which a latent row's KL term rises to its full weight
  free_bits: 0 # nats a sentence of that term that cost nothing
  batch_size: 128
  clip: 5 # the gradient's norm
  evaluations_per_epoch: 3
  patience: 2 # stop after this many evaluations without a better validation NLL
  max_epochs: 30
  curve_sentences: 500 # train and test sentences scored at each evaluation, for Figure 2; null takes all. A change retrains
  precision: auto # of the rows' output layer in training: float32, or bfloat16 (auto, where the hardware has it)
  # Changing the next four retrains nothing.
  device: auto # cpu or cuda
  threads: 1 # for each job
  jobs_per_gpu: 4
  checkpoint_seconds: 120 # the most work that a crash can lose

evaluation:
  train_sentences: 5000 # a fixed subset, for the train NLL of Table 1; null takes all
  importance_samples: 50
  importance_sentences: 600 # a fixed subset of the test split; null takes all
  effect: 0.1 # nats a sentence; the report says how many seeds would detect a gain of this size
  measures: [] # your own measures of generated text, such as examples/stutter.py

seeds: [1, 2, 3]

# Methods: likelihood; word_dropout and scheduled_sampling (keep); raml (temperature); erpo (alpha, beta);
# unlikelihood, mixce, tailr and distillation (see docs/methods.md);
# or the path of your own .py file. gold_share may stand in for temperature or beta.
# A row may override `model` and `training`, and name the row that is its `baseline`.
rows:
  lm: {label: LM, method: likelihood, latent: false}
  vae: {label: VAE, method: likelihood, latent: true}
  wdrop_099: {label: WDROP-0.99, method: word_dropout, latent: true, keep: 0.99}
  wdrop_09: {label: WDROP-0.9, method: word_dropout, latent: true, keep: 0.9}
  ss_099: {label: SS-0.99, method: scheduled_sampling, latent: true, keep: 0.99}
  ss_098: {label: SS-0.98, method: scheduled_sampling, latent: true, keep: 0.98}
  ss_095: {label: SS-0.95, method: scheduled_sampling, latent: true, keep: 0.95}
  ss_090: {label: SS-0.90, method: scheduled_sampling, latent: true, keep: 0.9}
  ss_099_det: {label: SS-0.99-DET, method: scheduled_sampling, latent: false, keep: 0.99}
  raml: {label: RAML, method: raml, latent: true, temperature: 0.067}
  raml_det: {label: RAML-DET, method: raml, latent: false, temperature: 0.067}
  ours: {label: OURS, method: erpo, latent: true, alpha: 0.006, beta: 0.067}
  ours_b: {label: OURS-B, method: erpo, latent: true, alpha: 0.01, beta: 0.07}
  ours_det: {label: OURS-DET, method: erpo, latent: false, alpha: 0.006, beta: 0.067}
  lm_dropout: {label: LM-DROPOUT, method: likelihood, latent: false, model: {dropout: 0.2}}
  vae_free_bits: {label: VAE-FREE-BITS, method: likelihood, latent: true, training: {kl_warmup: 1, free_bits: 8}}

figure4: # latent ERPO
  beta: 0.065
  alphas: [0.001, 0.01, 0.1, 1, 10]

table2: # beam-search optimization
  task: ordering # of the corpus above; or translation
  translation:
    train: null # two line-aligned files: [source, target]
    valid: null
    test: null
    tokenize: auto
    lowercase: true
    max_tokens: 50 # longer training pairs are dropped
    vocabulary: 10000 # on each side
  hidden: 96
  layers: 1
  dropout: 0.2
  initialization: uniform # every weight within 0.1 of zero, as in the authors' code; or pytorch
  batch_size: 64
  clip: 5
  learning_rates: [0.05, 0.1] # Adagrad with likelihood: all but the output layer, and that layer
  bso_learning_rates: [0.02, 0.2] # the same with BSO
  bso_adagrad: fresh # as in the authors' code, with sums that restart whenever the beam grows; or continued
  pretrain_epochs: 4 # of likelihood, shared by the systems
  epochs: 7 # then for each system, the baseline too
  first_beam: 2
  last_beam: 6
  epochs_per_beam: 1 # then the training beam grows by one
  cost: one # of a violation; or bleu
  bleu_context: true # whether that BLEU includes the word before, as in the authors' code
  valid_beam: 5 # validation BLEU picks the checkpoint
  valid_sentences: 1000 # null takes all
  test_beams: [1, 5, 10]

generation:
  temperatures: [0.6, 0.8, 1.0, 1.2]
  samples: 1500 # at each temperature; at most as many as the validation split, which is the reference
  order: 3 # of the Kneser-Ney models

oracle:
  teacher: lm # a deterministic row; its first seed is the oracle
  rows: [lm, ours_det] # trained on the oracle's text
  prefixes: 2000 # sentences sampled to measure on
  corrupt_at: 3 # the position whose word is replaced, to measure recovery
  particles: 32 # draws of z that stand for a latent row's prior

tune: # each row gets a grid of the same size
  - row: lm
    grid: {training.weight_decay: [0.03, 0.1, 0.3]}
  - row: ss_099_det
    grid: {keep: [0.95, 0.98, 0.99]}
  - row: raml_det
    grid: {temperature: [0.05, 0.067, 0.08]}
  - row: ours_det
    grid: {alpha: [0.002, 0.006, 0.012]}
