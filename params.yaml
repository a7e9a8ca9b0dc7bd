# The sample experiment: Schmidt's comparison, small enough for a laptop.
# docs/settings.md has every setting's default. workflow/presets/ has other files to copy over this one.
format: 4

corpus:
  task: text # or pairs, as in translation.yaml; or ordering, which restores the word order of each sentence
  # A built-in corpus (austen, bookcorpus or lee); a file, folder, glob or address; or {train: ..., valid: ..., test: ...}
  source: austen
  address: null # a mirror or a local copy to use instead of the corpus's usual address
  sha256: null # the checksum of a download; austen and bookcorpus have theirs built in
  encoding: auto # or the name of an encoding, such as utf-8 or cp1252
  format: auto # or text, table (CSV or TSV), jsonl or json; Parquet is always recognised
  field: text # in a table or JSON, the column that holds the text: its name, or its number from 1
  layout: auto # or lines (one sentence per line), paragraphs (one paragraph per line) or prose (hard-wrapped)
  tokenize: auto # false if the text is already tokenised
  language: en # a code such as de or zh, which decides how text is split into sentences and words
  lowercase: true
  markup: drop # drop removes HTML tags, headings and end-of-text markers, and keep leaves them in
  unit: sentence # or passage, which joins consecutive sentences up to max_tokens; or record, which keeps each one whole
  min_tokens: 1
  max_tokens: 20 # longer sentences are dropped
  deduplicate: true
  sentences: null # how many sentences to draw at random; null takes all
  test: 0.1 # the size of the test split, as a share or as a number of sentences
  valid: 0.1 # the size of the validation split, which is taken from the rest
  vocabulary: 3000 # the number of words; rarer ones become the unknown word
  subwords: false # true learns a vocabulary of subwords instead of whole words
  seed: 0 # for drawing and splitting the sentences

vectors: # word vectors, by which RAML and ERPO judge how alike two words are
  source: word2vec # word2vec trains them on the training split; or give a file, an address or a gensim-data name
  sha256: null # the checksum of a download
  normalization: center # applied before RAML and ERPO compare words: whiten, center or unit (the paper's choice)
  algorithm: skipgram # or cbow. This setting and the next three apply only to `source: word2vec`
  dimensions: 100
  window: 5
  epochs: 15
  seed: 0

model:
  kind: gru # or transformer; gpt2.yaml shows how to use a pretrained one
  hidden: 128 # the number of units in the decoder and in the encoder
  code: 32 # the number of dimensions of a latent row's code z
  dropout: 0 # the dropout rate on the decoder's inputs and outputs
  tied: false # whether the output layer shares its weights with the embeddings
  embeddings: center # how they start: as the word vectors normalised by center, unit or whiten, or as noise (random)
  embedding_scale: 0.3 # the standard deviation of the embeddings at the start

training:
  learning_rate: 0.015 # of the optimiser, AdamW
  schedule: constant # or cosine; or plateau, which halves the rate whenever validation does not improve
  warmup_steps: 0 # the number of steps over which the learning rate rises from zero
  weight_decay: 0.03 # as in AdamW
  average: 0.99 # the decay of a moving average of the weights, which is evaluated and saved; 0 turns it off
  kl_warmup: 0 # the number of epochs over which a latent row's KL term rises to its full weight
  free_bits: 0 # this many nats of KL per sentence are not penalised in training
  batch_size: 128 # sentences
  clip: 5 # the largest norm that the gradient may have
  evaluations_per_epoch: 2
  patience: 1 # stop after this many evaluations without a better validation NLL
  max_epochs: 30
  curve_sentences: 500 # how many train and test sentences Figure 2 uses; null takes all. Changing it retrains
  precision: auto # or float32 or bfloat16; auto uses bfloat16 on hardware where that is faster
  # You can change the next four settings without retraining.
  device: auto # or cpu or cuda
  threads: 1 # the number of CPU threads of each job
  jobs_per_gpu: null # how many jobs share a GPU: by default up to 4, or 1 in a study with a pretrained model
  checkpoint_seconds: 120 # the time between checkpoints, from which an interrupted run resumes

evaluation:
  train_sentences: 5000 # how many sentences the train NLL of Table 1 is measured on; null takes all
  importance_samples: 50 # draws of z per sentence, for the importance-weighted NLL of a latent row
  importance_sentences: 600 # how many test sentences that NLL is measured on; null takes all
  effect: 0.1 # a difference of fewer nats per sentence is too small to matter
  measures: [] # files with your own measures of generated text, such as examples/stutter.py

seeds: [1, 2, 3]

# Each row is one line of a table, and is trained once with each seed. `latent: true` makes the model a VAE.
# docs/methods.md explains the methods and their settings. `method` may also be the path of your own .py file.
# A row may override settings of `corpus`, `model` and `training`, may `start_from` another row, and may name its `baseline`.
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

  # Table 2: beam-search optimization (BSO) on word ordering. The other three rows continue from the first.
  pretraining:
    method: likelihood
    corpus: {task: ordering} # the input is a sentence's words, shuffled
    model: {kind: lstm, hidden: 96, layers: 1, dropout: 0.2, tied: false, initialization: uniform}
    training:
      max_epochs: 4
      optimizer: adagrad
      learning_rate: 0.05
      output_learning_rate: 0.1
      batch_size: 64
      criterion: bleu
      valid_beam: 5
      valid_length_penalty: 0
      valid_sentences: 1000
      # The rest undoes what the section `training` sets.
      evaluations_per_epoch: 1
      patience: null
      average: 0
      weight_decay: 0
      precision: float32
      curve_sentences: 1000
  seq2seq: {method: likelihood, start_from: pretraining, training: {max_epochs: 7}}
  bso:
    label: BSO
    method: bso
    start_from: pretraining
    epochs_per_beam: 1 # the training beam grows from 2 to 6, by one after this many epochs
    training: {max_epochs: 7, learning_rate: 0.02, output_learning_rate: 0.2}
  conbso:
    label: ConBSO
    method: bso
    constrained: true # its search in training allows only permutations of the input
    start_from: pretraining
    epochs_per_beam: 1
    training: {max_epochs: 7, learning_rate: 0.02, output_learning_rate: 0.2}

decoding: # of the rows that have inputs. The verdicts use the first of each list
  beams: [5, 1, 10]
  length_penalties: [0]

figure4: # trains the latent model with ERPO once for each alpha
  beta: 0.065
  alphas: [0.001, 0.01, 0.1, 1, 10]

generation: # samples text from every row, and measures its quality and diversity
  temperatures: [0.6, 0.8, 1.0, 1.2]
  samples: 1500 # sentences per temperature, and never more than the validation split has
  order: 3 # of the Kneser-Ney n-gram models that judge the samples

oracle: # measures exposure bias against a model that stands for the true distribution
  teacher: lm # a row without a latent code. Its run with the first seed becomes the oracle
  rows: [lm, ours_det] # these rows are trained again, on text that the oracle generates
  prefixes: 2000 # how many sentences to sample for the measurement
  corrupt_at: 3 # to measure recovery from an error, the word at this position is replaced
  particles: 32 # how many draws of z approximate a latent row's prior

tune: # searches for the best settings on the validation split. A grid without a `row` is tried for every row
  - row: lm
    grid: {training.weight_decay: [0.03, 0.1, 0.3]}
  - row: ss_099_det
    grid: {keep: [0.95, 0.98, 0.99]}
  - row: raml_det
    grid: {temperature: [0.05, 0.067, 0.08]}
  - row: ours_det
    grid: {alpha: [0.002, 0.006, 0.012]}
